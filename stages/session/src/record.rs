//! One compile in the session's history.

use std::sync::OnceLock;

use itertools::Itertools;
use tfx_compile::{Compilation, Device, Goal, Signature};
use tfx_ir::text::duration;
use tfx_ir::{Diagnostic, Kind, Wording};

use crate::compile::compiled;
use crate::dumped::DumpedModuleRef;
use crate::footprint::Footprint;
use crate::store::{Result, Task};
use crate::target::Target;

#[derive(Clone)]
pub struct Compiled {
    pub compilation: Compilation,
    pub dump: DumpedModuleRef,
}

/// That of the user's own dump, or else of a compile. It has no times where tfx did not make the dump.
pub fn compilation_of(task: &Task, target: &Target) -> Result<Compilation> {
    match target.as_dumped() {
        Some(dump) => Ok(Compilation::stored(dump)),
        None => Ok(compiled(task, target, Goal::Compiled)?.compilation),
    }
}

pub struct Record {
    /// The name of the function or module.
    pub unit: String,
    pub is_tensorflow: bool,
    pub signature: Signature,
    /// How its signature differs from that of the same function's last compile, if there was one.
    pub changes: Option<Vec<String>>,
    pub goal: Goal,
    pub device: Device,
    /// Such as `batch=1`.
    pub assumed: Vec<String>,
    /// Whether tfx has left out a part of the function.
    pub is_partial: bool,
    /// Whether tfx has assumed more than that open sizes are 1.
    pub has_guesses: bool,
    pub caveats: Vec<Diagnostic>,
    /// How long the user waited, which on a cache hit is far less than the compile took.
    pub waited_micros: u64,
    pub outcome: Result<Compiled>,
    /// Kept here, since the cache may drop the compile's files.
    pub(crate) footprint: OnceLock<Footprint>,
}

impl Record {
    pub fn compilation(&self) -> Option<&Compilation> {
        self.outcome.as_ref().ok().map(|compiled| &compiled.compilation)
    }

    /// `None` if the compile failed, or if its files are gone.
    pub fn footprint(&self, task: &Task) -> Option<&Footprint> {
        if self.footprint.get().is_none() {
            let footprint = Footprint::of(task, &self.outcome.as_ref().ok()?.dump, &self.device)?;
            self.footprint.get_or_init(|| footprint);
        }
        self.footprint.get()
    }

    /// Such as `x: dim 0, 8 -> 16`.
    pub fn changed(&self) -> Option<String> {
        const NAMED: usize = 4;
        let changes = self.changes.as_ref()?;
        if changes.is_empty() {
            return Some("the same signature".into());
        }
        let more = (changes.len() > NAMED).then(|| format!("and {} more", changes.len() - NAMED));
        Some(changes.iter().take(NAMED).chain(&more).join("; "))
    }

    pub fn verdict(&self) -> &'static str {
        match &self.outcome {
            Ok(compiled) if compiled.compilation.cached => "cache hit",
            Ok(_) => "cache miss",
            Err(error) if error.kind == Kind::Finding => "refused",
            Err(error) if error.kind == Kind::Cancelled => "cancelled",
            Err(_) => "failed",
        }
    }

    pub fn notes(&self, wording: Wording) -> Vec<String> {
        self.caveats.iter().map(|caveat| caveat.worded(wording)).collect()
    }

    /// One line on a compile that succeeded, or else its error.
    pub fn summary(&self, wording: Wording) -> Result<String> {
        let engine = self.outcome.as_ref().map_err(Diagnostic::clone)?.compilation.engine();
        let main = [self.signature.brief(), duration(self.waited_micros), self.verdict().into(), engine];
        let assumed = (!self.assumed.is_empty()).then(|| format!("{} assumed", self.assumed.join(", ")));
        Ok(main.into_iter().chain(assumed).chain(self.changed()).chain(self.notes(wording)).join(" · "))
    }
}
