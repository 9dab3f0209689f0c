//! `:outline`.

use anyhow::{Context as _, Result};
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Computation, Costs, Instruction, Module};
use tfx_ir::text::{count, elide};
use tfx_session::{Stage, StageText};
use tfx_views::text::table;
use tfx_views::{Link, Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::hlo::cost::listing::runs_text;
use crate::commands::report::Report;

const DEEPEST_INDENT: usize = 8;

#[derive(Serialize)]
struct OutlineJson<'a> {
    stage: Stage,
    computations: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    role: String,
    depth: usize,
    instructions: usize,
    /// `None` in a loop whose turns are not known.
    runs: Option<u64>,
}

pub fn outline(context: &mut Context, _: &Call) -> Result<Report> {
    let stage = context.stage().hlo_stage();
    let content = context.task.need(&StageText::plain(&context.target(), stage))?;
    let outline = OutlineJson { stage, computations: entries(content.module().context("this stage is not HLO")?) };
    context.report(|| page(&outline), || &outline)
}

/// Such as `body of while.4`.
pub fn role(computation: Computation) -> String {
    let Some(caller) = computation.callers().next() else { return "ENTRY".into() };
    let key = caller.callees().find(|(_, callee)| callee.index == computation.index).map_or("", |(key, _)| key);
    match key {
        "body" | "condition" => format!("{key} of {}", caller.name()),
        _ if caller.opcode() == "conditional" => format!("branch of {}", caller.name()),
        _ => format!("in {}", caller.name()),
    }
}

/// The entry, and under it the loops, branches and calls. Fusions and the bodies of reductions would bury them.
fn entries(module: &Module) -> Vec<Entry<'_>> {
    let runs = Costs::per_run(module).runs();
    let has_steps = |each: &Instruction| matches!(each.opcode(), "while" | "call" | "conditional" | "async-start");
    let mut is_listed = vec![false; runs.len()];
    let (mut pending, mut entries) = (Vec::from_iter(module.entry().map(|entry| (entry, 0))), Vec::new());
    while let Some((computation, depth)) = pending.pop() {
        if std::mem::replace(&mut is_listed[computation.index], true) {
            continue;
        }
        let runs = Some(runs[computation.index]).filter(|runs| !runs.is_in_open_loop).map(|runs| runs.count);
        let (name, instructions) = (computation.name(), computation.instructions().len());
        entries.push(Entry { name, role: role(computation), depth, instructions, runs });
        let callees = computation.instructions().filter(has_steps).flat_map(Instruction::callees).collect_vec();
        pending.extend(callees.into_iter().rev().map(|(_, callee)| (callee, depth + 1)));
    }
    entries
}

fn page(OutlineJson { stage, computations }: &OutlineJson) -> Page {
    let rows = computations.iter().map(|each| {
        let runs = match each.runs {
            Some(1) => String::new(),
            Some(runs) => format!("runs {} times", runs_text(runs)),
            None => "runs ? times".into(),
        };
        let indent = "  ".repeat(each.depth.min(DEEPEST_INDENT));
        [format!("{indent}{}", elide(&each.role, 32)), count(each.instructions, "instruction"), runs]
    });
    let lines = table([('<', theme::PLAIN), ('>', theme::FAINT), ('<', theme::ACCENT)], rows);
    let links = computations.iter().map(|each| Some(Link::new("node", [each.name, each.name, stage.name])));
    let mut page = Page::new("Outline");
    page.linked_section(
        format!("The computations of {stage}, less its fusions"),
        lines.into_iter().zip(links).collect(),
    );
    page
}
