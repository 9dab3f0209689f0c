//! How a constant with no value gets from the entry's parameters to the computation that held it.

use super::ExtractError;
use super::cut::Cut;
use crate::{Computation, Instruction};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Passing {
    /// As further parameters.
    Appended,
    /// In a tuple, behind the computation's one parameter.
    Wrapped,
    /// The same, and it returns them too, as the body of a loop must.
    Carried,
}

/// A computation as one caller needs it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Callee {
    pub computation: usize,
    pub passing: Passing,
    /// The instructions whose values it is handed.
    pub constants: Vec<usize>,
}

impl Callee {
    /// `key` is the attribute that names it.
    pub fn new(cut: &Cut, caller: Instruction, key: &str, callee: Computation) -> Result<Self, ExtractError> {
        let constants: Vec<usize> = cut.lacking_below(caller).into_iter().collect();
        let passing = match caller.opcode() {
            _ if constants.is_empty() => Passing::Appended,
            "fusion" | "call" => Passing::Appended,
            "while" if key == "body" => Passing::Carried,
            "while" | "conditional" => Passing::Wrapped,
            _ => return Err(ExtractError::Constant(caller.name().into())),
        };
        Ok(Self { computation: callee.index, passing, constants })
    }
}
