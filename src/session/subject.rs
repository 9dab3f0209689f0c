//! What a drawing is made from: parts, such as functions, each with nodes that can call other parts.

use std::collections::HashMap;

use itertools::Itertools;
use tfx_layout::{Class, Graph, Node as Drawn, Operand, Role};
use tfx_model::{DType, Function, Node, NodeId, Tensor, Value, without_calls};
use tfx_views::text::printable;

use super::Session;
use super::listing::only_forwards;

/// A node of a part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spot {
    pub part: usize,
    pub node: usize,
}

/// What ties a node to its HLO, and that to its fusion.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The name of the TensorFlow node or of the JAX op.
    pub source: String,
    /// Its name and opcode, if it is an instruction.
    pub instruction: Option<[String; 2]>,
}

pub trait Subject {
    fn graph(&self, part: usize) -> Graph;
    /// The parts that a node calls, each with its name and what it is to that node.
    fn callees(&self, spot: Spot) -> Vec<(usize, String)>;
    /// Where the eye starts in a part, or with `None` in the whole.
    fn start(&self, part: Option<usize>) -> Spot;
    fn has(&self, spot: Spot) -> bool;
    /// Its users, or else its operands.
    fn neighbours(&self, spot: Spot, users: bool) -> Vec<Spot>;
    fn find(&self, name: &str, within: Option<&String>) -> anyhow::Result<Spot>;
    fn origin(&self, spot: Spot) -> Origin;
    /// What stands here for something that was selected in another stage.
    fn counterpart(&self, origin: &Origin) -> Option<Spot>;
    /// The names of the node and of its part, as `:node` takes them.
    fn names(&self, spot: Spot) -> [String; 2];
}

/// The current function and those that it calls, with their inferred shapes.
pub struct Functions<'s>(pub &'s Session);

impl Subject for Functions<'_> {
    fn graph(&self, part: usize) -> Graph {
        let function = &self.0.model.functions[part];
        let mut nodes = vec![Drawn { role: Role::Absent, ..Drawn::default() }; function.graph.len()];
        let (is_busy, mut classes) = (busy(function), HashMap::new());
        for (id, node) in function.iter() {
            let data =
                node.inputs.iter().flatten().map(|input| Operand { node: input.node.index(), port: Some(input.port) });
            let controls = node.controls.iter().map(|control| Operand { node: control.index(), port: None });
            let results = (0..node.outputs.len()).map(|port| self.0.fact(part, Tensor { node: id, port }).to_string());
            let is_argument = node.op() == Node::ARGUMENT;
            let mut drawn = Drawn {
                name: printable(&without_calls(node.name())).into(),
                op: if is_argument { "input".into() } else { printable(node.op()).into() },
                class: match node {
                    _ if node.is_input() => Class::Boundary,
                    _ if node.callees().next().is_some() || node.is_tf1_control_flow() => Class::Call,
                    _ => *classes.entry(node.op()).or_insert_with(|| class(node.op())),
                },
                role: Role::Plain,
                operands: data.chain(controls).collect(),
                results: results.collect(),
            };
            drawn.role = match tucked(function, node, &drawn, &nodes) {
                _ if !is_busy[id.index()] => Role::Unused,
                text => text.map_or(Role::Plain, Role::Inlined),
            };
            nodes[id.index()] = drawn;
        }
        // Each result gets a box of its own, so that its edge has a shape to show.
        nodes.extend(function.outputs.iter().map(|output| Drawn {
            name: printable(&output.name).replace('/', "∕"),
            op: "output".into(),
            class: Class::Boundary,
            operands: vec![Operand { node: output.tensor.node.index(), port: Some(output.tensor.port) }],
            ..Drawn::default()
        }));
        Graph { name: printable(&function.name).into(), nodes }
    }

    fn callees(&self, spot: Spot) -> Vec<(usize, String)> {
        let (model, Some(node)) = (&self.0.model, self.node(spot)) else { return Vec::new() };
        let named =
            node.attrs().functions().map(|(attr, function)| (attr, function.name.as_str())).chain([("op", node.op())]);
        named.filter_map(|(attr, name)| Some((model.library_index(name)?, format!("{attr}: {name}")))).collect()
    }

    fn start(&self, part: Option<usize>) -> Spot {
        let functions = &self.0.model.functions;
        let body = || self.0.scope().into_iter().find(|&function| !only_forwards(&functions[function]));
        let part = part.or_else(body).unwrap_or(self.0.function_index());
        let (function, is_busy) = (&functions[part], busy(&functions[part]));
        let is_read = |node: NodeId| is_busy[node.index()] && function.graph.users(node).next().is_some();
        let inputs =
            function.inputs.iter().filter(|input| input.dtype != DType::RESOURCE && is_read(input.tensor.node));
        // A loop's counters come before its data.
        let input = inputs.min_by_key(|input| !input.dtype.is_float());
        let first = || function.nodes.iter().copied().find(|id| is_busy[id.index()]);
        Spot { part, node: input.map(|input| input.tensor.node).or_else(first).unwrap_or_default().index() }
    }

    fn has(&self, spot: Spot) -> bool {
        let function = self.0.model.functions.get(spot.part);
        function.is_some_and(|function| spot.node < function.graph.len() + function.outputs.len())
            && (spot.part == self.0.function_index() || self.0.scope().contains(&spot.part))
    }

    fn neighbours(&self, spot: Spot, users: bool) -> Vec<Spot> {
        let Some(id) = self.id(spot) else { return Vec::new() };
        let graph = &self.0.model.functions[spot.part].graph;
        let ids = if users {
            graph.users(id).map(|(user, _)| user).sorted().collect_vec()
        } else {
            graph[id].inputs.iter().flatten().map(|input| input.node).collect()
        };
        ids.into_iter().map(|id| Spot { node: id.index(), ..spot }).collect()
    }

    fn find(&self, name: &str, within: Option<&String>) -> anyhow::Result<Spot> {
        self.0.find_tensor(name, within).map(|(part, tensor)| Spot { part, node: tensor.node.index() })
    }

    fn origin(&self, spot: Spot) -> Origin {
        Origin { source: without_calls(&self.names(spot)[0]), instruction: None }
    }

    /// The calls that led to a node can stand before its name.
    fn counterpart(&self, origin: &Origin) -> Option<Spot> {
        let tails = [0]
            .into_iter()
            .chain(origin.source.match_indices('/').map(|(at, _)| at + 1))
            .map(|start| &origin.source[start..]);
        let scope = self.0.scope();
        tails
            .cartesian_product(&scope)
            .find_map(|(name, &part)| Some(Spot { part, node: self.0.model.functions[part].graph.find(name)?.index() }))
    }

    fn names(&self, spot: Spot) -> [String; 2] {
        let name = self.id(spot).map_or("", |id| self.0.model.functions[spot.part].graph[id].name());
        [name, self.0.model.unambiguous_name(spot.part)].map(Into::into)
    }
}

