//! The kinds of graph: TensorFlow's functions, HLO's computations, and TensorFlow Lite's subgraphs.

pub mod computations;
pub mod functions;
pub mod instruction;
mod node;
mod node_boxes;
mod rewritten;
pub mod tflite;

use tfx_ir::{Diagnostic, GraphIr};
use tfx_model::did_you_mean;

/// A mistyped name is held against no more names than this.
const SUGGESTED_FROM: usize = 20_000;

fn no_such(graphs: &impl GraphIr, name: &str) -> Diagnostic {
    let advice = did_you_mean(name, graphs.all_names().take(SUGGESTED_FROM));
    format!("there is no {} `{name}`. {advice}", graphs.noun()).into()
}
