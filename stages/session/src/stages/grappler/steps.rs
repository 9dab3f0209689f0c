//! Grappler's optimizers as passes, each with the diff of the nodes that it changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::{GraphText, OptimizerRun, OptimizerRuns};
use tfx_hlo::{Diff, Row, Step};
use tfx_ir::text::{count, duration};
use tfx_model::{Function, without_calls};

use super::Subject;
use crate::compile::given_plan_of;
use crate::stages::passes::{PassRow, Passes};
use crate::store::{Key, Result, Task};
use crate::target::Target;

pub fn passes(task: &Task, target: &Target) -> Result<Option<Arc<Passes>>> {
    Subject::of(target).map(|subject| task.need(&StepsOf(subject))).transpose()
}

#[derive(Clone, Hash)]
struct StepsOf(Subject);

impl Key for StepsOf {
    type Value = Arc<Passes>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "following Grappler's optimizers".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let plan = given_plan_of(task, &self.0.function)?;
        let runs = self.0.engine.ask(task, |compiler, context| compiler.grappler_steps(&plan, context))?;
        Ok(Arc::new(as_passes(runs, self.0.function.function().name.clone())))
    }
}

fn as_passes(OptimizerRuns { runs, graphs, failures }: OptimizerRuns, name: String) -> Passes {
    let total = format!("All {} took {}.", count(runs.len(), "run"), duration(runs.iter().map(|run| run.micros).sum()));
    let (changing, idle): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.before != run.after);
    let mut rows = Vec::new();
    for (pipeline, runs) in &changing.iter().chunk_by(|run| pipeline(run)) {
        for (index, run) in runs.enumerate() {
            let [before, after] = [run.before, run.after].map(|graph| graphs[graph].nodes());
            let start = Step { pipeline: pipeline.clone(), known: true, instructions: before, ..Step::default() };
            rows.extend((index == 0).then(|| PassRow { step: start.clone(), time: None }));
            let step = Step {
                pass: Some(run.optimizer.clone()),
                depth: 1,
                instructions: after,
                change: after as isize - before as isize,
                micros: Some(run.micros),
                file: run.after,
                previous_file: run.before,
                ..start
            };
            rows.push(PassRow { step, time: Some(duration(run.micros)) });
        }
    }
    let mut notes = vec![format!("{total} These changed no node:")];
    notes.extend(idle_lines(&idle));
    notes.extend(failures.into_iter().unique());
    let sides = rows.iter().map(|row| [row.step.previous_file, row.step.file]).collect_vec();
    let diff = move |row: usize| Ok(diff(sides[row].map(|graph| &graphs[graph]), &name));
    Passes { rows, skipped: Vec::new(), notes, program: "graph", noun: "node", diff: Box::new(diff) }
}

fn pipeline(run: &OptimizerRun) -> String {
    let function = run.function.as_ref().map(|function| format!(" of {function}"));
    format!("round {}{}", run.round, function.unwrap_or_default())
}

/// The slowest first.
fn idle_lines(idle: &[OptimizerRun]) -> Vec<String> {
    let by_name = idle.iter().map(|run| (&run.optimizer, run.micros)).into_group_map();
    let totals = by_name.into_iter().map(|(name, times)| (times.iter().sum::<u64>(), name, times.len()));
    let line = |(micros, name, runs)| format!("  {name:28} {:>8} in {}", duration(micros), count(runs, "run"));
    totals.sorted().rev().map(line).collect()
}

/// A node keeps its name from one optimizer to the next.
fn diff([old, new]: [&GraphText; 2], name: &str) -> Diff {
    let mut rows = Vec::new();
    for function in new.0.iter().chain(&old.0).map(|(function, _)| function).unique() {
        let [old, new] = [old, new]
            .map(|graph| graph.0.iter().find(|(each, _)| each == function).map_or(&[][..], |(_, nodes)| nodes));
        let changes = changed_nodes(old, new);
        if !changes.is_empty() {
            rows.push(Row::Heading(if function == Function::MAIN { name } else { function }.into()));
            rows.extend(changes);
        }
    }
    Diff { instructions: [old.nodes(), new.nodes()], rows, ..Diff::default() }
}

/// In the old order, with each new node before the first changed one that follows it.
fn changed_nodes(old: &[(String, String)], new: &[(String, String)]) -> Vec<Row> {
    let places: HashMap<&String, usize> = new.iter().map(|(name, _)| name).zip(0..).collect();
    let old_names: HashSet<&String> = old.iter().map(|(name, _)| name).collect();
    let mut added = new.iter().enumerate().filter(|(_, (name, _))| !old_names.contains(name)).peekable();
    let mut pairs = Vec::new();
    for (name, before) in old {
        let place = places.get(name).copied();
        let after = place.map(|place| &new[place].1);
        if after != Some(before) {
            let earlier = added.peeking_take_while(|(at, _)| Some(*at) < place);
            pairs.extend(earlier.map(|(_, (_, text))| [None, Some(text)]));
            pairs.push([Some(before), after]);
        }
    }
    pairs.extend(added.map(|(_, (_, text))| [None, Some(text)]));
    pairs.into_iter().map(row).collect()
}

/// Without the calls that inlining puts before each name, unless that would hide the change.
fn row(sides: [Option<&String>; 2]) -> Row {
    let word = |word: &str| if word.contains('/') { without_calls(word) } else { word.into() };
    let [old, new] = sides.map(|text| text.map(|text| text.split_inclusive([' ', '(', '^']).map(word).join("")));
    if old == new { Row::Changed(sides[0].cloned(), sides[1].cloned()) } else { Row::Changed(old, new) }
}
