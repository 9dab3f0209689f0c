//! The stepper of XLA's passes and of Grappler's: their list, or the diff of one.

use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::{Goal, Timeline};
use tfx_hlo::{Diff, Pipeline, Step};
use tfx_ir::text::duration;
use tfx_ir::{Grammar, Versioned};

use crate::compile::dump_of;
use crate::content::{Content, Lines};
use crate::dumped::{pipeline_of, unreadable};
use crate::record::compilation_of;
use crate::stages::grappler;
use crate::stages::request::{Produced, Request, Variant};
use crate::stages::stage::Stage;
use crate::store::{Result, Task};
use crate::target::Target;

const WIDEST_NAME: usize = 46;

/// The passes that changed a program, whichever optimizer ran them.
pub struct Passes {
    pub rows: Vec<PassRow>,
    /// What is wrong with each dump that was left out.
    pub skipped: Vec<String>,
    /// The lines below the list.
    pub(super) notes: Vec<String>,
    /// What the program is called, and what it is made of.
    pub program: &'static str,
    pub(super) noun: &'static str,
    /// Takes the index of a row.
    pub(super) diff: Box<dyn Fn(usize) -> Result<Diff> + Send + Sync>,
}

#[derive(serde::Serialize)]
pub struct PassRow {
    #[serde(flatten)]
    pub step: Step,
    #[serde(skip)]
    pub time: Option<String>,
}

impl Passes {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(|row| row.step.pass.as_deref())
    }

    /// The row of the pass that has this place among the passes.
    pub fn row_of(&self, place: usize) -> Option<usize> {
        self.rows.iter().positions(|row| row.step.pass.is_some()).nth(place)
    }
}

/// XLA's passes that changed a target, or `None` if its dump has none.
pub fn pipeline(task: &Task, target: &Target) -> Result<Option<Arc<Pipeline>>> {
    let pipeline = pipeline_of(task, &dump_of(task, target, Goal::Passes)?)?;
    Ok(Some(pipeline).filter(|pipeline| !pipeline.steps.is_empty() || !pipeline.skipped.is_empty()))
}

/// Those that `:pass` steps through while `stage` is shown, or `None` if the target has none.
pub fn passes_of(task: &Task, target: &Target, stage: Stage) -> Result<Option<Arc<Passes>>> {
    if stage.base_stage() == Stage::GRAPPLER { grappler::passes(task, target) } else { of_xla(task, target) }
}

fn of_xla(task: &Task, target: &Target) -> Result<Option<Arc<Passes>>> {
    // Dumping each pass inflates the times, so those come from a compile that does not.
    let timed = compilation_of(task, target)?;
    let Some(pipeline) = pipeline(task, target)? else { return Ok(None) };
    let row = |step: &Step| PassRow { step: step.clone(), time: time_of(step, &timed.timeline) };
    let (rows, skipped) = (pipeline.steps.iter().map(row).collect(), pipeline.skipped.clone());
    let diff = move |row| {
        Ok(Diff::new(&pipeline.before(row).map_err(unreadable)?, &pipeline.after(row).map_err(unreadable)?, true))
    };
    Ok(Some(Arc::new(Passes {
        rows,
        skipped,
        notes: Vec::new(),
        program: "module",
        noun: "instruction",
        diff: Box::new(diff),
    })))
}

pub(super) fn produce(task: &Task, request: &Request) -> Produced {
    text(of_xla(task, request.target)?, request)
}

pub(super) fn text(passes: Option<Arc<Passes>>, request: &Request) -> Produced {
    let Some(passes) = passes else { return Ok(None) };
    let content = match *request.variant {
        // After a reload there can be fewer passes.
        Variant::Pass { pass, split } if let Some(row) = passes.row_of(pass) => diff(&passes, pass, row, split)?,
        _ => list(&passes),
    };
    Ok(Some(Versioned::new(content)))
}

fn list(Passes { rows, skipped, notes, noun, .. }: &Passes) -> Content {
    let names = rows.iter().filter_map(|row| Some(2 * row.step.depth + row.step.pass.as_ref()?.len()));
    let width = names.max().unwrap_or(0).min(WIDEST_NAME);
    let heading = format!("# The passes that changed it: by how many {noun}s, to how many, and in what time.");
    let mut lines = vec![(heading, None)];
    lines.extend(skipped.iter().map(|problem| (format!("# Skipped, since it cannot be read: {problem}"), None)));
    if rows.iter().any(|row| !row.step.known) {
        lines.push(("# `unknown` stands for passes that were not dumped.".into(), None));
    }
    let mut places = 0..;
    for row in rows {
        let indent = "  ".repeat(row.step.depth);
        let Some(pass) = &row.step.pass else {
            lines.push((format!("{indent}▾ {}", row.step.pipeline), None));
            continue;
        };
        let change = if row.step.change == 0 { "=".into() } else { format!("{:+}", row.step.change) };
        let name = format!("{indent}{pass}");
        let time = row.time.as_deref().unwrap_or_default();
        lines.push((format!("{name:width$} {change:>6} {:>7}  {time}", row.step.instructions), places.next()));
    }
    lines.extend(notes.iter().map(|note| (format!("# {note}"), None)));
    let text: String = lines.iter().map(|(line, _)| format!("{}\n", line.trim_end().replace('\n', " "))).collect();
    let passes = lines.into_iter().map(|(_, pass)| pass).collect_vec();
    Content { lines: Lines::Passes(passes), ..Content::text(Grammar::Diff, text) }
}

fn diff(passes: &Passes, place: usize, index: usize, split: Option<usize>) -> Result<Content> {
    let (row, changes) = (&passes.rows[index], (passes.diff)(index)?);
    let time = row.time.as_ref().map(|time| format!(" · {time}")).unwrap_or_default();
    let [before, after] = changes.instructions;
    let mut text = format!(
        "# {} · pass {} of {} · {before} → {after} {}s{time} · {}\n",
        row.step.pass.as_deref().unwrap_or_default(),
        place + 1,
        passes.names().count(),
        passes.noun,
        row.step.pipeline
    );
    if changes.equal {
        text += "# It changed only names, metadata or the order of the text.\n";
    }
    Ok(Content::text(Grammar::Diff, text + &changes.text(split)))
}

/// A pass's own time, or else that of all its runs in the compile that was timed.
fn time_of(step: &Step, timeline: &Timeline) -> Option<String> {
    if let Some(micros) = step.micros {
        return Some(duration(micros));
    }
    let pass = timeline.passes.iter().find(|pass| Some(pass.name.replace(' ', "_")) == step.pass)?;
    let runs = if pass.runs > 1 { format!(" in {} runs", pass.runs) } else { String::new() };
    Some(duration(pass.micros) + &runs)
}
