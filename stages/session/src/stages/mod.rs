//! The forms in which a program can be seen. `table.rs` has a row for each, which names a producer from another file.

mod graph;
pub mod grappler;
mod hlo;
pub mod kernels;
pub mod mlir;
pub mod passes;
pub mod request;
pub mod source;
pub mod stage;
pub mod table;
pub mod tflite;
