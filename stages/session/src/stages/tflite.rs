//! The producers of the stage `tflite`.

use crate::content::Graphs;
use crate::converted::converted;
use crate::stages::request::{Produced, Request};
use crate::store::{Result, Task};
use crate::target::{SubgraphRef, Target};

/// The open file's own subgraph, or the main one of what the converter makes of a function.
pub fn subgraph_of(task: &Task, target: &Target) -> Result<Option<SubgraphRef>> {
    target.subgraph().map_or_else(|| converted(task, target), |subgraph| Ok(Some(subgraph.clone())))
}

pub(super) fn graphs(_: &Task, _: &Target) -> Result<Option<Graphs>> {
    Ok(None)
}

pub(super) fn listing(_: &Task, _: &Request) -> Produced {
    Ok(None)
}
