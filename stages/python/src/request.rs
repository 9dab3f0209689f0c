//! A subgraph and its callees in the form that `gradient_replay.py` reads. Large tensors stay in the model's file.

use std::collections::HashSet;

use itertools::Itertools;
use tfx_ir::Diagnostic;
use tfx_model::{CustomGradient, DType, Function, Model, Node, NodeId, Port, Tensor};
use tfx_proto::tensorflow::attr_value::{ListValue, Value};
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::tensor_shape_proto::Dim;
use tfx_proto::tensorflow::{AttrValue, FunctionDef, FunctionDefLibrary, NodeDef, OpDef, TensorShapeProto};
use tfx_shapes::{Input, Settings, Subgraph};

use crate::Module;

/// The modules that turn a request into a function again.
pub const REPLAY: &[Module] = &[
    ("gradient_arrays", include_str!("../scripts/gradient_arrays.py")),
    ("gradient_frames", include_str!("../scripts/gradient_frames.py")),
    ("gradient_loops", include_str!("../scripts/gradient_loops.py")),
    ("gradient_replay", include_str!("../scripts/gradient_replay.py")),
    ("gradient_switches", include_str!("../scripts/gradient_switches.py")),
];

const DIM_NAMES: &str = "_dim_names";
/// Marks a constant whose contents are still in the model's file.
pub const STORED: &str = "_stored";

/// The subgraph comes last. Also gives the name of each input's node.
pub fn library(
    model: &Model,
    function: &Function,
    subgraph: &Subgraph,
    settings: &Settings,
    outputs: &[&Port],
) -> Result<(FunctionDefLibrary, Vec<String>), Diagnostic> {
    let graph = &function.graph;
    let callees = model.reachable(subgraph.nodes.iter().flat_map(|&id| graph[id].callees()));
    let nodes = callees.iter().copied().chain([function]).flat_map(Function::iter);
    let rules = model.reachable(nodes.filter_map(|(_, node)| Some(rule_of(model, node)?.function.as_str())));
    let callees = callees.into_iter().chain(rules).unique_by(|callee| &callee.name).map(|callee| {
        let nodes = callee.iter().filter(|(_, node)| node.op() != Node::ARGUMENT).map(|(id, _)| id).collect_vec();
        let [inputs, outputs] = [&callee.inputs, &callee.outputs].map(|ports| ports.iter().map(|port| port.tensor));
        definition(model, callee, &nodes, [inputs.collect(), outputs.collect()], &callee.effects)
    });
    let mut functions: Vec<_> = callees.try_collect()?;

    let ports =
        [subgraph.inputs.iter().map(|input| input.tensor).collect(), outputs.iter().map(|port| port.tensor).collect()];
    let mut entry = definition(model, function, &subgraph.nodes, ports, &[])?;
    let mut taken = HashSet::new();
    let mut nodes = Vec::new();
    for input in &subgraph.inputs {
        let mut node = input_node(function, input, settings)?;
        // TensorFlow tells no upper case from lower when it makes names unique.
        while !taken.insert(node.name.to_lowercase()) {
            node.name.push('_');
        }
        nodes.push(node);
    }
    let names = nodes.iter().map(|node| node.name.clone()).collect();
    // A library function can be both the subgraph and a callee.
    entry.signature.get_or_insert_default().name.clear();
    entry.node_def.splice(0..0, nodes);
    functions.push(entry);
    Ok((FunctionDefLibrary { function: functions, ..FunctionDefLibrary::default() }, names))
}

