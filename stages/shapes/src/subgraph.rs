//! The part of a function between its inputs and outputs, once the user's settings are applied.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{Checkpoint, Function, Kind, Model, Node, NodeId, Port, Shape, Tensor, Value, did_you_mean};

use crate::input::{BATCH, Sources};
use crate::{Assumed, Content, Dim, Input, LeftOut, Settings, TensorInfo};

#[derive(Clone, Debug)]
pub struct Subgraph {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Port>,
    /// Nodes that run for their side effects.
    pub effects: Vec<NodeId>,
    /// All that must run, in order. No input is among them.
    pub nodes: Vec<NodeId>,
    /// The size at which each named dimension is compiled.
    pub bindings: BTreeMap<String, Binding>,
    pub updates_variables: bool,
    /// False if the user has named other inputs or outputs than the function's own.
    pub is_whole: bool,
    pub left_out: LeftOut,
    /// Inputs that the outputs do not need. They still have shapes.
    unused: Vec<Input>,
    /// The sizes that the user gave.
    dims: BTreeMap<String, i64>,
    /// The first size that the user gave an input whose first size is open.
    implied_batch: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Binding {
    pub size: i64,
    pub assumed: bool,
}

/// Those that the user has not given, such as `batch=1`.
pub fn assumed_sizes(bindings: &BTreeMap<String, Binding>) -> Vec<String> {
    let assumed = bindings.iter().filter(|(_, binding)| binding.assumed);
    assumed.map(|(name, binding)| format!("{name}={}", binding.size)).collect()
}

impl Subgraph {
    /// `passed` is what a library function is called with, if that is known.
    pub fn new(
        model: &Model,
        function: &Function,
        settings: &Settings,
        dims: &BTreeMap<String, i64>,
        passed: &[TensorInfo],
    ) -> Result<Self, Diagnostic> {
        let graph = &function.graph;
        let mut names = settings.inputs.keys().chain(settings.values.keys()).chain(&settings.outputs);
        names.try_for_each(|name| refuse_in_callee(model, function, name))?;
        let mut ports = function.inputs.clone();
        let mut specs = FxHashMap::default();
        let mut values = FxHashMap::default();
        for (name, spec) in &settings.inputs {
            specs.insert(feed(function, name, &mut ports)?, spec);
        }
        for (name, value) in &settings.values {
            values.insert(feed(function, name, &mut ports)?, value);
        }
        for name in &settings.cuts {
            feed(function, name, &mut ports)?;
        }
        let is_whole = settings.outputs.is_empty() && ports.len() == function.inputs.len();
        let (outputs, mut effects) = match settings.outputs.is_empty() {
            true => (function.outputs.clone(), function.effects.clone()),
            false => fetches(function, &settings.outputs)?,
        };

        let fed: FxHashSet<Tensor> = ports.iter().map(|port| port.tensor).collect();
        effects.retain(|&node| !fed.contains(&Tensor { node, port: 0 }));
        let results = outputs.iter().map(|output| output.tensor).filter(|tensor| !fed.contains(tensor));
        // TensorFlow runs every stateful node of a function, read or not.
        let stateful =
            function.iter().filter(|(_, node)| node.registered.is_some_and(|op| op.is_stateful) && !node.is_input());
        let stateful = stateful.filter(|_| function.kind == Kind::Library && is_whole).map(|(id, _)| id);
        let roots = results.map(|tensor| tensor.node).chain(effects.iter().copied()).chain(stateful);
        let needed = graph.needed(roots, |tensor| fed.contains(&tensor));

        let read = needed.iter().flat_map(|&id| graph[id].inputs.iter().flatten().copied());
        let read = read.chain(outputs.iter().map(|output| output.tensor));
        let read: FxHashMap<Tensor, usize> = read.unique().zip(0..).collect();
        let keeps_unread = matches!(function.kind, Kind::Library | Kind::Signature) && is_whole;
        let (mut ports, unused): (Vec<_>, Vec<_>) =
            ports.into_iter().partition(|port| keeps_unread || read.contains_key(&port.tensor));
        // A signature can leave a placeholder out, and a variable is an argument to XLA.
        let (unlisted, nodes): (Vec<_>, Vec<_>) =
            needed.into_iter().partition(|&id| graph[id].is_input() || graph[id].is_variable());
        let unlisted = unlisted.into_iter().map(|node| Tensor { node, port: 0 }).filter(|tensor| !fed.contains(tensor));
        // In the order of their use, which is that of a signature's bound inputs.
        let unlisted = unlisted.sorted_by_key(|tensor| read.get(tensor));
        ports.extend(unlisted.map(|tensor| Port::of(graph, graph.tensor_name(tensor), tensor)));

        let checkpoint = LazyCell::new(|| Checkpoint::of(model, function));
        let saved_shape = |variable| checkpoint.as_ref()?.shape(variable);
        let input = |port: &Port| {
            let spec = specs.get(&port.tensor).copied();
            let input_value = values.get(&port.tensor).copied();
            // A library function's first nodes are its arguments.
            let passed = passed.get(port.tensor.node.index());
            let is_samples = settings.values_are_samples;
            let sources = Sources { spec, input_value, is_samples, passed, saved_shape: &saved_shape };
            Input::new(function, port, sources).map_err(|error| format!("input `{}`: {error}", port.name))
        };
        let ports = ports.into_iter().unique_by(|port| port.tensor).collect_vec();
        let inputs: Vec<Input> = ports.iter().map(input).try_collect()?;
        let unused = unused.iter().map(input).try_collect()?;

        let sized = ports
            .iter()
            .zip(&inputs)
            .filter(|(port, _)| specs.contains_key(&port.tensor) || values.contains_key(&port.tensor));
        let mut open_first = sized.filter(|(port, _)| matches!(port.shape.0.as_deref(), Some([None, ..])));
        let implied_batch = open_first.find_map(|(_, input)| input.dims.as_ref()?.first()?.number());

        let own = || nodes.iter().map(|&id| &graph[id]);
        let called = model.reachable(own().flat_map(Node::callees)).into_iter().flat_map(|callee| callee.iter());
        let updates_variables = own().chain(called.map(|(_, node)| node)).any(Node::updates_variable);
        let mut subgraph = Self {
            inputs,
            outputs,
            effects,
            nodes,
            bindings: BTreeMap::new(),
            updates_variables,
            is_whole,
            left_out: LeftOut::default(),
            unused,
            dims: dims.clone(),
            implied_batch,
        };
        subgraph.bind();
        Ok(subgraph)
    }

