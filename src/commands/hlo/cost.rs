//! `:cost`.

use std::cmp::Reverse;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Cost, Costs, Instruction, Problem};
use tfx_ir::text::{count, elide, magnitude, printable, size};
use tfx_model::without_calls;
use tfx_session::{Stage, StageText, figure_text, flops_text};
use tfx_views::text::{bar, table};
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_instruction;

pub const GROUPINGS: [&str; 4] = ["instruction", "opcode", "op", "line"];
pub const ORDERS: [&str; 2] = ["flops", "bytes"];

/// The page has no more rows than this. The JSON has all.
const LISTED: usize = 40;

/// Nor more than this many of the things that are missing.
const MISSING_LISTED: usize = 10;

/// What the rows are sorted by.
type Measure = fn(&Cost) -> u64;

#[derive(Serialize)]
struct CostTable<'a> {
    stage: Stage,
    by: &'a str,
    total: Cost,
    partial: bool,
    missing: Vec<Problem>,
    overflowed: bool,
    rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    cost: Cost,
    name: String,
    instructions: usize,
    /// How many of them have their source op from a neighbour.
    inferred: usize,
    #[serde(skip)]
    costliest: Instruction<'a>,
}

pub fn cost(context: &mut Context, call: &Call) -> Result<Report> {
    let mut by = GROUPINGS[0];
    let mut measure: Measure = |cost| cost.flops;
    for word in call.arguments {
        match word.as_str() {
            "flops" => measure = |cost| cost.flops,
            "bytes" => measure = |cost| cost.bytes,
            word if GROUPINGS.contains(&word) => by = word,
            _ => bail!("`:cost` groups by instruction, opcode, op or line, and sorts by flops or bytes, not `{word}`"),
        }
    }
    let stage = context.stage().hlo_stage();
    let content = context.task.need(&StageText::plain(&context.target(), stage))?;
    let module = content.module().context("this stage is not HLO")?;
    if let Some(problem) = module.unread() {
        bail!("the cost would be wrong, since line {} is not read: {}", problem.line, problem.message);
    }
    let costs = Costs::of(module);
    context.task.check()?;
    let (total, missing) = (costs.total(), costs.missing());
    let (partial, overflowed) = (!missing.is_empty(), total.has_overflowed());
    let table = CostTable { stage, by, total, partial, missing, overflowed, rows: rows(&costs, by, measure) };
    context.report(|| page(&table, measure), || &table)
}

fn rows<'m>(costs: &Costs<'m>, by: &str, measure: Measure) -> Vec<Row<'m>> {
    let source_ops = if by == "op" { costs.source_ops() } else { Vec::new() };
    let source_op = |each: &Instruction| source_ops.get(each.index).copied().flatten();
    let key = |(each, _): &(Instruction, Cost)| match by {
        "instruction" => each.name().to_owned(),
        "opcode" => each.opcode().into(),
        "op" => source_op(each).map_or("(no source op)".into(), |op| without_calls(op.name)),
        _ => each.source().map_or("(no source line)".into(), |source| source.to_string()),
    };
    let parts = costs.parts(by != "instruction").into_iter().filter(|(_, cost)| *cost != Cost::default());
    let rows = parts.into_group_map_by(key).into_iter().filter_map(|(name, parts)| {
        let costliest = parts.iter().max_by_key(|(_, cost)| measure(cost))?.0;
        let inferred = parts.iter().filter(|(each, _)| source_op(each).is_some_and(|op| op.is_inferred)).count();
        Some(Row {
            name,
            inferred,
            cost: parts.iter().map(|(_, cost)| *cost).sum(),
            instructions: parts.len(),
            costliest,
        })
    });
    let rank = |row: &Row| Reverse((measure(&row.cost), row.cost.opaque_calls, row.cost.bytes));
    rows.sorted_unstable_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.name.cmp(&b.name))).collect()
}

fn page(costs: &CostTable, measure: Measure) -> Page {
    let &CostTable { stage, by, total, partial, ref missing, overflowed, ref rows } = costs;
    let cells = rows.iter().take(LISTED).map(|row| {
        [
            flops_text(row.cost),
            figure_text(row.cost.bytes, size),
            bar(measure(&row.cost) as f64 / measure(&total).max(1) as f64, 8),
            elide(&row.name, 48).into(),
            if by == "instruction" {
                elide(row.costliest.shape(), 26).into()
            } else if row.inferred > 0 {
                format!("×{}, {} inferred", row.instructions, row.inferred)
            } else {
                format!("×{}", row.instructions)
            },
        ]
    });
    let heading = ["FLOPs", "bytes", "", by, ""].map(String::from);
    let mut lines = table(
        [('>', theme::PLAIN), ('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN), ('<', theme::FAINT)],
        [heading].into_iter().chain(cells),
    );
    lines[0].style = theme::FAINT;
    let links = [None].into_iter().chain(rows.iter().map(|row| Some(link_to_instruction(stage, row.costliest))));
    let mut lines = lines.into_iter().zip(links).collect_vec();
    lines.extend((rows.len() > LISTED).then(|| {
        (Line::styled(format!("  and {} more, which --json lists", rows.len() - LISTED), theme::FAINT), None)
    }));
    let mut page = Page::new("Cost");
    page.linked_section(
        format!(
            "{stage}{}: {} FLOPs, {} transcendentals, {} read and written",
            if partial { ", partial" } else { "" },
            flops_text(total),
            figure_text(total.transcendentals, magnitude),
            figure_text(total.bytes, size)
        ),
        lines,
    );
    if partial {
        let listed = missing.iter().take(MISSING_LISTED);
        let mut lines =
            listed.map(|each| format!("  line {}: {}", each.line, printable(&each.message)).into()).collect_vec();
        let more = missing.len() - lines.len();
        lines.extend((more > 0).then(|| Line::styled(format!("  and {more} more, which --json lists"), theme::FAINT)));
        page.section("Missing from these figures", lines);
    }
    let remarks = [
        overflowed.then(|| "The count overflowed, so each figure that says `over` is too small.".into()),
        (total.opaque_calls > 0)
            .then(|| format!("The arithmetic of {} is unknown.", count(total.opaque_calls as usize, "custom call"))),
        rows.iter()
            .any(|row| row.inferred > 0)
            .then(|| "An inferred instruction names no op, and has that of a neighbour.".into()),
        Some("A loop's body counts once. `:cost opcode`, `op` or `line` groups, and `bytes` sorts.".into()),
    ];
    page.remark(remarks.into_iter().flatten().join(" "));
    page
}
