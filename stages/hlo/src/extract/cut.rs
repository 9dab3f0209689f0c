//! Which instructions an extract keeps, and which become its parameters.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::strip::may_hold_weights;
use super::{ExtractError, ExtractSettings};
use crate::module::post_order;
use crate::opcode::{Step, without_step};
use crate::scan::is_elided;
use crate::{Computation, Instruction, is_known};

pub(super) struct Cut<'m> {
    pub root: Instruction<'m>,
    pub is_stripped: bool,
    /// Of the root's computation, each after its operands.
    pub kept: Vec<Instruction<'m>>,
    /// What those read besides.
    pub inputs: Vec<Instruction<'m>>,
    /// Each after those that it calls.
    pub called: Vec<Computation<'m>>,
    /// By computation, the constants with no value in it and in all that it calls.
    lacking: FxHashMap<usize, BTreeSet<usize>>,
}

impl<'m> Cut<'m> {
    pub fn new(root: Instruction<'m>, settings: ExtractSettings) -> Result<Self, ExtractError> {
        if matches!(root.opcode(), "parameter" | "constant") {
            return Err(ExtractError::NoWork(root.name().into()));
        }
        if without_step(root.opcode()).1 == Step::Start || root.opcode().ends_with("-update") {
            return Err(ExtractError::Unfinished(root.name().into()));
        }
        let (module, is_stripped) = (root.module(), settings.is_stripped);
        let within = within_depth(root, settings);
        let operands = |index| match module.instruction(index).filter(|_| within.contains(&index)) {
            Some(each) => each.operands().map(|operand| operand.index).collect(),
            None => Vec::new(),
        };
        let order = post_order([root.index].into_iter(), module.instructions().len(), operands);
        let (kept, inputs): (Vec<_>, Vec<_>) =
            order.into_iter().filter_map(|index| module.instruction(index)).partition(|at| within.contains(&at.index));
        let called = module.bottom_up_from(kept.iter().flat_map(|each| each.callees()).map(|(_, callee)| callee.index));
        let mut cut = Self { root, is_stripped, kept, inputs, called, lacking: FxHashMap::default() };
        for computation in cut.called.clone() {
            let own = computation.instructions().filter(|each| cut.lacks_value(*each)).map(|each| each.index);
            let lacking = own.chain(computation.instructions().flat_map(|each| cut.lacking_below(each))).collect();
            cut.lacking.insert(computation.index, lacking);
        }
        let shapeless = cut.inputs.iter().copied().find(|each| !is_known(each.shape()));
        match shapeless.or_else(|| cut.all().find(|each| !is_whole(*each))) {
            Some(broken) => Err(ExtractError::Incomplete(broken.name().into())),
            None => Ok(cut),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Instruction<'m>> {
        self.kept.iter().copied().chain(self.called.iter().flat_map(|each| each.instructions()))
    }

    pub fn lacks_value(&self, instruction: Instruction) -> bool {
        lacks_value(instruction, self.is_stripped)
    }

    pub fn lacking_in(&self, computation: Computation) -> impl Iterator<Item = usize> {
        self.lacking.get(&computation.index).into_iter().flatten().copied()
    }

    /// The constants with no value in all that an instruction calls.
    pub fn lacking_below(&self, caller: Instruction) -> BTreeSet<usize> {
        caller.callees().flat_map(|(_, callee)| self.lacking_in(callee)).collect()
    }
}

fn lacks_value(instruction: Instruction, is_stripped: bool) -> bool {
    instruction.opcode() == "constant"
        && (is_elided(instruction.arguments()) || is_stripped && may_hold_weights(instruction.shape()))
}

fn is_whole(instruction: Instruction) -> bool {
    !instruction.shape().is_empty()
        && instruction.operand_shapes().len() == instruction.operands().len()
        && !instruction.operand_shapes().contains(&"")
        && !instruction.lacks_a_callee()
}

/// The root, and the operands that are few enough steps from it.
fn within_depth(root: Instruction, ExtractSettings { depth, is_stripped }: ExtractSettings) -> FxHashSet<usize> {
    // These cost no step. Without them, a loop would lose the start of its counter, and a `-done` its `-start`.
    let is_free = |each: Instruction| match each.opcode() {
        "constant" | "tuple" => true,
        "copy" | "broadcast" => each.operands().all(|from| from.opcode() == "constant"),
        opcode => without_step(opcode).1 == Step::Start || opcode.ends_with("-update"),
    };
    let (mut within, mut pending) = (FxHashSet::default(), VecDeque::from([(root, 0)]));
    while let Some((instruction, steps)) = pending.pop_front() {
        if !within.insert(instruction.index) {
            continue;
        }
        for operand in instruction.operands() {
            match operand {
                _ if operand.opcode() == "parameter" || lacks_value(operand, is_stripped) => {}
                _ if is_free(operand) => pending.push_front((operand, steps)),
                _ if steps < depth => pending.push_back((operand, steps + 1)),
                _ => {}
            }
        }
    }
    within
}
