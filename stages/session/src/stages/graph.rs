//! The producers of the `graph` stage, which lists a function and those that it calls, and of its DOT.
//! The graph of a TensorFlow Lite file is its stage `tflite`.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use tfx_ir::text::{count, printable};
use tfx_ir::{Grammar, NodeRef, Versioned};
use tfx_model::{DType, Function, Kind, NodeId, Port, Tensor, describe_attr, without_calls};

use crate::analysis::{Analysis, AnalysisOf, only_forwards};
use crate::content::{Content, Graphs, Lines};
use crate::graphs::functions::FunctionGraphs;
use crate::stages::request::{Produced, Request, Variant};
use crate::stages::tflite;
use crate::store::{Result, Task};
use crate::target::Target;

/// The nodes alone, since the drawing has no need of the listing.
pub(super) fn graphs(task: &Task, target: &Target) -> Result<Option<Graphs>> {
    match target.function() {
        Some(function) => task.need(&FunctionGraphs(function.clone())).map(Some),
        None => tflite::graphs(task, target),
    }
}

pub(super) fn dot(task: &Task, request: &Request) -> Produced {
    let Variant::Drawing(layout) = request.variant else { return Ok(None) };
    Ok(Some(Versioned::new(Content::text(request.grammar, task.need(layout)?.dot()))))
}

pub(super) fn listing(task: &Task, request: &Request) -> Produced {
    let Some(function) = request.target.function() else { return tflite::listing(task, request) };
    listing_of(task, &*task.need(&AnalysisOf(function.clone()))?).map(Some)
}

pub(super) fn listing_of(task: &Task, analysis: &Analysis) -> Result<Versioned<Content>> {
    let current = analysis.function();
    let mut listing = Listing {
        analysis,
        function: analysis.index,
        short_names: short_names(analysis),
        text: String::new(),
        nodes: Vec::new(),
    };
    // An export wraps the real work in two layers of calls, which would otherwise fill the first screens.
    let (wrappers, bodies): (Vec<usize>, Vec<usize>) =
        analysis.scope.iter().partition(|&&function| only_forwards(&analysis.model.functions[function]));
    if only_forwards(current) && !bodies.is_empty() {
        listing.heading();
        listing.ports("input", current.inputs.iter().filter(|input| input.dtype != DType::RESOURCE));
        listing.ports("output", &current.outputs);
        listing.line("  # It only passes its inputs on. Its own nodes are at the end.", None);
    }
    for function in bodies.into_iter().chain(wrappers) {
        listing.function = function;
        listing.body(task)?;
    }
    let content = Content { lines: Lines::Nodes(listing.nodes), ..Content::text(Grammar::Graph, listing.text) };
    Ok(Versioned::new(content))
}

/// Inlining puts the same calls before most names in Grappler's graph. A node goes without them if that names no other.
fn short_names(analysis: &Analysis) -> HashMap<NodeId, String> {
    let nodes = analysis.function().iter().filter(|_| analysis.source.is_some());
    let by_name = nodes.map(|(id, node)| (without_calls(node.name()), id)).into_group_map();
    by_name.into_iter().filter_map(|(name, ids)| Some((ids.into_iter().exactly_one().ok()?, name))).collect()
}

struct Listing<'a> {
    analysis: &'a Analysis,
    /// The index of the function that is being listed.
    function: usize,
    short_names: HashMap<NodeId, String>,
    text: String,
    nodes: Vec<Option<NodeRef>>,
}

impl<'a> Listing<'a> {
    fn current(&self) -> &'a Function {
        &self.analysis.model.functions[self.function]
    }

    fn name(&self, id: NodeId) -> &str {
        let short = self.short_names.get(&id).filter(|_| self.function == self.analysis.index);
        short.map_or(self.current().graph[id].name(), String::as_str)
    }

    fn tensor_name(&self, Tensor { node, port }: Tensor) -> String {
        if port == 0 { self.name(node).into() } else { format!("{}:{port}", self.name(node)) }
    }

    fn line(&mut self, text: &str, node: Option<NodeId>) {
        self.text.extend([&printable(text), "\n"]);
        self.nodes.push(node.map(|id| self.analysis.node_ref(self.function, id)));
    }

    fn heading(&mut self) {
        if !self.nodes.is_empty() {
            self.line("", None);
        }
        let function = self.current();
        let kind = match function.kind {
            Kind::Graph => "graph",
            Kind::Signature => "signature",
            Kind::Library => "function",
        };
        self.line(&format!("{kind} {} ({})", function.name, count(function.node_count(), "node")), None);
    }

    fn ports<'p>(&mut self, role: &str, ports: impl IntoIterator<Item = &'p Port>) {
        for Port { name, tensor, .. } in ports {
            let info = self.analysis.info(self.function, *tensor);
            let source = Some(self.tensor_name(*tensor)).filter(|source| source != name);
            let source = source.map(|source| format!(" = {source}")).unwrap_or_default();
            self.line(&format!("  {role} {name}: {info}{source}"), Some(tensor.node));
        }
    }

    fn body(&mut self, task: &Task) -> Result<()> {
        self.heading();
        let function = self.current();
        // A model can have hundreds of variables, so each waits for the line that first reads it.
        let (waiting, inputs): (Vec<&Port>, Vec<&Port>) =
            function.inputs.iter().partition(|input| input.dtype == DType::RESOURCE);
        self.ports("input", inputs);
        let listed: HashSet<NodeId> =
            function.inputs.iter().map(|input| input.tensor.node).filter(|&id| function.graph[id].is_input()).collect();
        let mut waiting: BTreeMap<Tensor, &Port> = waiting.into_iter().map(|port| (port.tensor, port)).collect();
        for (id, node) in function.iter().filter(|(id, _)| !listed.contains(id)) {
            task.check()?;
            self.ports("input", node.inputs.iter().flatten().filter_map(|tensor| waiting.remove(tensor)));
            self.line(&self.describe(id), Some(id));
        }
        self.ports("input", waiting.into_values());
        self.ports("output", &function.outputs);
        Ok(())
    }

    fn describe(&self, id: NodeId) -> String {
        let node = &self.current().graph[id];
        let mut types =
            (0..node.outputs.len()).map(|port| self.analysis.info(self.function, Tensor { node: id, port }));
        let types = if node.outputs.len() == 1 { types.join("") } else { format!("({})", types.join(", ")) };
        let data = node.inputs.iter().map(|input| input.map_or("<missing>".into(), |tensor| self.tensor_name(tensor)));
        let operands = data.chain(node.controls.iter().map(|&control| format!("^{}", self.name(control)))).join(", ");
        let attrs =
            node.attrs().notable().filter(|(name, _)| !(node.is_variable() && ["shape", "dtype"].contains(name)));
        let attrs = attrs.map(|(name, value)| format!(" {name}={}", describe_attr(value))).join("");
        let remarks =
            self.analysis.remarks(self.function, id).into_iter().map(|remark| format!("  # {remark}")).join("");
        format!("  {} = {types} {}({operands}){attrs}{remarks}", self.name(id), node.op())
    }
}
