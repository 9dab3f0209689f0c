//! Lets the fuzz targets reach the parsers that otherwise get their input from an engine.

use std::path::Path;

use crate::grappler::Follower;
use crate::lite_refusal::Failure;
use crate::log::{self, Entry, Grappler};
use crate::{ModulePlan, Source};

pub use crate::module::replica_groups::spelled_out;

pub fn settled_text(plan: &ModulePlan) -> Option<String> {
    plan.settled_text()
}

/// Takes `error` as each kind of error that an engine gives about a module.
pub fn explain_for_module(source: &Source, error: &str) {
    let _ = (source.unparsed(error), source.refused(error), Source::unreadable(error));
}

/// Takes `text` as LiteRT's log of a failed run.
pub fn explain_for_litert(model: &tfx_tflite::Model, text: &str) {
    let complaint = |line| if let (_, Entry::Complaint(words)) = log::parse(line) { Some(words) } else { None };
    let complaints = text.lines().filter_map(complaint).collect();
    let failure = Failure { error: Ok(text.into()), complaints, calls: None, is_resized: false };
    let _ = (failure.explain(model), failure.explain_built_in(model));
}

/// Grappler's dumps are deleted once they are read, so `dump` gives a file in place of each that `text` names.
pub fn follow_grappler<P: AsRef<Path>>(text: &str, dump: impl Fn() -> P) {
    let mut follower = Follower::new(true);
    for line in text.lines() {
        match log::parse(line).1 {
            Entry::Grappler(Grappler::Dumped(_)) => follower.follow(Grappler::Dumped(dump().as_ref().into())),
            Entry::Grappler(entry) => follower.follow(entry),
            _ => {}
        }
    }
}
