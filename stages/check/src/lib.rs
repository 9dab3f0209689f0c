//! Finds all that stops XLA from compiling a function, where TensorFlow tells only the first.

mod demand;
mod flow;
mod kernels;

pub use flow::check;
pub use kernels::Kernels;
use tfx_model::{DType, NodeId};
use tfx_shapes::Place;

#[derive(Debug, Default)]
pub struct Findings {
    pub blockers: Vec<Blocker>,
    /// False if calls nest too many times to follow them all.
    pub is_complete: bool,
}

#[derive(Clone, Debug)]
pub struct Blocker {
    /// Indexes the model's functions.
    pub function: usize,
    pub node: NodeId,
    pub fault: Fault,
}

#[derive(Clone, Debug)]
pub enum Fault {
    UnknownOp,
    NoKernel,
    /// There is a kernel, but not for this value of this attribute.
    Type {
        attr: String,
        dtype: DType,
    },
    Argument(DType),
    Result(DType),
    /// `chain` leads from the operand back to the tensor that `source` describes.
    NotConstant {
        operand: String,
        chain: Vec<Place>,
        source: Source,
    },
    UnboundedList,
    MissingFunction(String),
    Recursion(String),
}

/// Why a value is not known at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Input,
    Variable,
    /// A random number, or other state.
    State,
    /// It changes from one turn to the next.
    Loop,
    /// The size of a tensor whose shape depends on data.
    DynamicSize,
}
