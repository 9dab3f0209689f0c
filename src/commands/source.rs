//! `:source`, and the page that describes one line of it.

use anyhow::{Context as _, Result};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_hlo::{Cost, Instruction, Phase};
use tfx_ir::text::{SOURCE_DIVIDER, count, elide, magnitude, printable, short_magnitude, short_size, short_time, size};
use tfx_session::{Content, Listing, Measure, PHASE_MARKS, SourceCosts, SourceRow, Stage, Work, at_least_text};
use tfx_views::text::table;
use tfx_views::{Page, highlight, theme};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::hlo::cost::listing::runs_text;
use crate::commands::report::{Body, Report};
use crate::commands::selection::link_to_instruction;
use crate::commands::share;
use crate::view_state::Jump;

const RANKED: usize = 10;

/// Of the lines with no work, those this close to one with work are printed.
const CONTEXT_LINES: usize = 2;

const INSTRUCTIONS_LISTED: usize = 200;

#[derive(Serialize)]
struct SourceJson<'a> {
    module: &'a str,
    stage: Stage,
    total: WorkJson,
    lines: Vec<LineJson<'a>>,
}

#[derive(Serialize)]
struct LineJson<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
    #[serde(flatten)]
    work: WorkJson,
    scopes: Vec<ScopeJson<'a>>,
}

#[derive(Serialize)]
struct ScopeJson<'a> {
    scope: &'a str,
    #[serde(flatten)]
    work: WorkJson,
}

#[derive(Serialize)]
struct WorkJson {
    flops: u64,
    bytes: u64,
    peak_bytes: Option<u64>,
    nanos: Option<u64>,
    forward: PhaseJson,
    backward: PhaseJson,
    recomputed: PhaseJson,
    unknown_turns: bool,
    opaque_calls: u64,
}

#[derive(Serialize)]
struct PhaseJson {
    flops: u64,
    bytes: u64,
}

pub fn source(context: &mut Context, call: &Call) -> Result<Report> {
    let is_screen = context.output == Output::Screen;
    if is_screen && call.get(0).is_none() {
        context.choose_stage(Stage::SOURCE);
        return Ok(Body::InPane.into());
    }
    let choices =
        if is_screen { context.choices.clone() } else { context.choices.clone().on_main_unit(context.task)? };
    let (target, mut view) = (choices.target(), context.view.clone());
    view.measured.take_if(|_| target != context.target());
    let content = view.whole_text(context.task, &target, Stage::SOURCE)?;
    let listing = content.listing().context("this stage lists no source")?;
    let json = || json(&choices.unit().name, &listing.costs);
    let Some(place) = call.get(0) else {
        return context.report(|| page(&choices.unit().short_name, &content, listing), json);
    };
    let line = place.rsplit_once(':').and_then(|(file, number)| listing.find(file, number.parse().ok()?));
    let line = line.with_context(|| {
        format!("`{place}` has no work here. `:source` lists the lines that have, such as train.py:12")
    })?;
    if !is_screen {
        return context.report(|| line_page(listing, line), json);
    }
    let selected = view.selection(context.task, &target, Stage::SOURCE)?;
    let selected = content.node_on(line).map(|node| selected.with(node));
    context.choose_stage(Stage::SOURCE);
    context.change_view(move |view| {
        selected.iter().for_each(|selected| view.select(selected));
        view.jump = Some(Jump { stage: Stage::SOURCE, pass: view.pass, line, column: 0 });
    });
    Ok(Body::InPane.into())
}

fn json<'a>(module: &'a str, costs: &'a SourceCosts) -> SourceJson<'a> {
    let work = |work: &Work| {
        let (cost, phase) = (work.cost(), |phase| work.cost_in(phase));
        let [forward, backward, recomputed] =
            Phase::ALL.map(phase).map(|cost| PhaseJson { flops: cost.flops, bytes: cost.bytes });
        WorkJson {
            flops: cost.flops,
            bytes: cost.bytes,
            peak_bytes: costs.has_peak.then_some(work.peak_bytes),
            nanos: costs.times.is_some().then(|| work.nanos()),
            forward,
            backward,
            recomputed,
            unknown_turns: work.is_in_open_loop,
            opaque_calls: cost.opaque_calls,
        }
    };
    let lines = costs.lines.iter().map(|each| LineJson {
        file: each.line.as_ref().map(|line| line.file.as_str()),
        line: each.line.as_ref().map(|line| line.line),
        work: work(&each.work),
        scopes: each.scopes.iter().map(|(scope, each)| ScopeJson { scope, work: work(each) }).collect(),
    });
    SourceJson { module, stage: costs.stage, total: work(&costs.total), lines: lines.collect() }
}

/// Empty where nothing was measured.
fn time(costs: &SourceCosts, nanos: u64) -> String {
    if costs.times.is_some() && nanos > 0 { short_time(nanos) } else { String::new() }
}

