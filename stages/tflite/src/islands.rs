//! The ops that stay in floats, in groups, and the conversions around them.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use crate::Subgraph;
use crate::arithmetic::is_one_of;
use crate::precision::{is_quantized, weights};

pub struct Islands {
    /// In the order of their first ops.
    pub islands: Vec<Island>,
    /// The conversions that belong to no island, such as those of inputs and outputs.
    pub other_conversions: Vec<usize>,
}

/// Ops that hand floats to each other. Each list has indices of ops.
#[derive(Default)]
pub struct Island {
    pub ops: Vec<usize>,
    /// The `DEQUANTIZE`s that feed it, and the `QUANTIZE`s that it feeds.
    pub conversions: Vec<usize>,
}

impl Islands {
    pub fn of(subgraph: &Subgraph) -> Self {
        let (is_weight, writers) = (weights(subgraph), subgraph.writers());
        let is_float = |tensor: &usize| {
            let each = &subgraph.tensors[*tensor];
            each.dtype.is_float() && !is_quantized(each) && !is_weight[*tensor]
        };
        let converts = |op: usize| is_one_of("QUANTIZE DEQUANTIZE", &subgraph.ops[op]);
        let read = |op: usize| subgraph.ops[op].inputs.iter().flatten().copied().filter(is_float);
        let is_member = (0..subgraph.ops.len())
            .map(|op| !converts(op) && (read(op).next().is_some() || subgraph.ops[op].outputs.iter().any(is_float)))
            .collect_vec();

        // Ops that share a `DEQUANTIZE` are one island, so each conversion has at most one.
        let mut groups = UnionFind::new(subgraph.ops.len());
        for op in 0..subgraph.ops.len() {
            for writer in
                read(op).filter_map(|tensor| writers[tensor]).filter(|&writer| is_member[op] || is_member[writer])
            {
                groups.union(op, writer);
            }
        }
        let mut islands = BTreeMap::<usize, Island>::new();
        for op in is_member.iter().positions(|&is_member| is_member) {
            islands.entry(groups.find_mut(op)).or_default().ops.push(op);
        }
        let mut other_conversions = Vec::new();
        let is_of_weights = |op: usize| subgraph.ops[op].outputs.iter().all(|&tensor| is_weight[tensor]);
        for op in (0..subgraph.ops.len()).filter(|&op| converts(op) && !is_of_weights(op)) {
            islands
                .get_mut(&groups.find_mut(op))
                .map_or(&mut other_conversions, |island| &mut island.conversions)
                .push(op);
        }
        Self { islands: islands.into_values().sorted_by_key(|island| island.ops[0]).collect(), other_conversions }
    }
}
