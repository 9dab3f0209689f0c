//! Which inputs TensorFlow passes to XLA as compile-time constants.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_model::{Checkpoint, Function, Model, Node, NodeId, Tensor, Value, ops};
use tfx_proto::MAX_DEPTH;

use crate::Subgraph;

/// By op.
static CONSTANT_OPERANDS: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    include_str!("../../../assets/constant_operands.txt")
        .lines()
        .filter_map(|line| line.split_once(' '))
        .into_group_map()
});

/// These read only their operand's shape, which XLA always knows.
pub const SHAPE_READERS: [&str; 7] =
    ["Shape", "ShapeN", "Rank", "Size", "VariableShape", "TensorListLength", "TensorListElementShape"];

/// A node with an operand that is to be a constant.
#[derive(Clone, Debug)]
pub struct Need {
    pub node: String,
    pub op: String,
}

/// For each of the subgraph's inputs, a node that wants a constant made from it, and then its value if there is one.
pub fn constant_inputs(
    model: &Model,
    function: &Function,
    subgraph: &Subgraph,
) -> Vec<(Option<Need>, Option<Arc<Value>>)> {
    let inputs: Vec<Tensor> = subgraph.inputs.iter().map(|input| input.tensor).collect();
    let needs = Analysis { model, callees: FxHashMap::default(), depth: 0 }.inputs(function, &subgraph.nodes, &inputs);
    let checkpoint = LazyCell::new(|| Checkpoint::of(model, function));
    let each = subgraph.inputs.iter().zip(needs.iter()).map(|(input, need)| {
        let saved = || {
            let value = input.is_variable.then(|| checkpoint.as_ref()?.value(input.tensor.node))??;
            (Some(&value.dims) == subgraph.sizes(input).as_ref() && value.dtype == input.dtype).then(|| Arc::new(value))
        };
        let value = need.and_then(|_| subgraph.value(input).or_else(saved));
        (need.map(|node| Need { node: node.name().into(), op: node.op().into() }), value)
    });
    each.collect()
}

/// The operands of a node that TensorFlow marks as constants: each one's index, and its argument's name.
pub fn constant_operands(node: &Node) -> impl Iterator<Item = (usize, &str)> {
    let op = node.registered.filter(|op| CONSTANT_OPERANDS.contains_key(op.name.as_str()));
    let names = op.into_iter().flat_map(|op| &op.input_arg).flat_map(|argument| {
        std::iter::repeat_n(argument.name.as_str(), ops::argument_types(argument, node.attrs()).len())
    });
    names.enumerate().filter(|(_, name)| CONSTANT_OPERANDS[node.op()].contains(name))
}

type Needs<'m> = Rc<[Option<&'m Node>]>;

struct Analysis<'m> {
    model: &'m Model,
    callees: FxHashMap<&'m str, Needs<'m>>,
    depth: usize,
}

impl<'m> Analysis<'m> {
    fn inputs(&mut self, function: &'m Function, nodes: &[NodeId], inputs: &[Tensor]) -> Needs<'m> {
        let mut needs: FxHashMap<Tensor, &Node> = FxHashMap::default();
        for &id in nodes.iter().rev() {
            let node = &function.graph[id];
            if SHAPE_READERS.contains(&node.op()) {
                continue;
            }
            let results =
                (0..node.outputs.len()).map(|port| needs.get(&Tensor { node: id, port }).copied()).collect_vec();
            let of_any = results.iter().find_map(|need| *need);
            // TensorFlow follows a result of these back to its own operand alone.
            let passes_on = matches!(node.op(), "IdentityN" | "While" | "StatelessWhile");
            let own = self.operands(node);
            for (index, input) in node.inputs.iter().enumerate() {
                let inherited = if passes_on { results.get(index).copied().flatten() } else { of_any };
                if let (Some(input), Some(need)) = (input, own.get(index).copied().flatten().or(inherited)) {
                    needs.insert(*input, need);
                }
            }
        }
        inputs.iter().map(|input| needs.get(input).copied()).collect()
    }

    fn operands(&mut self, node: &'m Node) -> Vec<Option<&'m Node>> {
        let first_passed = ops::operands_before_arguments(node.op()).or(node.registered.is_none().then_some(0));
        let mut needs = vec![None; node.inputs.len()];
        let Some(first_passed) = first_passed else {
            for (index, _) in constant_operands(node).filter(|(index, _)| *index < node.inputs.len()) {
                needs[index] = Some(node);
            }
            return needs;
        };
        for callee in node.callees().filter_map(|name| self.model.library_function(name)) {
            for (slot, need) in needs.iter_mut().skip(first_passed).zip(self.callee(callee).iter()) {
                *slot = slot.or(*need);
            }
        }
        needs
    }

    fn callee(&mut self, callee: &'m Function) -> Needs<'m> {
        if !self.callees.contains_key(callee.name.as_str()) {
            // An empty entry comes first, which ends a recursion.
            self.callees.insert(&callee.name, Rc::default());
            if self.depth < MAX_DEPTH {
                self.depth += 1;
                let inputs: Vec<Tensor> = callee.inputs.iter().map(|input| input.tensor).collect();
                let needs = self.inputs(callee, &callee.nodes, &inputs);
                self.callees.insert(&callee.name, needs);
                self.depth -= 1;
            }
        }
        self.callees[callee.name.as_str()].clone()
    }
}
