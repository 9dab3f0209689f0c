//! Asks TensorFlow's own pass which auto-clusters a session would make of a function.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_model::{DType, Function, Model, NodeId, OpenOptions, Shape, Tensor};
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::{AttrValue, FunctionDefLibrary, GraphDef, NodeDef, VersionDef};
use tfx_proto::worker::{self, DryRun};
use tfx_shapes::{Input, Subgraph};

use crate::{Error, graph_dumps};

/// Dumps the graph around the pass that makes functions of clusters, and logs why nodes are left out.
pub const VMODULE: &str =
    "encapsulate_subgraphs_pass=1,compilability_check_util=3,mark_for_compilation_pass=2,partially_decluster_pass=3";

pub struct Clustering {
    /// A model of its own, whose nodes have `_XlaCluster`. They are those that Grappler left.
    pub marked: Model,
    /// The user's model, with the clusters as functions.
    pub model: Arc<Model>,
    /// The index there of the graph that calls them.
    pub host: usize,
    /// By node, what TensorFlow said when it left that node out.
    pub reasons: HashMap<String, String>,
}

pub struct ClusterPlan {
    pub(crate) min_size: Option<u32>,
    model: Arc<Model>,
    function: String,
    graph: GraphDef,
    /// The placeholders, each with the name of its input.
    feeds: Vec<(String, String)>,
    fetches: Vec<String>,
    targets: Vec<String>,
}

impl ClusterPlan {
    pub fn new(
        model: &Arc<Model>,
        function: &Function,
        subgraph: &Subgraph,
        min_size: Option<u32>,
    ) -> Result<Self, Error> {
        let graph = &function.graph;
        let kept: FxHashSet<NodeId> = subgraph.nodes.iter().copied().collect();
        let input_nodes =
            subgraph.inputs.iter().map(|input| (input, input_node(function, input, kept.contains(&input.tensor.node))));
        let input_nodes = input_nodes.collect_vec();
        let fed: FxHashMap<Tensor, &String> =
            input_nodes.iter().map(|(input, node)| (input.tensor, &node.name)).collect();
        let name = |tensor: Tensor| fed.get(&tensor).map_or_else(|| graph.tensor_name(tensor), |name| (*name).clone());

        let mut nodes = input_nodes.iter().map(|(_, node)| node.clone()).collect_vec();
        for node in subgraph.nodes.iter().map(|&id| &graph[id]) {
            let dangling =
                || Error::BadInput(format!("node `{}` has an input that does not exist", node.name()).into());
            let mut input: Vec<String> =
                node.inputs.iter().map(|input| input.map(name).ok_or_else(dangling)).try_collect()?;
            let controls = node.controls.iter().filter(|control| kept.contains(control));
            input.extend(controls.map(|&control| format!("^{}", graph[control].name())));
            nodes.push(NodeDef { input, ..node.def.clone() });
        }
        let mut library = model
            .reachable(nodes.iter().flat_map(tfx_model::callees))
            .into_iter()
            .map(Function::definition)
            .collect_vec();
        for node in nodes.iter_mut().chain(library.iter_mut().flat_map(|function| &mut function.node_def)) {
            node.device.clear();
            node.attr.remove("_class");
        }
        let feeds = input_nodes.iter().filter(|(input, _)| !input.is_variable);
        let targets =
            subgraph.effects.iter().filter(|id| kept.contains(id)).map(|&id| graph[id].name().into()).collect_vec();
        if subgraph.outputs.is_empty() && targets.is_empty() {
            return Err(Error::no_results(&function.name));
        }
        Ok(Self {
            min_size,
            model: model.clone(),
            function: function.name.clone(),
            feeds: feeds.map(|(input, node)| (node.name.clone(), input.name.clone())).collect(),
            fetches: subgraph.outputs.iter().map(|output| name(output.tensor)).unique().collect(),
            targets,
            graph: GraphDef {
                node: nodes,
                library: Some(FunctionDefLibrary { function: library, ..FunctionDefLibrary::default() }),
                versions: Some(VersionDef { producer: model.graph_version, ..VersionDef::default() }),
                ..GraphDef::default()
            },
        })
    }

    pub(crate) fn request(&self) -> Result<DryRun, Error> {
        let mut graph = self.graph.clone();
        self.model.restore_graph(&mut graph)?;
        Ok(DryRun {
            graph: graph.encode_to_vec(),
            feeds: self.feeds.iter().map(|(node, _)| node.clone()).collect(),
            fetches: self.fetches.clone(),
            targets: self.targets.clone(),
        })
    }

    /// `None` if TensorFlow did not get as far as clustering.
    pub(crate) fn read(&self, dumps: &Path, reasons: HashMap<String, String>) -> Option<Clustering> {
        let marked =
            Model::open(&graph_dumps::file(dumps, "encapsulate_subgraphs_before")?, &OpenOptions::default()).ok()?;
        let mut host = graph_dumps::read(dumps, "encapsulate_subgraphs_after")?;
        // A session names a fed tensor `_arg_NODE_PORT_INDEX`.
        let feed = |name: &str| name.strip_prefix("_arg_")?.rsplitn(3, '_').last().map(String::from);
        host.node.retain(|node| feed(&node.name).as_deref() != Some(worker::TRIPWIRE));
        let inputs: HashMap<_, _> = self.feeds.iter().cloned().collect();
        let name = format!("{}.clustered", self.function);
        let (model, host) = self.model.with_graph(name, host, |node| inputs.get(&feed(node)?).cloned());
        Some(Clustering { marked, model: Arc::new(model), host, reasons })
    }
}

/// The node that gives an input: the model's own where it has one, since its stated shape guides Grappler.
fn input_node(function: &Function, input: &Input, is_node_kept: bool) -> NodeDef {
    let node = &function.graph[input.tensor.node];
    if node.is_variable() || node.op().starts_with("Placeholder") {
        let op = if node.is_variable() { node.op() } else { "Placeholder" };
        return NodeDef { op: op.into(), input: Vec::new(), ..node.def.clone() };
    }
    let name = match (input.tensor.port, is_node_kept) {
        (0, false) => node.name().trim_start_matches('_').into(),
        (port, _) => format!("{}/fed_{port}", node.name()),
    };
    let shape = Shape(input.dims.as_ref().map(|dims| dims.iter().map(|dim| dim.number()).collect()));
    let is_handle = function.graph.dtype(input.tensor) == DType::RESOURCE;
    let attrs = [("dtype", Value::Type(input.dtype.number())), ("shape", Value::Shape(shape.to_proto().into()))];
    let attrs = attrs.into_iter().chain(is_handle.then(|| ("shared_name", Value::S(name.clone().into()))));
    let attr: BTreeMap<_, _> = attrs.map(|(key, value)| (key.into(), AttrValue { value: Some(value) })).collect();
    NodeDef { name, op: if is_handle { "VarHandleOp" } else { "Placeholder" }.into(), attr, ..NodeDef::default() }
}