fn flops(work: &Work) -> String {
    at_least_text(work, work.cost().flops, work.cost().is_whole(), magnitude)
}

fn bytes(work: &Work) -> String {
    at_least_text(work, work.cost().bytes, work.cost().uncounted == 0, size)
}

fn share(work: &Work, Listing { costs, measure, .. }: &Listing) -> String {
    share::percent(share::share(work.figure(*measure), costs.total.figure(*measure)))
}

/// Those that the run has, if it has more than one.
fn phases(costs: &SourceCosts) -> Vec<Phase> {
    let all = Phase::ALL.into_iter().filter(|&phase| costs.total.cost_in(phase) != Cost::default());
    Some(all.collect_vec()).filter(|all| all.len() > 1).unwrap_or_default()
}

fn page(name: &str, content: &Content, listing: &Listing) -> Page {
    let (costs, ranked) = (&listing.costs, &listing.ranked);
    let phases = phases(costs);
    let if_shown = |is_shown: bool, text: String| if is_shown { text } else { String::new() };
    let cells = |row: &SourceRow| {
        let [forward, backward, recomputed] =
            Phase::ALL.map(|phase| if_shown(phases.contains(&phase), magnitude(row.work.cost_in(phase).flops)));
        let name = elide(&row.name, 48).into_owned();
        [
            share(&row.work, listing),
            time(costs, row.work.nanos()),
            flops(&row.work),
            forward,
            backward,
            recomputed,
            bytes(&row.work),
            name,
        ]
    };
    let [forward, backward, recomputed] =
        Phase::ALL.map(|phase| if_shown(phases.contains(&phase), phase.name().into()));
    let heading = [
        String::new(),
        if_shown(costs.times.is_some(), "time".into()),
        "FLOPs".into(),
        forward,
        backward,
        recomputed,
        "bytes".into(),
        String::new(),
    ];
    let rows = ranked.iter().take(RANKED).filter_map(|&line| listing.row(line)).map(cells);
    let (figure, faint) = (('>', theme::PLAIN), ('>', theme::FAINT));
    let layout = [('>', theme::ACCENT), figure, figure, faint, faint, faint, figure, ('<', theme::STRONG)];
    let mut lines = table(layout, [heading].into_iter().chain(rows));
    lines[0].style = theme::FAINT;

    let mut page = Page::new("Source");
    page.section(
        format!("{name}, in one run: {} FLOPs, {} read and written", flops(&costs.total), bytes(&costs.total)),
        lines,
    );
    page.lines.push(Line::default());
    let is_printed = |&line: &usize| {
        let mut near = line.saturating_sub(CONTEXT_LINES)..=line + CONTEXT_LINES;
        !content.document.line(line).contains(SOURCE_DIVIDER.trim_end()) || near.any(|line| listing.row(line).is_some())
    };
    let mut next = 0;
    for line in (0..content.document.line_count()).filter(is_printed) {
        let text = printable(content.document.line(line));
        page.lines
            .extend((line > next && !text.is_empty()).then(|| Line::styled(format!("{:>24}", "⋮"), theme::FAINT)));
        let coloured = highlight(content.document.grammar_of(line), &text).spans.into_iter();
        page.lines.push(coloured.map(|span| Span::styled(span.content.into_owned(), span.style)).collect());
        next = line + 1;
    }
    if let Some(remark) = remarks(costs).reduce(|all, next| format!("{all} {next}")) {
        page.remark(remark);
    }
    // The ranking has scrolled off a small screen by now.
    if let Some(first) = ranked.first().and_then(|&line| listing.row(line)) {
        page.remark(format!("The costliest is {}, with {}.", printable(&first.name), share(&first.work, listing)));
    }
    page
}

/// What a reader must know to trust the figures.
fn remarks(costs: &SourceCosts) -> impl Iterator<Item = String> {
    let total = costs.total.cost();
    let has_lines = costs.lines.iter().any(|each| each.line.is_some());
    let remarks = [
        costs
            .total
            .is_in_open_loop
            .then(|| "A + marks work in a loop whose turns are not known, which counts as one turn.".into()),
        (!total.is_whole())
            .then(|| "A + marks a line with a custom call, or other arithmetic that cannot be counted.".into()),
        (costs.stage != Stage::HLO && costs.module.device_count() > 1)
            .then(|| format!("These are the figures of one device, and {} run it.", costs.module.device_count())),
        costs.times.as_ref().map(|times| match times.runs {
            Some(_) => "A time is the sum over a line's kernels, which can run side by side.".into(),
            None => "The times are those of the whole profile, which does not tell its number of runs.".into(),
        }),
        (costs.stage == Stage::HLO)
            .then(|| "These are the figures from before optimization, which will lower them.".into()),
        (!has_lines && costs.dump.recorded.is_none()).then(|| {
            "This HLO names no line of yours. `tfx record -- COMMAND` gets them from a running program.".into()
        }),
    ];
    remarks.into_iter().flatten()
}

