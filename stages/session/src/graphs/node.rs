//! What is known of one TensorFlow node, or of a whole function.

use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_ir::Section;
use tfx_ir::text::count;
use tfx_model::{Checkpoint, Node, NodeId, Tensor, Value, describe_attr};

use crate::analysis::Analysis;
use crate::input::tensorflow::kind_name;

const VALUES_SHOWN: usize = 16;

/// A larger tensor is not read for its statistics.
const MOST_ELEMENTS: u64 = 1 << 25;

pub(super) type Row = (String, String);

pub(super) fn details(analysis: &Analysis, function: usize, id: NodeId) -> Vec<Section> {
    let graph = &analysis.model.functions[function].graph;
    let node = &graph[id];
    let type_of = |tensor| analysis.info(function, tensor).to_string();
    let outputs = (0..node.outputs.len()).map(|port| type_of(Tensor { node: id, port })).join(", ");
    let device = (!node.def.device.is_empty()).then(|| ("on".into(), node.def.device.clone()));
    let op = if node.op() == Node::ARGUMENT { "argument" } else { node.op() };
    let inputs = node.inputs.iter().flatten().map(|&tensor| (graph.tensor_name(tensor), type_of(tensor)));
    let controls = node.controls.iter().map(|&control| (format!("^{}", graph[control].name()), String::new()));
    let users = graph.users(id).map(|(user, _)| user).sorted().dedup();
    let attrs = node.def.attr.iter().filter(|(name, _)| *name != "_output_shapes");
    vec![
        Section::new(node.name(), [(op.into(), outputs)].into_iter().chain(device)),
        Section::new("Notes", analysis.remarks(function, id).into_iter().map(|remark| (remark, String::new()))),
        Section::new("Values", values(analysis, function, id).unwrap_or_default()),
        Section::new("Reads", inputs.chain(controls)),
        Section::new("Read by", users.map(|user| (graph[user].name().into(), graph[user].op().into()))),
        Section::new("Attributes", attrs.map(|(name, value)| (name.clone(), describe_attr(value)))),
    ]
}

/// The elements of a constant, or of a variable in the checkpoint, and their statistics.
fn values(analysis: &Analysis, function: usize, id: NodeId) -> Option<Vec<Row>> {
    let model = &analysis.model;
    let owner = &model.functions[function];
    let node = &owner.graph[id];
    value_rows(node.declared_shape().elements()?, || match node.op() {
        "Const" => Value::from_proto(&model.tensor(node.attrs().tensor("value")?).ok()?, MOST_ELEMENTS as usize),
        _ if node.is_variable() => Checkpoint::of(model, owner)?.value(id),
        _ => None,
    })
}

pub(super) fn first_of(mut words: impl Iterator<Item = String>) -> String {
    words.by_ref().take(VALUES_SHOWN).join(" ") + if words.next().is_some() { " …" } else { "" }
}

pub(super) fn value_rows(elements: u64, read: impl FnOnce() -> Option<Value>) -> Option<Vec<Row>> {
    if elements > MOST_ELEMENTS {
        return Some(vec![("not read:".into(), format!("over {MOST_ELEMENTS} elements"))]);
    }
    let value = read()?;
    let first = (first_of(value.words()), String::new());
    let numbers = value.floats().or_else(|| Some(value.integers()?.into_iter().map(|number| number as f64).collect()));
    let figures = numbers.filter(|numbers| numbers.len() > 4).map(|numbers| statistics(&numbers));
    Some([first].into_iter().chain(figures.into_iter().flatten()).collect())
}

fn statistics(numbers: &[f64]) -> Vec<Row> {
    let finite = || numbers.iter().copied().filter(|number| number.is_finite());
    let count = finite().count();
    let (min, max) = finite().minmax().into_option().unwrap_or((f64::NAN, f64::NAN));
    let mean = finite().sum::<f64>() / count as f64;
    let deviation = (finite().map(|number| (number - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
    let figures = [("min", min), ("max", max), ("mean", mean), ("deviation", deviation)];
    let figures = figures.map(|(name, figure)| (name.into(), format!("{:?}", figure as f32)));
    let counts = [("zeros", finite().filter(|&number| number == 0.0).count()), ("not finite", numbers.len() - count)];
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    figures
        .into_iter()
        .chain(counts.map(|(name, count)| (name.into(), format!("{count} of {}", numbers.len()))))
        .collect()
}

pub(super) fn function_details(analysis: &Analysis) -> Vec<Section> {
    let function = analysis.function();
    let heading =
        Section::new(&function.name, [(kind_name(function.kind).into(), count(function.node_count(), "node"))]);
    // Grappler changes no input and no output.
    let analysis = analysis.source.as_deref().unwrap_or(analysis);
    let Ok(subgraph) = &analysis.subgraph else { return vec![heading] };
    let inputs = |variables: bool| {
        let chosen = subgraph.inputs.iter().filter(move |input| input.is_variable == variables);
        chosen.map(|input| (input.name.clone(), subgraph.describe(input)))
    };
    let outputs = subgraph.outputs.iter();
    let outputs = outputs.map(|output| (output.name.clone(), analysis.info(analysis.index, output.tensor).to_string()));
    vec![
        heading,
        Section::new("Inputs", inputs(false)),
        Section::new("Outputs", outputs),
        Section::new("Variables", inputs(true)),
    ]
}

#[derive(serde::Serialize)]
pub(super) struct NodeJson<'m> {
    function: &'m str,
    node: &'m str,
    op: &'m str,
    inputs: &'m [String],
    attributes: BTreeMap<&'m String, String>,
}

pub(super) fn as_json(analysis: &Analysis, function: usize, id: NodeId) -> NodeJson<'_> {
    let function = &analysis.model.functions[function];
    let node = &function.graph[id];
    NodeJson {
        function: &function.name,
        node: node.name(),
        op: node.op(),
        inputs: &node.def.input,
        attributes: node.def.attr.iter().map(|(name, value)| (name, describe_attr(value))).collect(),
    }
}
