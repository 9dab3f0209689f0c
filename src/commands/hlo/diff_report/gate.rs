//! Holds each pair of modules against the budgets.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::budget::Budget;
use super::by_line::{Growth, Sides};
use super::totals::{Figure, Lack, Totals};

/// The worst comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Unknown,
    Exceeded,
}

/// One budget, for one pair of modules.
#[derive(Serialize)]
pub struct Check<'a> {
    pub module: &'a str,
    pub figure: Figure,
    pub limit: &'a str,
    pub old: Option<u64>,
    pub new: Option<u64>,
    allowed: Option<u64>,
    pub verdict: Verdict,
    /// Why the verdict is unknown.
    pub reason: Option<String>,
    #[serde(skip)]
    lack: Option<Lack>,
    /// Whether the new figure is counted on HLO from before XLA's passes, and so need not be that of what runs.
    pub unoptimized: bool,
    /// Those that grew, the most first. `None` if the lines of the sides cannot be matched.
    pub lines: Option<Vec<Growth>>,
}

impl<'a> Check<'a> {
    /// `sides` is `None` where only one side has the module. One that is new has grown from nothing.
    pub fn new(budget: &'a Budget, module: &'a str, totals: &Totals, sides: Option<&Sides>) -> Self {
        let [old, new] = totals.get(budget.figure);
        let base = if sides.is_some() && budget.needs_old() { old } else { Ok(0) };
        let allowed = base.map(|old| budget.allowed(old));
        let (verdict, reason) = match (allowed, new) {
            (_, Err(why)) => (Verdict::Unknown, Some(format!("the new side {why}"))),
            (Err(why), _) => (Verdict::Unknown, Some(format!("the old side {why}"))),
            (Ok(allowed), Ok(new)) => (if new > allowed { Verdict::Exceeded } else { Verdict::Passed }, None),
        };
        let lines = sides
            .map_or(Some(Vec::new()), |sides| sides.grown(budget.figure))
            .map(|lines| lines.into_iter().sorted_by_key(|line| Reverse(line.new.saturating_sub(line.old))).collect());
        let (figure, limit) = (budget.figure, budget.typed.as_str());
        let (lack, unoptimized) = (new.and(allowed).err(), new.is_ok() && totals.new_is_unoptimized);
        let (old, new, allowed) = (old.ok(), new.ok(), allowed.ok());
        Self { module, figure, limit, old, new, allowed, verdict, reason, lack, unoptimized, lines }
    }

    /// What to tell the user, if the figure is not known.
    pub fn problem(&self) -> Option<String> {
        let reason = self.reason.as_ref()?;
        let next_step = match self.figure {
            _ if self.lack == Some(Lack::Module) => "Name one function with `--fn`, or export the baseline again",
            Figure::Flops | Figure::Bytes => "Name another figure, or see what is left out with `:cost`",
            _ => "Name a model, a recording or what `:export FOLDER/ baseline` writes, and no stage",
        };
        Some(format!("`{}` of {} is not known, since {reason}. {next_step}", self.figure.name(), self.module))
    }
}
