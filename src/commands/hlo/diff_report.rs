//! Compares pairs of modules, and reports how they differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_hlo::{Artifact, Diff, Module};
use tfx_ir::Grammar;
use tfx_ir::text::{count, size};
use tfx_session::{DumpedModuleRef, Stage, dumped_module, pipeline_of};
use tfx_views::text::table;
use tfx_views::{Page, highlight, theme};

use crate::commands::context::Context;
use crate::commands::hlo::passes::list_skipped;
use crate::commands::report::Report;

/// The page has no more lines of one diff than this.
const LINES: usize = 5000;

/// One stage of one compile.
#[derive(Clone)]
pub struct Side {
    pub label: String,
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

#[derive(Serialize)]
struct Comparison<'a> {
    old: &'a str,
    new: &'a str,
    first_divergence: Option<String>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    OneSided {
        equal: bool,
    },
    Compared {
        #[serde(flatten)]
        diff: Diff,
        optimized: [bool; 2],
        peak_bytes: Option<(u64, u64)>,
        /// The pass files that could not be read.
        skipped: Vec<String>,
    },
}

impl Comparison<'_> {
    fn diff(&self) -> Option<&Diff> {
        match &self.outcome {
            Outcome::OneSided { .. } => None,
            Outcome::Compared { diff, .. } => Some(diff),
        }
    }

    fn differs(&self) -> bool {
        self.diff().is_none_or(|diff| !diff.equal)
    }
}

pub fn report(context: &Context, pairs: &[[Side; 2]]) -> Result<Report> {
    let modules: Vec<Comparison> = pairs.iter().map(|pair| compare(context, pair)).try_collect()?;
    let differing = modules.iter().find(|module| module.differs());
    let json = || DiffJson { first: differing.or(modules.first()), modules: &modules };
    Ok(context.report(|| page(&modules, context.view.split), json)?.finding_if(differing.is_some()))
}

fn compare<'a>(context: &Context, [old, new]: &'a [Side; 2]) -> Result<Comparison<'a>> {
    let comparison =
        |first_divergence, outcome| Comparison { old: &old.label, new: &new.label, first_divergence, outcome };
    let (Some(old_dump), Some(new_dump)) = (&old.dump, &new.dump) else {
        return Ok(comparison(None, Outcome::OneSided { equal: false }));
    };
    let artifacts = [artifact(old, old_dump, new_dump)?, artifact(new, new_dump, old_dump)?];
    let (before, after) = (read(context, old, old_dump, artifacts[0])?, read(context, new, new_dump, artifacts[1])?);
    let diff = Diff::new(&before, &after, false);
    let optimized = artifacts.map(|artifact| artifact == Artifact::OptimizedText);
    let peak_bytes = old_dump.peak_bytes().zip(new_dump.peak_bytes()).filter(|_| optimized == [true; 2]);
    let (mut first_divergence, mut skipped) = (None, Vec::new());
    if optimized == [true; 2] && !diff.equal && old_dump.has_passes() && new_dump.has_passes() {
        let (ours, theirs) = (pipeline_of(context.task, old_dump)?, pipeline_of(context.task, new_dump)?);
        let step = ours.first_divergence(&theirs, context.task.cancelled())?;
        first_divergence =
            step.map(|step| step.and_then(|step| step.pass.clone()).unwrap_or("before_optimizations".into()));
        skipped = ours.skipped.iter().chain(&theirs.skipped).cloned().collect();
    }
    Ok(comparison(first_divergence, Outcome::Compared { diff, optimized, peak_bytes, skipped }))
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

fn page(modules: &[Comparison], split: Option<usize>) -> Page {
    let mut page = Page::new("Diff");
    let differing = modules.iter().filter(|module| module.differs()).collect_vec();
    for module in &differing {
        describe(&mut page, module, split);
    }
    let elided: usize = modules.iter().filter_map(Comparison::diff).map(|diff| diff.elided_constants).sum();
    let verdict = match (differing.len(), modules.len()) {
        (0, _) => "They are the same, but for names and metadata.".into(),
        (_, 1) => "They differ.".into(),
        (differing, all) => format!("{differing} of {all} modules differ."),
    };
    let elided = (elided > 0)
        .then(|| format!(" The text leaves out the values of {}, which were not compared.", count(elided, "constant")));
    page.remark(verdict + &elided.unwrap_or_default());
    page
}

fn describe(page: &mut Page, module: &Comparison, split: Option<usize>) {
    let heading = format!("{} → {}", module.old, module.new);
    let Outcome::Compared { diff, peak_bytes, skipped, .. } = &module.outcome else {
        return page.section(heading, vec!["  Only one side has this module.".into()]);
    };
    let counts = |counts: &BTreeMap<String, [usize; 2]>| {
        counts.iter().map(|(name, [old, new])| format!("{name} {old} → {new}")).join(", ")
    };
    let facts = [
        ("first differs at", module.first_divergence.clone().unwrap_or_default()),
        ("instructions", format!("{} → {}", diff.instructions[0], diff.instructions[1])),
        ("opcodes", counts(&diff.opcodes)),
        ("fusions", counts(&diff.fusions)),
        ("layouts", if diff.layouts_changed > 0 { format!("{} changed", diff.layouts_changed) } else { String::new() }),
        ("memory", peak_bytes.map(|(old, new)| format!("{} → {}", size(old), size(new))).unwrap_or_default()),
    ];
    let facts = facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| [name.into(), fact]);
    page.section(heading, table([('<', theme::FAINT), ('<', theme::PLAIN)], facts));
    let text = diff.text(split);
    let owned = |span: Span| Span::styled(span.content.into_owned(), span.style);
    page.lines
        .extend(text.lines().take(LINES).map(|line| highlight(Grammar::Diff, line).into_iter().map(owned).collect()));
    if text.lines().nth(LINES).is_some() {
        page.lines.push(Line::styled(format!("The diff goes on past {LINES} lines."), theme::FAINT));
    }
    list_skipped(page, skipped);
}
