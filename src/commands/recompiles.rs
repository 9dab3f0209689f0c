//! `:recompiles`.

mod next_step;
mod page;
mod short_names;

use std::cmp::Reverse;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Cause, Compiles, DumpedModule};
use tfx_model::did_you_mean;
use tfx_session::Input;

pub use self::next_step::next_step;
pub use self::page::Time;
pub use self::short_names::ShortNames;
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

#[derive(Serialize)]
struct RecompilesJson<'a> {
    functions: Vec<FunctionJson<'a>>,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    function: &'a str,
    place: Option<&'a str>,
    process: Option<u32>,
    small: bool,
    compiles: usize,
    micros: Option<u64>,
    estimated: bool,
    causes: Vec<CauseJson<'a>>,
}

#[derive(Serialize)]
struct CauseJson<'a> {
    module: &'a str,
    kind: &'static str,
    detail: String,
    compared_with: &'a str,
    micros: Option<u64>,
    next_step: String,
    explanation: Option<&'a str>,
}

pub fn recompiles(context: &mut Context, call: &Call) -> Result<Report> {
    let Input::Hlo(input) = context.choices.input() else {
        bail!(
            "`recompiles` is for a program that has run, and {} is {}. Record the program with \
             `tfx record -- COMMAND`, or see what would force a recompile with `:signature`",
            context.choices.opened.name,
            context.choices.input().description()
        );
    };
    let modules = chosen(&input.dump.modules, call.get(0))?;
    let mut functions = Vec::new();
    for compiles in Compiles::all(&modules, || context.task.check())? {
        let causes = compiles.causes(|| context.task.check())?;
        functions.push(page::Function::new(compiles, causes));
    }
    functions.sort_by_key(|function| Reverse((function.time.micros, function.causes.len())));
    let names = ShortNames::new(input);
    context.report(
        || page::page(&functions, &names, call.get(0).is_some(), context.wording()),
        || RecompilesJson { functions: functions.iter().map(|function| as_json(function, &names)).collect() },
    )
}

/// The names that the command takes.
pub fn names(context: &Context, _: &str) -> Vec<String> {
    let Input::Hlo(input) = context.choices.input() else { return Vec::new() };
    input.dump.modules.iter().map(DumpedModule::function).unique().map(Into::into).collect()
}

fn chosen<'m>(modules: &'m [DumpedModule], name: Option<&str>) -> Result<Vec<&'m DumpedModule>> {
    let Some(name) = name else { return Ok(modules.iter().collect()) };
    let is_meant = |function: &str| function == name || function.strip_prefix("jit_") == Some(name);
    let chosen = modules.iter().filter(|module| is_meant(module.function())).collect_vec();
    let names = modules.iter().map(DumpedModule::function).unique();
    ensure!(!chosen.is_empty(), "there is no function `{name}`. {}", did_you_mean(name, names));
    Ok(chosen)
}

fn as_json<'a>(function: &'a page::Function, names: &ShortNames) -> FunctionJson<'a> {
    let compiles = &function.compiles;
    let cause = |cause: &'a Cause| CauseJson {
        module: &cause.module.name,
        kind: cause.kind,
        detail: cause.details.join("; "),
        compared_with: &cause.closest.name,
        micros: page::Time::of([cause.module]).micros,
        next_step: next_step(cause, names),
        explanation: cause.explanation(),
    };
    FunctionJson {
        function: compiles.function,
        place: compiles.place.as_deref(),
        process: compiles.process,
        small: compiles.is_minor,
        compiles: compiles.modules.len(),
        micros: function.time.micros,
        estimated: function.time.is_estimate,
        causes: function.causes.iter().map(cause).collect(),
    }
}
