//! The producer of the `passes` stage: the list of passes, or the diff of one.

use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::{Compilation, Goal, Timeline};
use tfx_hlo::{Diff, Pipeline, Step};
use tfx_ir::text::duration;
use tfx_ir::{Grammar, Versioned};

use crate::compile::{compiled, dump_of};
use crate::content::{Content, Lines};
use crate::dumped::{pipeline_of, unreadable};
use crate::stages::request::{Produced, Request, Variant};
use crate::store::{Result, Task};
use crate::target::Target;

const WIDEST_NAME: usize = 46;

/// The passes that changed a target, or `None` if its dump has none.
pub fn pipeline(task: &Task, target: &Target) -> Result<Option<Arc<Pipeline>>> {
    let pipeline = pipeline_of(task, &dump_of(task, target, Goal::Passes)?)?;
    Ok(Some(pipeline).filter(|pipeline| !pipeline.steps.is_empty() || !pipeline.skipped.is_empty()))
}

pub(super) fn produce(task: &Task, request: &Request) -> Produced {
    // Dumping each pass inflates the times, so those come from a compile that does not.
    let timed = match request.target.as_dumped() {
        Some(dump) => Compilation::stored(dump),
        None => compiled(task, request.target, Goal::Compiled)?.compilation,
    };
    let Some(pipeline) = pipeline(task, request.target)? else { return Ok(None) };
    let content = match *request.variant {
        // After a reload there can be fewer passes.
        Variant::Pass { pass, split } if let Some(step) = pipeline.passes().nth(pass) => {
            diff(&pipeline, step, split, &timed.timeline)?
        }
        _ => list(&pipeline, &timed.timeline),
    };
    Ok(Some(Versioned::new(content)))
}

fn list(pipeline: &Pipeline, timeline: &Timeline) -> Content {
    let names = pipeline.steps.iter().filter_map(|step| Some(2 * step.depth + step.pass.as_ref()?.len()));
    let width = names.max().unwrap_or(0).min(WIDEST_NAME);
    let heading = "# The passes that changed it: by how many instructions, to how many, and in what time.";
    let mut lines = vec![(heading.to_owned(), None)];
    lines.extend(
        pipeline.skipped.iter().map(|problem| (format!("# Skipped, since it cannot be read: {problem}"), None)),
    );
    if pipeline.steps.iter().any(|step| !step.known) {
        lines.push(("# `unknown` stands for passes that were not dumped.".into(), None));
    }
    let mut places = 0..;
    for step in &pipeline.steps {
        let indent = "  ".repeat(step.depth);
        let Some(pass) = &step.pass else {
            lines.push((format!("{indent}▾ {}", step.pipeline), None));
            continue;
        };
        let change = if step.change == 0 { "=".into() } else { format!("{:+}", step.change) };
        let name = format!("{indent}{pass}");
        let time = time_of(step, timeline).unwrap_or_default();
        lines.push((format!("{name:width$} {change:>6} {:>7}  {time}", step.instructions), places.next()));
    }
    let text: String = lines.iter().map(|(line, _)| format!("{}\n", line.trim_end().replace('\n', " "))).collect();
    let passes = lines.into_iter().map(|(_, pass)| pass).collect_vec();
    Content { lines: Lines::Passes(passes), ..Content::text(Grammar::Diff, text) }
}

fn diff(pipeline: &Pipeline, index: usize, split: Option<usize>, timeline: &Timeline) -> Result<Content> {
    let step = &pipeline.steps[index];
    let old = pipeline.before(index).map_err(unreadable)?;
    let new = pipeline.after(index).map_err(unreadable)?;
    let changes = Diff::new(&old, &new, true);
    let place = pipeline.passes().take_while(|&each| each <= index).count();
    let time = time_of(step, timeline).map(|time| format!(" · {time}")).unwrap_or_default();
    let [before, after] = changes.instructions;
    let mut text = format!(
        "# {} · pass {place} of {} · {before} → {after} instructions{time} · {}\n",
        step.pass.as_deref().unwrap_or_default(),
        pipeline.passes().count(),
        step.pipeline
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
