//! One stage as text, ready to be shown or exported.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use tfx_hlo::{MlirOps, Module, Summary};
use tfx_ir::{Document, Grammar, GraphIr, NodeRef, Query, Versioned};

use crate::graphs::computations::Computations;
use crate::stages::kernels::KernelLines;
use crate::stages::source::Listing;
use crate::store::{Key, Result, Task};

const STACK_FRAME_TABLES: [&str; 4] = ["FileNames", "FunctionNames", "FileLocations", "StackFrames"];

/// The nodes of one stage.
pub type Graphs = Versioned<dyn GraphIr>;

pub struct Content {
    pub document: Document,
    /// For a serialized stage, which `document` only summarises.
    pub serialized: Option<(Vec<u8>, Summary)>,
    pub(crate) lines: Lines,
}

/// What the document's lines stand for.
pub(crate) enum Lines {
    Text,
    Nodes(Vec<Option<NodeRef>>),
    Hlo {
        computations: Arc<Computations>,
        graphs: Graphs,
        /// If anything is folded, each line's number in the whole text.
        whole_lines: Option<Vec<usize>>,
    },
    Mlir {
        ops: Arc<MlirOps>,
        whole_lines: Option<Vec<usize>>,
    },
    /// Each pass's place among the passes.
    Passes(Vec<Option<usize>>),
    /// Each line stands for its costliest instruction.
    Source(Listing),
    /// Each line stands for the instruction whose kernel it is in.
    Kernels(KernelLines),
}

impl Content {
    pub(crate) fn text(grammar: Grammar, text: impl Into<Arc<String>>) -> Self {
        Self { document: Document::new(grammar, text), serialized: None, lines: Lines::Text }
    }

    pub(crate) fn hlo(text: impl Into<Arc<String>>) -> Self {
        let text = text.into();
        let computations = Arc::new(Computations::new(Module::parse(text.clone())));
        let graphs = Versioned::from(computations.clone() as Arc<dyn GraphIr>);
        Self { lines: Lines::Hlo { computations, graphs, whole_lines: None }, ..Self::text(Grammar::Hlo, text) }
    }

    /// The lines from this one on that stand for the same node.
    pub fn part_from(&self, first: usize) -> Self {
        let lines = (first..self.document.line_count()).take_while(|&line| self.node_on(line) == self.node_on(first));
        Self::text(self.document.grammar, lines.flat_map(|line| [self.document.line(line), "\n"]).collect::<String>())
    }

    /// What an export holds.
    pub fn bytes(&self) -> &[u8] {
        self.serialized.as_ref().map_or(self.document.text().as_bytes(), |(bytes, _)| bytes)
    }

    pub fn module(&self) -> Option<&Arc<Module>> {
        Some(&self.computations()?.module)
    }

    pub(crate) fn graphs(&self) -> Option<&Graphs> {
        match &self.lines {
            Lines::Hlo { graphs, .. } => Some(graphs),
            Lines::Source(listing) => listing.hlo.graphs(),
            _ => None,
        }
    }

    pub fn listing(&self) -> Option<&Listing> {
        match &self.lines {
            Lines::Source(listing) => Some(listing),
            _ => None,
        }
    }

    pub(crate) fn computations(&self) -> Option<&Computations> {
        match &self.lines {
            Lines::Hlo { computations, .. } => Some(computations),
            _ => None,
        }
    }

    /// Whether its lines stand for nodes, so that a cursor on them selects one.
    pub fn has_nodes(&self) -> bool {
        matches!(self.lines, Lines::Nodes(_) | Lines::Hlo { .. } | Lines::Source(_) | Lines::Kernels(_))
    }

    fn whole_lines(&self) -> Option<&[usize]> {
        match &self.lines {
            Lines::Hlo { whole_lines, .. } | Lines::Mlir { whole_lines, .. } => whole_lines.as_deref(),
            _ => None,
        }
    }

    /// A line's number in the text with nothing folded.
    pub fn whole_line(&self, line: usize) -> usize {
        self.whole_lines().map_or(line, |whole| whole.get(line).copied().unwrap_or(0))
    }

