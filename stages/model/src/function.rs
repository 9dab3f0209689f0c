//! The things in a model that can be compiled.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use tfx_proto::tensorflow::attr_value::{ListValue, Value};
use tfx_proto::tensorflow::function_def::ArgAttrs;
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::tensor_info::Encoding;
use tfx_proto::tensorflow::{AttrValue, FunctionDef, NodeDef, OpDef, SignatureDef, TensorInfo};

use crate::link::Linker;
use crate::{Attrs, DType, Graph, Node, NodeId, Shape, Tensor, results};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// `main`, the top-level graph.
    Graph,
    /// A part of the top-level graph, with names for what goes in and comes out.
    Signature,
    Library,
}

/// An input or an output of a function.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub tensor: Tensor,
    pub dtype: DType,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub kind: Kind,
    /// Such as `encoder.call`, where a TF2 SavedModel records it.
    pub python_name: Option<String>,
    /// Signatures share the graph of `main`.
    pub graph: Arc<Graph>,
    /// The part of `graph` that is this function, in order.
    pub nodes: Vec<NodeId>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// Nodes that run for their side effects.
    pub effects: Vec<NodeId>,
    /// A library function's definition, less its nodes and its arguments' attributes.
    pub header: Option<FunctionDef>,
    /// The inputs and outputs that name nothing in the graph.
    pub dangling: Vec<String>,
}

/// What a library function's graph is made of.
pub(crate) struct Body {
    pub nodes: Vec<NodeDef>,
    pub arguments: BTreeMap<u32, ArgAttrs>,
}

impl Function {
    pub const MAIN: &'static str = "main";

    /// `name` without its final number, which TensorFlow changes from one export to the next.
    pub fn stem(name: &str) -> &str {
        match name.rsplit_once('_') {
            Some((stem, number)) if !stem.is_empty() && number.parse::<u64>().is_ok() => stem,
            _ => name,
        }
    }

    /// Its name, less the number if TensorFlow made the name up.
    pub fn stable_name(&self) -> &str {
        if self.name.starts_with("__") { Self::stem(&self.name) } else { &self.name }
    }

    /// The `NodeDef`s that the file has for this function.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
            - self.header.as_ref().and_then(|header| header.signature.as_ref()).map_or(0, |op| op.input_arg.len())
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> + Clone {
        self.nodes.iter().map(|&id| (id, &self.graph[id]))
    }

    /// A library function as TensorFlow takes it. Its large tensors are still in the file.
    pub fn definition(&self) -> FunctionDef {
        let mut definition = self.header.clone().unwrap_or_default();
        for (id, node) in self.iter() {
            if id.index() < self.inputs.len() {
                let mut attr = node.def.attr.clone();
                attr.remove("T");
                definition.arg_attr.insert(id.index() as u32, ArgAttrs { attr });
            } else {
                definition.node_def.push(node.def.clone());
            }
        }
        definition
    }

    pub(crate) fn main(graph: Arc<Graph>, saver_filename: Option<NodeId>) -> Self {
        let port = |tensor| Port::of(&graph, graph.tensor_name(tensor), tensor);
        let inputs = graph.iter().filter(|&(id, node)| node.is_input() && Some(id) != saver_filename);
        Self {
            name: Self::MAIN.into(),
            kind: Kind::Graph,
            python_name: None,
            nodes: graph.order().to_vec(),
            inputs: inputs.map(|(node, _)| port(Tensor { node, port: 0 })).collect(),
            outputs: results::likely_outputs(&graph, saver_filename).into_iter().map(port).collect(),
            effects: Vec::new(),
            header: None,
            dangling: Vec::new(),
            graph,
        }
    }

    pub(crate) fn signature(name: &str, def: &SignatureDef, graph: Arc<Graph>) -> Self {
        let mut dangling = Vec::new();
        let mut effects = Vec::new();
        let [inputs, outputs] = [&def.inputs, &def.outputs].map(|infos| {
            let mut ports = Vec::new();
            for (key, tensor_name, shape) in infos.iter().flat_map(|(key, info)| components(key, info)) {
                match (graph.find_tensor(tensor_name), graph.find(tensor_name)) {
                    (Some(tensor), _) => {
                        let port = Port::of(&graph, key, tensor);
                        ports.push(Port { shape: port.shape.or(shape), ..port });
                    }
                    (None, Some(op)) => effects.push(op),
                    (None, None) => dangling.push(tensor_name.to_owned()),
                }
            }
            ports
        });
        let is_fed = |tensor| inputs.iter().any(|input| input.tensor == tensor);
        let results = outputs.iter().map(|output| output.tensor).filter(|&tensor| !is_fed(tensor));
        let fed = inputs.iter().map(|input| input.tensor.node).filter(|&node| graph[node].is_input());
        let nodes = graph.needed(results.map(|tensor| tensor.node).chain(fed).chain(effects.iter().copied()), is_fed);
        Self {
            name: name.into(),
            kind: Kind::Signature,
            python_name: None,
            graph,
            nodes,
            inputs,
            outputs,
            effects,
            header: None,
            dangling,
        }
    }

