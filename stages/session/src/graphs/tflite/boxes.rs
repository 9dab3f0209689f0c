//! A subgraph's nodes as the boxes of a drawing.

use itertools::Itertools;
use tfx_ir::text::printable;
use tfx_layout::{Class, Graph, Node, Operand, Role};
use tfx_tflite::Op;

use super::text;
use super::wiring::{Part, Wiring};

pub(super) fn drawable(wiring: Wiring) -> Graph {
    let mut is_read = vec![false; wiring.nodes().len()];
    wiring.listed().flat_map(|node| wiring.operands(node)).for_each(|(source, _)| is_read[source] = true);
    let nodes = wiring.nodes().map(|node| box_of(wiring, node, is_read[node])).collect_vec();
    let whole = Graph { name: wiring.name().into(), nodes, brief: None };
    // An op's name says its code again, so in a window its number and its activation have that room.
    let mut brief = whole.clone();
    for (number, (node, op)) in brief.nodes.iter_mut().zip(&wiring.subgraph.ops).enumerate() {
        let activation = op.options.text("fused_activation_function").filter(|name| *name != "NONE");
        node.name = format!("#{number} {}", activation.unwrap_or_default()).trim_end().into();
    }
    Graph { brief: Some(Box::new(brief)), ..whole }
}

fn box_of(wiring: Wiring, node: usize, is_read: bool) -> Node {
    let tensors = &wiring.subgraph.tensors;
    let (class, role) = match wiring.part(node) {
        Part::Op(op) => (class(op), unpacked_weights(wiring, node).map_or(Role::Plain, Role::Inlined)),
        Part::Input(_) | Part::Output(_) => (Class::Boundary, Role::Plain),
        Part::Held(tensor) if is_read => (Class::Movement, Role::Inlined(text::held(wiring.model, &tensors[tensor]))),
        Part::Held(_) => (Class::Movement, Role::Absent),
    };
    Node {
        name: wiring.name_of(node).replace('/', "∕"),
        op: printable(wiring.kind(node)).into(),
        name_tells_op: false,
        class,
        role,
        operands: wiring.operands(node).into_iter().map(|(node, port)| Operand { node, port: Some(port) }).collect(),
        results: wiring.results(node).iter().map(|&tensor| tensors[tensor].type_text()).collect(),
    }
}

/// Half-precision and sparse weights each sit behind an op, and those would double the boxes.
fn unpacked_weights(wiring: Wiring, node: usize) -> Option<String> {
    let unpacks = |node: usize, code: &str| {
        let [(source, _)] =
            wiring.subgraph.ops.get(node).filter(|op| *op.code == *code).map(|_| wiring.operands(node))?[..]
        else {
            return None;
        };
        Some(source)
    };
    let source = unpacks(node, "DEQUANTIZE").unwrap_or(node);
    let Part::Held(tensor) = wiring.part(unpacks(source, "DENSIFY").unwrap_or(source)) else { return None };
    let (stored, made) = (&wiring.subgraph.tensors[tensor], wiring.subgraph.output_of(&wiring.subgraph.ops[node], 0)?);
    let change = if made.dtype == stored.dtype { String::new() } else { format!("→{}", made.dtype) };
    stored.is_constant().then(|| text::held(wiring.model, stored) + &change)
}

fn class(op: &Op) -> Class {
    const MOVEMENT: &str = "SHAPE TRANSPOSE SLICE CONCAT PACK SPLIT GATHER SCATTER PAD TILE SQUEEZE EXPAND_DIMS CAST \
                            BROADCAST FILL QUANTIZE DENSIFY _TO_ REVERSE LOOKUP";
    let has = |words: &str| words.split(' ').any(|word| op.code.contains(word));
    match &*op.code {
        _ if op.is_custom || !op.callees.is_empty() => Class::Call,
        "SUM" | "MEAN" => Class::Reduction,
        "STABLEHLO_CONVERT" => Class::Movement,
        _ if has("CONV FULLY_CONNECTED MATMUL LSTM RNN SVDF DOT_GENERAL") => Class::Product,
        _ if has("POOL SOFTMAX NORM ARG_M REDUCE SEGMENT CUMSUM TOPK") => Class::Reduction,
        _ if has("VAR_HANDLE VARIABLE RANDOM HASHTABLE") => Class::State,
        _ if has(MOVEMENT) => Class::Movement,
        _ => Class::Arithmetic,
    }
}
