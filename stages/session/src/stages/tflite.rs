//! The producers of the stage `tflite`.

use std::sync::Arc;

use tfx_ir::{Grammar, GraphIr, Versioned};

use crate::content::{Content, Graphs, Lines};
use crate::converted::converted;
use crate::graphs::tflite::{self, SubgraphsOf};
use crate::stages::request::{Produced, Request};
use crate::store::{Key, Result, Task};
use crate::target::{SubgraphRef, Target};

/// The open file's own subgraph, or the main one of what the converter makes of a function.
pub fn subgraph_of(task: &Task, target: &Target) -> Result<Option<SubgraphRef>> {
    target.subgraph().map_or_else(|| converted(task, target), |subgraph| Ok(Some(subgraph.clone())))
}

pub(super) fn graphs(task: &Task, target: &Target) -> Result<Option<Graphs>> {
    subgraph_of(task, target)?.map(|subgraph| task.need(&OpGraphs(SubgraphsOf::new(&subgraph)))).transpose()
}

/// A key of its own, so that the drawing outlasts a change of device.
#[derive(Clone, Hash)]
struct OpGraphs(SubgraphsOf);

impl Key for OpGraphs {
    type Value = Graphs;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        self.0.label()
    }

    fn produce(&self, task: &Task) -> Result<Graphs> {
        Ok(Versioned::from(task.need(&self.0)? as Arc<dyn GraphIr>))
    }
}

/// The subgraph, and then those that it calls.
pub(super) fn listing(task: &Task, request: &Request) -> Produced {
    let Some(subgraph) = subgraph_of(task, request.target)? else { return Ok(None) };
    let subgraphs = task.need(&SubgraphsOf::new(&subgraph))?;
    let (mut text, mut nodes) = (String::new(), Vec::new());
    for &graph in &subgraphs.scope {
        let gap = (!nodes.is_empty()).then(|| (String::new(), None));
        for (line, node) in gap.into_iter().chain(tflite::listing(subgraphs.wiring(graph))) {
            task.check()?;
            text.extend([&line, "\n"]);
            nodes.push(node.map(|node| subgraphs.node_ref(graph, node)));
        }
    }
    Ok(Some(Versioned::new(Content { lines: Lines::Nodes(nodes), ..Content::text(Grammar::Graph, text) })))
}
