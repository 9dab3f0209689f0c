//! A TensorFlow function under the user's settings: the part of it that is compiled, and its inferred shapes.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use tfx_ir::{Version, Versioned};
use tfx_model::{Function, Model, Node, NodeId, Tensor, did_you_mean, without_calls};
use tfx_shapes::{Inference, Mismatch, Part, Place, Settings, Step, Subgraph, TensorInfo, assume, call_site};

use crate::store::{Key, Result, Task};
use crate::target::FunctionRef;

/// The elements of a longer tensor are not shown, nor are more operands than this.
const SHOWN: usize = 8;

/// What XLA compiles, with all that tfx assumes for that.
#[derive(Clone, Hash)]
pub struct SubgraphOf(pub FunctionRef);

impl Key for SubgraphOf {
    type Value = Arc<Subgraph>;

    fn label(&self) -> String {
        "fitting the inputs".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let function = &self.0;
        let given = task.need(&GivenSubgraphOf(function.clone()))?;
        Ok(assume(&function.model, function.index, &function.settings(), &function.dims, &given)
            .map_or(given, Arc::new))
    }
}

/// What the file and the user say, for all that needs no XLA. No shape is assumed, and nothing is left out.
#[derive(Clone, Hash)]
pub struct GivenSubgraphOf(pub FunctionRef);

impl Key for GivenSubgraphOf {
    type Value = Arc<Subgraph>;

    fn label(&self) -> String {
        "reading the inputs and outputs".into()
    }

    fn produce(&self, _: &Task) -> Result<Self::Value> {
        let function = &self.0;
        match subgraph(function, false) {
            Err(_) if function.may_have_samples => subgraph(function, true),
            outcome => outcome,
        }
        .map(Arc::new)
    }
}

pub(crate) fn subgraph(function: &FunctionRef, values_are_samples: bool) -> Result<Subgraph> {
    let passed = call_site(&function.model, function.index, |caller| function.settings_of(caller));
    let settings = Settings { values_are_samples, ..function.settings() };
    Subgraph::new(&function.model, function.function(), &settings, &function.dims, &passed)
}

#[derive(Clone, Hash)]
pub struct AnalysisOf(pub FunctionRef);

impl Key for AnalysisOf {
    type Value = Arc<Analysis>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "inferring shapes".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let FunctionRef { model, index, .. } = self.0.clone();
        // A reload can leave the settings invalid, and the graph is still to be shown.
        let subgraph = task.need(&GivenSubgraphOf(self.0.clone()));
        task.check()?;
        let inputs = subgraph.as_ref().map(|subgraph| subgraph.input_infos()).unwrap_or_default();
        Ok(Arc::new(Analysis::new(model, index, subgraph, inputs)))
    }
}

pub struct Analysis {
    pub model: Versioned<Model>,
    /// The function's place among the model's.
    pub index: usize,
    pub subgraph: Result<Arc<Subgraph>>,
    pub inference: Inference,
    /// The function itself, and then all that it calls.
    pub scope: Vec<usize>,
    /// The user's function, if this is what Grappler made of it.
    pub(crate) source: Option<Arc<Analysis>>,
}

impl Analysis {
    pub(crate) fn new(
        model: Versioned<Model>,
        index: usize,
        subgraph: Result<Arc<Subgraph>>,
        inputs: Vec<(Tensor, TensorInfo)>,
    ) -> Self {
        let inference = Inference::new(&model, index, inputs);
        let callees = model.reachable(model.functions[index].iter().flat_map(|(_, node)| node.callees()));
        let callees = callees.into_iter().filter_map(|callee| model.library_index(&callee.name));
        let scope = [index].into_iter().chain(callees.filter(|&callee| callee != index)).collect();
        Self { model, index, subgraph, inference, scope, source: None }
    }

    /// Of the graph of `model`, which TensorFlow made from the function of `source`.
    pub(crate) fn rewritten(source: Arc<Self>, model: Model, inputs: Vec<(Tensor, TensorInfo)>) -> Self {
        let subgraph = Subgraph::new(&model, model.main(), &Settings::default(), &BTreeMap::new(), &[]).map(Arc::new);
        Self { source: Some(source), ..Self::new(Versioned::new(model), 0, subgraph, inputs) }
    }

    pub fn function(&self) -> &Function {
        &self.model.functions[self.index]
    }

    /// That of its nodes' numbers, which are the model's.
    pub fn version(&self) -> Version {
        self.model.version()
    }

    pub fn info(&self, function: usize, tensor: Tensor) -> &TensorInfo {
        self.inference.info(Place { function, tensor })
    }

    /// Each function of the scope with its nodes, less those that the user's inputs and outputs leave out.
    pub fn compiled_nodes(&self) -> Result<Vec<(usize, Vec<NodeId>)>> {
        let subgraph = self.subgraph.clone()?;
        let function = self.function();
        let own = if subgraph.is_whole {
            function.nodes.clone()
        } else {
            let inputs = subgraph.inputs.iter().map(|input| input.tensor.node);
            inputs.chain(subgraph.nodes.iter().copied()).unique().collect()
        };
        let callees = self.model.reachable(own.iter().flat_map(|&id| function.graph[id].callees()));
        let callees = callees
            .into_iter()
            .filter_map(|callee| Some((self.model.library_index(&callee.name)?, callee.nodes.clone())))
            .filter(|(index, _)| *index != self.index);
        Ok([(self.index, own.clone())].into_iter().chain(callees).collect())
    }

