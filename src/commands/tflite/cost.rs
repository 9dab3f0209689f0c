//! `:cost`.

use std::cmp::Reverse;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Cost, Runs, sum};
use tfx_ir::text::{count, magnitude, printable};
use tfx_model::some_of;
use tfx_session::{Stage, SubgraphRef};
use tfx_tflite::{Calls, Gap, Model, Tensor, converter_count, converter_rule, cost_of, gap_in};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use super::places::{Place, Places};
use super::sizes;
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::hlo::cost::GROUPINGS;
use crate::commands::hlo::cost::listing::{Lines, Listed, Listing, MISSING, PerRun};
use crate::commands::report::Report;

/// The page explains no more differences from the converter's count than these. The JSON has all.
const DIFFERENCES_LISTED: usize = 3;

/// The fields are those of `:cost` for HLO, and the last two.
#[derive(Serialize)]
struct CostTable<'a> {
    stage: Stage,
    by: &'a str,
    total: Cost,
    partial: bool,
    missing: Vec<Missing>,
    overflowed: bool,
    rows: Vec<Row>,
    per_run: PerRun,
    converter: Converter,
    sizes_unused: bool,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    cost: Cost,
    name: String,
    instructions: usize,
    per_run: Cost,
    converter: Option<u64>,
    #[serde(skip)]
    runs: Runs,
    #[serde(skip)]
    costliest: Place,
}

#[derive(Serialize)]
struct Missing {
    message: String,
    ops: Vec<String>,
    #[serde(skip)]
    first: Place,
}

#[derive(Serialize)]
struct Converter {
    /// For the whole file, with each subgraph once.
    count: Option<u64>,
    /// These add up to `count` less the FLOPs of one run.
    differences: Vec<Difference>,
}

#[derive(Serialize)]
struct Difference {
    name: String,
    by: i64,
    reason: &'static str,
}

/// An op that runs.
struct Part {
    place: Place,
    cost: Cost,
    runs: Runs,
    converter: Option<u64>,
}

impl Part {
    fn per_run(&self) -> Cost {
        self.cost.times(self.runs.count)
    }
}

pub fn cost(context: &mut Context, call: &Call, shown: &SubgraphRef) -> Result<Report> {
    // The file knows of no lines.
    let listing = Listing::asked(context, call, &GROUPINGS[..3])?;
    let (model, places) = (&*shown.model, Places::around(shown));
    let calls = Calls::from(model, shown.index);
    let parts = parts(model, &calls);
    context.task.check()?;
    let total: Cost = parts.iter().map(|part| part.cost).sum();
    let unknown_loops = calls.open_loops.iter().map(|&place| places.name(place)).collect();
    let per_run = PerRun { cost: parts.iter().map(Part::per_run).sum(), unknown_loops };
    let missing = missing(model, &parts, &places);
    let on_sizes = sizes::if_unused(shown);
    let table = CostTable {
        stage: Stage::TFLITE,
        by: listing.by,
        total,
        partial: !missing.is_empty(),
        missing,
        overflowed: total.has_overflowed(),
        rows: rows(model, &parts, &places, &listing),
        converter: converter(model, &parts, per_run.cost),
        per_run,
        sizes_unused: !on_sizes.is_empty(),
    };
    context.report(|| page(&table, &shown.name, calls.has_branches, &places, &listing, on_sizes), || &table)
}

fn parts(model: &Model, calls: &Calls) -> Vec<Part> {
    let reached = calls.runs.iter().enumerate().filter_map(|(index, runs)| Some((index, (*runs)?)));
    let parts = reached.flat_map(|(index, runs)| {
        let subgraph = &model.subgraphs[index];
        subgraph.ops.iter().enumerate().map(move |(at, op)| Part {
            place: (index, at),
            cost: cost_of(subgraph, op),
            runs,
            converter: converter_count(subgraph, op),
        })
    });
    parts.collect()
}

fn code(model: &Model, (subgraph, op): Place) -> &str {
    &model.subgraphs[subgraph].ops[op].code
}

fn all_of(counts: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    counts.collect::<Option<Vec<_>>>().map(sum)
}

fn rows(model: &Model, parts: &[Part], places: &Places, listing: &Listing) -> Vec<Row> {
    let mut groups = IndexMap::<String, Vec<&Part>>::new();
    for part in parts.iter().filter(|part| part.cost != Cost::default()) {
        let name = match listing.by {
            "instruction" => places.name(part.place),
            "opcode" => code(model, part.place).into(),
            _ => places.origin(part.place).unwrap_or("(no source op)").into(),
        };
        groups.entry(name).or_default().push(part);
    }
    let rows = groups.into_iter().filter_map(|(name, parts)| {
        let costliest = parts.iter().max_by_key(|part| listing.measure(part.per_run()))?;
        Some(Row {
            name,
            cost: parts.iter().map(|part| part.cost).sum(),
            per_run: parts.iter().map(|part| part.per_run()).sum(),
            converter: all_of(parts.iter().map(|part| part.converter)),
            instructions: parts.len(),
            runs: Runs { is_in_open_loop: parts.iter().any(|part| part.runs.is_in_open_loop), ..costliest.runs },
            costliest: costliest.place,
        })
    });
    rows.sorted_by_key(|row| listing.rank(row.cost)).collect()
}

