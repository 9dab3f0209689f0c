//! Cuts off the queues, iterators, parsers and decoders that turn a model's raw data into numbers.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tfx_model::{DType, Node, NodeId, Tensor};

use super::Scope;
use crate::input::{BATCH, dim_name};
use crate::{Assumed, Dim, Place, Subgraph};

/// How the names of their ops begin. XLA has a kernel for none of them.
const SOURCES: [&str; 2] = ["QueueDequeue", "IteratorGetNext"];
const PARSERS: [&str; 5] = ["ParseExample", "ParseSingle", "ParseSequenceExample", "DecodeCSV", "DecodeRaw"];
/// These give one picture or one sound, and so no batch.
const DECODERS: [&str; 9] = [
    "DecodeJpeg",
    "DecodeAndCropJpeg",
    "DecodePng",
    "DecodeBmp",
    "DecodeGif",
    "DecodeImage",
    "DecodeWav",
    "AudioSpectrogram",
    "Mfcc",
];

/// What a node's results are made from. The last of these that applies counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// TensorFlow folds such a node, whatever its op.
    Constants,
    RawData,
    /// Such a node is a part of the model, and stays a blocker.
    Numbers,
}

fn is_among(node: &Node, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| node.op().starts_with(prefix))
}

fn is_stage(node: &Node) -> bool {
    is_among(node, &SOURCES) || is_among(node, &PARSERS) || is_among(node, &DECODERS)
}

/// `remake` gives the subgraph in which the tensors with these names are inputs.
pub(super) fn cut(
    scope: Scope,
    whole: &Subgraph,
    remake: impl FnOnce(Vec<String>) -> Option<Subgraph>,
) -> Option<Subgraph> {
    let function = scope.function();
    let graph = &function.graph;
    let stages = stages(scope, whole);
    let is_stage: FxHashSet<NodeId> = stages.iter().copied().collect();
    if stages.is_empty() || whole.outputs.iter().all(|output| is_stage.contains(&output.tensor.node)) {
        return None;
    }
    let results = stages.iter().flat_map(|&node| (0..graph[node].outputs.len()).map(move |port| Tensor { node, port }));
    let is_given = |tensor: &Tensor| whole.inputs.iter().any(|input| input.tensor == *tensor);
    let numbers = results.filter(|tensor| graph.dtype(*tensor).size().is_some() && !is_given(tensor)).collect_vec();
    let mut rest = remake(numbers.iter().map(|&tensor| graph.tensor_name(tensor)).collect())?;
    if rest.nodes.iter().any(|id| is_stage.contains(id)) {
        return None;
    }

    let inference = scope.infer(whole);
    for input in rest.inputs.iter_mut().filter(|input| numbers.contains(&input.tensor)) {
        let has_batch = !is_among(&graph[input.tensor.node], &DECODERS);
        let named = |(axis, dim): (usize, &Dim)| match axis {
            _ if dim.is_known() => dim.substitute(&|_| None),
            0 if has_batch => Dim::symbol(BATCH),
            _ => Dim::symbol(&dim_name(function, &input.name, axis)),
        };
        let inferred = inference.info(Place { function: scope.index, tensor: input.tensor }).shape.as_ref();
        input.dims = inferred.map(|dims| dims.iter().enumerate().map(named).collect());
        input.assumed = Some(Assumed::Cut);
    }
    rest.bind();
    rest.left_out = whole.left_out.clone();
    rest.left_out.pipeline = stages.iter().map(|&id| graph[id].op().to_owned()).unique().collect();
    Some(rest)
}

fn stages(scope: Scope, whole: &Subgraph) -> Vec<NodeId> {
    let graph = &scope.function().graph;
    if !whole.nodes.iter().any(|&id| is_stage(&graph[id])) {
        return Vec::new();
    }
    let mut made = vec![Source::Constants; graph.len()];
    for input in &whole.inputs {
        made[input.tensor.node.index()] = if input.dtype == DType::STRING { Source::RawData } else { Source::Numbers };
    }
    for &id in &whole.nodes {
        let node = &graph[id];
        let operands = node.inputs.iter().flatten().map(|input| made[input.node.index()]).max();
        let reads = node.op() == "ReadFile" || node.op().starts_with("ReaderRead");
        made[id.index()] = match operands.unwrap_or(Source::Constants) {
            _ if is_among(node, &SOURCES) => Source::RawData,
            Source::Constants if reads => Source::RawData,
            operands => operands,
        };
    }
    whole.nodes.iter().copied().filter(|&id| is_stage(&graph[id]) && made[id.index()] == Source::RawData).collect()
}
