//! `:collectives`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Collective, Costs};
use tfx_ir::text::{count, elide, short_magnitude, short_size, size};
use tfx_session::{SourceCosts, SourceCostsOf, Stage};
use tfx_views::text::{table, wrap};
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::hlo::cost::listing::runs_text;
use crate::commands::program_line::{LineJson, short_line};
use crate::commands::report::Report;
use crate::commands::selection::link_to_instruction;

#[derive(Serialize)]
struct CollectivesJson<'a> {
    stage: Stage,
    collectives: Vec<CollectiveJson<'a>>,
}

#[derive(Serialize)]
struct CollectiveJson<'a> {
    name: &'a str,
    kind: &'a str,
    bytes: u64,
    bytes_each: u64,
    executions: u64,
    unknown_turns: bool,
    group_size: Option<u64>,
    overlapped: Option<bool>,
    #[serde(flatten)]
    line: LineJson<'a>,
}

pub fn collectives(context: &mut Context, _: &Call) -> Result<Report> {
    let costs = context.task.need(&SourceCostsOf { target: context.target(), times: None })?;
    let all = costs.module.collectives(&Costs::per_run(&costs.module));
    let json = || {
        let each = all.iter().map(|each| CollectiveJson {
            name: each.instruction.name(),
            kind: each.kind,
            bytes: each.bytes_per_run(),
            bytes_each: each.bytes_each,
            executions: each.runs.count,
            unknown_turns: each.runs.is_in_open_loop,
            group_size: each.group_size,
            overlapped: each.is_overlapped(),
            line: (&costs.attribution.place(each.instruction).line).into(),
        });
        CollectivesJson { stage: costs.stage, collectives: each.collect() }
    };
    context.report(|| page(&all, &costs, context.most_rows(40), context.pane_width()), json)
}

fn page(all: &[Collective], costs: &SourceCosts, listed: usize, width: usize) -> Page {
    let mut page = Page::new("Collectives");
    let shown = &all[..listed.min(all.len())];
    let cells = shown.iter().map(|each| {
        let line = costs.attribution.place(each.instruction).line.as_ref();
        [
            short_size(each.bytes_per_run()),
            format!("{}{}", runs_text(each.runs.count), if each.runs.is_in_open_loop { "+" } else { "" }),
            each.kind.into(),
            each.group_size.map_or("?".into(), |size| size.to_string()),
            overlap_text(each),
            line.map_or_else(|| each.instruction.name().into(), short_line),
        ]
    });
    let heading = ["bytes", "runs", "kind", "group", "overlaps", "from"].map(String::from);
    let mut rows = [heading].into_iter().chain(cells).collect_vec();
    let taken: usize = (0..5).map(|column| 2 + rows.iter().map(|row| row[column].len()).max().unwrap_or(0)).sum();
    rows.iter_mut().for_each(|row| row[5] = elide(&row[5], width.saturating_sub(taken + 2).max(12)).into());
    let (figure, faint) = (('>', theme::PLAIN), ('>', theme::FAINT));
    let mut lines =
        table([figure, faint, ('<', theme::STRONG), figure, ('<', theme::PLAIN), ('<', theme::ACCENT)], rows);
    lines[0].style = theme::FAINT;
    let links =
        [None].into_iter().chain(shown.iter().map(|each| Some(link_to_instruction(costs.stage, each.instruction))));
    let more = (shown.len() < all.len()).then(|| format!("  and {} more, which --json lists", all.len() - shown.len()));
    let lines = lines.into_iter().zip(links).chain(more.map(|more| (Line::styled(more, theme::FAINT), None)));
    if all.is_empty() {
        page.lines.push(Line::styled("This module has no collectives.", theme::STRONG));
    } else {
        page.linked_section(summary(all), lines.collect());
    }
    let remarks = [
        (!all.is_empty()).then_some("The bytes are those of one device in one run."),
        all.iter().any(|each| each.runs.is_in_open_loop).then_some("A + marks a loop whose turns are not known."),
        all.iter()
            .any(|each| each.is_overlapped() == Some(true))
            .then_some("`overlaps` is the work that is scheduled while it runs, which may be too little to hide it."),
        (costs.stage == Stage::HLO).then_some(
            "This HLO is from before optimization, which adds the collectives of a sharded program and schedules them.",
        ),
    ];
    if remarks.iter().any(Option::is_some) {
        page.lines.push(Line::default());
        page.lines.extend(wrap(&Line::styled(remarks.into_iter().flatten().join(" "), theme::FAINT), width));
    }
    page
}

fn summary(all: &[Collective]) -> String {
    let bytes = |is_counted: fn(&&Collective) -> bool| {
        size(all.iter().filter(is_counted).map(Collective::bytes_per_run).fold(0, u64::saturating_add))
    };
    let exposed = all.iter().any(|each| each.overlap.is_some());
    let exposed = exposed.then(|| format!(", {} with no overlap", bytes(|each| each.is_overlapped() == Some(false))));
    format!("{}: {} in one run{}", count(all.len(), "collective"), bytes(|_| true), exposed.unwrap_or_default())
}

fn overlap_text(collective: &Collective) -> String {
    match collective.overlap {
        None => "?".into(),
        _ if collective.is_overlapped() == Some(false) => "nothing".into(),
        Some(work) if work.flops < work.bytes => format!("{} moved", short_size(work.bytes)),
        Some(work) => format!("{} FLOPs", short_magnitude(work.flops).trim_end()),
    }
}
