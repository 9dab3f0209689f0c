//! What a stage's producer is given.

use tfx_hlo::Times;
use tfx_ir::{Grammar, NodeRef, Versioned};

use crate::content::Content;
use crate::drawing::Layout;
use crate::measure::Measure;
use crate::store::Result;
use crate::target::Target;

pub(crate) struct Request<'a> {
    pub target: &'a Target,
    pub variant: &'a Variant,
    /// From the stage's row.
    pub grammar: Grammar,
}

/// What the text of a stage depends on, besides the target.
#[derive(Clone, Hash)]
pub enum Variant {
    Plain,
    /// The diff of one pass, by its place among the passes. With a width, the two sides stand beside each other.
    Pass {
        pass: usize,
        split: Option<usize>,
    },
    /// The node that the user last selected in the base stage.
    Node(Option<NodeRef>),
    /// The drawing as the user has folded it.
    Drawing(Layout),
    /// The best times that are known, and the figure that the user has chosen to see.
    Figures {
        times: Option<Versioned<Times>>,
        measure: Option<Measure>,
    },
}

/// `None` if the target has no such stage.
pub(crate) type Produced = Result<Option<Versioned<Content>>>;
