//! What is found of one pair of modules. This is also its JSON.

use std::sync::Arc;

use serde::Serialize;
use tfx_hlo::{Diff, Module};

use super::by_line::Changes;
use super::gate::Check;
use super::totals::Totals;

#[derive(Serialize)]
pub struct Comparison<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// What `old` and `new` are in, where those are modules.
    pub inputs: [Option<&'a str>; 2],
    pub guesses: [&'a [String]; 2],
    pub first_divergence: Option<String>,
    /// Only for JSON and for budgets.
    pub totals: Option<Totals>,
    #[serde(skip)]
    pub checks: Vec<Check<'a>>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Outcome {
    OneSided {
        equal: bool,
        #[serde(skip)]
        is_new: bool,
    },
    Compared {
        #[serde(flatten)]
        diff: Box<Diff>,
        optimized: [bool; 2],
        peak_bytes: Option<(u64, u64)>,
        /// Only sides that differ have these.
        #[serde(flatten)]
        changes: Option<Box<Changes>>,
        /// The pass files that could not be read.
        skipped: Vec<String>,
        #[serde(skip)]
        modules: [Arc<Module>; 2],
    },
}

impl Comparison<'_> {
    pub fn diff(&self) -> Option<&Diff> {
        match &self.outcome {
            Outcome::OneSided { .. } => None,
            Outcome::Compared { diff, .. } => Some(diff),
        }
    }

    pub fn differs(&self) -> bool {
        // Equal HLO may be only what is left of two functions that differ.
        self.diff().is_none_or(|diff| !diff.equal) || self.guesses[0] != self.guesses[1]
    }
}
