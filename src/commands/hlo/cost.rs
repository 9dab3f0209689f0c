//! `:cost`.

pub mod listing;
mod rows;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Cost, Costs, Problem, plain_shape};
use tfx_ir::text::printable;
use tfx_session::{Stage, StageText};
use tfx_views::Page;

pub use self::listing::ORDERS;
use self::listing::{Listed, Listing, MISSING, PerRun, and_more};
use self::rows::{Row, Rows};
use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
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
    #[serde(flatten)]
    rows: Rows<'a>,
    per_run: PerRun,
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
    let in_a_run = costs.in_a_run();
    let runs = in_a_run.runs();
    let unknown_loops = in_a_run.open_loops(&runs).into_iter().map(|each| each.name().into()).collect();
    let per_run = PerRun { cost: in_a_run.total(), unknown_loops };
    let (total, missing) = (costs.total(), costs.missing());
    let (partial, overflowed) = (!missing.is_empty(), total.has_overflowed());
    context.task.check()?;
    let most = (context.output != Output::Json).then_some(listing.most);
    let rows = Rows::of(module, [&costs, &in_a_run], &runs, &listing, most);
    let table = CostTable { stage, by: listing.by, total, partial, missing, overflowed, rows, per_run };
    context.report(|| page(&table, &listing), || &table)
}

/// It shows the figures of one run.
fn page(costs: &CostTable, listing: &Listing) -> Page {
    let &CostTable { stage, by, partial, ref missing, ref rows, ref per_run, .. } = costs;
    let listed = |row: &Row| Listed {
        runs: row.runs,
        name: row.name.to_string(),
        remark: match (by, row.inferred) {
            ("instruction", _) => plain_shape(row.costliest.shape()),
            (_, 0) => format!("×{}", row.instructions),
            (_, inferred) => format!("×{}, {inferred} inferred", row.instructions),
        },
        link: link_to_instruction(stage, row.costliest),
    };
    let mut lines = listing.lines(&rows.kept, |row| row.per_run, listed, per_run.cost);
    lines.extend(and_more(rows.count, listing.most).map(|line| (line, None)));
    let mut page = listing.page(stage.name, partial, per_run.cost, lines);
    let lines =
        missing.iter().take(MISSING_LISTED).map(|each| format!("  line {}: {}", each.line, printable(&each.message)));
    page.section(MISSING, lines.map(Line::from).chain(and_more(missing.len(), MISSING_LISTED)).collect());
    let remarks = [
        rows.has_inferred.then(|| "An inferred instruction names no op, and has that of a neighbour.".into()),
        Some("The figures are for one run. `:cost opcode`, `op` or `line` groups, and `bytes` sorts.".into()),
    ];
    page.remark(per_run.remarks("custom call").chain(remarks.into_iter().flatten()).join(" "));
    page
}
