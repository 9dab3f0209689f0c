//! `:cost`.

use std::cmp::Reverse;

use anyhow::{Context as _, Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Cost, Costs, Instruction, Problem, Runs, plain_shape};
use tfx_ir::text::{count, elide, magnitude, printable, size};
use tfx_model::{some_of, without_calls};
use tfx_session::{Stage, StageText, figure_text, flops_text};
use tfx_views::text::{bar, table};
use tfx_views::{Link, Page, PageKey, theme};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::Report;
use crate::commands::selection::link_to_instruction;

pub const GROUPINGS: [&str; 4] = ["instruction", "opcode", "op", "line"];
pub const ORDERS: [&str; 2] = ["flops", "bytes"];

/// The page has no more rows than this. The JSON has all.
const LISTED: usize = 40;
const LISTED_ON_SCREEN: usize = 10_000;

const PRINTED_WIDTH: usize = 110;

/// What the figures and the bar take of a row.
const FIGURES_WIDTH: usize = 36;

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
    per_run: PerRun<'a>,
}

/// With a loop's body once for each turn.
#[derive(Serialize)]
struct PerRun<'a> {
    #[serde(flatten)]
    cost: Cost,
    /// The loops whose number of turns is not known, and whose bodies count once.
    unknown_loops: Vec<&'a str>,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    cost: Cost,
    name: String,
    instructions: usize,
    /// How many of them have their source op from a neighbour.
    inferred: usize,
    per_run: Cost,
    /// How often its costliest instruction runs.
    #[serde(skip)]
    runs: Runs,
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
    // Most modules cost the same either way, and counting a large one takes a while.
    let differs = module.instructions().any(|each| matches!(each.opcode(), "while" | "custom-call"));
    let in_a_run = differs.then(|| Costs::per_run(module));
    let in_a_run = in_a_run.as_ref().unwrap_or(&costs);
    let runs = in_a_run.runs();
    let unknown_loops = in_a_run.open_loops(&runs).into_iter().map(Instruction::name).collect();
    let per_run = PerRun { cost: in_a_run.total(), unknown_loops };
    let (total, missing) = (costs.total(), costs.missing());
    let (partial, overflowed) = (!missing.is_empty(), total.has_overflowed());
    let rows = rows([&costs, in_a_run], &runs, by, measure);
    let table = CostTable { stage, by, total, partial, missing, overflowed, rows, per_run };
    let is_by_bytes =
        call.arguments.iter().rfind(|word| ORDERS.contains(&word.as_str())).is_some_and(|word| word == ORDERS[1]);
    let shown = || {
        let listed = if context.output == Output::Screen { LISTED_ON_SCREEN } else { LISTED };
        let next_grouping = GROUPINGS.into_iter().cycle().skip_while(|each| *each != by).nth(1).unwrap_or(by);
        let [order, other_order] = [is_by_bytes, !is_by_bytes].map(|index| ORDERS[usize::from(index)]);
        let actions = vec![
            (PageKey::Sort, Link::new("cost", [by, other_order])),
            (PageKey::Group, Link::new("cost", [next_grouping, order])),
        ];
        Page { actions, ..page(&table, measure, listed, context.view.pane_width.unwrap_or(PRINTED_WIDTH)) }
    };
    context.report(shown, || &table)
}

