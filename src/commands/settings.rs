//! Commands that say what a compile is given.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_compile::{Argument, ModulePlan, stray_word};
use tfx_ir::text::count;
use tfx_ir::{Diagnostic, Versioned};
use tfx_model::{DType, Value, did_you_mean};
use tfx_session::{Program, SubgraphOf, SubgraphRef, Target, lite_plan, module_plan, source_of};
use tfx_shapes::{Binding, Dim, InputValue, Settings, Subgraph, parse_dim};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::places::expand_home;

#[derive(Serialize)]
struct FlagsJson<'a> {
    flags: &'a str,
}

#[derive(Serialize)]
struct ModuleJson<'a> {
    function: &'a str,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    function: &'a str,
    inputs: Vec<InputJson<'a>>,
    dims: &'a BTreeMap<String, Binding>,
    outputs: Vec<&'a str>,
}

#[derive(Serialize)]
struct InputJson<'a> {
    name: &'a str,
    dtype: DType,
    shape: Option<Vec<Dim>>,
    variable: bool,
    value: Option<String>,
}

pub fn input(context: &mut Context, call: &Call) -> Result<Report> {
    let mut settings = match context.target().subgraph() {
        Some(subgraph) => subgraph.settings.as_deref().cloned().unwrap_or_default(),
        None => context.function(call.name)?.settings(),
    };
    if assign(&mut settings.inputs, call, "x=8,128", str::parse)? {
        set_settings(context, settings)?;
    }
    confirm_inputs(context)
}

pub fn value(context: &mut Context, call: &Call) -> Result<Report> {
    let mut settings = match context.target().program {
        Program::Function(function) => function.settings(),
        Program::Module(module) => module.settings(),
        Program::Subgraph(subgraph) => subgraph.settings.as_deref().cloned().unwrap_or_default(),
    };
    let before = settings.values.keys().cloned().collect_vec();
    if assign(&mut settings.values, call, "size=4,32", InputValue::parse)? {
        forget_other_names(context, &mut settings, &before)?;
        set_settings(context, settings)?;
    }
    confirm_inputs(context)
}

/// A module's parameter has several names, of which the one that was used last holds.
fn forget_other_names(context: &Context, settings: &mut Settings, older: &[String]) -> Result<()> {
    let Program::Module(module) = context.target().program else { return Ok(()) };
    let source = source_of(context.task, context.engine(), &module)?;
    let interface = source.interface().map_err(Diagnostic::from)?;
    let newer =
        settings.values.keys().filter(|name| !older.contains(name)).map(|name| interface.find(name)).collect_vec();
    settings.values.retain(|name, _| !older.contains(name) || !newer.contains(&interface.find(name)));
    Ok(())
}

pub fn dim(context: &mut Context, call: &Call) -> Result<Report> {
    let mut dims = BTreeMap::clone(&context.choices.dims);
    if assign(&mut dims, call, "batch=8", parse_dim)? {
        for name in dims.keys().filter(|name| !context.choices.dims.contains_key(*name)) {
            let open = open_dims(context)?;
            let advice = || advice_on_dims(context, name, open.iter().map(String::as_str));
            ensure!(
                open.contains(name),
                "`{}` has no open dimension `{name}`. {}",
                context.choices.unit().name,
                advice()
            );
        }
        let dims = Versioned::new(dims);
        context.change_choices(move |choices| choices.dims = dims.clone());
    }
    confirm_inputs(context)
}

/// The names of all dimensions that can be given a size.
pub fn open_dims(context: &Context) -> Result<Vec<String>> {
    Ok(match context.target().program {
        Program::Function(function) => context.task.need(&SubgraphOf(function))?.open_dims(),
        Program::Module(module) => source_of(context.task, context.engine(), &module)?.open_dims(),
        Program::Subgraph(subgraph) => lite_plan(&subgraph)?.bindings.into_keys().collect(),
    })
}

/// For a name that is not one of these.
pub fn advice_on_dims<'a>(context: &Context, name: &str, names: impl Iterator<Item = &'a str>) -> String {
    let names = names.collect_vec();
    match names.is_empty() && context.target().function().is_none() {
        true if context.target().subgraph().is_some() => "Its shapes, which `:dim` lists, are fixed in the file".into(),
        true => "Its shapes, which `:dim` lists, are fixed. `jax.export` makes StableHLO with symbolic ones".into(),
        false => did_you_mean(name, names),
    }
}

