//! Drives the real binary, on the real engine.

mod advice;
mod bad_input;
mod cache;
mod compile;
mod devices;
mod diff;
mod docs;
mod drawing;
mod engines;
mod explain;
mod formats;
mod hlo;
mod matrix;
mod released;
mod repl;
mod run;
mod scripts;
mod settings;
mod shapes;
mod stress;
mod structure;
mod support;
mod tui;
mod waiting;
