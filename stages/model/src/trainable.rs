//! Which variables a file marks as trainable.

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_proto::MAX_DEPTH;
use tfx_proto::tensorflow::collection_def::Kind as Collection;
use tfx_proto::tensorflow::saved_object::Kind as Object;
use tfx_proto::tensorflow::{MetaGraphDef, SavedObjectGraph, VariableDef};

use crate::{Function, Kind, Model, Node, NodeId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    /// Of TF1 and of a traced Keras file: the trainable nodes of `main`.
    listed: Option<Vec<String>>,
    /// Of TF2: for each function's last arguments, the variable's name if it is trainable.
    bound: FxHashMap<String, Vec<Option<String>>>,
}

impl Marks {
    pub fn of(meta_graph: &MetaGraphDef) -> Self {
        let collections = &meta_graph.collection_def;
        let node = |bytes: &Vec<u8>| {
            Some(VariableDef::decode(bytes.as_slice()).ok()?.variable_name.split(':').next()?.to_owned())
        };
        let listed = match collections.get("trainable_variables").and_then(|collection| collection.kind.as_ref()) {
            Some(Collection::BytesList(list)) => Some(list.value.iter().filter_map(node).collect()),
            _ => collections.contains_key("variables").then(Vec::new),
        };
        Self { listed, bound: meta_graph.object_graph_def.as_ref().map(bound).unwrap_or_default() }
    }
}

fn bound(objects: &SavedObjectGraph) -> FxHashMap<String, Vec<Option<String>>> {
    // Keras leaves the flag of a frozen layer's variable set, and takes it out of this list.
    let list = objects
        .nodes
        .first()
        .and_then(|root| root.children.iter().find(|each| each.local_name == "trainable_variables"));
    let list = list.and_then(|list| objects.nodes.get(list.node_id as usize));
    let listed: Option<FxHashSet<i32>> = list.map(|list| list.children.iter().map(|each| each.node_id).collect());
    let is_listed = |id: &i32| listed.as_ref().is_none_or(|listed| listed.contains(id));
    let trainable = |id: &i32| match objects.nodes.get(usize::try_from(*id).ok()?)?.kind.as_ref()? {
        Object::Variable(variable) if variable.trainable && is_listed(id) => Some(variable.name.clone()),
        _ => None,
    };
    let functions = objects.concrete_functions.iter();
    functions.map(|(name, function)| (name.clone(), function.bound_inputs.iter().map(trainable).collect())).collect()
}

impl Model {
    /// The trainable variables of a function, each with its name. `None` if the file does not tell.
    pub fn trainable(&self, function: &Function) -> Option<FxHashMap<NodeId, String>> {
        self.trainable_within(function, MAX_DEPTH)
    }

    /// A function that the file says nothing of has the marks of what its caller passes.
    fn trainable_of_caller(&self, function: &Function, depth: usize) -> Option<FxHashMap<NodeId, String>> {
        let is_call =
            |node: &Node| node.op().ends_with("PartitionedCall") && node.callees().any(|name| name == function.name);
        let (caller, call) =
            self.functions.iter().find_map(|each| Some((each, each.iter().find(|(_, node)| is_call(node))?.1)))?;
        let theirs = self.trainable_within(caller, depth.checked_sub(1)?)?;
        let pairs = function.inputs.iter().zip(&call.inputs);
        Some(
            pairs
                .filter_map(|(port, operand)| Some((port.tensor.node, theirs.get(&(*operand)?.node)?.clone())))
                .collect(),
        )
    }

    fn trainable_within(&self, function: &Function, depth: usize) -> Option<FxHashMap<NodeId, String>> {
        let Marks { listed, bound } = &*self.marks;
        if function.kind == Kind::Library {
            let Some(names) = bound.get(&function.name) else { return self.trainable_of_caller(function, depth) };
            let pairs = function.inputs.iter().rev().zip(names.iter().rev());
            return Some(pairs.filter_map(|(port, name)| Some((port.tensor.node, name.clone()?))).collect());
        }
        let graph = &function.graph;
        let named = |id: NodeId| (id, graph[id].name().to_owned());
        if bound.is_empty() {
            return Some(listed.as_ref()?.iter().filter_map(|name| graph.find(name)).map(named).collect());
        }
        let calls = graph.iter().filter_map(|(_, node)| Some((node, bound.get(node.callees().next()?)?)));
        let pairs = calls.flat_map(|(call, names)| call.inputs.iter().rev().zip(names.iter().rev()));
        Some(pairs.filter_map(|(operand, name)| name.as_ref().and(*operand)).map(|tensor| named(tensor.node)).collect())
    }
}
