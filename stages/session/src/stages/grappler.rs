//! The producers of the stages of Grappler, which optimizes a graph when XLA is off.

use tfx_ir::Grammar;

use crate::stages::table::{StageDef, row};

pub(super) const STEPS: StageDef =
    row("grappler_passes", "grappler", Grammar::Diff, "Grappler's optimizers, each with its diff", |_, _| Ok(None));
pub(super) const GRAPH: StageDef =
    row("grappler", "grappler", Grammar::Graph, "the graph as TensorFlow runs it without XLA", |_, _| Ok(None));
pub(super) const DOT: StageDef =
    row("grappler_dot", "grappler", Grammar::Dot, "its drawing, for Graphviz", |_, _| Ok(None));
