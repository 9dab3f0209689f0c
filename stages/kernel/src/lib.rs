//! The code that XLA generates for each kernel, and the instructions that it belongs to.

mod definitions;
mod disassembly;
mod owners;
mod vectors;

pub use definitions::{Definition, definitions};
pub use disassembly::{Error, Function, disassemble};
pub use owners::{Code, Owners};
pub use vectors::Vectors;