    /// Gives a size to each name that the inputs now have. One that has a size keeps it.
    pub(crate) fn bind(&mut self) {
        let binding = |name: &String| match (self.dims.get(name), self.bindings.get(name)) {
            (Some(&size), _) => Binding { size, assumed: false },
            (None, Some(&binding)) => binding,
            (None, None) => Binding { size: self.implied_batch.filter(|_| name == BATCH).unwrap_or(1), assumed: true },
        };
        self.bindings =
            self.inputs.iter().flat_map(Input::symbols).map(|name| (name.clone(), binding(&name))).collect();
    }

    /// The names of all dimensions that can be given a size.
    pub fn open_dims(&self) -> Vec<String> {
        self.inputs.iter().chain(&self.unused).flat_map(Input::symbols).unique().collect()
    }

    /// The inputs that are taken to have one first size, for want of names, if there are several.
    pub fn sharing_batch(&self) -> Option<Vec<&str>> {
        let has_batch = |input: &&Input| input.dims.as_ref().and_then(|dims| dims.first()) == Some(&Dim::symbol(BATCH));
        Some(self.inputs.iter().filter(has_batch).map(|input| input.name.as_str()).collect_vec())
            .filter(|names| names.len() > 1)
    }

    /// What inference starts from: each input, with the sizes that the user gave and names for the rest.
    pub fn input_infos(&self) -> Vec<(Tensor, TensorInfo)> {
        // An update can give a variable of open shape another one.
        let keeps_shape = |input: &&Input| !input.is_variable || input.dims.is_some() && !self.updates_variables;
        let known = self.inputs.iter().chain(&self.unused).filter(keeps_shape);
        let each = known.map(|input| {
            let mut info = input.info();
            info.each_dim(&mut |dim| *dim = dim.substitute(&|name| self.dims.get(name).copied()));
            (input.tensor, if input.is_variable { TensorInfo::handle(vec![info]) } else { info })
        });
        each.collect()
    }

    /// The same, at the sizes that a compile assumes.
    pub fn compiled_infos(&self) -> Vec<(Tensor, TensorInfo)> {
        let mut infos = self.input_infos();
        for (_, info) in &mut infos {
            info.each_dim(&mut |dim| *dim = dim.substitute(&|name| Some(self.bindings.get(name)?.size)));
        }
        infos
    }

    /// Its own nodes and those of all that it calls, each with its function's index. `index` is that of its own.
    pub fn compiled_nodes(&self, model: &Model, index: usize) -> Vec<(usize, NodeId)> {
        let graph = &model.functions[index].graph;
        let callees = model.reachable(self.nodes.iter().flat_map(|&id| graph[id].callees()));
        let called = callees.into_iter().filter_map(|callee| Some((model.library_index(&callee.name)?, callee)));
        let called = called.flat_map(|(index, callee)| callee.nodes.iter().map(move |&id| (index, id)));
        self.nodes.iter().map(|&id| (index, id)).chain(called).collect()
    }

