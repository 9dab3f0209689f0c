//! Cuts a subgraph into the parts that a delegate runs, and those that stay on the CPU's own kernels.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use crate::Subgraph;
use crate::gpu_rules::GpuRules;

/// Ops that run one after another on one device.
#[derive(Debug, PartialEq, Eq)]
pub struct Partition {
    pub is_delegated: bool,
    pub ops: Vec<usize>,
    /// Of the tensors that it gets from the other device. The subgraph's inputs and outputs are on the CPU.
    pub bytes_in: u64,
    pub bytes_out: u64,
}

pub struct Placement {
    /// In the order in which they run.
    pub partitions: Vec<Partition>,
    /// The ops that the delegate cannot run, each with the reason.
    pub refusals: Vec<(usize, String)>,
}

impl Placement {
    /// By default the GPU delegate takes only the largest of the parts that it could run.
    pub fn on_gpu(subgraph: &Subgraph) -> Self {
        let rules = GpuRules::new(subgraph);
        let ops = subgraph.ops.iter().enumerate();
        let mut sides = subgraph.ops.iter().map(|op| (!rules.is_for_weights(op)).then_some(true)).collect_vec();
        let refusals =
            ops.filter_map(|(index, op)| Some((index, sides[index].and_then(|_| rules.refusal(op))?))).collect_vec();
        refusals.iter().for_each(|(op, _)| sides[*op] = Some(false));
        let possible = cut(subgraph, &sides).into_iter().filter(|part| part.is_delegated);
        let left = possible.sorted_by_key(|part| Reverse(part.ops.len())).skip(1);
        left.flat_map(|part| part.ops).for_each(|op| sides[op] = Some(false));
        Self { partitions: cut(subgraph, &sides), refusals }
    }

    /// `takes` says of each op whether the delegate runs it.
    pub fn given(subgraph: &Subgraph, takes: &[bool]) -> Self {
        let sides = (0..subgraph.ops.len()).map(|op| Some(takes.get(op) == Some(&true))).collect_vec();
        Self { partitions: cut(subgraph, &sides), refusals: Vec::new() }
    }
}

/// As the runtime does: a partition starts at the first op that is ready, and grows while an op of its side is.
/// An op with no side is in none.
fn cut(subgraph: &Subgraph, sides: &[Option<bool>]) -> Vec<Partition> {
    // Only an earlier op is waited for, so that a damaged file has no cycle.
    let writers = subgraph.writers();
    let mut followers = vec![Vec::new(); sides.len()];
    let mut waiting = vec![0; sides.len()];
    for (op, each) in subgraph.ops.iter().enumerate().filter(|(op, _)| sides[*op].is_some()) {
        let sources = each.inputs.iter().flatten().filter_map(|&tensor| writers[tensor]);
        for source in sources.filter(|&source| source < op && sides[source].is_some()) {
            followers[source].push(op);
            waiting[op] += 1;
        }
    }
    let side = |op: usize| usize::from(sides[op] == Some(true));
    let mut ready = [BinaryHeap::new(), BinaryHeap::new()];
    (0..sides.len())
        .filter(|&op| sides[op].is_some() && waiting[op] == 0)
        .for_each(|op| ready[side(op)].push(Reverse(op)));

    let mut partitions = Vec::new();
    while let Some(&Reverse(first)) = ready.iter().filter_map(BinaryHeap::peek).max() {
        let mut ops = Vec::new();
        while let Some(Reverse(op)) = ready[side(first)].pop() {
            ops.push(op);
            for &next in &followers[op] {
                waiting[next] -= 1;
                ready[side(next)].extend((waiting[next] == 0).then_some(Reverse(next)));
            }
        }
        partitions.push(Partition { is_delegated: side(first) == 1, ops, bytes_in: 0, bytes_out: 0 });
    }
    count_crossings(subgraph, sides, &mut partitions);
    partitions
}

fn count_crossings(subgraph: &Subgraph, sides: &[Option<bool>], partitions: &mut [Partition]) {
    let (writers, readers) = (subgraph.writers(), subgraph.readers());
    let [inputs, outputs] = [&subgraph.inputs, &subgraph.outputs].map(|ports| ports.iter().copied().counts());
    let bytes = |tensors: &mut dyn Iterator<Item = usize>| {
        tensors.unique().filter_map(|tensor| subgraph.tensors[tensor].bytes()).fold(0, u64::saturating_add)
    };
    for partition in partitions {
        let (own, ops) = (partition.is_delegated, partition.ops.iter().map(|&op| &subgraph.ops[op]));
        let is_across = |op: &usize| sides[*op] == Some(!own);
        let comes_across =
            |tensor: &usize| writers[*tensor].map_or(own && inputs.contains_key(tensor), |op| is_across(&op));
        let goes_across =
            |tensor: &usize| own && outputs.contains_key(tensor) || readers[*tensor].iter().any(is_across);
        partition.bytes_in =
            bytes(&mut ops.clone().flat_map(|op| op.inputs.iter().flatten().copied()).filter(comes_across));
        partition.bytes_out = bytes(&mut ops.flat_map(|op| op.outputs.iter().copied()).filter(goes_across));
    }
}
