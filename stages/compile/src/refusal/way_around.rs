//! The very options that leave a node out of a compile.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tfx_ir::{Hint, Suggestion};
use tfx_model::{DType, Function, Graph, NodeId, Tensor};
use tfx_shapes::{Inference, Place, Subgraph};

use crate::Plan;

/// Nobody types more names than this.
const MOST_NAMES: usize = 8;

/// `None` if each result needs the node, or if it is in a function that the plan calls.
pub fn way_around(plan: &Plan, name: &str) -> Option<Hint> {
    let (index, subgraph) = &plan.within;
    let graph = &plan.model.functions[*index].graph;
    let refused = graph.find(name).filter(|id| subgraph.nodes.contains(id))?;
    let (options, effect) = match cuts_after(plan, graph, refused) {
        Some(cuts) => (cuts, "to start after it"),
        None => (vec![results_without(graph, subgraph, refused)?], "for the results that do not need it"),
    };
    let places = vec!["{}"; options.len()].join(" and ");
    let template = format!("Type {places} {effect}. {{}} lists all blockers");
    Some(Hint::new(template, options.into_iter().chain([Suggestion::Subcommand("check")])))
}

/// Keras saves its model as a function of numbers, beside a signature that parses strings first.
pub fn model_proper(plan: &Plan) -> Option<Hint> {
    let is_proper = |function: &&Function| {
        function.python_name.as_deref() == Some("_default_save_signature")
            && function.inputs.iter().all(|input| input.dtype != DType::STRING)
    };
    let option = Suggestion::option("fn", &plan.model.functions.iter().find(is_proper)?.name);
    Some(Hint::new(
        "Type {} for the Keras model alone. {} lists all blockers",
        [option, Suggestion::Subcommand("check")],
    ))
}

/// At each result of the node that is read, if they are all numbers of a known rank.
fn cuts_after(plan: &Plan, graph: &Graph, refused: NodeId) -> Option<Vec<Suggestion>> {
    let (function, subgraph) = (plan.within.0, &plan.within.1);
    let results = subgraph.outputs.iter().map(|output| output.tensor.node).chain(subgraph.effects.iter().copied());
    let inputs: FxHashSet<Tensor> = subgraph.inputs.iter().map(|input| input.tensor).collect();
    let is_cut = |tensor: Tensor| tensor.node == refused && graph.dtype(tensor).size().is_some();
    let kept = graph.needed(results, |tensor| inputs.contains(&tensor) || is_cut(tensor));
    let read = kept.iter().flat_map(|&id| graph[id].inputs.iter().flatten().copied());
    let cuts = read.filter(|&tensor| is_cut(tensor) && !inputs.contains(&tensor)).sorted().dedup().collect_vec();
    if kept.contains(&refused) || !(1..=MOST_NAMES).contains(&cuts.len()) {
        return None;
    }
    let inference = Inference::new(&plan.model, function, subgraph.compiled_infos());
    let option = |tensor: Tensor| {
        let dims = inference.info(Place { function, tensor }).shape.as_ref()?;
        let sizes = dims.iter().map(|dim| dim.number().unwrap_or(-1)).join(",");
        Some(Suggestion::option("input", format!("{}={sizes}", graph.tensor_name(tensor))))
    };
    cuts.into_iter().map(option).collect()
}

fn results_without(graph: &Graph, subgraph: &Subgraph, refused: NodeId) -> Option<Suggestion> {
    let inputs: FxHashSet<Tensor> = subgraph.inputs.iter().map(|input| input.tensor).collect();
    let (mut lost, mut pending) = (FxHashSet::from_iter([refused]), vec![refused]);
    while let Some(node) = pending.pop() {
        let users =
            graph.users(node).filter(|&(_, port)| port.is_none_or(|port| !inputs.contains(&Tensor { node, port })));
        pending.extend(users.map(|(user, _)| user).filter(|&user| lost.insert(user)));
    }
    let left = subgraph.outputs.iter().filter(|output| !lost.contains(&output.tensor.node));
    let names = left.map(|output| &output.name).collect_vec();
    (1..=MOST_NAMES).contains(&names.len()).then(|| Suggestion::option("output", names.iter().join(",")))
}
