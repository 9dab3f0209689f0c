//! The work that an instruction stands for: `dot-start` costs what a `dot` does.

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

pub struct Op<'m> {
    /// It has the attributes.
    pub instruction: Instruction<'m>,
    pub opcode: &'m str,
    pub shape: &'m str,
    pub operands: Vec<&'m str>,
}

impl<'m> Op<'m> {
    pub fn of(instruction: Instruction<'m>) -> Self {
        let (opcode, step) = without_step(instruction.opcode());
        let op = Self { instruction, opcode, shape: instruction.shape(), operands: instruction.operand_shapes() };
        let op = match step {
            Step::Whole => op,
            // XLA's analysis charges both ends of a collective, though the data moves once.
            Step::Later => Self { opcode: if is_collective(instruction) { FREE } else { WAIT }, ..op },
            Step::Start if matches!(opcode, "copy" | "all-reduce") => op,
            // Its shape is (operands, result, state).
            Step::Start => {
                Self { shape: tuple_elements(op.shape).and_then(|mut parts| parts.nth(1)).unwrap_or_default(), ..op }
            }
        };
        // A custom fusion around a gather or a scatter is taken for that op.
        let is_custom = op.opcode == "fusion" && instruction.attribute("kind") == Some("kCustom");
        let body = is_custom.then(|| instruction.callee("calls")).flatten();
        let inner =
            body.and_then(|body| body.instructions().find(|each| matches!(each.opcode(), "gather" | "scatter")));
        inner.map_or(op, Self::of)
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
        let module = self.instruction.module();
        if self.is_free() || self.opcode == "tuple" {
            None
        } else if self.opcode != WAIT && kind(self.opcode).is_none() {
            Some("tfx does not know its opcode")
        } else if self.instruction.callee_names().any(|(_, name)| module.find_computation(name).is_none()) {
            Some("a computation that it calls is not here")
        } else if !self.operands.iter().chain([&self.shape]).all(|shape| is_known(shape)) {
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
