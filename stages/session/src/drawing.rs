//! From a stage's nodes to its drawing: which node is selected, that node's graph, and its layout.

use std::sync::Arc;
use std::time::Instant;

use tfx_ir::{Diagnostic, NodeNames, NodeRef, Provenance, Versioned};
use tfx_layout::{Drawing, Folded, Graph, Options};

use crate::content::Graphs;
use crate::store::{Key, Result, Task};

/// The node to select in a stage: the counterpart of what was selected elsewhere, else the one that was selected here
/// before, else the first.
#[derive(Clone, Hash)]
pub struct Locate {
    pub graphs: Graphs,
    pub elsewhere: Option<Provenance>,
    /// With its names, which find it again after a reload.
    pub before: Option<(NodeRef, NodeNames)>,
}

impl Key for Locate {
    type Value = NodeRef;
    const KEPT: usize = 16;

    fn label(&self) -> String {
        format!("finding the selected {}", self.graphs.noun())
    }

    fn produce(&self, _: &Task) -> Result<NodeRef> {
        let graphs = &self.graphs;
        let followed = self.elsewhere.as_ref().and_then(|provenance| graphs.counterpart(provenance));
        let as_before = || {
            let (node, names) = self.before.as_ref()?;
            let by_name =
                || graphs.find(&names.node, Some(&names.graph)).or_else(|_| graphs.find(&names.node, None)).ok();
            Some(*node).filter(|&node| graphs.has(node)).or_else(by_name)
        };
        Ok(followed.or_else(as_before).unwrap_or_else(|| graphs.start(None)))
    }
}

/// One graph of a stage, with the labels of its boxes and edges.
#[derive(Clone, Hash)]
pub struct Drawable {
    pub graphs: Graphs,
    pub graph: usize,
}

impl Key for Drawable {
    type Value = Versioned<Graph>;

    fn label(&self) -> String {
        "labelling the graph".into()
    }

    fn produce(&self, _: &Task) -> Result<Self::Value> {
        Ok(Versioned::new(self.graphs.drawable(self.graph)))
    }
}

#[derive(Clone, Hash)]
pub struct Layout {
    pub graph: Versioned<Graph>,
    pub options: Options,
}

impl Key for Layout {
    type Value = Arc<Drawing>;
    const KEPT: usize = 3;

    fn label(&self) -> String {
        "laying the graph out".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let start = Instant::now();
        let folded = Folded::new(&self.graph, &self.options);
        let mut drawing = Drawing::new(folded, task.cancelled()).ok_or_else(Diagnostic::cancelled)?;
        drawing.micros = start.elapsed().as_micros() as u64;
        Ok(Arc::new(drawing))
    }
}
