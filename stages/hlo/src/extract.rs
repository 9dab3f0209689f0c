//! One instruction, with some of its operands and all that it calls, as the text of a module that stands alone.

mod cut;
mod layouts;
mod strip;
mod threading;
mod writer;

use itertools::Itertools;

use self::cut::Cut;
use self::writer::Writer;
use crate::Instruction;
use crate::opcode::{Kind, kind, without_step};

#[derive(Clone, Copy, Debug, Default)]
pub struct ExtractSettings {
    /// How many steps of operands are kept. Those beyond become parameters.
    pub depth: usize,
    /// Leaves out names, metadata and the values of long constants.
    pub is_stripped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExtractForm {
    /// Has no fusions, layouts or backend's settings, so that any XLA can optimize it again.
    Portable,
    /// Stays as it was optimized, for a compile that runs no passes.
    Exact,
}

#[derive(Debug)]
pub struct Extract {
    pub text: String,
    /// How many instructions of the original it has, with those that they call.
    pub instructions: usize,
    pub parameters: Vec<ExtractedParameter>,
    /// The targets of its custom calls.
    pub custom_calls: Vec<String>,
    pub has_loop: bool,
    /// Whether it needs the other devices of its module.
    pub is_collective: bool,
}

#[derive(Debug, serde::Serialize)]
pub struct ExtractedParameter {
    pub name: String,
    pub shape: String,
    /// It stands for a constant whose elements are left out.
    pub is_constant: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ExtractError {
    #[error("`{0}` computes nothing. Name an instruction that does, such as one that `:cost` lists")]
    NoWork(String),
    #[error("`{0}` only starts its work. Name the instruction that ends it, whose opcode ends in `-done`")]
    Unfinished(String),
    #[error("the text lacks a shape, an operand or a computation of `{0}`. Open the whole module, as XLA prints it")]
    Incomplete(String),
    #[error(
        "`{0}` calls a computation with a long constant, and cannot pass it a parameter instead. \
         Name an instruction inside that computation"
    )]
    Constant(String),
    #[error("`{0}` is a bitcast that only its own device can do. Name an instruction from before optimization")]
    Bitcast(String),
}

impl Extract {
    pub fn new(root: Instruction, settings: ExtractSettings, form: ExtractForm) -> Result<Self, ExtractError> {
        let cut = Cut::new(root, settings)?;
        let is_collective = cut.all().any(|each| {
            matches!(each.opcode(), "partition-id" | "replica-id")
                || kind(without_step(each.opcode()).0) == Some(Kind::Collective)
        });
        let (text, parameters) = Writer::new(&cut, form).module(is_collective)?;
        let targets = cut.all().filter(|each| !is_annotation(*each)).filter_map(target);
        Ok(Self {
            text,
            instructions: cut.all().count(),
            parameters,
            custom_calls: targets.unique().map(String::from).collect(),
            has_loop: cut.all().any(|each| each.opcode() == "while"),
            is_collective,
        })
    }
}

fn target(instruction: Instruction<'_>) -> Option<&str> {
    instruction.attribute("custom_call_target").map(|target| target.trim_matches('"'))
}

/// Such a call hands on its operand, and only says how that is sharded.
fn is_annotation(instruction: Instruction) -> bool {
    matches!(target(instruction), Some("Sharding" | "xla.sdy.FuncResultSharding")) && instruction.operands().len() == 1
}
