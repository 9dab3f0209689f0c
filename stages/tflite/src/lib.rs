//! Reads a TensorFlow Lite model. Its weights and its lists of scales stay in the file.

mod arithmetic;
mod associated;
mod attributes;
mod error;
mod flatbuffer;
mod gpu_rules;
mod flexbuffer;
mod model;
mod options;
mod partitions;
mod read;
mod scales;
mod schema;
mod tensor;
mod totals;

pub use arithmetic::arithmetic;
pub use associated::AssociatedFile;
pub use attributes::Attribute;
pub use error::Error;
pub use model::{Callee, Metadata, Model, Op, Signature, Subgraph};
pub use options::{Options, Value};
pub use partitions::{Partition, Placement};
pub use scales::Scales;
pub use tensor::{Quantization, Stored, Tensor, TensorType};
pub use totals::Totals;
