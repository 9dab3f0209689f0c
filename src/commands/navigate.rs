//! Commands that choose what is open: `:open`, `:fn`, `:watch`, `:rerun` and `:quit`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::value::RawValue;
use tfx_ir::Diagnostic;
use tfx_ir::text::count;
use tfx_session::{Opened, Origin};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::{Body, Report};
use crate::commands::{clusters, info, settings};
use crate::places::expand_home;

const CANCEL_POLL: Duration = Duration::from_millis(20);

#[derive(Serialize)]
struct FunctionsJson<'a> {
    function: &'a str,
    functions: Box<RawValue>,
}

#[derive(Serialize)]
struct WatchJson {
    watching: bool,
}

#[derive(Serialize)]
struct RerunJson {
    run: usize,
    status: i32,
}

pub fn open(context: &mut Context, call: &Call) -> Result<Report> {
    let current = context.choices.opened.clone();
    let origin = call.get(0).map_or(current.origin.clone(), |path| Origin::of(&expand_home(path)));
    ensure!(origin.can_reload(), "{origin} can be opened only from the command line");
    context.task.set_label(format!("opening {origin}"));
    let (choices, message) = if origin == current.origin {
        context.choices.reloaded(context.task, Opened::read(context.task, &origin, &current.options)?)?
    } else {
        let opened = Opened::read(context.task, &origin, &current.options.without_tags())?;
        let message = format!("opened {}: {}", opened.name, count(opened.input.units().len(), "function"));
        let mut choices = context.choices.with_another(opened);
        // Calibration runs a model, which the user has asked for only of the last one.
        if choices.backend.quantize.is_some() {
            choices.backend = choices.backend_with(|backend| backend.quantize = None);
        }
        (choices.on_first_unit(context.task)?, Some(message))
    };
    context.change_choices(move |old| old.clone_from(&choices));
    let json = if context.output == Output::Json { info::describe(context)?.json } else { None };
    Ok(Report { json, ..message.map_or(Body::Nothing, Body::Note).into() })
}

pub fn function(context: &mut Context, call: &Call) -> Result<Report> {
    let Some(name) = call.get(0) else { return list_functions(context) };
    if context.choices.input().find_unit(name).is_err() && context.choices.input().may_be_cluster(name) {
        clusters::add_as_functions(context, call.name)?;
    }
    let unit = context.choices.input().find_unit(name).map_err(Diagnostic::from)?;
    context.change_choices(move |choices| choices.choose_unit(unit));
    settings::confirm(context)
}

fn list_functions(context: &Context) -> Result<Report> {
    if context.output == Output::Json {
        let functions = info::functions_as_json(context)?;
        return context
            .with_json(Body::Nothing, || FunctionsJson { function: &context.choices.unit().name, functions });
    }
    let rows = context.choices.input().units().iter().enumerate().map(|(index, unit)| {
        let marker = if index == context.choices.unit_index() { "*" } else { " " };
        let nodes = unit.nodes.map(|nodes| count(nodes, if unit.kind == "subgraph" { "op" } else { "node" }));
        let kind = if unit.is_small { "one op" } else { unit.kind };
        [format!("{marker} {}", unit.short_name), kind.into(), nodes.unwrap_or_else(|| unit.detail.clone())]
    });
    let lines = table([('<', theme::PLAIN), ('<', theme::FAINT), ('>', theme::FAINT)], rows);
    Ok(Body::Page(Page { lines, ..Page::new("Functions") }.into()).into())
}

pub fn watch(context: &mut Context, call: &Call) -> Result<Report> {
    let watching = call.switch(context.choices.is_watching)?;
    let Opened { origin, name, .. } = &context.choices.opened;
    ensure!(!watching || origin.can_reload(), "{origin} cannot be watched");
    let message = format!("{} {name}", if watching { "watching" } else { "no longer watching" });
    context.change_choices(move |choices| choices.is_watching = watching);
    context.note(message, WatchJson { watching })
}

/// The terminal UI goes on at once. Elsewhere, the next command is to work on the new run.
pub fn rerun(context: &mut Context, _: &Call) -> Result<Report> {
    let Opened { origin, name, options, .. } = context.choices.opened.clone();
    let Some(live) = origin.live() else {
        bail!("{name} is not a program that tfx runs. `:open` reads it again, and `tfx explore -- COMMAND` runs one")
    };
    context.task.externally(|| live.run_again())?;
    let run = live.current();
    if context.output == Output::Screen {
        return Ok(Body::Nothing.into());
    }
    context.task.set_label(format!("running {origin}"));
    let ending = context.task.externally(|| {
        loop {
            context.task.check().inspect_err(|_| _ = run.stop())?;
            if let Some(ending) = run.wait(CANCEL_POLL) {
                break anyhow::Ok(ending);
            }
        }
    })?;
    let (choices, _) = context.choices.reloaded(context.task, Opened::read(context.task, &origin, &options)?)?;
    context.change_choices(move |old| old.clone_from(&choices));
    context.note(format!("run {} {ending}", run.number), RerunJson { run: run.number, status: ending.status })
}

pub fn quit(_: &mut Context, call: &Call) -> Result<Report> {
    Ok(Body::Quit { at_once: call.forced }.into())
}
