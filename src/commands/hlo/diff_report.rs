//! Compares pairs of modules, and reports how they differ.

pub mod budget;
mod by_line;
mod comparison;
mod gate;
mod gate_page;
pub mod page;
mod totals;

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Artifact, Diff, Module};
use tfx_ir::{Diagnostic, Kind, Versioned};
use tfx_session::{DumpedModuleRef, SourceCosts, Stage, dumped_module, pipeline_of};

use self::budget::Budget;
use self::by_line::Sides;
use self::comparison::{Comparison, Outcome};
use self::gate::{Check, Verdict};
use self::page::{Form, heading, page};
use self::totals::Totals;
use crate::commands::context::{Context, Output};
use crate::commands::report::{Body, Report};

/// One stage of one compile.
#[derive(Clone)]
pub struct Side {
    pub label: String,
    /// The file or folder that it is in, where the label names only a module.
    pub input: Option<String>,
    /// `None` if only the other side has this module.
    pub dump: Option<DumpedModuleRef>,
    /// Why it has no dump, if it does not compile.
    pub refusal: Option<Diagnostic>,
    /// All that tfx assumed for it, if that is more than sizes of 1.
    pub guesses: Vec<String>,
    /// `None` is the latest that both sides have.
    pub stage: Option<Stage>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Equal,
    Different,
    Refused,
}

/// The first pair that differs stands at the top level too.
#[derive(Serialize)]
struct DiffJson<'a> {
    status: Status,
    /// XLA's reason for each side.
    refused: [Option<String>; 2],
    /// The worst of the budgets', if there are any.
    verdict: Option<Verdict>,
    budgets: &'a [&'a Check<'a>],
    #[serde(flatten)]
    first: Option<&'a Comparison<'a>>,
    modules: &'a [Comparison<'a>],
}

pub fn report(context: &Context, pairs: &[[Side; 2]], budgets: &[Budget], is_whole: bool) -> Result<Report> {
    let refused =
        [0, 1].map(|side| pairs.iter().find_map(|pair| Some((&pair[side].label, pair[side].refusal.as_ref()?))));
    if let Some(&(label, refusal)) = refused.iter().flatten().next() {
        let mut failure = refusal.clone();
        if !budgets.is_empty() {
            failure.kind = Kind::BadInput;
            failure.message = format!("no budget was checked, since {label} does not compile: {}", failure.message);
        }
        if context.output != Output::Json {
            return Err(failure.into());
        }
        let refused = refused.map(|side| side.map(|(_, refusal)| refusal.message.clone()));
        let verdict = (!budgets.is_empty()).then_some(Verdict::Unknown);
        let json = || DiffJson { status: Status::Refused, refused, verdict, budgets: &[], first: None, modules: &[] };
        return Ok(Report { failure: Some(failure), ..context.with_json(Body::Nothing, json)? });
    }
    let modules: Vec<Comparison> = pairs.iter().map(|pair| compare(context, pair, pairs, budgets)).try_collect()?;
    let differing = modules.iter().find(|module| module.differs());
    let checks = modules.iter().flat_map(|module| &module.checks).collect_vec();
    ensure!(
        budgets.is_empty() || !checks.is_empty(),
        "the sides have no module in common. Name two runs of one program"
    );
    let verdict = checks.iter().map(|check| check.verdict).max();
    let status = if differing.is_some() { Status::Different } else { Status::Equal };
    let first = differing.or(modules.first());
    let json = || DiffJson { status, refused: [None, None], verdict, budgets: &checks, first, modules: &modules };
    let form = Form::of(context, is_whole);
    let Some(verdict) = verdict else {
        let page = || {
            let mut page = page(&modules, &form);
            for side in pairs.iter().flatten().filter(|side| !side.guesses.is_empty()) {
                page.remark(format!("For {}, tfx assumed {}.", side.label, side.guesses.join(", ")));
            }
            page
        };
        return Ok(context.report(page, json)?.finding_if(differing.is_some()));
    };
    let checked = modules.iter().filter(|module| !module.checks.is_empty());
    let checked = checked.map(|module| (heading(module), module.checks.as_slice())).collect_vec();
    let page = || gate_page::page(&checked, &form, &context.option("device", "cpu"));
    let report = context.report(page, json)?.finding_if(verdict == Verdict::Exceeded);
    let problem = checks.iter().find_map(|check| check.problem()).filter(|_| verdict == Verdict::Unknown);
    Ok(Report { failure: problem.map(Diagnostic::from), ..report })
}

fn costs(module: &Arc<Module>, dump: &DumpedModuleRef, artifact: Artifact) -> SourceCosts {
    let stage = if artifact == Artifact::OptimizedText { Stage::OPTIMIZED_HLO } else { Stage::HLO };
    SourceCosts::of(module.clone(), stage, dump.clone(), dump.times.clone().map(Versioned::from))
}

/// Whether a budget holds for a module that only this side has.
fn holds_for_lone(budget: &Budget, dump: &DumpedModuleRef, is_new: bool, all: &[[Side; 2]]) -> bool {
    if is_new {
        return !budget.needs_old() || !dump.is_small();
    }
    // A function that is gone may mean that the program failed. One that is compiled less often does not.
    let mut new = all.iter().filter_map(|[_, new]| new.dump.as_ref());
    !dump.is_small() && !new.any(|new| new.function() == dump.function())
}

