//! `:pass`, `:split` and `:history`.

use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Event, Pipeline};
use tfx_ir::Query;
use tfx_ir::text::elide;
use tfx_model::did_you_mean;
use tfx_session::{Passes, Stage, passes_of, pipeline};
use tfx_views::{Link, Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::stage;
use crate::view_state::Jump;

/// For a diff that is side by side where there is no terminal.
const DEFAULT_COLUMNS: usize = 160;

#[derive(Serialize)]
struct SplitJson {
    split: bool,
}

#[derive(Serialize)]
struct HistoryJson<'a> {
    instruction: &'a str,
    events: Vec<EventJson<'a>>,
    skipped: &'a [String],
}

#[derive(Serialize)]
struct EventJson<'a> {
    pass: Option<&'a str>,
    pipeline: Option<&'a str>,
    known: bool,
    what: &'a str,
    inferred: bool,
    text: &'a str,
}

fn required_pipeline(context: &Context) -> Result<Arc<Pipeline>> {
    let target = context.target();
    Ok(pipeline(context.task, &target)?.ok_or_else(|| Stage::PASSES.missing_from(&target))?)
}

pub fn pass(context: &mut Context, call: &Call) -> Result<Report> {
    let (target, stage) = (context.target(), context.stage().pass_stage());
    let passes = passes_of(context.task, &target, stage)?.ok_or_else(|| stage.missing_from(&target))?;
    let place = call.get(0).map(|wanted| choose(&passes, context.view.pass_in(stage), wanted)).transpose()?;
    let pass = place.map(|place| (stage, place));
    context.change_view(move |view| view.pass = pass);
    context.choose_stage(stage);
    if let Some(name) = call.get(1) {
        let diff = context.view.whole_text(context.task, &target, stage)?;
        let sigil = if stage.is_hlo { '%' } else { ' ' };
        let definition = Query(format!("{sigil}{} = ", name.trim_start_matches('%')));
        let jump = diff.document.search(&definition).last().map(|&line| Jump { stage, pass, line, column: 0 });
        context.change_view(move |view| view.jump = jump);
    }
    stage::show(context)
}

/// Gives a place among the passes. A name means its next run.
fn choose(passes: &Passes, current: Option<usize>, wanted: &str) -> Result<usize> {
    let names = passes.names().collect_vec();
    let next = current.map_or(0, |current| current + 1);
    match (wanted, wanted.parse::<usize>()) {
        ("next", _) => Some(next).filter(|&next| next < names.len()).context("that was the last pass"),
        ("prev", _) => current.unwrap_or(names.len()).checked_sub(1).context("that was the first pass"),
        (_, Ok(number)) => {
            ensure!((1..=names.len()).contains(&number), "the passes go from 1 to {}", names.len());
            Ok(number - 1)
        }
        _ => (next..names.len()).chain(0..names.len()).find(|&pass| names[pass] == wanted).with_context(|| {
            let program = passes.program;
            format!(
                "no pass `{wanted}` changed this {program}. {}",
                did_you_mean(wanted, names.iter().copied().unique())
            )
        }),
    }
}

pub fn split(context: &mut Context, _: &Call) -> Result<Report> {
    let columns = crossterm::terminal::size().map_or(DEFAULT_COLUMNS, |(columns, _)| columns.into());
    let split = context.view.split.is_none().then_some(context.view.pane_width.unwrap_or(columns));
    context.change_view(move |view| view.split = split);
    let message = if split.is_some() { "diffs are side by side" } else { "diffs are unified" };
    context.note(message, SplitJson { split: split.is_some() })
}

pub fn history(context: &mut Context, call: &Call) -> Result<Report> {
    let (instruction, pipeline) = (call.required(), required_pipeline(context)?);
    let events = pipeline.history(instruction, context.task.cancelled())?;
    ensure!(!events.is_empty(), "no pass has an instruction `{instruction}`");
    let listed = events.iter().map(|event| {
        let step = event.step.map(|step| &pipeline.steps[step]);
        EventJson {
            pass: step.and_then(|step| step.pass.as_deref()),
            pipeline: step.map(|step| step.pipeline.as_str()),
            known: step.is_none_or(|step| step.known),
            what: event.what,
            inferred: event.inferred,
            text: &event.text,
        }
    });
    let json = || HistoryJson { instruction, events: listed.collect(), skipped: &pipeline.skipped };
    context.report(|| history_page(&pipeline, &events), json)
}

fn history_page(pipeline: &Pipeline, events: &[Event]) -> Page {
    const INFERRED: &str = "  inferred: it is matched to the one above by structure or source, not by name";
    const NOT_DUMPED: &str = "  The dump has only some passes. One made with `--xla_dump_hlo_pass_re=.*` has all.";
    let mut page = Page::new("History");
    for event in events {
        let pass = event.step.and_then(|step| pipeline.steps[step].pass.as_ref());
        let number = pipeline.passes().position(|each| Some(each) == event.step).map(|index| index + 1);
        let is_known = event.step.is_none_or(|step| pipeline.steps[step].known);
        let heading = pass.zip(number).map_or("there from the start".into(), |(pass, number)| {
            let pass = if is_known { pass } else { "a pass that is not known" };
            format!("{} by {pass} (pass {number})", event.what)
        });
        let name = event.text.split(" = ").next().unwrap_or_default().trim_start_matches("ROOT ");
        let link = number.map(|number| Link::new("pass", [&number.to_string(), name]));
        let mut lines = vec![(Line::from(format!("  {}", elide(&event.text, 300))), link)];
        lines.extend(event.inferred.then(|| (Line::styled(INFERRED, theme::WARNING), None)));
        lines.extend((!is_known).then(|| (Line::styled(NOT_DUMPED, theme::WARNING), None)));
        page.linked_section(heading, lines);
    }
    list_skipped(&mut page, &pipeline.skipped);
    page
}

pub fn list_skipped(page: &mut Page, skipped: &[String]) {
    let lines = skipped.iter().map(|problem| Line::styled(format!("  {problem}"), theme::WARNING));
    page.section("Skipped, since they cannot be read", lines.collect());
}
