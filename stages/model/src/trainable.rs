//! Which variables a file marks as trainable.

use prost::Message;
use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::collection_def::Kind as Collection;
use tfx_proto::tensorflow::saved_object::Kind as Object;
use tfx_proto::tensorflow::{MetaGraphDef, SavedObjectGraph, VariableDef};

use crate::{Function, Kind, Model, NodeId};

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
    let trainable = |&id: &i32| match objects.nodes.get(id as usize)?.kind.as_ref()? {
        Object::Variable(variable) if variable.trainable => Some(variable.name.clone()),
        _ => None,
    };
    let functions = objects.concrete_functions.iter();
    functions.map(|(name, function)| (name.clone(), function.bound_inputs.iter().map(trainable).collect())).collect()
}

impl Model {
    /// The trainable variables of a function, each with its name. `None` if the file does not tell.
    pub fn trainable(&self, function: &Function) -> Option<FxHashMap<NodeId, String>> {
        let Marks { listed, bound } = &*self.marks;
        if function.kind == Kind::Library {
            let pairs = function.inputs.iter().rev().zip(bound.get(&function.name)?.iter().rev());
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