/// In the order of XLA's own count.
fn rows<'m>([costs, in_a_run]: [&Costs<'m>; 2], runs: &[Runs], by: &str, measure: Measure) -> Vec<Row<'m>> {
    let lenders = if by == "op" { costs.lenders(|each| each.metadata("op_name").is_some()) } else { Vec::new() };
    let lender = |each: &Instruction| lenders.get(each.index).copied().flatten();
    let key = |(each, _): &(Instruction, [Cost; 2])| match by {
        "instruction" => each.name().to_owned(),
        "opcode" => each.opcode().into(),
        "op" => lender(each)
            .and_then(|op| op.instruction.metadata("op_name"))
            .map_or("(no source op)".into(), without_calls),
        _ => each.source().map_or("(no source line)".into(), |source| source.to_string()),
    };
    let parts =
        |costs: &Costs<'m>| costs.parts(by != "instruction").into_iter().filter(|(_, cost)| *cost != Cost::default());
    // The two can take different branches of a conditional.
    let mut both: IndexMap<usize, (Instruction, [Cost; 2])> =
        parts(costs).map(|(each, cost)| (each.index, (each, [cost; 2]))).collect();
    if !std::ptr::eq(costs, in_a_run) {
        both.values_mut().for_each(|(_, [_, per_run])| *per_run = Cost::default());
        for (each, cost) in parts(in_a_run) {
            both.entry(each.index).or_insert((each, Default::default())).1[1] = cost;
        }
    }
    let rows = both.into_values().into_group_map_by(key).into_iter().filter_map(|(name, parts)| {
        let costliest = parts.iter().max_by_key(|(_, [_, per_run])| measure(per_run))?.0;
        let runs_of = |each: &Instruction| runs[each.computation().index];
        let is_in_open_loop = parts.iter().any(|(each, _)| runs_of(each).is_in_open_loop);
        let [cost, per_run] = [0, 1].map(|way| parts.iter().map(|(_, costs)| costs[way]).sum());
        Some(Row {
            name,
            inferred: parts.iter().filter(|(each, _)| lender(each).is_some_and(|op| op.is_inferred)).count(),
            cost,
            per_run,
            instructions: parts.len(),
            runs: Runs { is_in_open_loop, ..runs_of(&costliest) },
            costliest,
        })
    });
    rows.sorted_unstable_by(|a, b| rank(a.cost, measure).cmp(&rank(b.cost, measure)).then_with(|| a.name.cmp(&b.name)))
        .collect()
}

fn rank(cost: Cost, measure: Measure) -> impl Ord {
    Reverse((measure(&cost), cost.opaque_calls, cost.bytes))
}

/// It shows the figures of one run.
fn page(costs: &CostTable, measure: Measure, most: usize, width: usize) -> Page {
    let &CostTable { stage, by, partial, ref missing, ref rows, ref per_run, .. } = costs;
    let (total, overflowed) = (per_run.cost, per_run.cost.has_overflowed());
    let listed = rows.iter().enumerate().k_smallest_by_key(most, |&(place, row)| (rank(row.per_run, measure), place));
    let listed = listed.map(|(_, row)| row).collect_vec();
    let cells = listed.iter().map(|row| {
        let remark = match (by, row.inferred) {
            ("instruction", _) => plain_shape(row.costliest.shape()),
            (_, 0) => format!("×{}", row.instructions),
            (_, inferred) => format!("×{}, {inferred} inferred", row.instructions),
        };
        let runs = match row.runs {
            Runs { is_in_open_loop: true, .. } => "?".into(),
            Runs { count: count @ 2.., .. } if by == "instruction" => count.to_string(),
            _ => String::new(),
        };
        [
            flops_text(row.per_run),
            figure_text(row.per_run.bytes, size),
            runs,
            bar(measure(&row.per_run) as f64 / measure(&total).max(1) as f64, 8),
            // A name gives way to the dimensions.
            elide(&row.name, width.saturating_sub(FIGURES_WIDTH + remark.len().max(16)).clamp(12, 48)).into(),
            remark,
        ]
    });
    let cells = cells.collect_vec();
    let runs = if cells.iter().any(|[_, _, runs, ..]| !runs.is_empty()) { "runs" } else { "" };
    let heading = ["FLOPs", "bytes", runs, "", by, ""].map(String::from);
    let mut lines = table(
        [
            ('>', theme::PLAIN),
            ('>', theme::PLAIN),
            ('>', theme::FAINT),
            ('<', theme::ACCENT),
            ('<', theme::PLAIN),
            ('<', theme::FAINT),
        ],
        [heading].into_iter().chain(cells),
    );
    lines[0].style = theme::FAINT;
    let links = [None].into_iter().chain(listed.iter().map(|row| Some(link_to_instruction(stage, row.costliest))));
    let mut lines = lines.into_iter().zip(links).collect_vec();
    lines.extend(
        (rows.len() > most).then(|| {
            (Line::styled(format!("  and {} more, which --json lists", rows.len() - most), theme::FAINT), None)
        }),
    );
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
        (!per_run.unknown_loops.is_empty()).then(|| {
            let loops = some_of(per_run.unknown_loops.iter().copied());
            format!("A ? marks what is in a loop whose turns are not known, and so counts as one turn: {loops}.")
        }),
        rows.iter()
            .any(|row| row.inferred > 0)
            .then(|| "An inferred instruction names no op, and has that of a neighbour.".into()),
        Some("The figures are for one run. `:cost opcode`, `op` or `line` groups, and `bytes` sorts.".into()),
    ];
    page.remark(remarks.into_iter().flatten().join(" "));
    page
}
