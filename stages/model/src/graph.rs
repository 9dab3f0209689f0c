//! A function's nodes, and the edges between them.

use itertools::Itertools;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::{NodeDef, OpDef};

use crate::{Attrs, DType, Function, Shape, ops};

pub type NodeId = NodeIndex;

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tensor {
    pub node: NodeId,
    pub port: usize,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// As the file has it, less the contents of large tensors.
    pub def: NodeDef,
    /// `None` stands for an input that names nothing in the graph.
    pub inputs: Vec<Option<Tensor>>,
    pub controls: Vec<NodeId>,
    pub outputs: Vec<DType>,
    /// Each of the op's output arguments, with the port of its first tensor.
    pub(crate) output_names: Vec<(String, usize)>,
    pub registered: Option<&'static OpDef>,
}

/// An edge carries the producer's port, or `None` if it is a control edge.
pub type Edges = DiGraph<Node, Option<usize>>;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(crate) nodes: Edges,
    pub(crate) by_name: FxHashMap<String, NodeId>,
    pub(crate) order: Vec<NodeId>,
}

impl Node {
    /// The op of the nodes that stand for a library function's arguments.
    pub const ARGUMENT: &'static str = "_Arg";

    pub fn name(&self) -> &str {
        &self.def.name
    }

    pub fn op(&self) -> &str {
        &self.def.op
    }

    pub fn attrs(&self) -> Attrs<'_> {
        Attrs { given: &self.def.attr, op: self.registered }
    }

    /// Whether the caller must supply this node's value.
    pub fn is_input(&self) -> bool {
        matches!(self.op(), "Placeholder" | "PlaceholderV2" | Self::ARGUMENT)
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.op(), "VarHandleOp" | "VariableV2" | "Variable")
    }

    pub fn is_tf1_control_flow(&self) -> bool {
        matches!(
            self.op().trim_start_matches("Ref"),
            "Switch" | "Merge" | "Enter" | "Exit" | "NextIteration" | "LoopCond"
        )
    }

    pub fn updates_variable(&self) -> bool {
        const WRITERS: [&str; 8] =
            ["Assign", "Apply", "Scatter", "SparseApply", "StridedSliceAssign", "CountUpTo", "Rng", "Stateful"];
        let is_variable = |input: &ArgDef| input.is_ref || input.r#type == DType::RESOURCE.number();
        self.registered.and_then(|op| op.input_arg.first()).is_some_and(is_variable)
            && WRITERS.iter().any(|verb| self.op().trim_start_matches("Resource").starts_with(verb))
    }

    /// The auto-cluster that the node is marked for.
    pub fn cluster(&self) -> Option<&str> {
        self.attrs().text("_XlaCluster")
    }

    /// The names of the functions that this node may call.
    pub fn callees(&self) -> impl Iterator<Item = &str> {
        callees(&self.def)
    }

    /// What `_output_shapes` says of one output.
    pub fn stored_shape(&self, port: usize) -> Shape {
        self.attrs()
            .list("_output_shapes")
            .and_then(|list| list.shape.get(port))
            .map_or(Shape::UNKNOWN, Shape::from_proto)
    }

    /// The shape that an input, a variable or a constant is defined with.
    pub fn declared_shape(&self) -> Shape {
        match (self.op() == "Const").then(|| self.attrs().tensor("value")).flatten() {
            Some(tensor) => tensor.tensor_shape.as_ref().map_or(Shape::of(&[]), Shape::from_proto),
            None if self.is_input() || self.is_variable() || self.op() == "PlaceholderWithDefault" => {
                self.attrs().shape("shape").unwrap_or_default()
            }
            None => Shape::UNKNOWN,
        }
    }

    /// The dtype and shape of the variable behind a variable node, or behind an argument where the file states them.
    pub fn variable_type(&self) -> Option<(DType, Shape)> {
        if self.is_variable() {
            return Some((self.attrs().dtype("dtype")?, self.declared_shape()));
        }
        let dtype = *self.attrs().dtypes("_handle_dtypes")?.first()?;
        Some((dtype, self.attrs().shapes("_handle_shapes")?.into_iter().next()?))
    }

    /// How a function body names one of this node's outputs. For an op with no definition, the argument is left out.
    pub fn reference_in_function(&self, port: usize) -> String {
        match self.output_names.iter().rfind(|(_, first)| *first <= port) {
            Some((argument, first)) => format!("{}:{argument}:{}", self.name(), port - first),
            None if self.is_input() => self.name().into(),
            None => format!("{}::{port}", self.name()),
        }
    }
}

/// The names of the functions that a node may call: those in its attributes, and its op if TensorFlow has none such.
pub fn callees(def: &NodeDef) -> impl Iterator<Item = &str> {
    let called_as_op = (def.op != Node::ARGUMENT && ops::find(&def.op).is_none()).then_some(def.op.as_str());
    Attrs::new(&def.attr).functions().map(|(_, function)| function.name.as_str()).chain(called_as_op)
}

/// A node's name, less the calls that TensorFlow's inlining puts before it.
pub fn without_calls(name: &str) -> String {
    let is_call = |part: &&str| Function::stem(part).trim_start_matches("Stateful") == "PartitionedCall";
    let (scopes, last) = name.rsplit_once('/').unwrap_or(("", name));
    scopes.split_terminator('/').filter(|part| !is_call(part)).chain([last]).join("/")
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.node_count()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn edges(&self) -> &Edges {
        &self.nodes
    }

    /// Every node, after those that it reads (loops aside), and otherwise in the file's order.
    pub fn order(&self) -> &[NodeId] {
        &self.order
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.order.iter().map(|&id| (id, &self[id]))
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// Finds `node` or `node:port`.
    pub fn find_tensor(&self, name: &str) -> Option<Tensor> {
        let with_port = name.rsplit_once(':').and_then(|(node, port)| Some((self.find(node)?, port.parse().ok()?)));
        let (node, port) = with_port.or_else(|| Some((self.find(name)?, 0)))?;
        (port < self[node].outputs.len()).then_some(Tensor { node, port })
    }

    /// `node` for a first output, else `node:port`.
    pub fn tensor_name(&self, tensor: Tensor) -> String {
        match tensor.port {
            0 => self[tensor.node].name().into(),
            port => format!("{}:{port}", self[tensor.node].name()),
        }
    }

    pub fn dtype(&self, tensor: Tensor) -> DType {
        self[tensor.node].outputs.get(tensor.port).copied().unwrap_or_default()
    }

    /// The nodes that read this one, each with the port that it reads.
    pub fn users(&self, node: NodeId) -> impl Iterator<Item = (NodeId, Option<usize>)> {
        self.nodes.edges_directed(node, Direction::Outgoing).map(|edge| (edge.target(), *edge.weight()))
    }

    /// The nodes that must run for `roots`, in order, if the tensors that `is_fed` picks are given.
    pub fn needed(&self, roots: impl IntoIterator<Item = NodeId>, is_fed: impl Fn(Tensor) -> bool) -> Vec<NodeId> {
        let mut needed = vec![false; self.len()];
        let mut pending: Vec<NodeId> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut needed[id.index()], true) {
                let data = self[id].inputs.iter().flatten().filter(|&&input| !is_fed(input)).map(|input| input.node);
                let controls = self[id].controls.iter().copied().filter(|&node| !is_fed(Tensor { node, port: 0 }));
                pending.extend(data.chain(controls));
            }
        }
        self.order.iter().copied().filter(|id| needed[id.index()]).collect()
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}
