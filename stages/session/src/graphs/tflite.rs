//! A subgraph of a TensorFlow Lite model and those that it calls, as graphs of ops.

mod boxes;
pub mod changes;
mod details;
mod text;
pub mod wiring;

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use tfx_ir::text::elide;
use tfx_ir::{Diagnostic, Direction, GraphIr, Match, NodeNames, NodeRef, Provenance, Query, Section, Versioned};
use tfx_layout::Graph;
use tfx_model::without_calls;
use tfx_tflite::Model;

pub use self::details::TensorJson;
pub(crate) use self::text::listing;
use self::wiring::{Part, Wiring};
use crate::graphs::no_such;
use crate::input::tflite::TfliteInput;
use crate::store::{Key, Task};
use crate::target::SubgraphRef;

pub struct Subgraphs {
    model: Versioned<Model>,
    /// The chosen one, and then all that it calls.
    pub scope: Vec<usize>,
    /// For each of the model's subgraphs.
    wirings: Vec<wiring::Nodes>,
}

/// It leaves out what the user has said of the inputs, which the file's own shapes do not follow.
#[derive(Clone, Hash)]
pub struct SubgraphsOf(Versioned<Model>, usize);

impl SubgraphsOf {
    pub fn new(subgraph: &SubgraphRef) -> Self {
        Self(subgraph.model.clone(), subgraph.index)
    }

    pub fn main(input: &TfliteInput) -> Self {
        Self(input.model.clone(), 0)
    }
}

impl Key for SubgraphsOf {
    type Value = Arc<Subgraphs>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "linking the ops".into()
    }

    fn produce(&self, _: &Task) -> crate::store::Result<Self::Value> {
        let Self(model, first) = self;
        let (mut scope, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![*first]);
        while let Some(index) = pending.pop() {
            if seen.insert(index) {
                scope.push(index);
                let callees = model.subgraphs[index].ops.iter().flat_map(|op| &op.callees);
                pending.extend(callees.rev().map(|callee| callee.subgraph));
            }
        }
        Ok(Arc::new(Subgraphs { model: model.clone(), scope, wirings: wiring::Nodes::of_all(model) }))
    }
}

impl Subgraphs {
    pub fn wiring(&self, graph: usize) -> Wiring<'_> {
        Wiring::new(&self.model, &self.wirings, graph)
    }

    pub fn node_ref(&self, graph: usize, node: usize) -> NodeRef {
        NodeRef { version: self.model.version(), graph, node }
    }

    fn wiring_of(&self, node: NodeRef) -> Option<Wiring<'_>> {
        let nodes = self.wirings.get(node.graph).filter(|_| node.version == self.model.version())?;
        (node.node < nodes.names.len()).then(|| self.wiring(node.graph))
    }

    /// The first node of the scope that `find` gives.
    fn first(&self, find: impl Fn(Wiring) -> Option<usize>) -> Option<NodeRef> {
        self.scope.iter().find_map(|&graph| Some(self.node_ref(graph, find(self.wiring(graph))?)))
    }
}

