//! Finds all that stops XLA from compiling a function, where TensorFlow tells only the first.

mod calls;
mod cause;
mod demand;
mod doubt;
mod flow;
mod kernels;
mod rounds;

pub use cause::Source;
pub use doubt::Doubt;
pub use kernels::Kernels;
pub use rounds::{check, missing_constants};
use tfx_ir::Diagnostic;
use tfx_model::{DType, NodeId};
use tfx_shapes::Place;

#[derive(Debug)]
pub struct Findings {
    pub blockers: Vec<Blocker>,
    /// False if calls nest too many times to follow them all.
    pub is_complete: bool,
    pub doubt: Doubt,
    pub verdict: Verdict,
}

/// What the compiler itself has said of the function.
#[derive(Debug)]
pub enum Verdict {
    NotAsked,
    Accepted,
    Refused(Diagnostic),
    /// It could not be asked, or gave no answer.
    Unknown(Diagnostic),
}

impl Findings {
    /// A refusal that no blocker stands for, since it names no node of the file.
    pub fn unplaced_refusal(&self) -> Option<&Diagnostic> {
        match &self.verdict {
            Verdict::Refused(refusal) if self.blockers.is_empty() => Some(refusal),
            _ => None,
        }
    }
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
        /// All the inputs whose values would lift it. There are none if it has another cause too.
        values: Vec<Place>,
    },
    UnboundedList,
    MissingFunction(String),
    Recursion(String),
    /// The node reads this one, which waits for it.
    Cycle(NodeId),
    MissingInput(String),
    /// Its operands' shapes do not fit its op.
    Clash,
    /// Only the compiler found it, and this is what it said.
    Refused(String),
}