/// `None` for a TensorFlow function.
pub fn parameter_names(context: &Context) -> Option<Vec<String>> {
    if let Some(subgraph) = context.target().subgraph() {
        return Some(lite_plan(subgraph).ok()?.inputs.into_iter().map(|input| input.argument.name).collect());
    }
    let Program::Module(module) = context.target().program else { return None };
    let source = source_of(context.task, context.engine(), &module).ok()?;
    Some(source.interface().ok()?.parameters.iter().map(|parameter| parameter.name.clone()).collect())
}

pub fn output(context: &mut Context, call: &Call) -> Result<Report> {
    let settings = context.function(call.name)?.settings();
    if call.forced || !call.arguments.is_empty() {
        let names = call.arguments.iter().flat_map(|names| names.split_terminator(','));
        set_settings(context, Settings { outputs: names.map(Into::into).collect(), ..settings })?;
    }
    confirm(context)
}

pub fn config(context: &mut Context, call: &Call) -> Result<Report> {
    context.function(call.name)?;
    let settings = Settings::from_config(&expand_home(call.required())).map_err(|error| anyhow!(error))?;
    context.change_choices(|choices| choices.choose_unit(0));
    set_settings(context, settings)?;
    confirm(context)
}

/// Changes nothing if the settings do not fit the function, unless the present ones do not either.
fn set_settings(context: &mut Context, settings: Settings) -> Result<()> {
    let settings = Versioned::new(settings);
    let mut changed = context.choices.clone();
    changed.set_settings(settings.clone());
    let fit = |target: Target| match target.program {
        Program::Function(function) => context.task.need(&SubgraphOf(function)).map(drop),
        Program::Module(module) => {
            module_plan(context.task, context.engine(), &module, target.backend.device()).map(drop)
        }
        Program::Subgraph(subgraph) => lite_plan(&subgraph).map(drop),
    };
    if let Err(error) = fit(changed.target())
        && fit(context.target()).is_ok()
    {
        return Err(error.into());
    }
    context.change_choices(move |choices| choices.set_settings(settings.clone()));
    Ok(())
}

pub fn flags(context: &mut Context, call: &Call) -> Result<Report> {
    if call.forced || !call.arguments.is_empty() {
        let flags = call.arguments.join(" ");
        let stray = stray_word(&flags)
            .or_else(|| Some(flags.trim().into()).filter(|all: &String| !all.is_empty() && !all.starts_with("--")));
        if let Some(word) = stray {
            bail!("XLA's flags are written as `--xla_NAME=VALUE`, with no space, and `{word}` is not one");
        }
        context.change_backend(|backend| backend.xla_flags = flags);
    }
    let flags = &context.choices.backend.xla_flags;
    let message =
        if flags.is_empty() { "no flags are added to XLA_FLAGS".into() } else { format!("XLA_FLAGS gets {flags}") };
    context.note(message, FlagsJson { flags })
}

