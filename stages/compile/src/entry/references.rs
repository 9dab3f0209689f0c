//! TF1's reference variables, for which XLA has no kernels, rewritten as resource variables.

use tfx_model::{DType, Node, NodeId, Tensor, ops};
use tfx_proto::tensorflow::NodeDef;

use super::{Entry, typed};

impl Entry<'_> {
    /// The value of a variable, after the nodes that `controls` names.
    pub(super) fn read(&mut self, variable: Tensor, handle: String, controls: &[String]) -> String {
        let name = format!("{}_read", self.graph[variable.node].name());
        let operands = [handle].into_iter().chain(controls.iter().cloned()).collect();
        self.add(&name, "ReadVariableOp", operands, typed("dtype", self.graph.dtype(variable))) + ":value:0"
    }

    /// Adds `def`, which is node `id` with its operands as values. An update becomes one of the resource, then a read.
    pub(super) fn push_without_references(&mut self, id: NodeId, mut def: NodeDef) {
        let node: &Node = &self.graph[id];
        let handle = |index: usize| self.handles.get(&(*node.inputs.get(index)?)?).cloned();
        if let Some(plain) = def.op.strip_prefix("Ref").filter(|plain| ops::find(plain).is_some()) {
            let passes_on = matches!(plain, "Switch" | "Identity") || node.attrs().flag("is_constant") == Some(true);
            def.op = plain.into();
            return match handle(0).filter(|_| passes_on && self.updates_variables) {
                Some(variable) => self.pass_on(id, def, variable),
                None => self.def.node_def.push(def),
            };
        }
        let (Some(variable), Some(op)) = (handle(0), node.registered.and_then(ops::for_resources)) else {
            return self.def.node_def.push(def);
        };
        for (index, _) in
            node.registered.iter().flat_map(|op| &op.input_arg).enumerate().filter(|(_, input)| input.is_ref)
        {
            if let Some((operand, handle)) = def.input.get_mut(index).zip(handle(index)) {
                *operand = handle;
            }
        }
        let result = Tensor { node: id, port: 0 };
        let dtype = node.outputs.first().copied().unwrap_or_default();
        def.attr.extend(typed("dtype", dtype));
        def.attr.retain(|name, _| op.attr.iter().any(|attr| attr.name == *name));
        if let Some(output) = op.output_arg.first() {
            self.fed.insert(result, format!("{}:{}:0", def.name, output.name));
            return self.def.node_def.push(NodeDef { op: op.name.clone(), ..def });
        }
        // A handle does not wait for the update that gave its reference.
        def.input.extend(self.producers(id));
        let update = self.add(&format!("{}_update", def.name), &op.name, def.input, def.attr);
        let input = vec![variable.clone(), format!("^{update}")];
        self.fed.insert(result, format!("{}:value:0", def.name));
        self.handles.insert(result, variable);
        self.def.node_def.push(NodeDef { op: "ReadVariableOp".into(), input, attr: typed("dtype", dtype), ..def });
    }

    /// Takes the handle, in place of the value, into a branch or a loop, so that it can be updated there.
    fn pass_on(&mut self, id: NodeId, mut def: NodeDef, variable: String) {
        def.input[0] = variable;
        def.input.extend(self.producers(id));
        def.attr.extend(typed("T", DType::RESOURCE));
        def.attr.remove("_output_shapes");
        self.def.node_def.push(def);
        for port in 0..self.graph[id].outputs.len() {
            let tensor = Tensor { node: id, port };
            let handle = self.graph[id].reference_in_function(port);
            if self.graph.users(id).any(|(user, read)| read == Some(port) && self.kept.contains(&user)) {
                let value = self.read(tensor, handle.clone(), &[]);
                self.fed.insert(tensor, value);
                self.handles.insert(tensor, handle);
            }
        }
    }
}
