//! What TensorFlow Lite's converter makes of a function.

use crate::store::{Result, Task};
use crate::target::{SubgraphRef, Target};

/// `None` for a target that is no TensorFlow function.
pub(crate) fn converted(_: &Task, _: &Target) -> Result<Option<SubgraphRef>> {
    Ok(None)
}