    /// Those among the nodes that are compiled.
    pub fn mismatches(&self) -> Vec<&Mismatch> {
        if self.inference.mismatches().next().is_none() {
            return Vec::new();
        }
        let scope = self.compiled_nodes().unwrap_or_default();
        let nodes = scope.into_iter().flat_map(|(function, nodes)| nodes.into_iter().map(move |id| (function, id)));
        nodes.filter_map(|(function, id)| self.inference.mismatch(function, id)).collect()
    }

    /// Looks in the function, and then in those that it calls. `within` names one of them.
    pub fn find_tensor(&self, name: &str, within: Option<&str>) -> Result<(usize, Tensor)> {
        let functions = &self.model.functions;
        let mut scope = self.scope.clone();
        if let Some(within) = within {
            let function = self.model.find_function(within)?;
            if !scope.contains(&function) {
                return Err(format!("`{}` does not call `{within}`", self.function().name).into());
            }
            scope = vec![function];
        }
        // The layers of calls around an export's real work repeat its inputs' names.
        scope.sort_by_cached_key(|&function| only_forwards(&functions[function]));
        let found = scope.iter().find_map(|&index| Some((index, tensor_named(&functions[index], name)?)));
        found.ok_or_else(|| {
            let names = scope.iter().flat_map(|&index| functions[index].iter()).map(|(_, node)| node.name());
            format!("there is no node `{name}`. {}", did_you_mean(name, names)).into()
        })
    }

    /// What inference has to say of a node, beyond its shapes.
    pub(crate) fn remarks(&self, function: usize, id: NodeId) -> Vec<String> {
        let node = &self.model.functions[function].graph[id];
        let infos = (0..node.outputs.len()).map(|port| self.info(function, Tensor { node: id, port }));
        let computed = infos.clone().exactly_one().ok().filter(|_| node.op() != "Const");
        let mismatch = self.inference.mismatch(function, id);
        let remarks = [
            mismatch.map(|mismatch| format!("mismatch: {}", self.explain(mismatch))),
            computed.and_then(|info| info.elements(SHOWN)).map(|value| format!("holds {value}")),
            infos.clone().any(|info| info.stored).then(|| "shape as the file stores it".into()),
        ];
        remarks.into_iter().flatten().collect()
    }

    /// What is wrong, the operands, and where each of the sizes that clash comes from.
    pub fn explain(&self, mismatch: &Mismatch) -> String {
        let graph = &self.model.functions[mismatch.function].graph;
        let operands =
            mismatch.operands.iter().map(|(tensor, info)| format!("`{}` {info}", graph.tensor_name(*tensor)));
        let sources = mismatch.dims.iter().filter_map(|dim| {
            let source = self.inference.trace.source(dim)?;
            let verb = if source.dim == *dim { "is" } else { "comes from" };
            Some(format!(". {dim} {verb} {}", self.describe_step(source, mismatch.function)))
        });
        format!("{}. It reads {}{}", mismatch.message, operands.take(SHOWN).format(" and "), sources.format(""))
    }

    /// Such as ``dim 1 of `x` ``, with the name of its function unless that is `here`.
    pub fn describe_step(&self, step: &Step, here: usize) -> String {
        let Place { function: index, tensor } = step.place;
        let function = &self.model.functions[index];
        let part = match step.part {
            Part::Axis(axis) => format!("dim {axis} of "),
            Part::Element(index) => format!("element {index} of "),
            Part::Rank => "the rank of ".into(),
            Part::Inside => "a size of ".into(),
        };
        match function.inputs.iter().find(|input| input.tensor == tensor && index == self.index) {
            Some(input) => format!("{part}input `{}`", input.name),
            None if index == here => format!("{part}`{}`", function.graph.tensor_name(tensor)),
            None => format!("{part}`{}` in {}", function.graph.tensor_name(tensor), function.name),
        }
    }
}

fn tensor_named(function: &Function, name: &str) -> Option<Tensor> {
    let graph = &function.graph;
    let port = function.inputs.iter().chain(&function.outputs).find(|port| port.name == name);
    let shortened = || {
        let is_meant = |node: &Node| node.name().ends_with(name) && without_calls(node.name()) == name;
        function.iter().find(|(_, node)| is_meant(node)).map(|(id, _)| id)
    };
    let inner =
        graph.find_tensor(name).or_else(|| Some(Tensor { node: graph.find(name).or_else(shortened)?, port: 0 }));
    inner.filter(|tensor| function.nodes.contains(&tensor.node)).or(port.map(|port| port.tensor))
}

/// Whether a function does nothing but call another. An export wraps its real work in two of these.
pub(crate) fn only_forwards(function: &Function) -> bool {
    let is_call = |node: &Node| node.op().ends_with("PartitionedCall");
    let is_plumbing =
        |node: &Node| node.is_input() || node.is_variable() || matches!(node.op(), "Identity" | "NoOp" | "Const");
    function.iter().map(|(_, node)| node).filter(|node| !is_plumbing(node)).exactly_one().is_ok_and(is_call)
}
