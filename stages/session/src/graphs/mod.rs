//! The two kinds of graph: TensorFlow's functions, and HLO's computations.

pub mod computations;
pub mod functions;
pub mod instruction;
mod node;
mod node_boxes;
mod rewritten;
