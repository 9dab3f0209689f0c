//! A TensorFlow function and those that it calls, as graphs of nodes with inferred shapes.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use tfx_ir::text::elide;
use tfx_ir::{Diagnostic, Direction, GraphIr, Match, NodeNames, NodeRef, Provenance, Query, Section, Versioned};
use tfx_layout::Graph;
use tfx_model::{DType, Kind, Node, NodeId, describe_attr, without_calls};

use crate::analysis::{Analysis, AnalysisOf, only_forwards};
use crate::content::Graphs;
use crate::graphs::{node, node_boxes, rewritten};
use crate::store::{Key, Result, Task};
use crate::target::FunctionRef;

/// A key of its own, so that the drawing outlasts a change of device or flags.
#[derive(Clone, Hash)]
pub(crate) struct FunctionGraphs(pub FunctionRef);

impl Key for FunctionGraphs {
    type Value = Graphs;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "inferring shapes".into()
    }

    fn produce(&self, task: &Task) -> Result<Graphs> {
        Ok(Versioned::from(task.need(&AnalysisOf(self.0.clone()))? as Arc<dyn GraphIr>))
    }
}

impl Analysis {
    pub(crate) fn node_ref(&self, function: usize, id: NodeId) -> NodeRef {
        NodeRef { version: self.version(), graph: function, node: id.index() }
    }

    /// The box of a result stands for the node that makes it.
    fn node_id(&self, node: NodeRef) -> Option<NodeId> {
        let function = self.model.functions.get(node.graph).filter(|_| node.version == self.version())?;
        match node.node.checked_sub(function.graph.len()) {
            None => Some(NodeId::new(node.node)),
            Some(result) => Some(function.outputs.get(result)?.tensor.node),
        }
    }

    fn node(&self, node: NodeRef) -> Option<&Node> {
        self.node_id(node).map(|id| &self.model.functions[node.graph].graph[id])
    }
}

