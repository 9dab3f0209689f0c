//! Whether two instructions can be the same one before and after a change.

use itertools::Itertools;

use crate::shape::tuple_elements;
use crate::{Instruction, Module, Phase, arrays};

/// Where an instruction comes from, in terms that both sides share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// Any number that is the same for one line on both sides. `None` if lines cannot be compared.
    pub line: Option<usize>,
    pub phase: Phase,
}

pub struct Kinship<'m> {
    /// For each side, by instruction. They are empty if nothing is known.
    sources: [&'m [Source]; 2],
    /// Sizes say little if the arguments' have changed, and cannot be doubted in HLO that names no ops.
    allows_resizing: bool,
}

fn dims(instruction: Instruction) -> Vec<Vec<u64>> {
    arrays(instruction.shape()).map(|array| array.dims).collect()
}

/// The whole name of its op in the source. Passes hand that of what only carries values around at will.
fn op_name(instruction: Instruction<'_>) -> Option<&str> {
    let is_carrier = matches!(instruction.opcode(), "parameter" | "constant" | "tuple" | "get-tuple-element");
    if is_carrier { None } else { instruction.metadata("op_name") }
}

/// Such as `MatMul` for `dense/MatMul_1`. Scopes and numbers shift with edits elsewhere.
fn op(instruction: Instruction<'_>) -> Option<&str> {
    Some(op_name(instruction)?.rsplit('/').next()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'))
}

/// What a fusion ends in.
fn last_fused(instruction: Instruction<'_>) -> Option<&str> {
    Some(instruction.callee("calls")?.root()?.opcode())
}

impl<'m> Kinship<'m> {
    pub fn new(modules: [&'m Module; 2], sources: [&'m [Source]; 2]) -> Self {
        let arguments = modules.map(|module| {
            let parameters = module.entry().into_iter().flat_map(|entry| entry.parameters());
            parameters.sorted_by_key(|(number, _)| *number).map(|(_, each)| dims(each)).collect_vec()
        });
        let is_resized = arguments[0].iter().zip(&arguments[1]).any(|(old, new)| old != new);
        let names_ops = modules.iter().all(|module| module.instructions().any(|each| op_name(each).is_some()));
        Self { sources, allows_resizing: is_resized || !names_ops }
    }

    /// The line and the phase, of one that names its op and so borrows neither from a neighbour.
    fn source(&self, side: usize, instruction: Instruction) -> (Option<usize>, Option<u8>) {
        let source = op_name(instruction).and(self.sources[side].get(instruction.index));
        (source.and_then(|source| source.line), source.map(|source| source.phase as u8))
    }

    /// Equal for those with one opcode, op and source. `None` for one that names no op.
    pub fn key(&self, side: usize, instruction: Instruction<'m>) -> Option<impl std::hash::Hash + Eq + use<'m>> {
        Some((instruction.opcode(), op(instruction)?, self.source(side, instruction)))
    }

    pub fn sized_key(&self, side: usize, instruction: Instruction<'m>) -> Option<impl std::hash::Hash + Eq + use<'m>> {
        Some((self.key(side, instruction)?, dims(instruction)))
    }

    pub fn are_related(&self, old: Instruction, new: Instruction) -> bool {
        fn differ<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
            old.zip(new).is_some_and(|(old, new)| old != new)
        }
        let ((old_line, old_phase), (new_line, new_phase)) = (self.source(0, old), self.source(1, new));
        let is_other_work = match op(old).zip(op(new)) {
            Some((old_op, new_op)) => old_op != new_op || differ(old_line, new_line) || differ(old_phase, new_phase),
            None => last_fused(old) != last_fused(new),
        };
        if old.opcode() != new.opcode() || is_other_work {
            return false;
        }
        let is_tuple = |each: Instruction| tuple_elements(each.shape()).is_some();
        let is_same_op = old_line.is_some() && old_line == new_line && op_name(old) == op_name(new);
        let (old_dims, new_dims) = (dims(old), dims(new));
        let has_same_rank = old_dims.iter().map(Vec::len).eq(new_dims.iter().map(Vec::len));
        old_dims == new_dims || is_tuple(old) && is_tuple(new) || has_same_rank && (self.allows_resizing || is_same_op)
    }
}