/// What the marks of a bar mean, where it has more than one.
pub fn legend(costs: &SourceCosts) -> String {
    let each = phases(costs).into_iter().map(|phase| format!(" {} {} ", PHASE_MARKS[phase as usize], phase.name()));
    let is_divided = costs.stage != Stage::HLO && costs.module.device_count() > 1;
    each.chain(is_divided.then(|| " per device ".into())).collect()
}

/// Such as `38% of all FLOPs · forward 403 M, backward 806 M`.
pub fn summary(listing: &Listing, row: &SourceRow) -> String {
    let measure = listing.measure;
    let split = phases(&listing.costs).into_iter().map(|phase| (phase, row.work.figure_in(measure, phase)));
    let split = split.filter(|(_, figure)| *figure > 0 && measure != Measure::Memory);
    let split = split.map(|(phase, figure)| format!("{} {}", phase.name(), measure.text(figure))).join(", ");
    let open = row.work.is_in_open_loop.then(|| "counted for one turn of its loop".to_owned());
    let share = format!("{} of {}", share(&row.work, listing), measure.noun());
    [Some(share), Some(split).filter(|split| !split.is_empty()), open].into_iter().flatten().join(" · ")
}

/// The figures of one line, and its instructions.
pub fn line_page(listing: &Listing, line: usize) -> Page {
    let (costs, mut page) = (&listing.costs, Page::new("Inspect"));
    let Some(row) = listing.row(line) else {
        page.section("One run", by_phase(costs, &costs.total));
        page.remark("This line has no work. } and { go through the lines by cost.");
        remarks(costs).for_each(|remark| page.remark(remark));
        return page;
    };
    page.section(
        format!("{} · {} of {}", row.name, share(&row.work, listing), listing.measure.noun()),
        by_phase(costs, &row.work),
    );
    let parts = row.work.parts.iter().filter_map(|part| Some((part, costs.module.instruction(part.instruction)?)));
    let listed = parts.take(INSTRUCTIONS_LISTED).collect_vec();
    let nonzero = |figure, text: fn(u64) -> String| if figure == 0 { String::new() } else { text(figure) };
    let rows = listed.iter().map(|(part, _)| {
        let mark = if phases(costs).is_empty() { String::new() } else { PHASE_MARKS[part.phase as usize].into() };
        let runs = if part.runs > 1 { format!("×{}", runs_text(part.runs)) } else { String::new() };
        [
            time(costs, part.nanos),
            nonzero(part.cost.flops, short_magnitude),
            nonzero(part.cost.bytes, short_size),
            runs,
            mark,
            "·".into(),
        ]
    });
    let figure = ('>', theme::PLAIN);
    let lines = table([figure, figure, figure, ('>', theme::FAINT), ('<', theme::ACCENT), ('<', theme::PLAIN)], rows);
    let lines = lines.into_iter().zip(&listed).map(|(mut line, &(_, instruction))| {
        line.spans.pop();
        line.extend(brief(instruction));
        (line, Some(link_to_instruction(costs.stage, instruction)))
    });
    page.linked_section(count(row.work.parts.len(), "instruction"), lines.collect());
    page
}

fn by_phase(costs: &SourceCosts, work: &Work) -> Vec<Line<'static>> {
    let each = phases(costs).into_iter().map(|phase| {
        let cost = work.cost_in(phase);
        let name = format!("{} {}", PHASE_MARKS[phase as usize], phase.name());
        [name, time(costs, work.figure_in(Measure::Time, phase)), magnitude(cost.flops), size(cost.bytes)]
    });
    let heading = ["", if costs.times.is_some() { "time" } else { "" }, "FLOPs", "bytes"].map(String::from);
    let peak =
        (work.peak_bytes > 0).then(|| ["held at the peak".into(), String::new(), String::new(), size(work.peak_bytes)]);
    let rows = [heading]
        .into_iter()
        .chain(each)
        .chain([["in all".into(), time(costs, work.nanos()), flops(work), bytes(work)]])
        .chain(peak);
    let mut lines = table([('<', theme::FAINT), ('>', theme::PLAIN), ('>', theme::PLAIN), ('>', theme::PLAIN)], rows);
    lines[0].style = theme::FAINT;
    lines
}

/// Such as `dot f32[128,256]`, with no layout.
fn brief(instruction: Instruction) -> [Span<'static>; 2] {
    [
        Span::styled(format!(" {}", elide(&printable(instruction.name()), 24)), theme::STRONG),
        Span::styled(format!(" {}", printable(&tfx_hlo::plain_shape(instruction.shape()))), theme::ACCENT),
    ]
}