fn compare<'a>(
    context: &Context,
    pair: &'a [Side; 2],
    all: &[[Side; 2]],
    budgets: &'a [Budget],
) -> Result<Comparison<'a>> {
    let [old, new] = pair;
    let inputs = [old, new].map(|side| side.input.as_deref());
    let comparison = |first_divergence, totals, checks, outcome| Comparison {
        old: &old.label,
        new: &new.label,
        inputs,
        guesses: [&old.guesses, &new.guesses],
        first_divergence,
        totals,
        checks,
        outcome,
    };
    let needs_totals = context.output == Output::Json || !budgets.is_empty();
    let (Some(old_dump), Some(new_dump)) = (&old.dump, &new.dump) else {
        let is_new = old.dump.is_none();
        let lone = &pair[usize::from(is_new)];
        let both = pair.each_ref().map(|side| {
            let dump = side.dump.as_ref().filter(|_| needs_totals)?;
            let artifact = artifact(side, dump, dump).ok()?;
            Some(costs(&read(context, side, dump, artifact).ok()?, dump, artifact))
        });
        let totals = Totals::of(both.each_ref().map(Option::as_ref));
        let held =
            budgets.iter().filter(|budget| lone.dump.iter().any(|dump| holds_for_lone(budget, dump, is_new, all)));
        let checks = held.map(|budget| Check::new(budget, &lone.label, &totals, None)).collect();
        return Ok(comparison(None, Some(totals), checks, Outcome::OneSided { equal: false, is_new }));
    };
    let artifacts = [artifact(old, old_dump, new_dump)?, artifact(new, new_dump, old_dump)?];
    let (before, after) = (read(context, old, old_dump, artifacts[0])?, read(context, new, new_dump, artifacts[1])?);
    let optimized = artifacts.map(|artifact| artifact == Artifact::OptimizedText);
    ensure!(
        optimized[0] == optimized[1] || !budgets.iter().any(Budget::needs_old),
        "only one side is optimized, so growth would mean nothing. Name two sides of the same stage"
    );
    // Most modules of two dumps are equal, and need no figures.
    let sides = OnceCell::new();
    let both = || Sides::new([costs(&before, old_dump, artifacts[0]), costs(&after, new_dump, artifacts[1])]);
    let diff = Diff::by_source(&before, &after, || sides.get_or_init(both).sources());
    context.task.check()?;
    let changes = sides.get().map(|sides| Box::new(sides.changes()));
    let totals = needs_totals.then(|| Totals::of(sides.get_or_init(both).costs.each_ref().map(Some)));
    let checks =
        budgets.iter().filter_map(|budget| Some(Check::new(budget, &new.label, totals.as_ref()?, sides.get())));
    let checks = checks.collect();
    let peak_bytes = old_dump.peak_bytes().zip(new_dump.peak_bytes()).filter(|_| optimized == [true; 2]);
    let (mut first_divergence, mut skipped) = (None, Vec::new());
    let shows_passes = budgets.is_empty() || context.output == Output::Json;
    if shows_passes && optimized == [true; 2] && !diff.equal && old_dump.has_passes() && new_dump.has_passes() {
        let (ours, theirs) = (pipeline_of(context.task, old_dump)?, pipeline_of(context.task, new_dump)?);
        let step = ours.first_divergence(&theirs, context.task.cancelled())?;
        first_divergence =
            step.map(|step| step.and_then(|step| step.pass.clone()).unwrap_or("before_optimizations".into()));
        skipped = ours.skipped.iter().chain(&theirs.skipped).cloned().collect();
    }
    Ok(comparison(
        first_divergence,
        totals,
        checks,
        Outcome::Compared { diff: Box::new(diff), optimized, peak_bytes, changes, skipped, modules: [before, after] },
    ))
}

/// Which of a side's two texts is compared.
fn artifact(side: &Side, own: &DumpedModuleRef, other: &DumpedModuleRef) -> Result<Artifact> {
    let both_have = |artifact| own.has(artifact) && other.has(artifact);
    Ok(match side.stage {
        Some(stage) if stage == Stage::OPTIMIZED_HLO => Artifact::OptimizedText,
        Some(_) => Artifact::Text,
        None if both_have(Artifact::OptimizedText) => Artifact::OptimizedText,
        // A folder whose compile never finished is not to pass for equal.
        None if both_have(Artifact::Text) && other.has(Artifact::OptimizedText) && own.folder().is_some() => {
            bail!("`{}` has no optimized HLO on one side. `--stage hlo` compares what both have", side.label)
        }
        None if own.has(Artifact::Text) => Artifact::Text,
        None => Artifact::OptimizedText,
    })
}

fn read(context: &Context, side: &Side, dump: &DumpedModuleRef, artifact: Artifact) -> Result<Arc<Module>> {
    let label = &side.label;
    let module = dumped_module(context.task, dump, artifact)?
        .with_context(|| format!("`{label}` has no such stage of HLO. `:info` lists the stages that it has"))?;
    if let Some(problem) = module.damage() {
        let line = dump.first_line + problem.line;
        bail!("`{label}` cannot be compared, since line {line} is not read: {}", problem.message);
    }
    Ok(module)
}
