//! A command with its arguments, or the work behind a key, ready to be run as a task.

use std::sync::Arc;

use anyhow::Result;

use crate::commands::context::Context;
use crate::commands::report::Report;

type Work = dyn Fn(&mut Context) -> Result<Report> + Send + Sync;

/// It can be run again, as it is after a reload.
#[derive(Clone)]
pub struct Job {
    /// What the user is told while it runs, such as `running :cost`.
    pub label: String,
    pub order: Order,
    /// Whether it writes a file for the user, so that quitting is to wait for it.
    pub writes: bool,
    pub work: Arc<Work>,
}

/// Whether later commands and keys wait for a job. None of them waits while the job waits for the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// It changes what later ones work on, so they wait.
    Blocking,
    /// Only what was typed ahead waits, and not for long.
    Overlapping,
    /// It waits for nothing, and nothing waits for it.
    Independent,
}

impl Job {
    pub fn new(
        label: impl Into<String>,
        order: Order,
        work: impl Fn(&mut Context) -> Result<Report> + Send + Sync + 'static,
    ) -> Self {
        Self { label: label.into(), order, writes: false, work: Arc::new(work) }
    }
}