impl Functions<'_> {
    /// The box of a result stands for the node that makes it.
    pub fn id(&self, Spot { part, node }: Spot) -> Option<NodeId> {
        let function = self.0.model.functions.get(part)?;
        node.checked_sub(function.graph.len())
            .map_or(Some(NodeId::new(node)), |result| Some(function.outputs.get(result)?.tensor.node))
    }

    fn node(&self, spot: Spot) -> Option<&Node> {
        let graph = &self.0.model.functions.get(spot.part)?.graph;
        (spot.node < graph.len()).then(|| &graph[NodeId::new(spot.node)])
    }
}

/// By node, whether it has to do with the inputs or the results, unlike a saver or an initializer.
fn busy(function: &Function) -> Vec<bool> {
    let graph = &function.graph;
    if function.header.is_some() || function.outputs.is_empty() {
        return vec![true; graph.len()];
    }
    let mut is_fed = vec![false; graph.len()];
    function.inputs.iter().for_each(|input| is_fed[input.tensor.node.index()] = true);
    for (id, node) in function.iter() {
        let mut producers = node.inputs.iter().flatten().map(|input| input.node).chain(node.controls.iter().copied());
        is_fed[id.index()] |= node.op() != "Assign" && producers.any(|producer| is_fed[producer.index()]);
    }
    let roots = function
        .nodes
        .iter()
        .copied()
        .filter(|id| is_fed[id.index()])
        .chain(function.outputs.iter().map(|output| output.tensor.node));
    graph.needed(roots.collect_vec(), |_| false).into_iter().for_each(|id| is_fed[id.index()] = true);
    is_fed
}

/// What stands for a constant, a variable or a read of one inside its users.
fn tucked(function: &Function, node: &Node, drawn: &Drawn, earlier: &[Drawn]) -> Option<String> {
    let text_of = |operand: &Operand| {
        if let Role::Inlined(text) = &earlier[operand.node].role { Some(text.clone()) } else { None }
    };
    let named = || {
        let name = drawn
            .name
            .trim_end_matches("_resource")
            .trim_end_matches("_readvariableop")
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let kind = drawn.results.first().map_or("", |kind| kind.trim_start_matches('&'));
        if name.len() + kind.len() < 32 && !name.starts_with("unknown") {
            format!("{name} {kind}")
        } else {
            kind.into()
        }
    };
    match node.op() {
        "Const" => {
            let value =
                node.attrs().tensor("value").and_then(|tensor| Value::from_proto(tensor, 8)).filter(Value::is_whole);
            Some(
                value
                    .map(|value| value.to_string().replace(' ', ""))
                    .filter(|text| text.len() < 24)
                    .unwrap_or_else(named),
            )
        }
        // A read that waits for an update is not the same as one that does not.
        "ReadVariableOp" | "Identity" if node.controls.is_empty() => text_of(drawn.operands.first()?),
        // `tf.function` gathers all its reads of variables in this one.
        "NoOp"
            if node
                .controls
                .iter()
                .all(|&id| matches!(function.graph[id].op(), "ReadVariableOp" | "ResourceGather")) =>
        {
            Some(String::new())
        }
        "NoOp" => drawn.operands.iter().all(|operand| text_of(operand).is_some()).then(String::new),
        _ => (node.is_variable() || node.is_input() && node.outputs == [DType::RESOURCE]).then(named),
    }
}

fn class(op: &str) -> Class {
    let has = |words: &str| words.split(' ').any(|word| op.contains(word));
    match op {
        "Sum" | "Mean" | "Max" | "Min" | "Prod" | "All" | "Any" => Class::Reduction,
        _ if has("MatMul Conv Einsum LSTM GRU RNN") => Class::Product,
        _ if has("Pool Softmax Norm ArgM Segment Cumsum TopK") => Class::Reduction,
        _ if has("Variable Assign Apply Random Queue Table Iterator Save Restore") => Class::State,
        _ if has(
            "Shape Reshape Transpose Slice Concat Pack Unpack Split Gather Scatter Pad Tile Squeeze ExpandDims Identity Cast Const NoOp TensorList TensorArray Broadcast Fill",
        ) =>
        {
            Class::Movement
        }
        _ => Class::Arithmetic,
    }
}
