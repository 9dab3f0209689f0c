//! What LiteRT itself says of a model.

use std::sync::Arc;

use crate::engine::Engine;
use crate::store::{Result, Task};
use crate::target::SubgraphRef;

/// What XNNPACK takes of a model.
pub struct Xnnpack {
    /// Of all subgraphs, as the runtime counts them.
    pub nodes: usize,
    pub delegated: usize,
    pub partitions: usize,
    /// By op of the subgraph, whether XNNPACK takes it, where the runtime tells that without a run.
    pub takes: Option<Vec<bool>>,
}

/// This runs no op of the model.
pub fn xnnpack_of(_: &Task, _: &Arc<Engine>, _: &SubgraphRef) -> Result<Arc<Xnnpack>> {
    Err("this is still to be written".into())
}
