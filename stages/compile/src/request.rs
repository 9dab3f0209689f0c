//! A plan in the form that the worker takes, which can need the engine's help.

use std::path::Path;

use itertools::Itertools;
use prost::Message;
use prost::bytes::Bytes;
use rustc_hash::FxHashMap;
use tfx_ir::{Hint, Suggestion};
use tfx_model::{Attrs, DType, Function, ops};
use tfx_proto::tensorflow::attr_value::{ListValue, Value};
use tfx_proto::tensorflow::tensor_shape_proto::Dim;
use tfx_proto::tensorflow::{
    AttrValue, FunctionDef, FunctionDefLibrary, GraphDef, KernelList, NameAttrList, NodeDef, OpDef, TensorShapeProto,
    VersionDef,
};
use tfx_proto::worker;

use crate::{Error, Plan, Role, Signature, graph_dumps};

/// TensorFlow dumps this once it has turned `Switch` and `Merge` into `If` and `While`.
const FUNCTIONALIZED: &str = "functionalize_control_flow_after";
const FUNCTIONALIZE_VMODULE: &str = "functionalize_control_flow=4";

/// Makes TensorFlow read a graph by today's rules.
const GRAPH_VERSION: i32 = 1000;

pub struct Program<'p> {
    plan: &'p Plan,
    /// The entry comes last. Their large tensors are still in the model's file.
    functions: Vec<FunctionDef>,
}

impl<'p> Program<'p> {
    pub fn of(plan: &'p Plan) -> Self {
        let callees = plan.callees().into_iter().map(Function::definition);
        Self { plan, functions: callees.chain([plan.entry.clone()]).collect() }
    }

    /// With its large tensors, which are read one at a time, straight into the result.
    fn serialized(&self, function: &FunctionDef) -> Result<Vec<u8>, Error> {
        let mut header = function.clone();
        let nodes = std::mem::take(&mut header.node_def);
        let mut bytes = header.encode_to_vec();
        for mut node in nodes {
            self.plan.model.restore(&mut node)?;
            // To append a message is to merge it.
            bytes.append(&mut FunctionDef { node_def: vec![node], ..FunctionDef::default() }.encode_to_vec());
        }
        Ok(bytes)
    }

    fn nodes(&self) -> impl Iterator<Item = &NodeDef> {
        self.functions.iter().flat_map(|function| &function.node_def)
    }

    fn is_custom(&self, node: &NodeDef) -> bool {
        ops::find(&node.op).is_none() && self.plan.model.library_index(&node.op).is_none()
    }

    /// An op that XLA skips or drops, and that plain TensorFlow could run to some effect.
    pub fn unvetted_op(&self, kernels: &KernelList) -> Option<String> {
        let has_kernel =
            |op: &str| kernels.kernel.iter().any(|kernel| kernel.op == op && kernel.device_type == tfx_proto::XLA_CPU);
        let is_function =
            |op: &str| self.functions.iter().flat_map(|function| &function.signature).any(|each| each.name == op);
        let writes = |op: &str| op.starts_with("Debug") || op.starts_with("Print");
        self.nodes().map(|node| &node.op).unique().find(|op| writes(op) || !has_kernel(op) && !is_function(op)).cloned()
    }

    pub fn has_custom_ops(&self) -> bool {
        self.nodes().any(|node| self.is_custom(node))
    }

    pub fn has_tf1_control_flow(&self) -> bool {
        self.nodes().any(|node| matches!(node.op.as_str(), "Switch" | "Merge" | "Enter"))
    }

