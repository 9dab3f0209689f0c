//! The saved values of a model's variables, read without running its restore ops.

mod passed;
mod slices;
mod table;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use prost::Message;
use rustc_hash::FxHashMap;
use tfx_proto::MAX_MESSAGE_BYTES;
use tfx_proto::tensorflow::bundle_header_proto::Endianness;
use tfx_proto::tensorflow::{BundleEntryProto, BundleHeaderProto};

use self::passed::passed_variables;
use self::slices::Slice;
use crate::{DType, Format, Function, Graph, Kind, Model, NodeId, Shape, Source, Tensor, Value};

pub struct Checkpoint {
    data: Data,
    header: BundleHeaderProto,
    /// Serialized entries, by key.
    index: BTreeMap<Vec<u8>, Vec<u8>>,
    /// By variable node of `main`.
    variables: FxHashMap<NodeId, Restored>,
}

enum Data {
    /// What the names of its shards begin with.
    Prefix(PathBuf),
    /// Its only shard.
    Open(Arc<Source>),
}

/// What a variable is restored from.
#[derive(Clone)]
struct Restored {
    key: Vec<u8>,
    /// The part of that tensor, as `RestoreV2` takes it. It is empty for the whole.
    part: Vec<u8>,
}

impl Checkpoint {
    /// The one in a SavedModel's `variables` folder, beside a `.meta` file or made from a Keras file, if it has the
    /// variables of `function`.
    pub fn of(model: &Model, function: &Function) -> Option<Self> {
        let is_gradient = |index: usize| Arc::ptr_eq(&function.graph, &model.functions[index].graph);
        if let Some(gradient) = model.gradient.as_ref().filter(|gradient| is_gradient(gradient.index)) {
            // A gradient's variables have the names of its source's.
            let source = &model.functions[gradient.source];
            let mut checkpoint = Self::of(model, source)?;
            let moved = |(id, restored)| Some((function.graph.find(source.graph[id].name())?, restored));
            checkpoint.variables = checkpoint.variables.into_iter().filter_map(moved).collect();
            return Some(checkpoint);
        }
        if !Arc::ptr_eq(&function.graph, &model.main().graph) {
            return None;
        }
        let at = |prefix: PathBuf| {
            let index = Source::open(&prefix.with_added_extension("index")).ok()?;
            Some((Arc::new(index), Data::Prefix(prefix), keys(model)))
        };
        let (index, data, keys) = match model.format {
            Format::SavedModel => at(model.file().with_file_name("variables/variables"))?,
            Format::MetaGraph => at(model.file().with_extension(""))?,
            Format::Keras | Format::KerasH5 => {
                let [index, data] = model.traced.as_ref()?.checkpoint.clone()?;
                (index, Data::Open(data), own_names(model))
            }
            Format::GraphDef => return None,
        };
        let index = table::read(&index.read_at(0, Some(index.length).filter(|&all| all <= MAX_MESSAGE_BYTES)?).ok()?)?;
        let header = BundleHeaderProto::decode(index.get([].as_slice())?.as_slice()).ok()?;
        let variables = keys.into_iter().filter(|(_, restored)| index.contains_key(&restored.key)).collect();
        Some(Self { data, header, index, variables })
    }

    /// The same, and for a library function too, whose variables are those that `main` passes to it.
    pub fn through_calls(model: &Model, function: &Function) -> Option<Self> {
        if function.kind != Kind::Library {
            return Self::of(model, function);
        }
        let mut checkpoint = Self::of(model, model.main())?;
        let passed = passed_variables(model, function).into_iter();
        let saved =
            passed.filter_map(|(argument, variable)| Some((argument, checkpoint.variables.get(&variable)?.clone())));
        checkpoint.variables = saved.collect();
        Some(checkpoint)
    }

    pub fn shape(&self, variable: NodeId) -> Option<Shape> {
        Some(Shape::of(&self.locate(variable)?.2.sizes()))
    }

