//! What Grappler is asked to optimize, and how its result is read.

mod steps;

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use prost::Message;
use tfx_model::{DType, Function, Model, Node, OpenOptions, Shape, Source, Tensor};
use tfx_proto::tensorflow::attr_value::{ListValue, Value};
use tfx_proto::tensorflow::function_def::ArgAttrs;
use tfx_proto::tensorflow::{AttrValue, FunctionDef};
use tfx_proto::worker::ADDED_RESULT;
use tfx_shapes::TensorInfo;

pub(crate) use self::steps::Follower;
pub use self::steps::{GraphText, OptimizerRun, OptimizerRuns};
use crate::{Argument, Plan, Role};

/// Dumps the result alone.
pub(crate) const RESULT_VMODULE: &str = "meta_optimizer=1";

/// Dumps the graph after each optimizer, and at the end logs all of it, with each constant.
pub(crate) const STEPS_VMODULE: &str = "meta_optimizer=4";

/// A function as Grappler leaves it.
pub struct Optimized {
    /// Its first function is that graph.
    pub model: Model,
    /// What is known of each input there.
    pub inputs: Vec<(Tensor, TensorInfo)>,
    /// The GraphDef that TensorFlow wrote.
    pub file: Arc<Source>,
}

impl Optimized {
    pub(crate) fn read(plan: &Plan, file: &Path) -> Option<Self> {
        let file = Arc::new(Source::open(file).ok()?);
        let mut model = open(&file)?;
        let infos = argument_infos(plan);
        let function = model.functions.first_mut()?;
        function.name.clone_from(&plan.model.functions[plan.within.0].name);
        let graph = function.graph.clone();
        let index_of = |tensor: Tensor| usize::try_from(graph[tensor.node].attrs().int("index")?).ok();
        function.inputs.sort_by_key(|port| index_of(port.tensor));
        function.outputs.truncate(plan.results.len());
        for (port, name) in function.outputs.iter_mut().zip(&plan.results) {
            port.name.clone_from(name);
        }
        let known = |tensor| Some((tensor, infos.get(index_of(tensor)?)?.clone()?));
        let inputs = function.inputs.iter().filter_map(|port| known(port.tensor)).collect();
        Some(Self { model, inputs, file })
    }
}

/// One of Grappler's dumps, less the result that the worker gives a function that has none.
fn open(file: &Arc<Source>) -> Option<Model> {
    let mut model = Model::read(file, &OpenOptions::default()).ok()?;
    let function = model.functions.first_mut()?;
    let is_added = |node: &Node| node.name().starts_with(ADDED_RESULT);
    function.nodes.retain(|&id| !is_added(&function.graph[id]));
    order_by_use(function);
    Some(model)
}

/// Grappler puts all constants and reads of variables first. This moves each to just before its first user.
fn order_by_use(function: &mut Function) {
    let graph = &function.graph;
    let mut places = vec![usize::MAX; graph.len()];
    for (place, (id, node)) in function.iter().enumerate() {
        let mut producers = node.inputs.iter().flatten().map(|input| input.node).chain(node.controls.iter().copied());
        let is_fed = producers.any(|producer| places[producer.index()] < usize::MAX);
        if is_fed || node.is_input() && node.outputs != [DType::RESOURCE] {
            places[id.index()] = place;
        }
    }
    // A loop's back edge leads to a node that comes earlier, and so counts for nothing.
    for &id in function.nodes.iter().rev().filter(|&&id| !graph[id].op().ends_with("NextIteration")) {
        if places[id.index()] == usize::MAX {
            places[id.index()] = graph.users(id).map(|(user, _)| places[user.index()]).min().unwrap_or(usize::MAX);
        }
    }
    function.nodes.sort_by_key(|id| places[id.index()]);
}

/// With the sizes that the user gave, and names for the rest. A captured tensor has none.
fn argument_infos(plan: &Plan) -> Vec<Option<TensorInfo>> {
    let subgraph = &plan.within.1;
    let infos = subgraph.input_infos().into_iter().into_grouping_map().reduce(|first, _, _| first);
    let tensors = subgraph.inputs.iter().map(|input| (&input.name, input.tensor)).into_group_map();
    let info = |argument: &Argument| infos.get(tensors.get(&argument.name)?.first()?).cloned();
    plan.signature.arguments.iter().map(info).collect()
}

/// A `FunctionDef` to merge into the entry, which states its arguments' shapes as `tf.function` does. Unlike XLA,
/// Grappler sees an open dimension as open.
pub(crate) fn stated_shapes(plan: &Plan) -> Vec<u8> {
    let stated = |(argument, info): (&Argument, Option<TensorInfo>)| {
        let shape = match info {
            _ if argument.role == Role::Resource => return ArgAttrs::default(),
            Some(info) => Shape(info.shape.as_deref().map(|dims| dims.iter().map(|dim| dim.number()).collect())),
            None => Shape::of(&argument.shape),
        };
        let list = ListValue { shape: vec![shape.to_proto()], ..ListValue::default() };
        ArgAttrs { attr: [("_output_shapes".into(), AttrValue { value: Some(Value::List(list.into())) })].into() }
    };
    let arguments = plan.signature.arguments.iter().zip(argument_infos(plan));
    FunctionDef { arg_attr: (0..).zip(arguments.map(stated)).collect(), ..FunctionDef::default() }.encode_to_vec()
}
