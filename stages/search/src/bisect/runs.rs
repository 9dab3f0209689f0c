//! Runs with some passes off. The store keeps them, so a search that was cancelled goes on where it stopped.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::Gap;
use tfx_ir::Diagnostic;
use tfx_session::{Key, Target, Task};

use crate::once::{Manner, Ran, run_once};

/// XLA adds up the uses of this flag, so the user's own still holds.
pub fn flag<'a>(passes: impl IntoIterator<Item = &'a String>) -> String {
    format!("--xla_disable_hlo_passes={}", passes.into_iter().join(","))
}

#[derive(Clone)]
pub struct Run {
    pub target: Target,
    pub off: BTreeSet<String>,
    /// Whether it repeats another, to see if the results are the same each time.
    pub is_repeat: bool,
    /// Where the search stands, on which the result does not depend.
    pub label: String,
}

impl Hash for Run {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.target, &self.off, self.is_repeat).hash(hasher);
    }
}

impl Run {
    pub fn new(target: &Target, off: &[String]) -> Self {
        Self { target: target.clone(), off: off.iter().cloned().collect(), is_repeat: false, label: "running".into() }
    }
}

impl Key for Run {
    type Value = Arc<Ran>;

    fn label(&self) -> String {
        self.label.clone()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value, Diagnostic> {
        let own = &self.target.backend.xla_flags;
        let flags = if self.off.is_empty() { own.clone() } else { format!("{own} {}", flag(&self.off)) };
        let manner = if self.off.is_empty() && !self.is_repeat { Manner::BesidePlain } else { Manner::Alone };
        match run_once(task, &self.target, &flags, manner)? {
            // With all passes on, a second try may succeed, so the failure is not kept.
            Ran { measured: Err(error), .. } if self.off.is_empty() => Err(error.into()),
            ran => Ok(Arc::new(ran)),
        }
    }
}

/// How far a run is from another. Unlike their results, many of these can be kept.
#[derive(Clone, Hash)]
pub struct Comparison {
    pub run: Run,
    pub reference: Run,
}

impl Key for Comparison {
    /// `None` if either gave no results.
    type Value = Option<Gap>;

    const KEPT: usize = 256;

    fn label(&self) -> String {
        self.run.label()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value, Diagnostic> {
        let (reference, ran) = (task.need(&self.reference)?, task.need(&self.run)?);
        let (Ok(reference), Ok(ran)) = (&reference.measured, &ran.measured) else { return Ok(None) };
        let pairs = ran.results.iter().zip(&reference.results);
        let gap = Gap::largest(pairs.map(|((name, value, _), (_, expected, _))| (name, value, expected)));
        Ok((ran.results.len() == reference.results.len()).then_some(gap))
    }
}
