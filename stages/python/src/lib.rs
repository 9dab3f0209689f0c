//! Finds the user's Python, and runs tfx's scripts in it, for what exists nowhere else.
//!
//! A [`Script`] writes files and returns a value. [`Python::run`] caches both.

mod convert;
mod error;
mod find;
mod gradient;
mod keras;
mod process;
mod request;
mod run;
mod script;

pub use convert::{Comparison, Conversion, Converted, Gap, Quantize, Refusal, Refused};
pub use error::Error;
pub use find::Search;
pub use keras::Trust;
pub use process::Watcher;
pub use run::Python;
pub use script::{Call, Module, Need, Script};
