//! What is known of one op or tensor, or of a whole subgraph.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use tfx_ir::Section;
use tfx_ir::text::{count, size};
use tfx_model::ReadError;
use tfx_tflite::{Scales, Tensor};

use super::text;
use super::wiring::{Part, Wiring};
use crate::graphs::node::{Row, first_of, value_rows};

pub(super) fn of_node(wiring: Wiring, node: usize) -> Vec<Section> {
    let tensors = &wiring.subgraph.tensors;
    let mut sections = vec![Section::new(wiring.name_of(node), [(wiring.kind(node).into(), wiring.types(node))])];
    let results = wiring.results(node).iter().flat_map(|&tensor| {
        let (name, tensor) = (format!("tensor {tensor}"), &tensors[tensor]);
        [(name, tensor.name.clone())].into_iter().chain(facts(wiring, tensor))
    });
    let reads = wiring.reads(node).into_iter().flat_map(|read| {
        let Some(tensor) = read else { return vec![("none".into(), String::new())] };
        let heading = (wiring.source_name(wiring.source(tensor, node)), tensors[tensor].type_text());
        [heading].into_iter().chain(facts(wiring, &tensors[tensor])).collect()
    });
    let users = wiring.users(node).into_iter().map(|user| (wiring.name_of(user).into(), wiring.kind(user).into()));
    match wiring.part(node) {
        Part::Op(op) => {
            let runtime = match op.flex_op() {
                Some(name) => Some(format!("It is TensorFlow's {name}, and needs the Flex delegate.")),
                None => op.is_custom.then(|| "It is a custom op, whose kernel the program has to register.".into()),
            };
            sections[0].rows.push(("version".into(), op.version.to_string()));
            let callees = op.callees.iter().map(|each| (each.role.into(), wiring.other(each.subgraph).name().into()));
            sections.extend([
                Section::new("Notes", runtime.map(|note| (note, String::new()))),
                Section::new("Calls", callees),
                Section::new("Reads", reads),
                Section::new("Writes", results),
                Section::new("Read by", users),
                Section::new("Options", wiring.model.attributes(op).into_iter().map(|each| (each.name, each.value))),
            ]);
        }
        Part::Input(index) | Part::Held(index) | Part::Output(index) => {
            let tensor = &tensors[index];
            sections[0].rows.extend(results);
            let values = tensor.data.and_then(|_| value_rows(tensor.elements(), || text::value(wiring.model, tensor)));
            sections.extend([
                Section::new("Values", values.unwrap_or_default()),
                Section::new("Channels", channels(wiring, tensor)),
                Section::new("Reads", reads.take(1)),
                Section::new("Read by", users),
            ]);
        }
    }
    sections
}

/// The rows under a tensor's own.
fn facts(wiring: Wiring, tensor: &Tensor) -> impl Iterator<Item = Row> + use<> {
    let scales = match wiring.model.scales(wiring.subgraph, tensor) {
        Ok(scales) => scales.map(|scales| scales.to_string()),
        Err(error) => Some(format!("the file {error}")),
    };
    let facts = [
        scales,
        tensor
            .data
            .map(|data| format!("{}{} in the file", if tensor.is_sparse { "sparse, " } else { "" }, size(data.bytes))),
        tensor.is_external.then(|| "its value is in another file".into()),
        tensor.is_variable.then(|| "it keeps its value between runs".into()),
    ];
    facts.into_iter().flatten().map(|fact| (format!("  {fact}"), String::new()))
}

fn channels(wiring: Wiring, tensor: &Tensor) -> Vec<Row> {
    let Ok(Some(Scales::Channel { scales, zero_points, .. })) = wiring.model.scales(wiring.subgraph, tensor) else {
        return Vec::new();
    };
    vec![
        ("scales".into(), first_of(scales.iter().map(|scale| format!("{scale:?}")))),
        ("zero points".into(), first_of(zero_points.iter().map(i64::to_string))),
    ]
}

pub(super) fn of_subgraph(wiring: Wiring) -> Vec<Section> {
    let port = |node| (wiring.name_of(node).into(), wiring.types(node));
    vec![
        Section::new(wiring.name(), [("subgraph".into(), count(wiring.subgraph.ops.len(), "op"))]),
        Section::new("Inputs", wiring.inputs().map(port)),
        Section::new("Outputs", wiring.outputs().map(port)),
    ]
}

#[derive(Serialize)]
pub struct TensorJson<'m> {
    /// Its name in the file.
    tensor: &'m str,
    index: usize,
    dtype: String,
    shape: Vec<Option<u64>>,
    constant: bool,
    quantization: Option<Scales>,
}

impl<'m> TensorJson<'m> {
    pub fn of(wiring: Wiring<'m>, index: usize) -> Result<Self, ReadError> {
        let tensor = &wiring.subgraph.tensors[index];
        Ok(Self {
            tensor: &tensor.name,
            index,
            dtype: tensor.dtype.to_string(),
            shape: tensor
                .shape
                .iter()
                .zip(&tensor.is_dynamic)
                .map(|(&size, is_open)| (!is_open).then_some(size))
                .collect(),
            constant: tensor.is_constant(),
            quantization: wiring.model.scales(wiring.subgraph, tensor)?,
        })
    }
}

#[derive(Serialize)]
pub(super) struct NodeJson<'m> {
    function: &'m str,
    node: &'m str,
    op: &'m str,
    version: Option<i64>,
    /// An optional one that is left out is null, here and in `reads`.
    inputs: Vec<Option<String>>,
    attributes: BTreeMap<String, String>,
    reads: Vec<Option<TensorJson<'m>>>,
    writes: Vec<TensorJson<'m>>,
}

pub(super) fn as_json(wiring: Wiring<'_>, node: usize) -> Result<NodeJson<'_>, ReadError> {
    let (op, reads) = (wiring.subgraph.ops.get(node), wiring.reads(node));
    let attributes = op.into_iter().flat_map(|op| wiring.model.attributes(op));
    Ok(NodeJson {
        function: wiring.name(),
        node: wiring.name_of(node),
        op: wiring.kind(node),
        version: op.map(|op| op.version),
        inputs: reads.iter().map(|&read| Some(wiring.source_name(wiring.source(read?, node)))).collect(),
        attributes: attributes.map(|each| (each.name, each.value)).collect(),
        reads: reads.iter().map(|read| read.map(|tensor| TensorJson::of(wiring, tensor)).transpose()).try_collect()?,
        writes: wiring.results(node).iter().map(|&tensor| TensorJson::of(wiring, tensor)).try_collect()?,
    })
}
