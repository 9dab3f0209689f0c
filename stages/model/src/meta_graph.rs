//! Chooses one of a file's MetaGraphs, and turns it into functions.

use std::mem::take;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::{AttrValue, MetaGraphDef, NodeDef, OpDef};

use crate::function::Body;
use crate::link::{Definitions, Linker};
use crate::objects::python_names;
use crate::{Function, Kind, OpenError, Problem, some_of};

/// The signature that a SavedModel's loader runs. It is not one for users.
const INIT_SIGNATURE: &str = "__saved_model_init_op";

/// Before this GraphDef version, a placeholder's empty shape meant an unknown one.
const SCALAR_PLACEHOLDERS_SINCE: i32 = 22;

pub fn choose(tag_sets: &[Vec<String>], wanted: &[String]) -> Result<usize, OpenError> {
    if wanted.is_empty() {
        return Ok(tag_sets.iter().position(|tags| tags == &["serve"]).unwrap_or(0));
    }
    let matching = tag_sets.iter().position(|tags| tags.iter().sorted().dedup().eq(wanted.iter().sorted().dedup()));
    matching.ok_or_else(|| OpenError::NoSuchTags {
        wanted: wanted.join(","),
        present: match tag_sets.iter().all(Vec::is_empty) {
            true => "no tags".into(),
            false => some_of(tag_sets.iter().map(|tags| tags.join(","))),
        },
    })
}

pub fn functions(meta_graph: MetaGraphDef, stored_shapes: bool, problems: &mut Vec<Problem>) -> Vec<Function> {
    let mut graph_def = meta_graph.graph_def.unwrap_or_default();
    if graph_def.versions.is_none_or(|versions| versions.producer < SCALAR_PLACEHOLDERS_SINCE) {
        graph_def.node.iter_mut().for_each(open_legacy_placeholder);
    }
    let mut headers = graph_def.library.unwrap_or_default().function;
    headers.sort_by_cached_key(|header| header.signature.as_ref().map(|op| op.name.clone()));
    let bodies: Vec<Body> = headers
        .iter_mut()
        .map(|header| Body { nodes: take(&mut header.node_def), arguments: take(&mut header.arg_attr) })
        .collect();
    let recorded_ops = meta_graph.meta_info_def.and_then(|info| info.stripped_op_list).unwrap_or_default().op;
    let definitions = Definitions {
        functions: by_name(headers.iter().filter_map(|header| header.signature.as_ref())),
        recorded_ops: by_name(&recorded_ops),
        stored_shapes,
    };

    let graph = Arc::new(Linker { definitions: &definitions, function: Function::MAIN, problems }.link(graph_def.node));
    let saver_filename = meta_graph.saver_def.and_then(|saver| graph.find_tensor(&saver.filename_tensor_name));
    let mut functions = vec![Function::main(graph.clone(), saver_filename.map(|tensor| tensor.node))];
    let signatures = meta_graph.signature_def.iter().filter(|(name, _)| *name != INIT_SIGNATURE);
    functions.extend(signatures.map(|(name, def)| Function::signature(name, def, graph.clone())));
    for (header, body) in headers.iter().zip(bodies) {
        let function = header.signature.as_ref().map_or("", |op| &op.name);
        functions.push(Function::library(header, body, &mut Linker { definitions: &definitions, function, problems }));
    }
    let mut python_names = meta_graph.object_graph_def.as_ref().map(python_names).unwrap_or_default();
    for (function, header) in functions.iter_mut().filter(|function| function.kind == Kind::Library).zip(headers) {
        function.header = Some(header);
        function.python_name = python_names.remove(function.name.as_str());
    }
    for function in &functions {
        let problem = |name| Problem {
            function: Some(function.name.clone()),
            node: None,
            message: format!("it names `{name}`, which does not exist"),
        };
        problems.extend(function.dangling.iter().map(problem));
    }
    functions
}

fn by_name<'a>(ops: impl IntoIterator<Item = &'a OpDef>) -> FxHashMap<&'a str, &'a OpDef> {
    ops.into_iter().map(|op| (op.name.as_str(), op)).collect()
}

fn open_legacy_placeholder(node: &mut NodeDef) {
    if node.op == "Placeholder"
        && let Some(AttrValue { value: Some(Value::Shape(shape)) }) = node.attr.get_mut("shape")
    {
        shape.unknown_rank |= shape.dim.is_empty();
    }
}