fn missing(model: &Model, parts: &[Part], places: &Places) -> Vec<Missing> {
    let gaps = parts.iter().filter_map(|&Part { place, .. }| {
        let subgraph = &model.subgraphs[place.0];
        Some((gap_in(subgraph, &subgraph.ops[place.1])?, place))
    });
    let each = gaps.into_group_map().into_iter().sorted().map(|(gap, ops)| {
        let codes = some_of(ops.iter().map(|&place| code(model, place)).unique());
        let number = count(ops.len(), "op");
        let message = match gap {
            Gap::Custom => format!("tfx cannot see into a custom or Flex op: {codes}."),
            Gap::NoRule => format!("tfx has no rule for {codes}."),
            Gap::OpenSize => format!(
                "A size is open in {number}, and counts as the file starts with it, mostly as 1. A model that is \
                converted with fixed sizes has whole figures."
            ),
        };
        Missing { message, first: ops[0], ops: ops.into_iter().map(|place| places.name(place)).collect() }
    });
    each.collect()
}

fn converter(model: &Model, parts: &[Part], per_run: Cost) -> Converter {
    let counts = model.subgraphs.iter().flat_map(|each| each.ops.iter().map(|op| converter_count(each, op)));
    let Some(whole) = all_of(counts) else { return Converter { count: None, differences: Vec::new() } };
    let totals = |parts: &[&Part]| {
        [sum(parts.iter().filter_map(|part| part.converter)), sum(parts.iter().map(|part| part.cost.flops))]
    };
    let difference = |name: &str, more: u64, less: u64, reason| {
        let by = (i128::from(more) - i128::from(less)).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Difference { name: name.into(), by, reason }
    };
    let by_code = parts.iter().into_group_map_by(|part| code(model, part.place)).into_iter().map(|(code, parts)| {
        let [counted, flops] = totals(&parts);
        difference(code, counted, flops, converter_rule(code, counted))
    });
    let [counted, flops] = totals(&parts.iter().collect_vec());
    let others = [
        difference("a loop or a call", flops, per_run.flops, "counts once"),
        difference("the rest of the file", whole, counted, "counts too"),
    ];
    let differences = by_code.chain(others).filter(|each| each.by != 0);
    let differences = differences.sorted_by_key(|each| (Reverse(each.by.unsigned_abs()), each.name.clone()));
    Converter { count: Some(whole), differences: differences.collect() }
}

fn converter_lines(Converter { count, differences }: &Converter) -> Lines {
    let heading = match count.map(magnitude) {
        None => "The converter gives no count, since a size is open.".into(),
        Some(count) if differences.is_empty() => format!("The converter counts {count} too."),
        Some(count) => format!("The converter counts {count}, since by its rules:"),
    };
    let signed = |by: i64| format!("  {}{}", if by < 0 { '-' } else { '+' }, magnitude(by.unsigned_abs()));
    let (listed, rest) = differences.split_at(differences.len().min(DIFFERENCES_LISTED));
    let rest = rest.iter().map(|each| each.by).reduce(i64::saturating_add);
    let cells = listed.iter().map(|each| [signed(each.by), format!("{} {}", each.name, each.reason)]);
    let reasons =
        table([('>', theme::FAINT), ('<', theme::FAINT)], cells.chain(rest.map(|by| [signed(by), "all else".into()])));
    let lines = [format!("  {heading}").into()].into_iter().chain(reasons).chain([Line::default()]);
    lines.map(|line| (line, None)).collect()
}

fn page(
    costs: &CostTable,
    name: &str,
    has_branches: bool,
    places: &Places,
    listing: &Listing,
    on_sizes: Vec<Line<'static>>,
) -> Page {
    let listed = |row: &Row| Listed {
        runs: row.runs,
        name: row.name.clone(),
        remark: match costs.by {
            "instruction" => places.result(row.costliest).map(Tensor::type_text).unwrap_or_default(),
            _ => format!("×{}", row.instructions),
        },
        link: places.link(row.costliest),
    };
    let total = costs.per_run.cost;
    let on_sizes = on_sizes.into_iter().map(|line| (line, None)).collect();
    let lines =
        [on_sizes, converter_lines(&costs.converter), listing.lines(&costs.rows, |row| row.per_run, listed, total)];
    let mut page = listing.page(name, costs.partial, total, lines.concat());
    let missing = costs.missing.iter();
    let missing = missing.map(|each| (format!("  {}", printable(&each.message)).into(), Some(places.link(each.first))));
    page.linked_section(MISSING, missing.collect());
    let remarks = [
        has_branches.then_some("Of an op's branches, the costliest counts."),
        Some("The figures are for one run, and an op on integers counts as one on floats does."),
        Some("`:cost opcode` or `op` groups, and `bytes` sorts."),
    ];
    let remarks = costs.per_run.remarks("custom op").chain(remarks.into_iter().flatten().map(Into::into)).join(" ");
    page.remark(printable(&remarks));
    page
}
