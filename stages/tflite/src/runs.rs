//! How often each subgraph runs in one run of another.

use std::collections::HashMap;

use itertools::Itertools;
use tfx_hlo::{Runs, sum};

use crate::arithmetic::{builtin, cost_of, is_one_of};
use crate::{Model, Op, Subgraph};

/// A loop's test is followed through no more `and`s than this.
const DEEPEST_TEST: usize = 4;

pub struct Calls {
    /// By subgraph. `None` for one that is not reached, or only to initialize or as the cheaper branch.
    pub runs: Vec<Option<Runs>>,
    /// The subgraph and the op of each loop whose turns are not known. It counts as one turn, as recursion does.
    pub open_loops: Vec<(usize, usize)>,
    pub has_branches: bool,
}

impl Calls {
    pub fn from(model: &Model, root: usize) -> Self {
        let order = callees_first(model, root);
        let mut places = vec![usize::MAX; model.subgraphs.len()];
        let mut flops = vec![0; model.subgraphs.len()];
        let mut calls = vec![Vec::new(); model.subgraphs.len()];
        let graphs = model.subgraphs.iter().map(Indexed::new).collect_vec();
        for (place, &index) in order.iter().enumerate() {
            let subgraph = &model.subgraphs[index];
            let of_op =
                |(at, op)| entered(model, &graphs, subgraph, op, &flops).into_iter().map(move |call| (at, call));
            calls[index] = subgraph.ops.iter().enumerate().flat_map(of_op).collect_vec();
            let inner =
                calls[index].iter().map(|(_, (callee, times))| times.unwrap_or(1).saturating_mul(flops[*callee]));
            flops[index] = sum(subgraph.ops.iter().map(|op| cost_of(subgraph, op).flops).chain(inner));
            places[index] = place;
        }

        let mut found = Self { runs: vec![None; model.subgraphs.len()], open_loops: Vec::new(), has_branches: false };
        found.runs[root] = Some(Runs { count: 1, is_in_open_loop: false });
        for &index in order.iter().rev() {
            let Some(outer) = found.runs[index] else { continue };
            for &(op, (callee, times)) in &calls[index] {
                found.has_branches |= is_one_of("IF CASE", &model.subgraphs[index].ops[op]);
                let is_recursive = places[callee] >= places[index];
                found.open_loops.extend((times.is_none() || is_recursive).then_some((index, op)));
                if !is_recursive {
                    let runs = found.runs[callee].get_or_insert_default();
                    runs.count = runs.count.saturating_add(outer.count.saturating_mul(times.unwrap_or(1)));
                    runs.is_in_open_loop |= outer.is_in_open_loop || times.is_none();
                }
            }
        }
        found.open_loops.dedup();
        found
    }
}

fn callees_first(model: &Model, root: usize) -> Vec<usize> {
    let mut is_seen = vec![false; model.subgraphs.len()];
    let (mut order, mut stack) = (Vec::new(), vec![(root, false)]);
    while let Some((index, is_done)) = stack.pop() {
        if is_done {
            order.push(index);
        } else if !std::mem::replace(&mut is_seen[index], true) {
            stack.push((index, true));
            stack.extend(
                model.subgraphs[index].ops.iter().flat_map(|op| &op.callees).map(|each| (each.subgraph, false)),
            );
        }
    }
    order
}

/// The subgraphs that an op runs, each with how often. The rule of a reduction has its body in it already.
fn entered(
    model: &Model,
    graphs: &[Indexed],
    subgraph: &Subgraph,
    op: &Op,
    flops: &[u64],
) -> Vec<(usize, Option<u64>)> {
    let callees = op.callees.iter().map(|callee| callee.subgraph);
    match (builtin(op), &callees.clone().collect_vec()[..]) {
        ("WHILE", &[test, body]) => {
            let each = Loop { model, outer: subgraph, op, test: &graphs[test], body: &graphs[body] };
            let turns = each.test.graph.outputs.first().and_then(|&result| each.turns(result, 0));
            vec![(test, turns.map(|turns| turns.saturating_add(1))), (body, turns)]
        }
        ("IF" | "CASE", _) => {
            callees.max_by_key(|&callee| flops[callee]).map(|each| (each, Some(1))).into_iter().collect()
        }
        ("CALL" | "COMPOSITE", _) => callees.map(|callee| (callee, Some(1))).collect(),
        _ => Vec::new(),
    }
}

struct Loop<'m> {
    model: &'m Model,
    outer: &'m Subgraph,
    op: &'m Op,
    test: &'m Indexed<'m>,
    body: &'m Indexed<'m>,
}

impl Loop<'_> {
    /// For how many turns a tensor of the test stays true, if it compares a counter with a constant.
    fn turns(&self, result: usize, depth: usize) -> Option<u64> {
        let (code, [left, right]) = self.test.operation(result)?;
        match code {
            "LOGICAL_AND" if depth < DEEPEST_TEST => {
                Some(self.turns(left, depth + 1)?.min(self.turns(right, depth + 1)?))
            }
            "LESS" => {
                let place = *self.test.places.get(&left)?;
                let distance = self.fixed(self.test, right)?.checked_sub(self.start(place)?)?;
                Some(u64::try_from(distance).unwrap_or(0).div_ceil(self.stride(place)?))
            }
            _ => None,
        }
    }

    /// What each turn adds to a part of the state.
    fn stride(&self, place: usize) -> Option<u64> {
        let ("ADD", operands) = self.body.operation(*self.body.graph.outputs.get(place)?)? else { return None };
        let counter = operands.iter().position(|operand| Some(operand) == self.body.graph.inputs.get(place))?;
        u64::try_from(self.fixed(self.body, operands[1 - counter])?).ok().filter(|&stride| stride > 0)
    }

    fn start(&self, place: usize) -> Option<i64> {
        self.scalar(self.outer, (*self.op.inputs.get(place)?)?)
    }

    /// A constant, or a part of the state that starts as one and that the body hands on.
    fn fixed(&self, subgraph: &Indexed, tensor: usize) -> Option<i64> {
        let body = self.body.graph;
        match subgraph.places.get(&tensor) {
            Some(&place) => self.start(place).filter(|_| body.inputs.get(place) == body.outputs.get(place)),
            None => self.scalar(subgraph.graph, tensor),
        }
    }

    fn scalar(&self, subgraph: &Subgraph, tensor: usize) -> Option<i64> {
        self.model.integers(&subgraph.tensors[tensor], 2)?.into_iter().exactly_one().ok()
    }
}

/// Any number of loops can share a subgraph, so none of them searches it.
struct Indexed<'m> {
    graph: &'m Subgraph,
    writers: Vec<Option<usize>>,
    /// By tensor, its first place among the inputs.
    places: HashMap<usize, usize>,
}

impl<'m> Indexed<'m> {
    fn new(graph: &'m Subgraph) -> Self {
        let places = graph.inputs.iter().enumerate().rev().map(|(place, &tensor)| (tensor, place)).collect();
        Self { graph, writers: graph.writers(), places }
    }

    /// The op of two operands that writes a tensor.
    fn operation(&self, tensor: usize) -> Option<(&str, [usize; 2])> {
        let op = &self.graph.ops[self.writers[tensor]?];
        let [Some(left), Some(right)] = op.inputs[..] else { return None };
        Some((builtin(op), [left, right]))
    }
}
