//! The smallest parts of a program that its user can tell apart: lines, or else layers, or else kernels.

use std::cmp::Reverse;

use itertools::Itertools;
use tfx_hlo::{Cost, Instruction};
use tfx_ir::SourceLoc;
use tfx_session::{SourceCosts, Work};

pub struct Spot<'a> {
    pub line: &'a Option<SourceLoc>,
    /// Empty where it is a whole line.
    pub scope: &'a str,
    pub nanos: u64,
    pub cost: Cost,
    /// The costliest first. There is at least one.
    pub kernels: Vec<Instruction<'a>>,
}

/// The costliest first.
pub fn spots(costs: &SourceCosts) -> Vec<Spot<'_>> {
    let mut spots = Vec::new();
    for each in &costs.lines {
        let whole = each.scopes.is_empty().then_some(("", &each.work));
        for (scope, work) in each.scopes.iter().map(|(scope, work)| (scope.as_str(), work)).chain(whole) {
            let spot = |nanos, cost, kernels| Spot { line: &each.line, scope, nanos, cost, kernels };
            let kernels = by_kernel(costs, work);
            if each.line.is_none() && scope.is_empty() {
                spots.extend(kernels.into_iter().map(|(kernel, nanos, cost)| spot(nanos, cost, vec![kernel])));
            } else if !kernels.is_empty() {
                spots.push(spot(work.nanos(), work.cost(), kernels.into_iter().map(|(kernel, ..)| kernel).collect()));
            }
        }
    }
    spots.sort_by_key(|spot| Reverse((spot.nanos, spot.cost.flops, spot.cost.bytes)));
    spots
}

fn by_kernel<'a>(costs: &'a SourceCosts, work: &Work) -> Vec<(Instruction<'a>, u64, Cost)> {
    let parts = work.parts.iter().filter_map(|part| Some((costs.module.instruction(part.instruction)?, part)));
    let groups = parts.map(|(each, part)| (each.outside_fusions(), part)).into_group_map_by(|(kernel, _)| kernel.index);
    let kernels = groups.into_values().map(|parts| {
        let nanos = parts.iter().map(|(_, part)| part.nanos).fold(0, u64::saturating_add);
        (parts[0].0, nanos, parts.iter().map(|(_, part)| part.cost).sum::<Cost>())
    });
    kernels.sorted_by_key(|(kernel, nanos, cost)| (Reverse((*nanos, cost.flops, cost.bytes)), kernel.index)).collect()
}
