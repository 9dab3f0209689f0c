//! Turns a list of `NodeDef`s, which name each other, into a [`Graph`].

use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::{NodeDef, OpDef};

use crate::graph::Edges;
use crate::{Attrs, DType, Graph, Node, NodeId, Problem, Tensor, ops};

/// The most outputs that an op with no definition is believed to have.
const MAX_GUESSED_OUTPUTS: usize = 1 << 10;

/// What a file defines beyond TensorFlow's own ops.
pub struct Definitions<'a> {
    pub functions: FxHashMap<&'a str, &'a OpDef>,
    /// A MetaGraph's record of the ops that it uses, custom ones among them.
    pub recorded_ops: FxHashMap<&'a str, &'a OpDef>,
    /// Whether `_output_shapes` count.
    pub stored_shapes: bool,
}

pub struct Linker<'a> {
    pub definitions: &'a Definitions<'a>,
    pub function: &'a str,
    pub problems: &'a mut Vec<Problem>,
}

impl Linker<'_> {
    pub fn link(&mut self, defs: Vec<NodeDef>) -> Graph {
        let edges = defs.iter().map(|def| def.input.len()).sum();
        let mut graph = Graph { nodes: Edges::with_capacity(defs.len(), edges), ..Graph::default() };
        graph.by_name.reserve(defs.len());
        for def in defs {
            let name = def.name.clone();
            let id = graph.nodes.add_node(self.node(def));
            if graph.by_name.insert(name, id).is_some() {
                self.report(graph[id].name(), "another node has the same name".into());
            }
        }
        for id in graph.nodes.node_indices() {
            self.connect(&mut graph, id);
        }
        graph.order = self.order(&graph);
        graph
    }

    pub fn report(&mut self, node: &str, message: String) {
        self.problems.push(Problem { function: Some(self.function.into()), node: Some(node.into()), message });
    }

    fn defined_in_file(&self, op: &str) -> Option<&OpDef> {
        let Definitions { functions, recorded_ops, .. } = self.definitions;
        functions.get(op).or_else(|| recorded_ops.get(op)).copied()
    }

    fn node(&mut self, mut def: NodeDef) -> Node {
        let registered = ops::find(&def.op);
        let op = registered.or_else(|| self.defined_in_file(&def.op));
        let attrs = Attrs { given: &def.attr, op };
        let mut outputs = Vec::new();
        let mut output_names = Vec::new();
        if def.op == Node::ARGUMENT {
            outputs.push(attrs.dtype("T").unwrap_or_default());
        } else if let Some(op) = op {
            for argument in &op.output_arg {
                output_names.push((argument.name.clone(), outputs.len()));
                outputs.extend(ops::argument_types(argument, attrs));
            }
        } else {
            outputs.resize(attrs.list("_output_shapes").map_or(1, |list| list.shape.len()), DType::UNKNOWN);
        }
        if !self.definitions.stored_shapes {
            def.attr.remove("_output_shapes");
        }
        let node = Node { def, inputs: Vec::new(), controls: Vec::new(), outputs, output_names, registered };
        for callee in node.callees().filter(|callee| ops::find(callee).is_none()) {
            if !self.definitions.functions.contains_key(callee) {
                let message = match callee == node.op() {
                    true => format!("TensorFlow has no op `{callee}`"),
                    false => format!("the file has no function `{callee}`"),
                };
                self.report(node.name(), message);
            }
        }
        node
    }

    fn connect(&mut self, graph: &mut Graph, id: NodeId) {
        let names = std::mem::take(&mut graph.nodes[id].def.input);
        for name in &names {
            let (producer, port) = if let Some(control) = name.strip_prefix('^') {
                let producer = graph.find(control);
                graph.nodes[id].controls.extend(producer);
                (producer, None)
            } else {
                let tensor = self.resolve(graph, name);
                graph.nodes[id].inputs.push(tensor);
                (tensor.map(|tensor| tensor.node), tensor.map(|tensor| tensor.port))
            };
            match producer {
                Some(producer) => drop(graph.nodes.add_edge(producer, id, port)),
                None => self.report(graph[id].name(), format!("its input `{name}` does not exist")),
            }
        }
        graph.nodes[id].def.input = names;
    }

    /// Finds `node`, `node:port` or, as function bodies write it, `node:argument:index`.
    pub fn resolve(&self, graph: &mut Graph, name: &str) -> Option<Tensor> {
        let (node, rest) = name.split_once(':').unwrap_or((name, "0"));
        let id = graph.find(node)?;
        let node = &mut graph.nodes[id];
        let undefined = node.registered.is_none() && !node.is_input() && self.defined_in_file(node.op()).is_none();
        let port = match rest.parse::<usize>() {
            Ok(port) => port,
            Err(_) => {
                let (argument, index) = rest.split_once(':').unwrap_or((rest, "0"));
                if undefined && node.output_names.iter().all(|(name, _)| name != argument) {
                    let first = if node.output_names.is_empty() { 0 } else { node.outputs.len() };
                    node.output_names.push((argument.into(), first));
                }
                node.output_names.iter().find(|(name, _)| name == argument)?.1.checked_add(index.parse().ok()?)?
            }
        };
        if undefined && (node.outputs.len()..MAX_GUESSED_OUTPUTS).contains(&port) {
            node.outputs.resize(port + 1, DType::UNKNOWN);
        }
        (port < node.outputs.len()).then_some(Tensor { node: id, port })
    }

    /// A depth-first walk that keeps the file's order where it can, and goes past a TF1 loop's back edge.
    fn order(&mut self, graph: &Graph) -> Vec<NodeId> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let mut visits = vec![Visit::New; graph.len()];
        let mut order = Vec::with_capacity(graph.len());
        let mut pending: Vec<(NodeId, bool)> = graph.nodes.node_indices().rev().map(|id| (id, false)).collect();
        while let Some((id, leaving)) = pending.pop() {
            if leaving {
                visits[id.index()] = Visit::Done;
                order.push(id);
            } else if visits[id.index()] == Visit::New {
                visits[id.index()] = Visit::Open;
                pending.push((id, true));
                let node = &graph[id];
                let producers =
                    node.inputs.iter().flatten().map(|input| input.node).chain(node.controls.iter().copied());
                for producer in producers.rev().filter(|&producer| !graph[producer].op().ends_with("NextIteration")) {
                    match visits[producer.index()] {
                        Visit::New => pending.push((producer, false)),
                        Visit::Open => {
                            self.report(node.name(), format!("it is on a cycle with `{}`", graph[producer].name()))
                        }
                        Visit::Done => {}
                    }
                }
            }
        }
        order
    }
}
