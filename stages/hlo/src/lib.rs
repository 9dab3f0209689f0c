//! Reads what XLA writes: HLO text, HLO protos and dump folders. Tells what a module costs, and how two differ.

mod attribution;
mod cost;
mod diff;
mod donation;
mod dump;
mod infer;
mod memory;
mod module;
mod opcode;
mod open;
mod pairing;
mod parse;
mod partitioning;
mod passes;
mod paste;
mod print;
mod proto;
mod recompile;
mod scan;
mod shape;
mod times;
mod window;

pub use attribution::{Attribution, Phase, Place};
pub use cost::{Cost, Costs, Lender, Runs};
pub use diff::{Diff, Row, fingerprint};
pub use donation::Donation;
pub use dump::{Artifact, CompileTime, DumpedModule, Recorded, SourceFile, function_of};
pub use memory::{Buffer, Memory};
pub use module::{Computation, Instruction, Module, Problem, users_files, without_metadata};
pub use open::{Dump, OpenError};
pub use partitioning::Partitioning;
pub use passes::{Event, Pipeline, Step};
pub use proto::{Summary, module_bytes};
pub use recompile::{Call, Cause, Compiled, Compiles, Reason};
pub use shape::{Array, arrays, is_known, size_of};
pub use times::{Bound, Time, Times};