/// Applies each `NAME=TEXT`, or with `!` removes names. Tells whether the call asked for any change.
pub fn assign<T>(
    map: &mut BTreeMap<String, T>,
    call: &Call,
    example: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<bool> {
    if call.forced {
        if call.arguments.is_empty() {
            map.clear();
        }
        for name in call.arguments.iter().map(|name| name.trim_end_matches('=')) {
            map.remove(name).ok_or_else(|| anyhow!("nothing is set for `{name}`"))?;
        }
        return Ok(true);
    }
    // People write `x = 8, 128` too.
    let continues =
        |before: &str, word: &str| word.starts_with('=') || !word.contains('=') && before.ends_with(['=', ',']);
    let joined = call
        .arguments
        .iter()
        .cloned()
        .coalesce(|before, word| if continues(&before, &word) { Ok(before + &word) } else { Err((before, word)) });
    for assignment in joined {
        let (name, text) = assignment
            .split_once('=')
            .ok_or_else(|| anyhow!("`{assignment}` has no `=`. Write a name and what it gets, such as `{example}`"))?;
        map.insert(name.trim().into(), parse(text).map_err(|error| anyhow!("`{}`: {error}", name.trim()))?);
    }
    Ok(!call.arguments.is_empty())
}

/// Such as `x = f32[batch=1 (assumed),16] · 4 variables`.
pub fn inputs_line(subgraph: &Subgraph) -> String {
    let (variables, inputs): (Vec<_>, Vec<_>) = subgraph.inputs.iter().partition(|input| input.is_variable);
    let inputs = inputs.iter().map(|input| {
        let value = input.value.as_ref().map(|value| format!(" {value}"));
        format!("{} = {}{}", input.name, subgraph.describe(input), value.unwrap_or_default())
    });
    let line = inputs.chain((!variables.is_empty()).then(|| count(variables.len(), "variable"))).join(" · ");
    let line = if line.is_empty() { "no inputs".into() } else { line };
    // It comes first, since a narrow screen cuts the line short.
    subgraph.left_out.parts().map(|parts| format!("{parts} left out · ")).unwrap_or_default() + &line
}

/// Says what the current function now takes and gives.
pub fn confirm(context: &Context) -> Result<Report> {
    let name = &context.choices.unit().name;
    let Some(function) = context.target().function().cloned() else {
        return context.note(name, ModuleJson { function: name });
    };
    let subgraph = context.task.need(&SubgraphOf(function))?;
    let outputs = subgraph.outputs.iter().map(|output| output.name.as_str()).collect_vec();
    let results = results_text(&outputs);
    let inputs = subgraph.inputs.iter().map(|input| InputJson {
        name: &input.name,
        dtype: input.dtype,
        shape: input.dims.as_deref().map(Vec::from),
        variable: input.is_variable,
        value: input.value.as_ref().map(ToString::to_string),
    });
    let json = FunctionJson { function: name, inputs: inputs.collect(), dims: &subgraph.bindings, outputs };
    context.note(format!("{name}: {} → {results}", inputs_line(&subgraph)), json)
}

/// The same, for a module or a subgraph too.
fn confirm_inputs(context: &Context) -> Result<Report> {
    if let Some(subgraph) = context.target().subgraph() {
        return confirm_subgraph(context, subgraph);
    }
    let Target { program: Program::Module(module), backend } = context.target() else { return confirm(context) };
    let ModulePlan { source, bindings, arguments, .. } =
        &module_plan(context.task, context.engine(), &module, backend.device())?;
    let interface = source.interface().map_err(Diagnostic::from)?;
    let mut described = interface.parameters.iter().zip(arguments).map(|(parameter, (_, value))| {
        let value = value.as_ref().map(|value| format!(" {value}"));
        format!("{} = {}{}", parameter.name, parameter.describe(bindings), value.unwrap_or_default())
    });
    let line = if arguments.is_empty() { "no inputs".into() } else { described.join(" · ") };
    let inputs = arguments.iter().map(|(argument, value)| InputJson::of(argument, value.as_ref()));
    let outputs = interface.results.iter().map(String::as_str).collect_vec();
    let results = if outputs.is_empty() { String::new() } else { format!(" → {}", results_text(&outputs)) };
    let json = FunctionJson { function: &module.name, inputs: inputs.collect(), dims: bindings, outputs };
    context.note(format!("{}: {line}{results}", module.name), json)
}

fn confirm_subgraph(context: &Context, subgraph: &SubgraphRef) -> Result<Report> {
    let plan = lite_plan(subgraph)?;
    let described = plan.inputs.iter().map(|input| &input.description).join(" · ");
    let line = if plan.inputs.is_empty() { "no inputs" } else { &described };
    let inputs = plan.inputs.iter().map(|input| InputJson::of(&input.argument, input.argument.value.as_deref()));
    let outputs = plan.results.iter().map(String::as_str).collect_vec();
    let note = format!("{}: {line} → {}", subgraph.name, results_text(&outputs));
    context
        .note(note, FunctionJson { function: &subgraph.name, inputs: inputs.collect(), dims: &plan.bindings, outputs })
}

impl<'a> InputJson<'a> {
    fn of(argument: &'a Argument, value: Option<&Value>) -> Self {
        Self {
            name: &argument.name,
            dtype: argument.dtype,
            shape: Some(argument.shape.iter().map(|&size| size.into()).collect()),
            variable: false,
            value: value.map(ToString::to_string),
        }
    }
}

fn results_text(names: &[&str]) -> String {
    if (1..=3).contains(&names.len()) { names.join(", ") } else { count(names.len(), "result") }
}