fn definition(
    model: &Model,
    function: &Function,
    nodes: &[NodeId],
    ports: [Vec<Tensor>; 2],
    effects: &[NodeId],
) -> Result<FunctionDef, Diagnostic> {
    let graph = &function.graph;
    let reference = |tensor: Tensor| format!("{}:{}", graph[tensor.node].name(), tensor.port);
    let argument =
        |tensor| ArgDef { name: reference(tensor), r#type: graph.dtype(tensor).number(), ..ArgDef::default() };
    let [input_arg, output_arg] = ports.map(|tensors| tensors.into_iter().map(argument).collect());
    let node_def = nodes.iter().map(|&id| {
        let node = &graph[id];
        let operands: Option<Vec<_>> = node.inputs.iter().map(|operand| operand.map(reference)).collect();
        let mut input = operands.ok_or_else(|| format!("node `{}` has an input that does not exist", node.name()))?;
        input.extend(node.controls.iter().map(|&control| format!("^{}", graph[control].name())));
        let mut def = NodeDef { input, ..node.def.clone() };
        if node.op() == "Const" && node.attrs().tensor("value").is_some_and(|tensor| tensor.stored_length > 0) {
            def.attr.insert(STORED.into(), attr(Value::B(true)));
        }
        if let Some(CustomGradient { function: rule, captures, returns }) = rule_of(model, node) {
            let here = |(owner, name): &(String, String)| graph.find_tensor(name).filter(|_| *owner == function.name);
            if let Some(captures) = captures.iter().map(here).collect::<Option<Vec<_>>>() {
                let s = [rule.clone()].into_iter().chain(captures.into_iter().map(reference)).map_into().collect();
                let list = ListValue { s, b: returns.clone(), ..ListValue::default() };
                def.attr.insert("_rule".into(), attr(Value::List(list.into())));
            }
        }
        Ok::<_, Diagnostic>(def)
    });
    let control_output = effects.iter().map(|&id| graph[id].name().into()).collect();
    let signature = OpDef { name: function.name.clone(), input_arg, output_arg, control_output, ..OpDef::default() };
    Ok(FunctionDef { signature: Some(signature), node_def: node_def.try_collect()?, ..FunctionDef::default() })
}

/// What the file leaves open stays so, and then the user can give other sizes without another wait for Python.
fn input_node(function: &Function, input: &Input, settings: &Settings) -> Result<NodeDef, Diagnostic> {
    let node = &function.graph[input.tensor.node];
    if input.dtype == DType::UNKNOWN {
        return Err(
            format!("the file does not give the type of `{0}`. Give it as the input {0}=f32[1,8]", input.name).into()
        );
    }
    let is_set = settings.inputs.contains_key(&input.name) || settings.values.contains_key(&input.name);
    let port = function.inputs.iter().find(|port| port.tensor == input.tensor && is_set && !input.is_variable);
    let (sizes, names) = match (port.and_then(|port| port.shape.0.as_ref()), &input.dims) {
        (Some(declared), _) => (Some(declared.to_vec()), node.def.attr.get(DIM_NAMES).cloned()),
        (None, Some(dims)) => {
            let name = |dim: &tfx_shapes::Dim| dim.number().map_or(dim.to_string().into_bytes(), |_| Vec::new());
            let names = ListValue { s: dims.iter().map(name).collect(), ..ListValue::default() };
            let sizes = dims.iter().map(tfx_shapes::Dim::number).collect_vec();
            let names = sizes.contains(&None).then(|| attr(Value::List(names.into())));
            (Some(sizes), names)
        }
        (None, None) => (None, None),
    };
    let dim = sizes.iter().flatten().map(|size| Dim { size: size.unwrap_or(-1), ..Dim::default() }).collect();
    let shape = TensorShapeProto { dim, unknown_rank: sizes.is_none() };
    let attrs = [("dtype", attr(Value::Type(input.dtype.number()))), ("shape", attr(Value::Shape(shape.into())))];
    let attrs = attrs.into_iter().chain(names.map(|names| (DIM_NAMES, names)));
    Ok(NodeDef {
        name: function.graph.tensor_name(input.tensor).replace(':', "_").trim_start_matches('_').into(),
        op: if input.is_variable { "VarHandleOp" } else { "Placeholder" }.into(),
        attr: attrs.map(|(name, value)| (name.into(), value)).collect(),
        ..NodeDef::default()
    })
}

fn rule_of<'m>(model: &'m Model, node: &Node) -> Option<&'m CustomGradient> {
    model.custom_gradients.get(node.attrs().text("_gradient_op_type")?)
}

pub fn attr(value: Value) -> AttrValue {
    AttrValue { value: Some(value) }
}
