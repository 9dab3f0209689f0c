//! Compares pairs of modules, and reports how they differ.

mod by_line;
mod comparison;
pub mod page;

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Artifact, Diff, Module};
use tfx_ir::Versioned;
use tfx_session::{DumpedModuleRef, SourceCosts, Stage, dumped_module, pipeline_of};

use self::by_line::Sides;
use self::comparison::{Comparison, Outcome};
use self::page::{Form, page};
use crate::commands::context::Context;
use crate::commands::report::Report;

/// One stage of one compile.
#[derive(Clone)]
pub struct Side {
    pub label: String,
    /// The file or folder that it is in, where the label names only a module.
    pub input: Option<String>,
    /// `None` if only the other side has this module.
    pub dump: Option<DumpedModuleRef>,
    /// `None` is the latest that both sides have.
    pub stage: Option<Stage>,
}

/// The first pair that differs stands at the top level too.
#[derive(Serialize)]
struct DiffJson<'a> {
    #[serde(flatten)]
    first: Option<&'a Comparison<'a>>,
    modules: &'a [Comparison<'a>],
}

pub fn report(context: &Context, pairs: &[[Side; 2]], is_whole: bool) -> Result<Report> {
    let modules: Vec<Comparison> = pairs.iter().map(|pair| compare(context, pair)).try_collect()?;
    let differing = modules.iter().find(|module| module.differs());
    let json = || DiffJson { first: differing.or(modules.first()), modules: &modules };
    let form = Form::of(context, is_whole);
    Ok(context.report(|| page(&modules, &form), json)?.finding_if(differing.is_some()))
}

fn compare<'a>(context: &Context, [old, new]: &'a [Side; 2]) -> Result<Comparison<'a>> {
    let inputs = [old, new].map(|side| side.input.as_deref());
    let comparison =
        |first_divergence, outcome| Comparison { old: &old.label, new: &new.label, inputs, first_divergence, outcome };
    let (Some(old_dump), Some(new_dump)) = (&old.dump, &new.dump) else {
        return Ok(comparison(None, Outcome::OneSided { equal: false, is_new: old.dump.is_none() }));
    };
    let artifacts = [artifact(old, old_dump, new_dump)?, artifact(new, new_dump, old_dump)?];
    let (before, after) = (read(context, old, old_dump, artifacts[0])?, read(context, new, new_dump, artifacts[1])?);
    let optimized = artifacts.map(|artifact| artifact == Artifact::OptimizedText);
    let costs = |module: &Arc<Module>, dump: &DumpedModuleRef, is_optimized| {
        let stage = if is_optimized { Stage::OPTIMIZED_HLO } else { Stage::HLO };
        SourceCosts::of(module.clone(), stage, dump.clone(), dump.times.clone().map(Versioned::from))
    };
    // Most modules of two dumps are equal, and need no figures.
    let sides = OnceCell::new();
    let both = || Sides::new([costs(&before, old_dump, optimized[0]), costs(&after, new_dump, optimized[1])]);
    let diff = Diff::by_source(&before, &after, || sides.get_or_init(both).sources());
    context.task.check()?;
    let changes = sides.get().map(|sides| Box::new(sides.changes()));
    let peak_bytes = old_dump.peak_bytes().zip(new_dump.peak_bytes()).filter(|_| optimized == [true; 2]);
    let (mut first_divergence, mut skipped) = (None, Vec::new());
    if optimized == [true; 2] && !diff.equal && old_dump.has_passes() && new_dump.has_passes() {
        let (ours, theirs) = (pipeline_of(context.task, old_dump)?, pipeline_of(context.task, new_dump)?);
        let step = ours.first_divergence(&theirs, context.task.cancelled())?;
        first_divergence =
            step.map(|step| step.and_then(|step| step.pass.clone()).unwrap_or("before_optimizations".into()));
        skipped = ours.skipped.iter().chain(&theirs.skipped).cloned().collect();
    }
    Ok(comparison(
        first_divergence,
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
