//! Writes a subgraph as a `FunctionDef` whose arguments are in the order that the engine wants.

mod references;

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_model::{DType, Function, Graph, Node, NodeId, Tensor};
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::{AttrValue, FunctionDef, NodeDef, OpDef};
use tfx_shapes::Subgraph;

use crate::{Argument, Error, Role};

pub fn build(
    name: &str,
    function: &Function,
    subgraph: &Subgraph,
    arguments: &[(Tensor, Argument)],
    as_call: bool,
) -> Result<FunctionDef, Error> {
    let fed: FxHashSet<NodeId> = arguments.iter().map(|(tensor, _)| tensor.node).collect();
    let is_captured = |id: &NodeId| fed.contains(id) && function.graph[*id].op() == "Const";
    let nodes = subgraph.nodes.iter().copied().filter(|id| !is_captured(id)).collect_vec();
    let mut entry = Entry {
        graph: &function.graph,
        kept: nodes.iter().copied().collect(),
        fed: FxHashMap::default(),
        handles: FxHashMap::default(),
        updates_variables: subgraph.updates_variables,
        as_call,
        added: FxHashSet::default(),
        def: FunctionDef::default(),
        signature: OpDef { name: name.into(), ..OpDef::default() },
    };
    for (tensor, argument) in arguments {
        entry.argument(*tensor, argument);
    }
    for id in nodes {
        entry.node(id)?;
    }
    for (index, output) in subgraph.outputs.iter().enumerate() {
        let name = entry.fresh_name(&format!("result_{index}"));
        entry.def.ret.insert(name.clone(), entry.reference(output.tensor));
        entry.signature.output_arg.push(ArgDef { name, r#type: output.dtype.number(), ..ArgDef::default() });
    }
    for &id in subgraph.effects.iter().filter(|id| entry.kept.contains(id)).collect_vec() {
        entry.effect(function.graph[id].name());
    }
    Ok(FunctionDef { signature: Some(entry.signature), ..entry.def })
}

struct Entry<'a> {
    graph: &'a Graph,
    kept: FxHashSet<NodeId>,
    /// What stands in for a tensor.
    fed: FxHashMap<Tensor, String>,
    /// The resource behind each reference.
    handles: FxHashMap<Tensor, String>,
    updates_variables: bool,
    as_call: bool,
    added: FxHashSet<String>,
    def: FunctionDef,
    signature: OpDef,
}

fn typed(attr: &str, dtype: DType) -> BTreeMap<String, AttrValue> {
    [(attr.into(), AttrValue { value: Some(Value::Type(dtype.number())) })].into()
}

impl Entry<'_> {
    fn fresh_name(&mut self, wanted: &str) -> String {
        let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert_str(0, "arg");
        }
        while self.graph.find(&name).is_some_and(|id| self.kept.contains(&id)) || !self.added.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    /// Adds a node that the model does not have, and gives its name.
    fn add(&mut self, wanted: &str, op: &str, input: Vec<String>, attr: BTreeMap<String, AttrValue>) -> String {
        let name = self.fresh_name(wanted);
        self.def.node_def.push(NodeDef { name: name.clone(), op: op.into(), input, attr, ..NodeDef::default() });
        name
    }

    fn effect(&mut self, node: &str) {
        if self.def.control_ret.insert(node.into(), node.into()).is_none() {
            self.signature.control_output.push(node.into());
        }
    }

    fn argument(&mut self, tensor: Tensor, argument: &Argument) {
        let mut reference = self.fresh_name(&argument.name);
        let is_variable = argument.role == Role::Resource;
        let dtype = if is_variable { DType::RESOURCE } else { argument.dtype };
        self.signature.input_arg.push(ArgDef { name: reference.clone(), r#type: dtype.number(), ..ArgDef::default() });
        if let Some(value) = argument.value.as_ref().filter(|_| is_variable && !self.as_call) {
            reference = self.hold_constant(tensor, &reference, value);
        }
        if is_variable && self.graph.dtype(tensor) != DType::RESOURCE {
            self.handles.insert(tensor, reference.clone());
            reference = self.read(tensor, reference, &[]);
        }
        self.fed.insert(tensor, reference);
    }

    /// `_XlaCompile` takes no variable as a constant, so the function assigns the value itself, before any use.
    fn hold_constant(&mut self, tensor: Tensor, handle: &str, value: &tfx_model::Value) -> String {
        let dtype = || typed("dtype", value.dtype);
        let mut attr = dtype();
        attr.insert("value".into(), AttrValue { value: Some(Value::Tensor(Box::new(value.to_proto()))) });
        let constant = self.add(&format!("{handle}_saved"), "Const", Vec::new(), attr);
        let before = self.add(&format!("{handle}_before"), "ReadVariableOp", vec![handle.into()], dtype());
        let operands = vec![handle.into(), format!("{constant}:output:0"), format!("^{before}")];
        let assigned = self.add(&format!("{handle}_assign"), "AssignVariableOp", operands, dtype());
        // With its first value put back, XLA does not make the variable a result.
        if !self.updates_variables {
            let users = self.graph.users(tensor.node).map(|(user, _)| user).filter(|user| self.kept.contains(user));
            let after =
                users.map(|user| self.graph[user].name()).chain([assigned.as_str()]).map(|name| format!("^{name}"));
            let operands = [handle.into(), format!("{before}:value:0")].into_iter().chain(after).unique().collect();
            let restored = self.add(&format!("{handle}_restore"), "AssignVariableOp", operands, dtype());
            self.effect(&restored);
        }
        let operands = vec![handle.into(), format!("^{assigned}")];
        self.add(&format!("{handle}_held"), "Identity", operands, typed("T", DType::RESOURCE)) + ":output:0"
    }

    fn reference(&self, tensor: Tensor) -> String {
        self.fed.get(&tensor).cloned().unwrap_or_else(|| self.graph[tensor.node].reference_in_function(tensor.port))
    }

    /// Control inputs for the nodes whose results node `id` waits for.
    fn producers(&self, id: NodeId) -> Vec<String> {
        let can_order = |node: &&Node| !node.is_tf1_control_flow() && !node.inputs.is_empty();
        let producers =
            self.graph[id].inputs.iter().flatten().map(|input| input.node).filter(|id| self.kept.contains(id));
        producers.unique().map(|id| &self.graph[id]).filter(can_order).map(|node| format!("^{}", node.name())).collect()
    }

    fn node(&mut self, id: NodeId) -> Result<(), Error> {
        let node = &self.graph[id];
        let controls = node.controls.iter().filter(|control| self.kept.contains(control));
        let controls = controls.map(|&control| format!("^{}", self.graph[control].name())).collect_vec();
        let predecessors = [self.producers(id), controls.clone()].concat();
        let mut input = Vec::new();
        for operand in &node.inputs {
            let tensor = operand.ok_or_else(|| {
                Error::BadInput(format!("node `{}` has an input that does not exist", node.name()).into())
            })?;
            // A reference is read when its user runs, which can be after an update.
            input.push(
                match self.handles.get(&tensor).filter(|_| self.updates_variables && !predecessors.is_empty()) {
                    Some(handle) if !node.is_tf1_control_flow() => self.read(tensor, handle.clone(), &predecessors),
                    _ => self.reference(tensor),
                },
            );
        }
        input.extend(controls);
        let mut def = NodeDef { input, device: String::new(), ..node.def.clone() };
        // Colocation can name nodes that were cut away.
        def.attr.remove("_class");
        self.push_without_references(id, def);
        Ok(())
    }
}
