//! The kinds of graph: TensorFlow's functions, HLO's computations, and TensorFlow Lite's subgraphs.

pub mod computations;
pub mod functions;
pub mod instruction;
mod node;
mod node_boxes;
mod rewritten;
pub mod tflite;