impl GraphIr for Subgraphs {
    fn noun(&self) -> &'static str {
        "op"
    }

    fn has_scopes(&self) -> bool {
        false
    }

    fn has(&self, node: NodeRef) -> bool {
        self.wiring_of(node).is_some() && self.scope.contains(&node.graph)
    }

    fn start(&self, graph: Option<usize>) -> NodeRef {
        let graph = graph.unwrap_or(self.scope[0]);
        let wiring = self.wiring(graph);
        // A loop's body has inputs that it only passes on.
        let mut read = wiring.listed().flat_map(|node| wiring.operands(node)).map(|(source, _)| source);
        self.node_ref(graph, read.find(|source| wiring.inputs().contains(source)).unwrap_or(0))
    }

    fn drawable(&self, graph: usize) -> Graph {
        boxes::drawable(self.wiring(graph))
    }

    fn neighbours(&self, node: NodeRef, direction: Direction) -> Vec<NodeRef> {
        let Some(wiring) = self.wiring_of(node) else { return Vec::new() };
        let nodes = match direction {
            Direction::Operands => wiring.operands(node.node).into_iter().map(|(source, _)| source).collect(),
            Direction::Users => wiring.users(node.node),
        };
        nodes.into_iter().map(|each| self.node_ref(node.graph, each)).collect()
    }

    fn callees(&self, node: NodeRef) -> Vec<(usize, String)> {
        let op = self.wiring_of(node).and_then(|wiring| wiring.subgraph.ops.get(node.node));
        let callees = op.into_iter().flat_map(|op| &op.callees);
        callees.map(|each| (each.subgraph, format!("{}: {}", each.role, self.wiring(each.subgraph).name()))).collect()
    }

    fn names(&self, node: NodeRef) -> NodeNames {
        let names = |wiring: Wiring| NodeNames { node: wiring.name_of(node.node).into(), graph: wiring.name().into() };
        self.wiring_of(node).map(names).unwrap_or_default()
    }

    fn all_names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.scope.iter().flat_map(|&graph| &self.wirings[graph].names).map(String::as_str))
    }

    /// An op's number, a tensor's name and a subgraph's name do too.
    fn find(&self, name: &str, within: Option<&str>) -> Result<NodeRef, Diagnostic> {
        let graph_named = |name| self.scope.iter().copied().find(|&graph| self.wiring(graph).name() == name);
        let inside = within.and_then(graph_named).and_then(|graph| Some((graph, self.wiring(graph).find(name)?)));
        let found = inside.map(|(graph, node)| self.node_ref(graph, node));
        let found = found.or_else(|| self.first(|wiring| wiring.find(name)));
        found.or_else(|| Some(self.start(Some(graph_named(name)?)))).ok_or_else(|| no_such(self, name))
    }

    /// Looks in all of the model's subgraphs, with those of the scope first.
    fn search(&self, queries: &[Query]) -> Vec<Match> {
        let matchers = queries.iter().map(Query::matcher).collect_vec();
        let mut found = Vec::new();
        for graph in self.scope.iter().copied().chain(0..self.wirings.len()).unique() {
            let wiring = self.wiring(graph);
            for node in wiring.nodes().filter(|&node| matches!(wiring.part(node), Part::Op(_) | Part::Input(_))) {
                let (name, op, texts) = (wiring.name_of(node), wiring.kind(node), text::searched(wiring, node));
                let others = matchers.iter().filter(|matches| !matches(name) && !matches(op));
                let attributes = others.map(|matches| texts.iter().find(|text| matches(text)).cloned()).collect();
                if let attributes @ Some(_) = attributes {
                    let node = self.node_ref(graph, node);
                    found.push(Match { node, graph: wiring.name().into(), op: op.into(), attributes });
                }
            }
        }
        found
    }

    fn summary(&self, found: &Match) -> (String, String) {
        let types = self.wiring_of(found.node).map(|wiring| wiring.types(found.node.node)).unwrap_or_default();
        let attributes = found.attributes.iter().flatten().filter(|text| **text != types).join(" ");
        (self.names(found.node).node, format!("{types}  {}", elide(&attributes, 60)))
    }

    fn details(&self, node: Option<NodeRef>) -> Vec<Section> {
        match node.and_then(|node| Some((self.wiring_of(node)?, node.node))) {
            Some((wiring, node)) => details::of_node(wiring, node),
            None => details::of_subgraph(self.wiring(self.scope[0])),
        }
    }

    fn details_as_json(&self, node: NodeRef) -> serde_json::Result<String> {
        let json = self.wiring_of(node).map(|wiring| details::as_json(wiring, node.node)).transpose();
        serde_json::to_string(&json.map_err(serde::ser::Error::custom)?)
    }

    fn provenance(&self, node: NodeRef) -> Provenance {
        let origin = self.wiring_of(node).and_then(|wiring| origins(wiring, node.node).into_iter().next());
        Provenance { source_op: origin.unwrap_or_default(), ..Provenance::default() }
    }

    fn counterpart(&self, provenance: &Provenance) -> Option<NodeRef> {
        let wanted = Some(provenance.source_op.as_str()).filter(|name| !name.is_empty())?;
        let is_it = |name: &str| name.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        // The converter puts a digit after a name that it has given before.
        let is_numbered = |name: &str| name.strip_suffix(|c: char| c.is_ascii_digit()).is_some_and(is_it);
        self.first(|wiring| {
            let is_from_there =
                |node: &usize| origins(wiring, *node).iter().any(|name| is_it(name) || is_numbered(name));
            let is_first = |node: &usize| origins(wiring, *node).first().is_some_and(|name| name == wanted);
            let nodes = || wiring.nodes().filter(|&node| matches!(wiring.part(node), Part::Op(_) | Part::Input(_)));
            nodes().find(is_first).or_else(|| nodes().find(is_from_there))
        })
        .or_else(|| {
            self.first(|wiring| wiring.nodes().find(|&node| origins(wiring, node).iter().any(|name| is_it(name))))
        })
    }

    /// A constant stands in the line of its first reader.
    fn listed(&self, node: NodeRef) -> NodeRef {
        let inlined = self.wiring_of(node).filter(|wiring| matches!(wiring.part(node.node), Part::Held(_)));
        let reader = inlined.and_then(|wiring| wiring.users(node.node).into_iter().next());
        NodeRef { node: reader.unwrap_or(node.node), ..node }
    }
}

/// The TensorFlow nodes that a node was made from. The converter joins their names with `;`, to name its result.
fn origins(wiring: Wiring, node: usize) -> Vec<String> {
    let names = match wiring.part(node) {
        Part::Input(_) | Part::Output(_) => vec![wiring.name_of(node)],
        _ => wiring.results(node).iter().flat_map(|&tensor| wiring.subgraph.tensors[tensor].name.split(';')).collect(),
    };
    let without_port = |name| str::rsplit_once(name, ':').filter(|(_, port)| port.parse::<u64>().is_ok());
    names.into_iter().map(|name| without_calls(without_port(name).map_or(name, |(node, _)| node))).collect()
}
