//! Reads a TensorFlow Lite model. Its weights and its lists of scales stay in the file.

mod arithmetic;
mod error;
mod flatbuffer;
mod gpu_rules;
mod model;
mod options;
mod partitions;
mod read;
mod schema;
mod tensor;

pub use arithmetic::arithmetic;
pub use error::Error;
pub use model::{Callee, Metadata, Model, Op, Signature, Subgraph};
pub use options::{Options, Value};
pub use partitions::{Partition, Placement};
pub use tensor::{Quantization, Stored, Tensor, TensorType};
