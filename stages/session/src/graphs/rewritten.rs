//! Ties the nodes that Grappler left to those that they came from.

use std::collections::{HashMap, HashSet, VecDeque};

use tfx_ir::{Direction, GraphIr, NodeRef, Provenance};

use crate::analysis::Analysis;

/// The node of `source` that a node was made from. One that TensorFlow added stands for the nearest that it reads.
pub(super) fn origin(rewritten: &Analysis, source: &Analysis, node: NodeRef) -> Option<NodeRef> {
    nearest(rewritten, node, [Direction::Operands, Direction::Users], |node| namesake(rewritten, source, node))
}

/// What became of a node of `source`. Nodes that are fused or folded take the name of the last of them, so one that is
/// gone is looked for among its users.
pub(super) fn successor(rewritten: &Analysis, source: &Analysis, node: NodeRef) -> Option<NodeRef> {
    let mut successors = HashMap::new();
    for &function in &rewritten.scope {
        for (id, _) in rewritten.model.functions[function].iter() {
            let left = rewritten.node_ref(function, id);
            if let Some(origin) = namesake(rewritten, source, left) {
                successors.entry(origin).or_insert(left);
            }
        }
    }
    nearest(source, node, [Direction::Users, Direction::Operands], |node| successors.get(&node).copied())
}

fn namesake(rewritten: &Analysis, source: &Analysis, node: NodeRef) -> Option<NodeRef> {
    source.counterpart(&Provenance { source_op: first_name(&rewritten.names(node).node), ..Provenance::default() })
}

/// The arithmetic optimizer calls what it makes of `scope/name` `scope/ArithmeticOptimizer/Rule_name`.
fn first_name(name: &str) -> String {
    let rewritten = name.split_once("ArithmeticOptimizer/");
    let parts = rewritten.and_then(|(scope, rest)| Some([scope, rest.split_once('_')?.1]));
    parts.map_or_else(|| name.into(), |parts| parts.concat())
}

/// What `find` gives for the node itself, or else for the closest in the first direction that has one.
fn nearest(
    graphs: &Analysis,
    start: NodeRef,
    directions: [Direction; 2],
    find: impl Fn(NodeRef) -> Option<NodeRef>,
) -> Option<NodeRef> {
    directions.into_iter().find_map(|direction| {
        let mut seen = HashSet::from([start]);
        let mut pending = VecDeque::from([start]);
        while let Some(node) = pending.pop_front() {
            if let found @ Some(_) = find(node) {
                return found;
            }
            pending.extend(graphs.neighbours(node, direction).into_iter().filter(|&next| seen.insert(next)));
        }
        None
    })
}
