//! How much arithmetic an op does.

use crate::{Model, Op, Subgraph};

/// The operations of one op, without those of the subgraphs that it calls. `None` if they are not known.
pub fn arithmetic(_: &Model, _: &Subgraph, _: &Op) -> Option<u64> {
    None
}
