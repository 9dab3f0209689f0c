//! The very options that leave a node out of a compile.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tfx_ir::{Hint, Suggestion};
use tfx_model::{Graph, NodeId, Tensor};
use tfx_shapes::{Inference, Place, Subgraph};

use crate::Plan;

/// Nobody types more names than this.
const MOST_NAMES: usize = 8;

/// `None` if each result needs the node, or if it is in a function that the plan calls.
pub fn way_around(plan: &Plan, name: &str) -> Option<Hint> {
    let (index, subgraph) = &plan.within;
    let graph = &plan.model.functions[*index].graph;
    let refused = graph.find(name).filter(|id| subgraph.nodes.contains(id))?;
    Some(match cuts_after(plan, graph, refused) {
        Some(cuts) => advice(cuts, "to start after it"),
        None => advice(vec![results_without(graph, subgraph, refused)?], "for the results that do not need it"),
    })
}

/// A TF2 signature that takes `tf.Example`s parses them in a function that it calls, where only `--fn` allows a cut.
pub fn after_parser(plan: &Plan) -> Option<Hint> {
    let (function, node) = plan
        .callees()
        .into_iter()
        .find_map(|callee| Some((callee, callee.iter().find(|(_, node)| node.op().starts_with("ParseExample"))?.0)))?;
    let read = function.graph.users(node).filter_map(|(_, port)| Some(Tensor { node, port: port? }));
    let cuts = as_inputs(plan, plan.model.library_index(&function.name)?, read)?;
    let options = [Suggestion::option("fn", &function.name)].into_iter().chain(cuts).collect();
    Some(advice(options, "to start after its parser"))
}

fn advice(options: Vec<Suggestion>, effect: &str) -> Hint {
    let template = format!("Type {{}} {effect}. {{}} lists all blockers");
    Hint::new(template, [Suggestion::All(options), Suggestion::Subcommand("check")])
}

/// `None` unless they are a few, and all numbers of a known rank.
fn as_inputs(plan: &Plan, function: usize, tensors: impl Iterator<Item = Tensor>) -> Option<Vec<Suggestion>> {
    let graph = &plan.model.functions[function].graph;
    let tensors = Some(tensors.sorted().dedup().collect_vec()).filter(|all| (1..=MOST_NAMES).contains(&all.len()))?;
    let inference = Inference::new(&plan.model, plan.within.0, plan.within.1.compiled_infos());
    let option = |tensor: Tensor| {
        graph.dtype(tensor).size()?;
        let dims = inference.info(Place { function, tensor }).shape.as_ref()?;
        let sizes = dims.iter().map(|dim| dim.number().unwrap_or(-1)).join(",");
        Some(Suggestion::option("input", format!("{}={sizes}", graph.tensor_name(tensor))))
    };
    tensors.into_iter().map(option).collect()
}

/// At each result of the node that is read.
fn cuts_after(plan: &Plan, graph: &Graph, refused: NodeId) -> Option<Vec<Suggestion>> {
    let (function, subgraph) = (plan.within.0, &plan.within.1);
    let results = subgraph.outputs.iter().map(|output| output.tensor.node).chain(subgraph.effects.iter().copied());
    let inputs: FxHashSet<Tensor> = subgraph.inputs.iter().map(|input| input.tensor).collect();
    let is_cut = |tensor: Tensor| tensor.node == refused;
    let kept = graph.needed(results, |tensor| inputs.contains(&tensor) || is_cut(tensor));
    let read = kept.iter().flat_map(|&id| graph[id].inputs.iter().flatten().copied());
    let cuts = read.filter(|&tensor| is_cut(tensor) && !inputs.contains(&tensor));
    (!kept.contains(&refused)).then(|| as_inputs(plan, function, cuts))?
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
