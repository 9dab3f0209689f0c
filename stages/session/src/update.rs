//! News from other threads. A front end passes each to `Session::apply`.

use std::sync::Arc;

use crate::opened::Opened;
use crate::origin::Origin;
use crate::record::Record;
use crate::store::{Fingerprint, Hold, Result};

pub enum Update {
    /// A task has ended, or has made progress.
    Progress,
    /// A compile of the target with this fingerprint has begun.
    CompileStarted(Fingerprint, Hold),
    CompileEnded(Arc<Record>),
    /// What a watched origin holds now, unless it takes a task to read it.
    Saved(Origin, Option<Result<Opened>>),
}

pub(crate) type SendUpdate = Arc<dyn Fn(Update) + Send + Sync>;
