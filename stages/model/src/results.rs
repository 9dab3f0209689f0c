//! Which tensors a graph computes for its user, as against its own upkeep.

use itertools::Itertools;

use crate::{Graph, Node, NodeId, Tensor};

/// What the graph says that it returns, or else its unconsumed results, less savers, initializers, summaries and training steps.
pub fn likely_outputs(graph: &Graph, saver_filename: Option<NodeId>) -> Vec<Tensor> {
    let returned = graph.iter().map(|(_, node)| node).filter(|node| is_return(node));
    let returned = returned.sorted_by_key(|node| node.attrs().int("index")).filter_map(|node| *node.inputs.first()?);
    Some(returned.collect_vec()).filter(|returned| !returned.is_empty()).unwrap_or_else(|| ends(graph, saver_filename))
}

fn ends(graph: &Graph, saver_filename: Option<NodeId>) -> Vec<Tensor> {
    let mut loop_depth = vec![0; graph.len()];
    let mut upkeep = vec![false; graph.len()];
    let mut from_input = vec![false; graph.len()];
    for (id, node) in graph.iter() {
        let producers = || node.inputs.iter().flatten().map(|input| input.node.index());
        upkeep[id.index()] =
            Some(id) == saver_filename || is_training_or_saving(node) || producers().any(|index| upkeep[index]);
        let around =
            producers().chain(node.controls.iter().map(|control| control.index())).map(|index| loop_depth[index]);
        let is = |op| i32::from(node.op().trim_start_matches("Ref") == op);
        loop_depth[id.index()] = around.max().unwrap_or(0) + is("Enter") - is("Exit");
        from_input[id.index()] = brings_data(node) || producers().any(|index| from_input[index]);
    }
    // What only a summary reads, such as an accuracy, is a result. What only a training step reads is not.
    let is_unconsumed = |id| graph.users(id).all(|(user, port)| port.is_some() && is_summary(&graph[user]));
    let is_pivot = |node: &Node| {
        node.op() == "Identity" && node.inputs.iter().flatten().any(|input| graph[input.node].op() == "Switch")
    };
    let ends: Vec<(NodeId, &Node)> = graph
        .iter()
        .filter(|&(id, node)| !upkeep[id.index()] && !node.outputs.is_empty() && is_unconsumed(id))
        .filter(|(id, node)| {
            loop_depth[id.index()] == 0
                && !node.is_variable()
                && node.op() != "Switch"
                && !is_pivot(node)
                && !node.name().contains("_grad/tuple/")
        })
        .collect();
    let likelihood = |&&(id, node): &&(NodeId, &Node)| {
        let is_computed = from_input[id.index()] && !node.is_input();
        (is_computed, is_computed && node.op() != "Exit", !node.inputs.is_empty())
    };
    ends.iter()
        .max_set_by_key(likelihood)
        .into_iter()
        .flat_map(|&(id, node)| {
            // A `Merge` also tells which input it took.
            let ports = if node.op().ends_with("Merge") { 1 } else { node.outputs.len() };
            (0..ports).map(move |port| Tensor { node: id, port })
        })
        .collect()
}

/// A graph that was dumped from a running session has these.
fn is_return(node: &Node) -> bool {
    node.op() == "_Retval" || node.op() == "_Send" && node.attrs().flag("client_terminated") == Some(true)
}

fn is_summary(node: &Node) -> bool {
    node.op().contains("Summary")
}

fn is_training_or_saving(node: &Node) -> bool {
    const PREFIXES: [&str; 6] = ["Save", "Restore", "ShardedFile", "MergeV2Checkpoints", "Apply", "SparseApply"];
    let op = node.op();
    is_summary(node)
        || matches!(op, "Assign" | "IsVariableInitialized" | "VarIsInitializedOp" | "IteratorToStringHandle")
        || PREFIXES.iter().any(|prefix| op.starts_with(prefix))
}

fn brings_data(node: &Node) -> bool {
    node.is_input() || node.op().starts_with("QueueDequeue") || node.op().starts_with("IteratorGetNext")
}