    /// The line that shows, or folds away, a line of the whole text.
    pub fn shown_line(&self, whole_line: usize) -> usize {
        let shown = |whole: &[usize]| whole.partition_point(|&line| line <= whole_line).saturating_sub(1);
        self.whole_lines().map_or(whole_line, shown)
    }

    pub fn node_on(&self, line: usize) -> Option<NodeRef> {
        match &self.lines {
            Lines::Nodes(nodes) => *nodes.get(line)?,
            Lines::Hlo { computations, .. } => {
                Some(computations.node_of(computations.module.on_line(self.whole_line(line))?))
            }
            Lines::Source(listing) => Some(listing.hlo.computations()?.node_of(listing.instruction_on(line)?)),
            Lines::Kernels(kernels) => kernels.node_on(line),
            Lines::Text | Lines::Mlir { .. } | Lines::Passes(_) => None,
        }
    }

    pub fn line_of(&self, node: NodeRef) -> Option<usize> {
        match &self.lines {
            Lines::Nodes(nodes) => {
                let lines = nodes.iter().positions(|each| *each == Some(node));
                lines.min_by_key(|&line| self.document.line(line).starts_with("  output "))
            }
            Lines::Hlo { computations, .. } => Some(self.shown_line(computations.get(node)?.line())),
            Lines::Source(listing) => listing.line_of(listing.hlo.computations()?.get(node)?),
            Lines::Kernels(kernels) => kernels.line_of(node),
            Lines::Text | Lines::Mlir { .. } | Lines::Passes(_) => None,
        }
    }

    /// In the list of passes, the pass on a line.
    pub fn pass_on(&self, line: usize) -> Option<usize> {
        match &self.lines {
            Lines::Passes(passes) => *passes.get(line)?,
            _ => None,
        }
    }

    pub fn line_of_pass(&self, pass: usize) -> Option<usize> {
        (0..self.document.line_count()).find(|&line| self.pass_on(line) == Some(pass))
    }
}

/// What is folded away in HLO text.
#[derive(Clone, Debug, Default)]
pub struct Folds {
    pub metadata: bool,
    /// By name.
    pub computations: BTreeSet<String>,
}

impl Folds {
    pub fn is_empty(&self) -> bool {
        !self.metadata && self.computations.is_empty()
    }
}

/// HLO text with the user's folds. Any other text stays as it is.
#[derive(Clone, Hash)]
pub struct FoldedText {
    pub content: Versioned<Content>,
    pub folds: Versioned<Folds>,
}

impl Key for FoldedText {
    type Value = Versioned<Content>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "folding the text".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let Lines::Hlo { computations, graphs, .. } = &self.content.lines else { return Ok(self.content.clone()) };
        let document = &self.content.document;
        let mut text = String::new();
        let mut whole_lines = Vec::new();
        let mut next = 0;
        while next < document.line_count() {
            task.check()?;
            let line = document.line(next);
            if self.folds.metadata && STACK_FRAME_TABLES.contains(&line) {
                next += document.lines().skip(next).take_while(|line| !line.is_empty()).count() + 1;
                continue;
            }
            let starting = computations.module.around_line(next).filter(|each| each.lines().start == next);
            let folded = starting.filter(|each| self.folds.computations.contains(each.name()));
            match folded {
                Some(each) => text += &format!("{line} … {} instructions }}\n", each.instructions().len()),
                None if self.folds.metadata && line.contains(" metadata={") => text += &tfx_hlo::without_metadata(line),
                None => text.extend([line, "\n"]),
            }
            whole_lines.push(next);
            next = folded.map_or(0, |each| each.lines().end).max(next + 1);
        }
        let lines =
            Lines::Hlo { computations: computations.clone(), graphs: graphs.clone(), whole_lines: Some(whole_lines) };
        Ok(Versioned::new(Content { lines, ..Content::text(Grammar::Hlo, text) }))
    }
}

/// The numbers of the lines that match a query.
#[derive(Clone, Hash)]
pub struct Search {
    pub content: Versioned<Content>,
    pub query: Query,
}

impl Key for Search {
    type Value = Arc<[usize]>;

    fn label(&self) -> String {
        "searching".into()
    }

    fn produce(&self, _: &Task) -> Result<Self::Value> {
        Ok(self.content.document.search(&self.query).into())
    }
}
