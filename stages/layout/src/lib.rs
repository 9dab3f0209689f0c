//! Folds a graph, and lays it out in rows of boxes and wires. It knows neither TensorFlow nor HLO.
//!
//! [`Graph`] → [`Folded`] → [`Drawing`]. The cost is near linear, since a long edge is one lane beside the boxes, and not
//! a stand-in node in each row that it passes, and since a row has only so many lanes.

mod channels;
mod dot;
mod drawing;
mod fold;
mod graph;
mod lanes;
mod nets;
mod placing;
mod router;
mod rows;
mod scopes;
mod sight;
mod stubs;

pub use dot::without_cut_edges;
pub use drawing::{Drawing, Point, Rect, Wire};
pub use fold::{Block, Edge, Folded, Options};
pub use graph::{Class, Focus, Graph, Node, Operand, Role};
pub use nets::Flavour;
pub use sight::Stretch;
pub use stubs::{Cut, MOST_LANES, Stub};
