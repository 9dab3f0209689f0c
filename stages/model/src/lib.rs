//! Reads TensorFlow models into functions, each a graph.
//!
//! A model that is merely broken still opens, with its [`Problem`]s listed.

mod attrs;
mod census;
mod changes;
mod checkpoint;
mod custom_gradients;
mod dtype;
mod error;
mod foreign;
mod function;
mod gradient;
mod graph;
mod keras;
mod link;
mod meta_graph;
mod model;
mod npy;
mod objects;
pub mod ops;
mod read;
mod results;
mod shape;
mod small_file;
mod source;
mod suggest;
mod trainable;
mod value;

pub use attrs::{Attrs, describe_attr};
pub use census::{Census, Tally};
pub use changes::{Changes, RENUMBERED_ATTRS, counterparts};
pub use checkpoint::Checkpoint;
pub use custom_gradients::CustomGradient;
pub use dtype::DType;
pub use error::{OpenError, ReadError};
pub use function::{Function, Kind, Port};
pub use gradient::Gradient;
pub use graph::{Graph, Node, NodeId, Tensor, callees, without_calls};
pub use keras::{KerasFile, Traced, Tracing};
pub use model::{Format, Model, OpenOptions, Problem, Variable};
pub use shape::Shape;
pub use small_file::{SMALL_FILE_BYTES, read_small_file};
pub use source::{Source, Stamp};
pub use suggest::{did_you_mean, some_of};
pub use value::Value;
