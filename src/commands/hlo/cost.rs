//! `:cost`.

pub mod listing;

use anyhow::{Context as _, Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Cost, Costs, Instruction, Problem, Runs, plain_shape};
use tfx_ir::text::printable;
use tfx_model::without_calls;
use tfx_session::{Stage, StageText};
use tfx_views::Page;

pub use self::listing::ORDERS;
use self::listing::{Listed, Listing, MISSING, PerRun, and_more};
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_instruction;

pub const GROUPINGS: [&str; 4] = ["instruction", "opcode", "op", "line"];

/// The page lists no more than this many of the things that are missing.
const MISSING_LISTED: usize = 10;

#[derive(Serialize)]
struct CostTable<'a> {
    stage: Stage,
    by: &'a str,
    total: Cost,
    partial: bool,
    missing: Vec<Problem>,
    overflowed: bool,
    rows: Vec<Row<'a>>,
    per_run: PerRun,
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
    let listing = Listing::asked(context, call, &GROUPINGS)?;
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
    let unknown_loops = in_a_run.open_loops(&runs).into_iter().map(|each| each.name().into()).collect();
    let per_run = PerRun { cost: in_a_run.total(), unknown_loops };
    let (total, missing) = (costs.total(), costs.missing());
    let (partial, overflowed) = (!missing.is_empty(), total.has_overflowed());
    let rows = rows([&costs, in_a_run], &runs, &listing);
    let table = CostTable { stage, by: listing.by, total, partial, missing, overflowed, rows, per_run };
    context.report(|| page(&table, &listing), || &table)
}

/// In the order of XLA's own count.
fn rows<'m>([costs, in_a_run]: [&Costs<'m>; 2], runs: &[Runs], listing: &Listing) -> Vec<Row<'m>> {
    let by = listing.by;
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
        let costliest = parts.iter().max_by_key(|(_, [_, per_run])| listing.measure(*per_run))?.0;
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
    rows.sorted_unstable_by(|a, b| listing.rank(a.cost).cmp(&listing.rank(b.cost)).then_with(|| a.name.cmp(&b.name)))
        .collect()
}

/// It shows the figures of one run.
fn page(costs: &CostTable, listing: &Listing) -> Page {
    let &CostTable { stage, by, partial, ref missing, ref rows, ref per_run, .. } = costs;
    let listed = |row: &Row| Listed {
        runs: row.runs,
        name: row.name.clone(),
        remark: match (by, row.inferred) {
            ("instruction", _) => plain_shape(row.costliest.shape()),
            (_, 0) => format!("×{}", row.instructions),
            (_, inferred) => format!("×{}, {inferred} inferred", row.instructions),
        },
        link: link_to_instruction(stage, row.costliest),
    };
    let lines = listing.lines(rows, |row| row.per_run, listed, per_run.cost);
    let mut page = listing.page(stage.name, partial, per_run.cost, lines);
    let lines =
        missing.iter().take(MISSING_LISTED).map(|each| format!("  line {}: {}", each.line, printable(&each.message)));
    page.section(MISSING, lines.map(Line::from).chain(and_more(missing.len(), MISSING_LISTED)).collect());
    let remarks = [
        rows.iter()
            .any(|row| row.inferred > 0)
            .then(|| "An inferred instruction names no op, and has that of a neighbour.".into()),
        Some("The figures are for one run. `:cost opcode`, `op` or `line` groups, and `bytes` sorts.".into()),
    ];
    page.remark(per_run.remarks("custom call").chain(remarks.into_iter().flatten()).join(" "));
    page
}