impl GraphIr for Analysis {
    fn noun(&self) -> &'static str {
        "node"
    }

    fn has_scopes(&self) -> bool {
        true
    }

    fn has(&self, node: NodeRef) -> bool {
        self.node_id(node).is_some() && self.scope.contains(&node.graph)
    }

    fn start(&self, graph: Option<usize>) -> NodeRef {
        let functions = &self.model.functions;
        let body = || self.scope.iter().copied().find(|&function| !only_forwards(&functions[function]));
        let index = graph.or_else(body).unwrap_or(self.index);
        let function = &functions[index];
        let is_live = node_boxes::live_nodes(function);
        let is_read = |node: NodeId| is_live[node.index()] && function.graph.users(node).next().is_some();
        let inputs =
            function.inputs.iter().filter(|input| input.dtype != DType::RESOURCE && is_read(input.tensor.node));
        // A loop's counters come before its data.
        let input = inputs.min_by_key(|input| !input.dtype.is_float());
        let first = || function.nodes.iter().copied().find(|id| is_live[id.index()]);
        self.node_ref(index, input.map(|input| input.tensor.node).or_else(first).unwrap_or_default())
    }

    fn drawable(&self, graph: usize) -> Graph {
        node_boxes::drawable(self, graph)
    }

    fn neighbours(&self, node: NodeRef, direction: Direction) -> Vec<NodeRef> {
        let Some(id) = self.node_id(node) else { return Vec::new() };
        let graph = &self.model.functions[node.graph].graph;
        let ids = match direction {
            Direction::Users => graph.users(id).map(|(user, _)| user).sorted().collect_vec(),
            Direction::Operands => graph[id].inputs.iter().flatten().map(|input| input.node).collect(),
        };
        ids.into_iter().map(|id| self.node_ref(node.graph, id)).collect()
    }

    fn callees(&self, node: NodeRef) -> Vec<(usize, String)> {
        let Some(node) = self.node(node).filter(|_| self.listed(node) == node) else { return Vec::new() };
        let attrs = node.attrs().functions().map(|(attr, function)| (attr, function.name.as_str()));
        let named = attrs.chain([("op", node.op())]);
        named.filter_map(|(attr, name)| Some((self.model.library_index(name)?, format!("{attr}: {name}")))).collect()
    }

    fn names(&self, node: NodeRef) -> NodeNames {
        let names =
            |each: &Node| NodeNames { node: each.name().into(), graph: self.model.unambiguous_name(node.graph).into() };
        self.node(node).map(names).unwrap_or_default()
    }

    fn all_names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(
            self.scope.iter().flat_map(|&function| self.model.functions[function].iter()).map(|(_, node)| node.name()),
        )
    }

    fn find(&self, name: &str, within: Option<&str>) -> std::result::Result<NodeRef, Diagnostic> {
        self.find_tensor(name, within).map(|(function, tensor)| self.node_ref(function, tensor.node))
    }

    /// Looks in all of the model's functions, with those of the scope first.
    fn search(&self, queries: &[Query]) -> Vec<Match> {
        let matchers = queries.iter().map(Query::matcher).collect_vec();
        // A signature's nodes are those of `main`.
        let functions =
            self.model.functions.iter().enumerate().filter(|(_, function)| function.kind != Kind::Signature);
        let scope: HashSet<&usize> = self.scope.iter().collect();
        let mut found = Vec::new();
        for (index, function) in functions.sorted_by_key(|(index, _)| !scope.contains(index)) {
            for (id, node) in function.iter() {
                if let attributes @ Some(_) = matching_attributes(node, &matchers) {
                    let graph = function.name.clone();
                    found.push(Match { node: self.node_ref(index, id), graph, op: node.op().into(), attributes });
                }
            }
        }
        found
    }

    fn summary(&self, found: &Match) -> (String, String) {
        let attributes = found.attributes.iter().flatten().join(" ");
        (self.names(found.node).node, format!("{}  {}", found.op, elide(&attributes, 60)))
    }

    fn details(&self, node: Option<NodeRef>) -> Vec<Section> {
        match node.and_then(|node| Some((node.graph, self.node_id(node)?))) {
            Some((function, id)) => node::details(self, function, id),
            None => node::function_details(self),
        }
    }

    fn details_as_json(&self, node: NodeRef) -> serde_json::Result<String> {
        serde_json::to_string(&self.node_id(node).map(|id| node::as_json(self, node.graph, id)))
    }

    fn provenance(&self, node: NodeRef) -> Provenance {
        if let Some(source) = &self.source
            && let Some(origin) = rewritten::origin(self, source, self.listed(node))
        {
            return source.provenance(origin);
        }
        Provenance { source_op: without_calls(&self.names(node).node), ..Provenance::default() }
    }

    /// The calls that led to a node can stand before its name.
    fn counterpart(&self, provenance: &Provenance) -> Option<NodeRef> {
        if let Some(source) = &self.source {
            return rewritten::successor(self, source, source.counterpart(provenance)?);
        }
        let name = &provenance.source_op;
        let starts = [0].into_iter().chain(name.match_indices('/').map(|(at, _)| at + 1));
        starts.cartesian_product(&self.scope).find_map(|(start, &function)| {
            Some(self.node_ref(function, self.model.functions[function].graph.find(&name[start..])?))
        })
    }

    fn listed(&self, node: NodeRef) -> NodeRef {
        self.node_id(node).map_or(node, |id| self.node_ref(node.graph, id))
    }
}

/// If each query is in the node's name, op, device or attributes, this gives the attributes that it took.
fn matching_attributes(node: &Node, matchers: &[impl Fn(&str) -> bool]) -> Option<Vec<String>> {
    let attributes = || {
        let attrs = node.def.attr.iter().filter(|(name, _)| *name != "_output_shapes");
        let device = (!node.def.device.is_empty()).then(|| format!("device={}", node.def.device));
        attrs.map(|(name, value)| format!("{name}={}", describe_attr(value).replace('"', ""))).chain(device)
    };
    let not_in_the_name = matchers.iter().filter(|matches| !matches(node.name()) && !matches(node.op()));
    not_in_the_name.map(|matches| attributes().find(|attribute| matches(attribute))).collect()
}
