//! `:profile`, which gets times, and `:time`, which lists those that are known.

pub mod page;
pub mod table;

use anyhow::{Result, bail};
use tfx_hlo::Times;
use tfx_ir::Versioned;
use tfx_session::Target;
use tfx_views::{Link, Page};

use self::table::{Arrangement, Table};
use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::measure;
use crate::commands::report::{Body, Report};

pub fn profile(context: &mut Context, _: &Call) -> Result<Report> {
    let target = context.target();
    let is_brought = target.as_dumped().is_some_and(|dump| dump.times.is_some()) || is_from_profile(context, &target);
    if !is_brought {
        let times = Versioned::new(measure::measure(context)?);
        context.change_view(move |view| view.measured = Some(times.clone()));
    }
    if context.output == Output::Screen {
        return Ok(Body::View(Link::new("time", [])).into());
    }
    let (target, choices) = (context.target(), &context.choices);
    let Some(times) = context.view.times(context.task, &target)? else { bail!(how_to_get_times(context)) };
    let mut modules = vec![(choices.unit_index(), times)];
    if is_from_profile(context, &target) && !choices.has_chosen_unit() {
        modules = on_first_device(context);
    }
    report(context, &modules, Arrangement::default())
}

pub fn time(context: &mut Context, call: &Call) -> Result<Report> {
    let arrangement = Arrangement::parse(call.arguments)?;
    match context.view.times(context.task, &context.target())? {
        Some(times) => report(context, &[(context.choices.unit_index(), times)], arrangement),
        None => without_times(context, how_to_get_times(context)),
    }
}

/// On the screen the advice is a page, so that the view can stay until there are times.
pub fn without_times(context: &Context, advice: String) -> Result<Report> {
    if context.output != Output::Screen {
        bail!(advice);
    }
    context.report(|| Page { lines: vec![format!("{advice}.").into()], ..Page::new("Time") }, || ())
}

fn report(context: &Context, modules: &[(usize, Versioned<Times>)], arrangement: Arrangement) -> Result<Report> {
    let is_total = is_from_profile(context, &context.target()) && context.view.measured.is_none();
    let table = Table::of(context, modules, arrangement, is_total)?;
    context.report(|| page::page(context, &table), || &table)
}

fn is_from_profile(context: &Context, target: &Target) -> bool {
    target.as_dumped().is_some() && context.choices.input().as_hlo().is_some_and(|input| input.profile.is_some())
}

/// Each module of a profile that ran there, since devices are never added together.
fn on_first_device(context: &Context) -> Vec<(usize, Versioned<Times>)> {
    let modules = context.choices.input().as_hlo().into_iter().flat_map(|input| &input.modules);
    let timed = modules.enumerate().filter_map(|(unit, module)| Some((unit, module.times.clone()?)));
    // `/device:GPU:2` comes before `/device:GPU:10`, and both before `/host:CPU`.
    let order = |times: &Times| (times.device.starts_with("/host"), times.device.len(), times.device.clone());
    let first = timed.clone().map(|(_, times)| order(&times)).min();
    timed.filter(|(_, times)| Some(order(times)) == first).map(|(unit, times)| (unit, times.into())).collect()
}

fn how_to_get_times(context: &Context) -> String {
    let (choices, target) = (&context.choices, context.target());
    let name = &choices.unit().short_name;
    let has_any = choices.input().as_hlo().is_some_and(|input| input.modules.iter().any(|each| each.times.is_some()));
    let is_running = choices.input().recording().is_some_and(|recording| recording.ending().is_none());
    if has_any && target.as_dumped().is_some() && !is_running {
        format!("`{name}` did not run during the trace. {} chooses another module", context.option("fn", "NAME"))
    } else if is_from_profile(context, &target) {
        "The profile has modules, but no time of any. Trace while one runs, and wait for its result before the trace stops"
            .into()
    } else if is_running && choices.opened.origin.live().is_some_and(|live| live.program.extras.profile) {
        format!("`{name}` has no times yet. They come as each part of the trace is saved, and when the program ends")
    } else {
        format!(
            "`{name}` has no times. `:profile` runs it on the CPU, `tfx record --profile -- COMMAND` traces your own \
             program, and {} gives an estimate for a card",
            context.option("device", "cuda:h100")
        )
    }
}
