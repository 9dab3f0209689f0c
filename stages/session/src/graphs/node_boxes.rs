//! A TensorFlow function's nodes as the boxes of a drawing.

use std::collections::HashMap;

use itertools::Itertools;
use tfx_ir::text::printable;
use tfx_layout::{Class, Graph, Node as Drawn, Operand, Role};
use tfx_model::{DType, Function, Node, Tensor, Value, without_calls};

use crate::analysis::Analysis;

/// After the function's own nodes comes a box for each result, so that its edge has a shape to show.
pub(super) fn drawable(analysis: &Analysis, index: usize) -> Graph {
    let function = &analysis.model.functions[index];
    let mut nodes = vec![Drawn { role: Role::Absent, ..Drawn::default() }; function.graph.len()];
    let is_live = live_nodes(function);
    // Grappler's graph has a node for each result.
    let has_results = analysis.source.is_some() && index == analysis.index;
    let is_result = |node: &Node| has_results && node.op() == "_Retval";
    let mut classes = HashMap::new();
    for (id, node) in function.iter() {
        let data =
            node.inputs.iter().flatten().map(|input| Operand { node: input.node.index(), port: Some(input.port) });
        let controls = node.controls.iter().map(|control| Operand { node: control.index(), port: None });
        let results = (0..node.outputs.len()).map(|port| analysis.info(index, Tensor { node: id, port }).to_string());
        let mut drawn = Drawn {
            name: printable(&without_calls(node.name())).into(),
            op: match node.op() {
                Node::ARGUMENT => "input".into(),
                _ if is_result(node) => "output".into(),
                op => printable(op).into(),
            },
            class: match node {
                _ if node.is_input() || is_result(node) => Class::Boundary,
                _ if node.callees().next().is_some() || node.is_tf1_control_flow() => Class::Call,
                _ => *classes.entry(node.op()).or_insert_with(|| class(node.op())),
            },
            role: Role::Unused,
            operands: data.chain(controls).collect(),
            results: results.collect(),
            name_tells_op: false,
        };
        if has_results || is_live[id.index()] {
            drawn.role = inlined_text(function, node, &drawn, &nodes).map_or(Role::Plain, Role::Inlined);
        }
        nodes[id.index()] = drawn;
    }
    nodes.extend(function.outputs.iter().filter(|_| !has_results).map(|output| Drawn {
        name: printable(&output.name).replace('/', "∕"),
        op: "output".into(),
        class: Class::Boundary,
        operands: vec![Operand { node: output.tensor.node.index(), port: Some(output.tensor.port) }],
        ..Drawn::default()
    }));
    Graph { name: printable(&function.name).into(), nodes, brief: None }
}

/// By node, whether it has to do with the inputs or the results, unlike a saver or an initializer.
pub(super) fn live_nodes(function: &Function) -> Vec<bool> {
    let graph = &function.graph;
    if function.header.is_some() || function.outputs.is_empty() {
        return vec![true; graph.len()];
    }
    let mut is_fed = vec![false; graph.len()];
    for input in &function.inputs {
        is_fed[input.tensor.node.index()] = true;
    }
    for (id, node) in function.iter() {
        let mut producers = node.inputs.iter().flatten().map(|input| input.node).chain(node.controls.iter().copied());
        is_fed[id.index()] |= node.op() != "Assign" && producers.any(|producer| is_fed[producer.index()]);
    }
    let roots = function
        .nodes
        .iter()
        .copied()
        .filter(|id| is_fed[id.index()])
        .chain(function.outputs.iter().map(|output| output.tensor.node));
    for id in graph.needed(roots.collect_vec(), |_| false) {
        is_fed[id.index()] = true;
    }
    is_fed
}

/// What stands for a constant, a variable or a read of one inside its users.
fn inlined_text(function: &Function, node: &Node, drawn: &Drawn, earlier: &[Drawn]) -> Option<String> {
    let text_of = |operand: &Operand| {
        if let Role::Inlined(text) = &earlier[operand.node].role { Some(text.clone()) } else { None }
    };
    let named = || {
        let name = drawn
            .name
            .trim_end_matches("_resource")
            .trim_end_matches("_readvariableop")
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let kind = drawn.results.first().map_or("", |kind| kind.trim_start_matches('&'));
        if name.len() + kind.len() < 32 && !name.starts_with("unknown") {
            format!("{name} {kind}")
        } else {
            kind.into()
        }
    };
    match node.op() {
        "Const" => {
            let value =
                node.attrs().tensor("value").and_then(|tensor| Value::from_proto(tensor, 8)).filter(Value::is_whole);
            Some(
                value
                    .map(|value| value.to_string().replace(' ', ""))
                    .filter(|text| text.len() < 24)
                    .unwrap_or_else(named),
            )
        }
        // A read that waits for an update is not the same as one that does not.
        "ReadVariableOp" | "Identity" if node.controls.is_empty() => text_of(drawn.operands.first()?),
        // `tf.function` gathers all its reads of variables in this one.
        "NoOp"
            if node
                .controls
                .iter()
                .all(|&id| matches!(function.graph[id].op(), "ReadVariableOp" | "ResourceGather")) =>
        {
            Some(String::new())
        }
        "NoOp" => drawn.operands.iter().all(|operand| text_of(operand).is_some()).then(String::new),
        _ => (node.is_variable() || node.is_input() && node.outputs == [DType::RESOURCE]).then(named),
    }
}

fn class(op: &str) -> Class {
    let has = |words: &str| words.split(' ').any(|word| op.contains(word));
    match op {
        "Sum" | "Mean" | "Max" | "Min" | "Prod" | "All" | "Any" => Class::Reduction,
        _ if has("MatMul Conv Einsum LSTM GRU RNN") => Class::Product,
        _ if has("Pool Softmax Norm ArgM Segment Cumsum TopK") => Class::Reduction,
        _ if has("Variable Assign Apply Random Queue Table Iterator Save Restore") => Class::State,
        _ if has(
            "Shape Reshape Transpose Slice Concat Pack Unpack Split Gather Scatter Pad Tile Squeeze ExpandDims Identity Cast Const NoOp TensorList TensorArray Broadcast Fill",
        ) =>
        {
            Class::Movement
        }
        _ => Class::Arithmetic,
    }
}
