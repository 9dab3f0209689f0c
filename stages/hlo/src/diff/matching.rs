//! Pairs the instructions of two modules.

use std::collections::VecDeque;
use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::canon::Canon;
use super::kinship::{Kinship, Source};
use crate::{Computation, Instruction, Module};

pub struct Matching<'m> {
    modules: [&'m Module; 2],
    canons: [Canon; 2],
    kinship: Kinship<'m>,
    same_names: bool,
    /// For each side, by index, the partner on the other.
    instructions: [Vec<Option<usize>>; 2],
    computations: [Vec<Option<usize>>; 2],
    /// Pairs of computations whose instructions are still to be paired.
    pending: VecDeque<[Computation<'m>; 2]>,
}

impl<'m> Matching<'m> {
    pub fn new(old: &'m Module, new: &'m Module, same_names: bool) -> Self {
        Self::with(old, new, [old, new].map(Canon::of), same_names, [&[], &[]])
    }

    pub(super) fn with(
        old: &'m Module,
        new: &'m Module,
        canons: [Canon; 2],
        same_names: bool,
        sources: [&'m [Source]; 2],
    ) -> Self {
        let modules = [old, new];
        let instructions = modules.map(|module| vec![None; module.instructions().len()]);
        let computations = modules.map(|module| vec![None; module.computations().len()]);
        let kinship = Kinship::new(modules, sources);
        let mut matching =
            Self { modules, canons, kinship, same_names, instructions, computations, pending: VecDeque::new() };
        if let Some((old, new)) = old.entry().zip(new.entry()) {
            matching.pair_computations(old, new);
        }
        for after in new.computations().filter(|_| same_names) {
            if let Some(before) = old.find_computation(after.name()) {
                matching.pair_computations(before, after);
            }
        }
        matching.settle();
        // Bodies whose callers were replaced can still be the same.
        let unpaired = |side: usize| {
            modules[side].computations().filter(|each| matching.computations[side][each.index].is_none()).collect_vec()
        };
        let mut bodies = unpaired(0).into_iter().into_group_map_by(|body| matching.canons[0].computations[body.index]);
        for after in unpaired(1) {
            let before = bodies.get_mut(&matching.canons[1].computations[after.index]).and_then(Vec::pop);
            if let Some(before) = before {
                matching.pair_computations(before, after);
            }
        }
        matching.settle();
        matching
    }

    fn pair_computations(&mut self, old: Computation<'m>, new: Computation<'m>) {
        if self.computations[0][old.index].or(self.computations[1][new.index]).is_none() {
            self.computations[0][old.index] = Some(new.index);
            self.computations[1][new.index] = Some(old.index);
            self.pending.push_back([old, new]);
        }
    }

    /// What does the same to the same operands is related, whatever its metadata says.
    fn are_related(&self, old: Instruction, new: Instruction) -> bool {
        let [before, after] = &self.canons;
        let has_same_operands = || {
            let partners = old.operands().map(|operand| self.instructions[0][operand.index]);
            partners.eq(new.operands().map(|operand| Some(operand.index)))
        };
        let is_argument = || old.parameter_number().is_some() && old.computation().fusion().is_none();
        old.opcode() == new.opcode()
            && (self.same_names && old.name() == new.name()
                || before.deep[old.index] == after.deep[new.index]
                || before.own[old.index] == after.own[new.index] && old.opcode() != "fusion" && has_same_operands()
                || is_argument()
                || self.kinship.are_related(old, new))
    }

    fn pair(&mut self, old: Instruction<'m>, new: Instruction<'m>) -> bool {
        let is_free =
            self.instructions[0][old.index].or(self.instructions[1][new.index]).is_none() && self.are_related(old, new);
        if is_free {
            self.instructions[0][old.index] = Some(new.index);
            self.instructions[1][new.index] = Some(old.index);
            for ((_, old), (_, new)) in old.callees().zip(new.callees()) {
                self.pair_computations(old, new);
            }
        }
        is_free
    }

    /// Pairs those that are left and have equal keys: in order, or with `only_unique`, where that is no guess.
    fn pair_by<K: Hash + Eq>(
        &mut self,
        sides: [Computation<'m>; 2],
        only_unique: bool,
        key: impl Fn(&Self, usize, Instruction<'m>) -> K,
    ) {
        let mut groups: FxHashMap<K, [Vec<Instruction>; 2]> = FxHashMap::default();
        for (side, computation) in sides.into_iter().enumerate() {
            for instruction in computation.instructions().filter(|each| self.instructions[side][each.index].is_none()) {
                groups.entry(key(self, side, instruction)).or_default()[side].push(instruction);
            }
        }
        for [old, new] in groups.into_values().filter(|[old, new]| !only_unique || old.len() == 1 && new.len() == 1) {
            for (old, new) in old.into_iter().zip(new) {
                self.pair(old, new);
            }
        }
    }

    /// The operands of a pair are a pair too, if they are related.
    fn descend(&mut self, new: Computation<'m>) {
        let mut pairs = new.instructions().filter_map(|after| Some((self.old_of(after)?, after))).collect_vec();
        while let Some((old, new)) = pairs.pop() {
            pairs.extend(old.operands().zip(new.operands()).filter(|&(old, new)| self.pair(old, new)));
        }
    }

    fn settle(&mut self) {
        while let Some(sides @ [old, new]) = self.pending.pop_front() {
            if self.same_names {
                self.pair_by(sides, true, |_, _, each| each.name());
            }
            self.pair_by(sides, true, |_, side, each| each.parameter_number().ok_or((side, each.index)));
            self.pair_by(sides, true, |this, side, each| this.canons[side].deep[each.index]);
            self.pair_by(sides, true, |this, side, each| this.kinship.sized_key(side, each).ok_or((side, each.index)));
            if let Some((old, new)) = old.root().zip(new.root()) {
                self.pair(old, new);
            }
            self.descend(new);
            self.pair_by(sides, true, |this, side, each| this.canons[side].own[each.index]);
            self.descend(new);
            self.pair_by(sides, false, |this, side, each| this.canons[side].deep[each.index]);
            self.pair_by(sides, false, |this, side, each| {
                (this.canons[side].own[each.index], each.metadata("op_name"), this.kinship.key(side, each))
            });
            self.pair_by(sides, false, |this, side, each| this.kinship.sized_key(side, each).ok_or((side, each.index)));
            self.pair_by(sides, true, |this, side, each| this.kinship.key(side, each).ok_or((side, each.index)));
            self.descend(new);
        }
    }

    pub fn old_of(&self, new: Instruction) -> Option<Instruction<'m>> {
        self.modules[0].instruction(self.instructions[1][new.index]?)
    }

    pub fn new_of(&self, old: Instruction) -> Option<Instruction<'m>> {
        self.modules[1].instruction(self.instructions[0][old.index]?)
    }

    pub fn old_computation(&self, new: Computation) -> Option<Computation<'m>> {
        self.modules[0].computation(self.computations[1][new.index]?)
    }

    pub fn new_computation(&self, old: Computation) -> Option<Computation<'m>> {
        self.modules[1].computation(self.computations[0][old.index]?)
    }

    /// Whether a pair does the same to the same operands. A change in a body shows there, and not at its caller.
    pub fn is_same(&self, old: Instruction, new: Instruction) -> bool {
        let are_paired = |old: Vec<Instruction>, new: Vec<Instruction>| {
            old.len() == new.len()
                && old.into_iter().zip(new).all(|(old, new)| self.instructions[0][old.index] == Some(new.index))
        };
        let is_same_body = |(old, new): (Computation, Computation)| {
            self.computations[0][old.index] == Some(new.index)
                || self.canons[0].computations[old.index] == self.canons[1].computations[new.index]
        };
        self.canons[0].own[old.index] == self.canons[1].own[new.index]
            && old.is_root() == new.is_root()
            && are_paired(old.operands().collect(), new.operands().collect())
            && are_paired(old.control_predecessors().collect(), new.control_predecessors().collect())
            && old.callees().map(|(_, callee)| callee).zip(new.callees().map(|(_, callee)| callee)).all(is_same_body)
    }
}
