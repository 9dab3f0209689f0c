//! Reads a TensorFlow Lite model. Its weights and its lists of scales stay in the file.

mod arena;
mod arithmetic;
mod associated;
mod attributes;
mod converter_count;
mod error;
mod flatbuffer;
#[doc(hidden)]
pub mod flexbuffer;
mod gpu_rules;
mod islands;
mod model;
mod options;
mod partitions;
mod precision;
mod read;
mod runs;
mod scales;
mod schema;
mod tensor;
mod totals;

pub use arena::{Arena, Buffer};
pub use arithmetic::{Gap, arithmetic, cost_of, gap_in};
pub use associated::AssociatedFile;
pub use attributes::Attribute;
pub use converter_count::{converter_count, converter_rule};
pub use error::Error;
pub use islands::{Island, Islands};
pub use model::{Callee, Metadata, Model, Op, Signature, Subgraph};
pub use options::{Options, Value};
pub use partitions::{Partition, Placement};
pub use precision::{Method, Precision, Role, Share};
pub use runs::Calls;
pub use scales::Scales;
pub use tensor::{Quantization, Stored, Tensor, TensorType};
pub use totals::Totals;