    /// `None` too if the bytes fail their checksum, as they do while the model is being saved again.
    pub fn value(&self, variable: NodeId) -> Option<Value> {
        let (entry, dims, wanted) = self.locate(variable)?;
        let dtype = DType::from_proto(entry.dtype);
        let whole = Slice::whole(&dims);
        let mut pieces = Vec::new();
        if entry.slices.is_empty() {
            let bytes = self.read(&entry, dtype, &whole)?;
            if wanted == whole {
                return Some(Value { dtype, dims, bytes });
            }
            pieces.push((whole, bytes));
        }
        let mut missing = wanted.elements();
        for stored in &entry.slices {
            let slice = Slice::from_proto(stored, &dims)?;
            if let shared @ 1.. = slice.overlap(&wanted).elements() {
                // Slices that repeat are damaged, and are not read again and again.
                missing = missing.checked_sub(shared)?;
                let entry = self.entry(&slices::key(&self.variables[&variable].key, stored))?;
                let bytes = self.read(&entry, dtype, &slice)?;
                pieces.push((slice, bytes));
            }
        }
        Some(Value { dtype, dims: wanted.sizes(), bytes: wanted.assemble(&pieces, dtype.size()?)? })
    }

    /// The saved tensor's entry, its sizes, and the part of it that is the variable.
    fn locate(&self, variable: NodeId) -> Option<(BundleEntryProto, Vec<i64>, Slice)> {
        let Restored { key, part } = self.variables.get(&variable)?;
        let entry = self.entry(key)?;
        let shape = Shape::from_proto(entry.shape.as_ref()?);
        let dims = shape.elements().and(shape.sizes())?;
        let wanted = Slice::parse(str::from_utf8(part).ok()?, &dims)?;
        Some((entry, dims, wanted))
    }

    fn entry(&self, key: &[u8]) -> Option<BundleEntryProto> {
        BundleEntryProto::decode(self.index.get(key)?.as_slice()).ok()
    }

    /// The little-endian elements of an entry that holds `slice`.
    fn read(&self, entry: &BundleEntryProto, dtype: DType, slice: &Slice) -> Option<Vec<u8>> {
        let size = dtype.size()?;
        let length = slice.elements().checked_mul(size as u64)?;
        let name = format!("data-{:05}-of-{:05}", entry.shard_id, self.header.num_shards);
        let shard = match &self.data {
            Data::Prefix(prefix) => Arc::new(Source::open(&prefix.with_added_extension(name)).ok()?),
            Data::Open(shard) => shard.clone(),
        };
        if entry.size as u64 != length {
            return None;
        }
        let mut bytes = shard.read_at(entry.offset as u64, length).ok()?;
        if table::masked_checksum(&bytes) != entry.crc32c {
            return None;
        }
        if self.header.endianness() == Endianness::Big {
            let (_, numbers) = dtype.parts();
            bytes.chunks_mut(size / numbers).for_each(<[u8]>::reverse);
        }
        Some(bytes)
    }
}

/// Each variable's place in the checkpoint. TF1 restores in `main`, and TF2 in a function that `main` calls.
fn keys(model: &Model) -> Vec<(NodeId, Restored)> {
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

/// A graph that was traced for tfx restores nothing. Its variables are saved under their nodes' names.
fn own_names(model: &Model) -> Vec<(NodeId, Restored)> {
    let variables = model.main().iter().filter(|(_, node)| node.is_variable());
    variables.map(|(id, node)| (id, Restored { key: node.name().into(), part: Vec::new() })).collect()
}

fn restores(model: &Model, graph: &Graph) -> Vec<(NodeId, Restored)> {
    let operand = |node: NodeId, index: usize| *graph[node].inputs.get(index)?;
    let mut lists: FxHashMap<NodeId, Option<Vec<Vec<u8>>>> = FxHashMap::default();
    let mut restored = |assignment: NodeId| {
        let copies = |tensor: &Tensor| operand(tensor.node, 0).filter(|_| graph[tensor.node].op() == "Identity");
        let source = std::iter::successors(operand(assignment, 1), copies).take(8).last()?;
        let mut listed = |index| {
            let list = operand(source.node, index).filter(|_| graph[source.node].op() == "RestoreV2")?.node;
            let strings = || Some(model.tensor(graph[list].attrs().tensor("value")?).ok()?.string_val);
            let list = lists.entry(list).or_insert_with(strings).as_ref()?;
            // The last element stands for all that follow it.
            Some(list.get(source.port).or(list.last()).cloned().unwrap_or_default())
        };
        Some((
            operand(assignment, 0)?.node,
            Restored { key: listed(1).filter(|key| !key.is_empty())?, part: listed(2)? },
        ))
    };
    let assignments = graph.iter().filter(|(_, node)| matches!(node.op(), "Assign" | "AssignVariableOp"));
    assignments.filter_map(|(id, _)| restored(id)).collect()
}