    /// The dimensions in `info` that have not been given a size.
    pub fn assumed_in(&self, info: &TensorInfo) -> Vec<String> {
        let mut names = Vec::new();
        info.clone().each_dim(&mut |dim| names.extend(dim.symbols().into_iter().map(String::from)));
        names.retain(|name| self.bindings.get(name).is_some_and(|binding| binding.assumed));
        names
    }

    fn size(&self, dim: &Dim) -> Option<i64> {
        dim.substitute(&|name| Some(self.bindings.get(name)?.size)).number()
    }

    /// The sizes at which `input` is compiled.
    pub fn sizes(&self, input: &Input) -> Option<Vec<i64>> {
        input.dims.as_ref()?.iter().map(|dim| self.size(dim).filter(|&size| size >= 0)).collect()
    }

    /// The shape of `input`, in which only the sizes that the user has not given are open.
    pub fn given_shape(&self, input: &Input) -> Shape {
        let size = |dim: &Dim| dim.substitute(&|name| self.dims.get(name).copied()).number();
        Shape(input.dims.as_ref().map(|dims| dims.iter().map(size).collect()))
    }

    /// The value that the user gave, or else the one that the caller passes.
    pub fn value(&self, input: &Input) -> Option<Arc<Value>> {
        let words: Vec<String> = match &input.content {
            _ if input.value.is_some() => return input.value.clone(),
            Content::Integers(values) => {
                values.iter().map(|value| Some(self.size(value)?.to_string())).collect::<Option<_>>()?
            }
            Content::Floats(values) => values.iter().map(f64::to_string).collect(),
            _ => return None,
        };
        Value::parse(input.dtype, self.sizes(input)?, words.iter().map(String::as_str)).ok().map(Arc::new)
    }

    /// Such as `f32[batch=1 (assumed),16]`.
    pub fn describe(&self, input: &Input) -> String {
        let dim = |dim: &Dim| match self.size(dim).filter(|_| dim.number().is_none()) {
            Some(size) if dim.symbols().iter().any(|&name| self.bindings[name].assumed) => {
                format!("{dim}={size} (assumed)")
            }
            Some(size) => format!("{dim}={size}"),
            None => dim.to_string(),
        };
        let dims = input.dims.as_ref().map_or("*".into(), |dims| dims.iter().map(dim).join(","));
        let remark = if input.assumed == Some(Assumed::Shape) { " (shape assumed)" } else { "" };
        format!("{}[{dims}]{remark}", input.dtype)
    }
}

/// The tensor that `name` stands for. An inner one joins `ports`.
fn feed(function: &Function, name: &str, ports: &mut Vec<Port>) -> Result<Tensor, String> {
    let port = find_port(function, &function.inputs, name)
        .ok_or_else(|| unknown(function, &function.inputs, "input", name))?;
    let tensor = port.tensor;
    if ports.iter().all(|port| port.tensor != tensor) {
        ports.push(port);
    }
    Ok(tensor)
}

/// A name is a tensor, or a node with no outputs, which then runs for its effects.
fn fetches(function: &Function, names: &[String]) -> Result<(Vec<Port>, Vec<NodeId>), String> {
    let mut outputs = Vec::new();
    let mut effects = Vec::new();
    for name in names {
        match (find_port(function, &function.outputs, name), function.graph.find(name)) {
            (Some(port), _) => outputs.push(port),
            (None, Some(node)) => effects.push(node),
            (None, None) => return Err(unknown(function, &function.outputs, "output", name)),
        }
    }
    Ok((outputs, effects))
}

fn find_port(function: &Function, ports: &[Port], name: &str) -> Option<Port> {
    let graph = &function.graph;
    let inner = || graph.find_tensor(name).map(|tensor| Port::of(graph, graph.tensor_name(tensor), tensor));
    ports.iter().find(|port| port.name == name).cloned().or_else(inner)
}

/// Keras puts all of a model's nodes in a function that its signature only calls.
fn refuse_in_callee(model: &Model, function: &Function, name: &str) -> Result<(), Diagnostic> {
    let has = |function: &Function| function.graph.find(name).is_some() || function.graph.find_tensor(name).is_some();
    if has(function) || function.inputs.iter().chain(&function.outputs).any(|port| port.name == name) {
        return Ok(());
    }
    let callees = model.reachable(function.iter().flat_map(|(_, node)| node.callees()));
    let Some(callee) = callees.into_iter().find(|callee| has(callee)) else { return Ok(()) };
    let hint = Hint::new("Choose that first: {}", [Suggestion::option("fn", &callee.name)]);
    Err(Diagnostic::from(format!("`{name}` is in a function that `{}` calls", function.name)).with_hint(hint))
}

fn unknown(function: &Function, ports: &[Port], role: &str, name: &str) -> String {
    let names = ports.iter().map(|port| port.name.as_str()).chain(function.iter().map(|(_, node)| node.name()));
    format!("`{}` has no {role} or node `{name}`. {}", function.name, did_you_mean(name, names.unique()))
}
