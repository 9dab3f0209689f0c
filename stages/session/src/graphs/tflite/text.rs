//! Ops as lines of text.

use itertools::Itertools;
use tfx_ir::text::{count, elide, printable};
use tfx_model::{DType, Value};
use tfx_tflite::{Model, Op, Quantization, Stored, Tensor};

use super::wiring::{Part, Wiring};

const LONGEST_VALUE: usize = 80;

/// A constant with more elements is known by its type.
const ELEMENTS_SHOWN: u64 = 8;

/// Each line, with the node that it stands for.
pub(crate) fn listing(wiring: Wiring) -> impl Iterator<Item = (String, Option<usize>)> {
    let heading = format!("subgraph {} ({})", wiring.name(), count(wiring.subgraph.ops.len(), "op"));
    let lines = wiring.listed().map(move |node| {
        // The converter names a tensor after the nodes that it was made from.
        let tensor = wiring.results(node).first().map(|&tensor| wiring.subgraph.tensors[tensor].name.as_str());
        let tensor = tensor.filter(|name| !name.is_empty() && *name != wiring.name_of(node));
        let remark = tensor.map(|name| format!("  # {}", printable(&elide(name, 1000)))).unwrap_or_default();
        (format!("  {}{remark}", line(wiring, node)), Some(node))
    });
    [(heading, None)].into_iter().chain(lines)
}

pub(super) fn line(wiring: Wiring, node: usize) -> String {
    let (name, types) = (wiring.name_of(node), wiring.types(node));
    let scales = wiring.results(node).iter().map(|&tensor| scales(&wiring.subgraph.tensors[tensor])).join("");
    let operand = |tensor: Option<usize>| match tensor.map(|tensor| wiring.source(tensor, node)) {
        None => "none".into(),
        Some((source, _)) if let Part::Held(tensor) = wiring.part(source) => {
            let tensor = &wiring.subgraph.tensors[tensor];
            held(wiring.model, tensor) + &grouping(tensor).map(|text| format!(" {text}")).unwrap_or_default()
        }
        Some(source) => wiring.source_name(source),
    };
    let operands = wiring.reads(node).into_iter().map(operand).join(", ");
    let line = match wiring.part(node) {
        Part::Op(op) => format!("{name} = {types} {}({operands}){}{scales}", op.code, options(wiring, op)),
        Part::Output(_) => format!("output {name}: {types} = {operands}"),
        Part::Input(_) | Part::Held(_) => format!("{} {name}: {types}{scales}", wiring.kind(node)),
    };
    printable(&line).into()
}

fn options(wiring: Wiring, op: &Op) -> String {
    let callees = op.callees.iter().map(|callee| format!(" {}=@{}", callee.role, wiring.other(callee.subgraph).name()));
    let notable = wiring.model.attributes(op).into_iter().filter(|each| each.is_notable);
    callees.chain(notable.map(|each| format!(" {}={}", each.name, elide(&each.value, LONGEST_VALUE)))).collect()
}

fn scales(tensor: &Tensor) -> String {
    match tensor.quantization {
        Some(Quantization::PerTensor { scale, zero_point }) => format!(" scale={scale:?} zero_point={zero_point}"),
        _ => grouping(tensor).map(|text| format!(" {text}")).unwrap_or_default(),
    }
}

/// For a tensor with more than one scale.
fn grouping(tensor: &Tensor) -> Option<String> {
    match tensor.quantization? {
        Quantization::PerChannel { .. } => Some("per_channel".into()),
        Quantization::PerBlock { block_size, .. } => Some(format!("per_block={block_size}")),
        Quantization::PerTensor { .. } | Quantization::Custom => None,
    }
}

/// What stands for a constant or a state inside its readers.
pub(super) fn held(model: &Model, tensor: &Tensor) -> String {
    let is_plain = tensor.elements() <= ELEMENTS_SHOWN && tensor.quantization.is_none() && !tensor.is_variable;
    let value = is_plain.then(|| value(model, tensor)).flatten().map(|value| value.to_string().replace(' ', ""));
    let kind = match () {
        () if tensor.is_variable => "state ",
        () if tensor.is_sparse => "sparse ",
        () => "",
    };
    value.filter(|text| text.len() < 24).unwrap_or_else(|| format!("{kind}{}", tensor.type_text()))
}

/// Of a dense constant whose elements are whole bytes.
pub(super) fn value(model: &Model, tensor: &Tensor) -> Option<Value> {
    let bits = tensor.dtype.bits().filter(|_| !tensor.is_sparse)?;
    let dtype = DType::parse(&tensor.dtype.to_string())
        .filter(|dtype| dtype.size().map(|size| 8 * size as u64) == Some(bits))?;
    let (data, bytes) = tensor.data.zip(tensor.bytes()).filter(|(data, bytes)| data.bytes >= *bytes)?;
    let dims = tensor.shape.iter().map(|&size| size as i64).collect();
    Some(Value { dtype, dims, bytes: model.bytes(Stored { bytes, ..data }).ok()? })
}

/// What a search looks at, besides a node's name and its op.
pub(super) fn searched(wiring: Wiring, node: usize) -> Vec<String> {
    let tensor = |&tensor: &usize| &wiring.subgraph.tensors[tensor];
    let attributes = wiring.subgraph.ops.get(node).map(|op| wiring.model.attributes(op)).unwrap_or_default();
    let attributes = attributes.into_iter().map(|each| format!("{}={}", each.name, each.value.replace('"', "")));
    let held = wiring.operands(node).into_iter().filter(|(source, _)| matches!(wiring.part(*source), Part::Held(_)));
    let tensors = wiring.results(node).iter().chain(held.flat_map(|(source, _)| wiring.results(source))).map(tensor);
    let facts = tensors.flat_map(|each| [each.type_text(), each.name.clone(), scales(each).trim().into()]);
    attributes.chain(facts).map(|text| printable(&text).into()).collect()
}
