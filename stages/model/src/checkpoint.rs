//! The saved values of a model's variables, read without running its restore ops.

mod table;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use positioned_io::ReadAt;
use prost::Message;
use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::{BundleEntryProto, BundleHeaderProto};

use crate::{DType, Format, Function, Graph, Model, NodeId, Shape, Tensor, Value};

pub struct Checkpoint {
    prefix: PathBuf,
    shards: i32,
    /// By variable node of `main`.
    entries: FxHashMap<NodeId, BundleEntryProto>,
}

impl Checkpoint {
    /// The one in a SavedModel's `variables` folder, or beside a `.meta` file, if it has the variables of `function`.
    pub fn of(model: &Model, function: &Function) -> Option<Self> {
        if !Arc::ptr_eq(&function.graph, &model.main().graph) {
            return None;
        }
        let prefix = match model.format {
            Format::SavedModel => model.file().with_file_name("variables/variables"),
            Format::MetaGraph => model.file().with_extension(""),
            Format::GraphDef => return None,
        };
        let index: BTreeMap<Vec<u8>, Vec<u8>> = table::read(&fs::read(prefix.with_added_extension("index")).ok()?)?;
        let header = BundleHeaderProto::decode(index.get([].as_slice())?.as_slice()).ok()?;
        let entry = |(variable, key)| Some((variable, BundleEntryProto::decode(index.get(&key)?.as_slice()).ok()?));
        Some(Self { prefix, shards: header.num_shards, entries: keys(model).into_iter().filter_map(entry).collect() })
    }

    pub fn shape(&self, variable: NodeId) -> Option<Shape> {
        self.entries.get(&variable)?.shape.as_ref().map(Shape::from_proto)
    }

    /// `None` too if the bytes fail their checksum, as they do while the model is being saved again.
    pub fn value(&self, variable: NodeId) -> Option<Value> {
        let entry = self.entries.get(&variable)?;
        let shape = self.shape(variable)?;
        let dtype = DType::from_proto(entry.dtype);
        let length = shape.elements()?.checked_mul(dtype.size()? as u64)?;
        let name = format!("data-{:05}-of-{:05}", entry.shard_id, self.shards);
        let file = File::open(self.prefix.with_added_extension(name)).ok()?;
        if entry.size as u64 != length || length > file.metadata().ok()?.len() {
            return None;
        }
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(entry.offset as u64, &mut bytes).ok()?;
        (table::masked_checksum(&bytes) == entry.crc32c).then_some(Value { dtype, dims: shape.sizes()?, bytes })
    }
}

/// Each variable's key in the checkpoint. TF1 restores in `main`, and TF2 in a function that `main` calls.
fn keys(model: &Model) -> Vec<(NodeId, Vec<u8>)> {
    let main = &model.main().graph;
    let mut keys = restores(model, main);
    for (_, call) in main.iter() {
        for callee in call.callees().filter_map(|name| model.library_function(name)) {
            // A function's first nodes are its arguments.
            let passed = |argument: NodeId| (*call.inputs.get(argument.index())?).map(|tensor| tensor.node);
            let restored = restores(model, &callee.graph).into_iter();
            keys.extend(restored.filter_map(|(argument, key)| Some((passed(argument)?, key))));
        }
    }
    keys
}

fn restores(model: &Model, graph: &Graph) -> Vec<(NodeId, Vec<u8>)> {
    let operand = |node: NodeId, index: usize| *graph[node].inputs.get(index)?;
    let mut names: FxHashMap<NodeId, Option<Vec<Vec<u8>>>> = FxHashMap::default();
    let mut restored = |assignment: NodeId| {
        let copies = |tensor: &Tensor| operand(tensor.node, 0).filter(|_| graph[tensor.node].op() == "Identity");
        let source = std::iter::successors(operand(assignment, 1), copies).take(8).last()?;
        let list = operand(source.node, 1).filter(|_| graph[source.node].op() == "RestoreV2")?.node;
        let list = names
            .entry(list)
            .or_insert_with(|| Some(model.tensor(graph[list].attrs().tensor("value")?).ok()?.string_val));
        Some((operand(assignment, 0)?.node, list.as_ref()?.get(source.port)?.clone()))
    };
    let assignments = graph.iter().filter(|(_, node)| matches!(node.op(), "Assign" | "AssignVariableOp"));
    assignments.filter_map(|(id, _)| restored(id)).collect()
}
