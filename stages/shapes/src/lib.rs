//! What a function's tensors look like, given what the user says of its inputs.

mod assume;
mod call_site;
mod calls;
mod config;
mod constants;
mod dim;
mod inference;
mod input;
mod input_value;
mod polynomial;
mod reuse;
mod rules;
mod samples;
mod settings;
mod subgraph;
mod tensor_info;
mod trace;
mod walk;

pub use assume::{LeftOut, assume};
pub use call_site::call_site;
pub use constants::{Need, SHAPE_READERS, constant_inputs, constant_operands};
pub use dim::Dim;
pub use inference::{Inference, Mismatch};
pub use input::{Assumed, BATCH, Input};
pub use input_value::InputValue;
pub use samples::Samples;
pub use settings::{Settings, Spec, parse_dim};
pub use subgraph::{Binding, Subgraph, assumed_sizes};
pub use tensor_info::{Content, TensorInfo};
pub use trace::{Cause, Hop, Part, Place, Step};

/// TensorFlow's own limit on a tensor's rank.
const MAX_RANK: usize = 254;
