//! Drives the real binary, on the real engine.

mod bad_input;
mod cache;
mod compile;
mod cost;
mod devices;
mod diff;
mod docs;
mod drawing;
mod engines;
mod explain;
mod formats;
mod hlo;
mod opening;
mod released;
mod repl;
mod run;
mod scripts;
mod settings;
mod shapes;
mod stress;
mod structure;
mod support;
mod surroundings;
mod training;
mod tui;
mod waiting;