    /// Those that a worker needs for it.
    pub fn graph_dumps(&self) -> &'static str {
        if self.has_tf1_control_flow() { FUNCTIONALIZE_VMODULE } else { "" }
    }

    /// A function names a result by its op's argument, which for a custom op only the engine knows.
    pub fn link_custom_ops(&mut self, registered: &[OpDef]) -> Result<(), Error> {
        let mut results: FxHashMap<String, (String, DType)> = FxHashMap::default();
        for node in self.nodes().filter(|node| self.is_custom(node)) {
            let Some(op) = registered.iter().find(|op| op.name == node.op) else {
                let NodeDef { name, op, .. } = node;
                let message = format!("TensorFlow has no op `{op}` for node `{name}`");
                let hint = Hint::new(
                    "Load its library with `--load-op-library FILE`, or compile around it with {} or {}",
                    [Suggestion::option("input", ""), Suggestion::option("output", "")],
                );
                return Err(Error::refused(message, Some(hint), Some(name)));
            };
            let each = op.output_arg.iter().flat_map(|argument| {
                let dtypes = ops::argument_types(argument, Attrs::of(&node.attr, op)).into_iter().enumerate();
                dtypes.map(|(index, dtype)| (format!("{}:{}:{index}", node.name, argument.name), dtype))
            });
            results.extend(each.enumerate().map(|(port, result)| (format!("{}::{port}", node.name), result)));
        }
        let Some(entry) = self.functions.last_mut() else { return Ok(()) };
        for result in entry.signature.iter_mut().flat_map(|signature| &mut signature.output_arg) {
            if let Some((_, dtype)) = entry.ret.get(&result.name).and_then(|reference| results.get(reference)) {
                result.r#type = dtype.number();
            }
        }
        for reference in entry.node_def.iter_mut().flat_map(|node| &mut node.input).chain(entry.ret.values_mut()) {
            if let Some((named, _)) = results.get(reference) {
                reference.clone_from(named);
            }
        }
        Ok(())
    }

    /// A graph that launches the entry. Merely to place it, TensorFlow rewrites the entry's control flow.
    pub fn launcher(&self) -> Result<Vec<u8>, Error> {
        let no_types = || Value::List(Box::<ListValue>::default());
        let function = NameAttrList { name: self.plan.signature.function.clone(), ..NameAttrList::default() };
        let attrs = [
            ("Tconstants", no_types()),
            ("Targs", no_types()),
            ("Tresults", no_types()),
            ("Nresources", Value::I(0)),
            ("function", Value::Func(function.into())),
        ];
        let attr = attrs.map(|(name, value)| (name.into(), AttrValue { value: Some(value) })).into();
        let mut graph = GraphDef {
            node: vec![NodeDef { name: "launch".into(), op: "XlaLaunch".into(), attr, ..NodeDef::default() }],
            library: Some(FunctionDefLibrary { function: self.functions.clone(), ..FunctionDefLibrary::default() }),
            versions: Some(VersionDef { producer: GRAPH_VERSION, ..VersionDef::default() }),
            ..GraphDef::default()
        };
        self.plan.model.restore_graph(&mut graph)?;
        Ok(graph.encode_to_vec())
    }

    /// Takes the functions from what placing the launcher dumped into `folder`.
    pub fn adopt_functionalized(&mut self, folder: &Path) -> Option<()> {
        let graph = graph_dumps::read(folder, FUNCTIONALIZED)?;
        let rewritten = &Attrs::new(&graph.node.first()?.attr).function("function")?.name;
        let name = &self.plan.signature.function;
        self.functions = graph.library?.function;
        if rewritten != name {
            self.functions.retain(|function| function.signature.as_ref().is_some_and(|op| op.name != *name));
            let mut signatures = self.functions.iter_mut().flat_map(|function| &mut function.signature);
            signatures.find(|op| op.name == *rewritten)?.name.clone_from(name);
        }
        Some(())
    }

    /// A compile gets the shapes with its arguments, but MLIR's importer reads them from the function.
    pub fn state_shapes(&mut self) {
        let Signature { function: name, arguments } = &self.plan.signature;
        let is_entry = |function: &&mut FunctionDef| function.signature.as_ref().is_some_and(|op| op.name == *name);
        let Some(entry) = self.functions.iter_mut().find(is_entry) else { return };
        for (index, argument) in (0..).zip(arguments).filter(|(_, argument)| argument.role != Role::Resource) {
            let dim = argument.shape.iter().map(|&size| Dim { size, ..Dim::default() }).collect();
            let shapes =
                ListValue { shape: vec![TensorShapeProto { dim, unknown_rank: false }], ..ListValue::default() };
            let value = AttrValue { value: Some(Value::List(shapes.into())) };
            entry.arg_attr.entry(index).or_default().attr.insert("_output_shapes".into(), value);
        }
    }

    pub fn request(&self) -> Result<worker::Compile, Error> {
        let arguments = &self.plan.signature.arguments;
        let each = arguments.iter().map(|argument| worker::Argument {
            dtype: argument.dtype.number(),
            dims: argument.shape.clone(),
            bytes: argument.bytes().unwrap_or_default(),
            content: argument.value.as_ref().map(|value| value.bytes.clone()).unwrap_or_default(),
            is_variable: argument.role == Role::Resource,
        });
        let entry = &self.plan.signature.function;
        let signatures = self.functions.iter().flat_map(|function| &function.signature);
        let results = signatures.filter(|op| op.name == *entry).flat_map(|op| &op.output_arg);
        Ok(worker::Compile {
            functions: self
                .functions
                .iter()
                .map(|function| self.serialized(function).map(Bytes::from))
                .try_collect()?,
            entry: entry.clone(),
            arguments: each.collect(),
            as_call: self.plan.as_call,
            constants: arguments.iter().filter(|argument| argument.role == Role::Constant).count() as u64,
            results: results.map(|result| result.r#type).collect(),
        })
    }
}
