//! What the ops that work element by element tell of an input's shape. Broadcasting lets them take almost any.

use rustc_hash::FxHashSet;
use tfx_model::{Function, Graph, Node, NodeId, Tensor, ops};

use super::Scope;
use crate::tensor_info::Dims;
use crate::{Inference, Input, Place, Subgraph};

/// The names of inputs that are one number. A word alone says too little, as in `lr_image` and `heart_rate`.
const SETTINGS: [&str; 9] = [
    "dropout",
    "dropout_keep_prob",
    "dropout_prob",
    "dropout_rate",
    "keep_prob",
    "learning_rate",
    "lr",
    "momentum",
    "temperature",
];

/// These take a tensor of any shape, and do not pass that shape on.
const INDIFFERENT: [&str; 11] = ["Rank", "Shape", "Size", "Sum", "Mean", "Max", "Min", "Prod", "All", "Any", "_Retval"];

#[derive(Default)]
pub(super) struct Readers {
    /// It decides a branch, or is a rate such as that of a dropout.
    pub is_setting: bool,
    /// The shape of the highest rank that it is combined with.
    pub partner: Option<Dims>,
    /// Whether it reaches an op that may need more than a scalar.
    pub is_demanding: bool,
}

impl Readers {
    /// `inference` has no rank for the input, so an operand that has one is not made from it.
    pub fn of(scope: Scope, subgraph: &Subgraph, inference: &Inference, input: &Input) -> Self {
        let compiled: FxHashSet<(usize, NodeId)> = scope.nodes(subgraph).into_iter().collect();
        let start = Place { function: scope.index, tensor: input.tensor };
        let name = input.name.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_named_setting = SETTINGS.contains(&Function::stem(&name));
        let mut readers = Self { is_setting: is_named_setting, ..Self::default() };
        let (mut pending, mut seen) = (vec![start], FxHashSet::default());
        while let Some(Place { function, tensor }) = pending.pop() {
            if !seen.insert((function, tensor)) {
                continue;
            }
            let graph = &scope.model.functions[function].graph;
            for (id, _) in graph.users(tensor.node).filter(|(_, port)| *port == Some(tensor.port)) {
                let node = &graph[id];
                let Some(operand) = node.inputs.iter().position(|input| *input == Some(tensor)) else { continue };
                let result = |port| Place { function, tensor: Tensor { node: id, port } };
                let is_compiled = compiled.contains(&(function, id));
                match (node.op(), operand) {
                    ("If" | "StatelessIf" | "LoopCond", 0) | ("Switch" | "RefSwitch", 1) => readers.is_setting = true,
                    (op, _) if let Some(skipped) = ops::operands_before_arguments(op) => {
                        let callees = node.callees().filter_map(|name| scope.model.library_index(name));
                        pending.extend(callees.filter_map(|function| {
                            let argument = scope.model.functions[function].inputs.get(operand.checked_sub(skipped)?)?;
                            Some(Place { function, tensor: argument.tensor })
                        }));
                    }
                    _ if is_binary(node) => {
                        let Some(&Some(other)) = node.inputs.get(usize::from(operand == 0)) else { continue };
                        readers.is_setting |= tensor == input.tensor && is_noise(graph, other, 2);
                        let shape = inference.info(Place { function, tensor: other }).shape.as_ref();
                        if shape.map(Vec::len) > readers.partner.as_ref().map(Vec::len) {
                            readers.partner = shape.cloned();
                        }
                        pending.extend(shape.is_none_or(Vec::is_empty).then(|| result(0)));
                    }
                    _ if is_unary(node) => pending.push(result(0)),
                    (op, _) => readers.is_demanding |= is_compiled && !INDIFFERENT.contains(&op),
                }
            }
        }
        readers
    }
}

fn has_arguments(node: &Node, names: &[&str]) -> bool {
    node.registered.is_some_and(|op| op.input_arg.iter().map(|argument| &argument.name).eq(names))
}

/// TensorFlow names the arguments of all such ops alike.
fn is_binary(node: &Node) -> bool {
    has_arguments(node, &["x", "y"]) && !node.op().contains("MatMul") && node.outputs.len() == 1
}

fn is_unary(node: &Node) -> bool {
    matches!(node.op(), "Identity" | "StopGradient")
        || (has_arguments(node, &["x"]) || has_arguments(node, &["features"])) && node.outputs.len() == 1
}

/// Whether it is uniform noise, which up to `steps` ops have scaled and shifted.
fn is_noise(graph: &Graph, tensor: Tensor, steps: usize) -> bool {
    let node = &graph[tensor.node];
    node.op().ends_with("RandomUniform")
        || steps > 0 && is_binary(node) && node.inputs.iter().flatten().any(|&input| is_noise(graph, input, steps - 1))
}
