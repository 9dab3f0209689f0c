//! Where each size came from.

use std::num::NonZeroU32;

use rustc_hash::{FxHashMap, FxHashSet};
use tfx_model::Tensor;

use crate::Dim;

/// Names a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(NonZeroU32);

/// A tensor of one of the model's functions, which `function` indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub function: usize,
    pub tensor: Tensor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Axis(usize),
    Element(usize),
    Rank,
    /// A size of what a handle or a list holds.
    Inside,
}

/// How a node came by what it did not take from its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Input,
    Rule,
    Stored,
    NoRule,
    Mismatch,
    /// Between branches, turns of a loop, or calls.
    Varies,
    /// It is the result of a call that lies too deep to be followed.
    TooDeep,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub place: Place,
    pub part: Part,
    pub cause: Cause,
    /// Its `from` names the steps before this one.
    pub dim: Dim,
}

/// A step that is worth showing.
#[derive(Clone, Debug)]
pub struct Hop<'t> {
    pub step: &'t Step,
    /// 0 on the main line, and more where a second operand joins it.
    pub depth: usize,
    /// The steps before this one, in the listing, that only passed the size on.
    pub skipped: usize,
    pub is_source: bool,
}

#[derive(Debug, Default)]
pub struct Trace {
    steps: Vec<Step>,
    /// From a step to an earlier one on its main line.
    shortcuts: FxHashMap<Origin, Origin>,
}

impl Trace {
    /// Makes `dim` point at a new step, which points at where `dim` was from.
    pub(crate) fn stamp(&mut self, dim: &mut Dim, place: Place, part: Part, cause: Cause) {
        self.steps.push(Step { place, part, cause, dim: dim.clone() });
        dim.from = [u32::try_from(self.steps.len()).ok().and_then(NonZeroU32::new).map(Origin), None];
    }

    pub(crate) fn len(&self) -> usize {
        self.steps.len()
    }

    /// Follows the main line back until it is among the first `known` steps, or ends.
    pub(crate) fn entry(&mut self, mut origin: Origin, known: usize) -> Origin {
        let mut passed = Vec::new();
        while origin.0.get() as usize > known
            && let Some(before) = self.shortcuts.get(&origin).copied().or_else(|| self.step(origin)?.dim.from[0])
        {
            passed.push(std::mem::replace(&mut origin, before));
        }
        self.shortcuts.extend(passed.into_iter().map(|step| (step, origin)));
        origin
    }

    fn step(&self, origin: Origin) -> Option<&Step> {
        self.steps.get(origin.0.get() as usize - 1)
    }

    fn line(&self, origin: Option<Origin>) -> impl Iterator<Item = (Origin, &Step)> {
        let find = |origin: Option<Origin>| Some((origin?, self.step(origin?)?));
        std::iter::successors(find(origin), move |(_, step)| find(step.dim.from[0]))
    }

    /// The first step on the main line to `dim`.
    pub fn source(&self, dim: &Dim) -> Option<&Step> {
        self.line(dim.from[0]).last().map(|(_, step)| step)
    }

    /// From `origin` back to its sources: each step that changed the size, and each source.
    pub(crate) fn hops(&self, origin: Option<Origin>) -> Vec<Hop<'_>> {
        let mut hops = Vec::new();
        let mut seen = FxHashSet::default();
        let mut lines = vec![(origin, 0)];
        while let Some((start, depth)) = lines.pop() {
            let mut skipped = 0;
            for (_, step) in self.line(start).take_while(|(origin, _)| seen.insert(*origin)) {
                let before = step.dim.from[0].and_then(|origin| self.step(origin));
                let changed = before.is_none_or(|before| before.dim != step.dim && step.dim.is_known());
                if changed {
                    hops.push(Hop { step, depth, skipped: std::mem::take(&mut skipped), is_source: before.is_none() });
                    lines.extend(step.dim.is_known().then_some((step.dim.from[1], depth + 1)));
                } else {
                    skipped += 1;
                }
            }
        }
        hops
    }
}
