//! What navigation, search, completion and the drawing need to know of any stage that is made of nodes.

use std::fmt;

use crate::diagnostic::Diagnostic;
use crate::document::Query;
use crate::version::Version;

/// One node of one graph, where a graph is a TensorFlow function or an HLO computation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeRef {
    /// The model or module whose numbers these are. Another stage, or a later save of the file, has another version.
    pub version: Version,
    pub graph: usize,
    pub node: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Operands,
    Users,
}

/// The names by which `:node` finds a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeNames {
    pub node: String,
    pub graph: String,
}

/// A line of the user's program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLoc {
    pub file: String,
    pub line: u32,
}

/// Where a node came from. It ties a TensorFlow node to its HLO, and an instruction to its fusion.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Provenance {
    /// The name of the TensorFlow node or of the JAX op.
    pub source_op: String,
    /// Its own name and opcode, if it is an instruction.
    pub instruction: Option<(String, String)>,
    /// Only an instruction or an op of StableHLO has this.
    pub twin: Option<Twin>,
}

/// Tells apart the instructions that have one source op and one opcode, as each product in a JAX function does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Twin {
    /// Those of its last result.
    pub dims: Vec<u64>,
    /// How many with the same `dims` were made before it.
    pub place: usize,
    /// Its stack frame in the user's program, which outlasts XLA's passes.
    pub frame: Option<String>,
}

/// A heading, and rows that each have a name and a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub heading: String,
    pub rows: Vec<(String, String)>,
}

/// A node that a search found.
#[derive(Clone, Debug)]
pub struct Match {
    pub node: NodeRef,
    /// The name of its graph, as the user is to see it.
    pub graph: String,
    pub op: String,
    /// The attributes that matched, where they are searched one by one.
    pub attributes: Option<Vec<String>>,
}

/// The graphs of one stage. A node can call other graphs, as a loop calls its body.
pub trait GraphIr: Send + Sync {
    /// What its nodes are called, such as `instruction`.
    fn noun(&self) -> &'static str;

    /// Whether its nodes' names are paths, whose scopes the drawing can fold.
    fn has_scopes(&self) -> bool;

    fn has(&self, node: NodeRef) -> bool;

    /// Where a reader starts in one graph or, with `None`, in the whole stage.
    fn start(&self, graph: Option<usize>) -> NodeRef;

    /// One graph, in the form that is laid out. Its nodes have the numbers that `NodeRef::node` has.
    fn drawable(&self, graph: usize) -> tfx_layout::Graph;

    fn neighbours(&self, node: NodeRef, direction: Direction) -> Vec<NodeRef>;

    /// The graphs that a node calls, each with a label such as `body: region_0`.
    fn callees(&self, node: NodeRef) -> Vec<(usize, String)>;

    fn names(&self, node: NodeRef) -> NodeNames;

    /// The name of each node, for completion. A name can repeat.
    fn all_names(&self) -> Box<dyn Iterator<Item = &str> + '_>;

    /// The node of this name. `within` names the graph to look in.
    fn find(&self, name: &str, within: Option<&str>) -> Result<NodeRef, Diagnostic>;

    /// The nodes that match all of the queries, graph by graph.
    fn search(&self, queries: &[Query]) -> Vec<Match>;

    /// The node in a list of results: its main text, and a fainter remark.
    fn summary(&self, found: &Match) -> (String, String);

    /// All that is known of a node or, with `None`, of the whole stage.
    fn details(&self, node: Option<NodeRef>) -> Vec<Section>;

    /// The same for `--json`. Each kind of node has fields of its own.
    fn details_as_json(&self, node: NodeRef) -> serde_json::Result<String>;

    fn provenance(&self, node: NodeRef) -> Provenance;

    /// The node that stands here for one that was selected in another stage.
    fn counterpart(&self, provenance: &Provenance) -> Option<NodeRef>;

    /// The node whose line stands for this one in the stage's text, where the drawing has boxes that the text lacks.
    fn listed(&self, node: NodeRef) -> NodeRef {
        node
    }
}

impl Section {
    pub fn new(heading: impl Into<String>, rows: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { heading: heading.into(), rows: rows.into_iter().collect() }
    }
}

impl fmt::Display for SourceLoc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
