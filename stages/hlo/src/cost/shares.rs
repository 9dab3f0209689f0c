//! The total of a module, divided among its instructions.

use super::op::Caller;
use super::{Cost, Costs, ONCE};
use crate::{Computation, Instruction};

pub struct Shares<'c, 'm> {
    costs: &'c Costs<'m>,
    into_fusions: bool,
    /// By computation, how many times each of its figures counts.
    counts: Vec<Cost>,
}

impl<'m> Costs<'m> {
    /// With `into_fusions`, a fusion has its bytes, and its body has its arithmetic.
    pub fn shares(&self, into_fusions: bool) -> Shares<'_, 'm> {
        let mut shares = Shares { costs: self, into_fusions, counts: vec![Cost::default(); self.totals.len()] };
        if let Some(entry) = self.module.entry() {
            shares.counts[entry.index] = ONCE;
        }
        for computation in self.module.bottom_up().into_iter().rev() {
            let count = shares.counts[computation.index];
            for caller in computation.calls().filter(|_| count != Cost::default()) {
                if shares.has_its_bodies(caller) {
                    continue;
                }
                let places = &self.common.places;
                // A call that leads back is counted once.
                let bodies = self.bodies(caller).into_iter();
                for (body, counted) in bodies.filter(|(body, _)| places[body.index] < places[computation.index]) {
                    shares.counts[body.index] =
                        shares.counts[body.index].plus(count.with(counted, u64::saturating_mul));
                }
            }
        }
        shares
    }

    /// The [shares](Self::shares) of all instructions that count, with callers first.
    pub fn parts(&self, into_fusions: bool) -> Vec<(Instruction<'m>, Cost)> {
        let shares = self.shares(into_fusions);
        let counted = self.module.bottom_up().into_iter().rev().filter(|&each| shares.counts_in(each));
        counted.flat_map(Computation::instructions).map(|each| (each, shares.of(each))).collect()
    }
}

impl<'m> Shares<'_, 'm> {
    /// If not, none of its instructions has a share.
    pub fn counts_in(&self, computation: Computation) -> bool {
        self.counts[computation.index] != Cost::default()
    }

    #[inline]
    pub fn of(&self, instruction: Instruction<'m>) -> Cost {
        let costs = self.costs;
        let once =
            if self.has_its_bodies(instruction) { costs.instruction(instruction) } else { costs.own(instruction) };
        once.with(self.counts[instruction.computation().index], u64::saturating_mul)
    }

    fn has_its_bodies(&self, instruction: Instruction<'m>) -> bool {
        !self.into_fusions && self.costs.caller(instruction) == Caller::Fusion
    }
}
