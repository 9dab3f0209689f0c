//! The front ends that print: subcommands, scripts and the REPL.

pub mod driver;
pub(crate) mod meter;
pub mod print;
mod program;
pub mod repl;
pub mod script;