    /// The caller moves `header` in, once no linker borrows it.
    pub(crate) fn library(header: &FunctionDef, mut body: Body, linker: &mut Linker) -> Self {
        let unsigned = OpDef::default();
        let signature = header.signature.as_ref().unwrap_or(&unsigned);
        let arguments = signature.input_arg.iter().enumerate().map(|(index, argument)| {
            argument_node(header, index, argument, body.arguments.remove(&(index as u32)).unwrap_or_default())
        });
        body.nodes.splice(..0, arguments.collect_vec());
        let mut graph = linker.link(body.nodes);
        let mut dangling = Vec::new();
        let mut outputs = Vec::new();
        for result in &signature.output_arg {
            let reference = header.ret.get(&result.name).unwrap_or(&result.name);
            match linker.resolve(&mut graph, reference) {
                Some(tensor) => outputs.push(Port::of(&graph, result.name.clone(), tensor)),
                None => dangling.push(reference.clone()),
            }
        }
        let inputs = signature.input_arg.iter().enumerate();
        let inputs = inputs.map(|(index, argument)| {
            Port::of(&graph, argument.name.clone(), Tensor { node: NodeId::new(index), port: 0 })
        });
        Self {
            name: signature.name.clone(),
            kind: Kind::Library,
            python_name: None,
            nodes: graph.order().to_vec(),
            inputs: inputs.collect(),
            outputs,
            effects: header.control_ret.values().filter_map(|name| graph.find(name)).sorted().collect(),
            header: None,
            dangling,
            graph: Arc::new(graph),
        }
    }
}

impl Port {
    /// With the dtype and shape that the file states for `tensor`.
    pub fn of(graph: &Graph, name: String, tensor: Tensor) -> Self {
        let node = &graph[tensor.node];
        let declared = if node.op() == "VarHandleOp" { Shape::of(&[]) } else { node.declared_shape() };
        Self { name, tensor, dtype: graph.dtype(tensor), shape: declared.or(node.stored_shape(tensor.port)) }
    }
}

/// The plain tensors that make up a signature's input or output: key, tensor name and shape.
fn components<'a>(key: &str, info: &'a TensorInfo) -> Vec<(String, &'a str, Shape)> {
    match &info.encoding {
        None => Vec::new(),
        Some(Encoding::Name(name)) => {
            vec![(key.into(), name, info.tensor_shape.as_ref().map_or(Shape::UNKNOWN, Shape::from_proto))]
        }
        Some(Encoding::CooSparse(sparse)) => [
            ("indices", &sparse.indices_tensor_name),
            ("values", &sparse.values_tensor_name),
            ("dense_shape", &sparse.dense_shape_tensor_name),
        ]
        .map(|(part, name)| (format!("{key}/{part}"), name.as_str(), Shape::UNKNOWN))
        .into(),
        Some(Encoding::CompositeTensor(composite)) => composite
            .components
            .iter()
            .enumerate()
            .flat_map(|(index, part)| components(&format!("{key}/{index}"), part))
            .collect(),
    }
}

/// A node that holds all that the function's header says of one argument.
fn argument_node(header: &FunctionDef, index: usize, argument: &ArgDef, attrs: ArgAttrs) -> NodeDef {
    let list = |list| AttrValue { value: Some(Value::List(Box::new(list))) };
    let mut attr = attrs.attr;
    attr.insert("T".into(), AttrValue { value: Some(Value::Type(argument.r#type)) });
    let from_header = Attrs::new(&header.attr).list("_input_shapes").and_then(|shapes| shapes.shape.get(index));
    if let Some(shape) = from_header {
        attr.entry("_output_shapes".into())
            .or_insert_with(|| list(ListValue { shape: vec![shape.clone()], ..ListValue::default() }));
    }
    if !argument.handle_data.is_empty() {
        let (r#type, shape) =
            argument.handle_data.iter().map(|data| (data.dtype, data.shape.clone().unwrap_or_default())).unzip();
        attr.insert("_handle_dtypes".into(), list(ListValue { r#type, ..ListValue::default() }));
        attr.insert("_handle_shapes".into(), list(ListValue { shape, ..ListValue::default() }));
    }
    NodeDef { name: argument.name.clone(), op: Node::ARGUMENT.into(), attr, ..NodeDef::default() }
}
