//! The work that an instruction stands for: `dot-start` costs what a `dot` does.

use itertools::Itertools;
use smallvec::SmallVec;

use crate::opcode::{Kind, Step, kind, without_step};
use crate::scan::is_elided;
use crate::shape::tuple_elements;
use crate::{Instruction, is_known};

/// The opcode of a step that only hands on what an earlier step made.
pub const WAIT: &str = "-done";

/// The opcode of a step that is not charged at all.
const FREE: &str = "bitcast";

/// An asynchronous op may have any number of updates. Its start is looked for behind this many.
const UPDATES: usize = 64;

/// The lists among the attributes that bear on a figure.
const COUNTED_FROM: [&str; 4] = ["lhs_contracting_dims", "window", "fft_length", "dimensions"];

/// What an instruction does, without its shapes.
struct Work<'m> {
    /// It has the attributes.
    instruction: Instruction<'m>,
    opcode: &'m str,
    step: Step,
}

/// How the cost of the computations that an instruction names becomes its own.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Caller {
    /// It names none, or applies one to elements as a `reduce` does.
    #[default]
    None,
    Call,
    Fusion,
    Loop,
    Conditional,
}

pub struct Op<'m> {
    pub instruction: Instruction<'m>,
    pub opcode: &'m str,
    pub shape: &'m str,
    pub operands: SmallVec<[&'m str; 4]>,
}

impl Caller {
    pub fn of(op: &Op) -> Self {
        match op.opcode {
            "call" | "async" => Self::Call,
            "fusion" => Self::Fusion,
            "while" => Self::Loop,
            "conditional" => Self::Conditional,
            _ => Self::None,
        }
    }
}

impl<'m> Work<'m> {
    fn of(instruction: Instruction<'m>) -> Self {
        let (opcode, step) = without_step(instruction.opcode());
        let opcode = match step {
            // XLA's analysis charges both ends of a collective, though the data moves once.
            Step::Later if is_collective(instruction) => FREE,
            Step::Later => WAIT,
            _ => opcode,
        };
        // A custom fusion around a gather or a scatter is taken for that op.
        let is_custom = opcode == "fusion" && instruction.attribute("kind") == Some("kCustom");
        let body = is_custom.then(|| instruction.callee("calls")).flatten();
        let inner =
            body.and_then(|body| body.instructions().find(|each| matches!(each.opcode(), "gather" | "scatter")));
        inner.map_or(Self { instruction, opcode, step }, Self::of)
    }
}

impl<'m> Op<'m> {
    pub fn of(instruction: Instruction<'m>) -> Self {
        let Work { instruction, opcode, step } = Work::of(instruction);
        let shape = match step {
            // Its shape is (operands, result, state).
            Step::Start if !matches!(opcode, "copy" | "all-reduce") => {
                tuple_elements(instruction.shape()).and_then(|mut parts| parts.nth(1)).unwrap_or_default()
            }
            _ => instruction.shape(),
        };
        let operands = match instruction.takes_whole_operands() {
            true => instruction.operands().map(Instruction::shape).collect(),
            false => instruction.operand_shapes().into(),
        };
        Self { instruction, opcode, shape, operands }
    }

    /// It only names data that is already there.
    pub fn is_free(&self) -> bool {
        matches!(
            self.opcode,
            "parameter" | "constant" | "get-tuple-element" | "bitcast" | "after-all" | "add-dependency" | "domain"
        )
    }

    pub fn operand(&self, index: usize) -> &'m str {
        self.operands.get(index).copied().unwrap_or_default()
    }

    /// What the text would have to say for it to be counted in full.
    pub fn gap(&self) -> Option<&'static str> {
        if self.is_free() || self.opcode == "tuple" {
            None
        } else if self.opcode != WAIT && kind(self.opcode).is_none() {
            Some("tfx does not know its opcode")
        } else if self.instruction.lacks_a_callee() {
            Some("a computation that it calls is not here")
        } else if !self.operands.iter().chain([&self.shape]).dedup().all(|shape| is_known(shape)) {
            Some("the size of its result or of an operand is not known")
        } else if self.instruction.attributes().any(|(key, value)| COUNTED_FROM.contains(&key) && is_elided(value)) {
            Some("a part of its attributes is left out")
        } else {
            None
        }
    }
}

fn is_collective(later: Instruction) -> bool {
    let steps = std::iter::successors(Some(later), |step| step.operands().next());
    let start = || steps.take(UPDATES).find(|step| step.opcode() == "async-start");
    let opcode = match without_step(later.opcode()).0 {
        "async" => start().and_then(|start| start.callee("calls")?.root()).map_or("", Instruction::opcode),
        opcode => opcode,
    };
    kind(opcode) == Some(Kind::Collective)
}
