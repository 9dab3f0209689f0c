//! Commands that say what a compile is given.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use serde::Serialize;
use tfx_compile::stray_word;
use tfx_ir::Versioned;
use tfx_ir::text::count;
use tfx_model::{DType, did_you_mean};
use tfx_session::{FunctionRef, SubgraphOf};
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
    shape: Option<&'a [Dim]>,
    variable: bool,
    value: Option<String>,
}

pub fn input(context: &mut Context, call: &Call) -> Result<Report> {
    let mut settings = context.function(call.name)?.settings();
    if assign(&mut settings.inputs, call, "x=8,128", str::parse)? {
        set_settings(context, call, settings)?;
    }
    confirm(context)
}

pub fn value(context: &mut Context, call: &Call) -> Result<Report> {
    let mut settings = context.function(call.name)?.settings();
    if assign(&mut settings.values, call, "size=4,32", InputValue::parse)? {
        set_settings(context, call, settings)?;
    }
    confirm(context)
}

pub fn dim(context: &mut Context, call: &Call) -> Result<Report> {
    let function = context.function(call.name)?;
    let mut dims = BTreeMap::clone(&function.dims);
    if assign(&mut dims, call, "batch=8", parse_dim)? {
        ensure_open(context, &function, dims.keys().filter(|name| !function.dims.contains_key(*name)))?;
        let dims = Versioned::new(dims);
        context.change_choices(move |choices| choices.dims = dims.clone());
    }
    confirm(context)
}

fn ensure_open<'a>(
    context: &Context,
    function: &FunctionRef,
    mut dims: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let open = context.task.need(&SubgraphOf(function.clone()))?.open_dims();
    let Some(name) = dims.find(|name| !open.contains(name)) else { return Ok(()) };
    let advice = did_you_mean(name, open.iter().map(String::as_str));
    bail!("`{}` has no open dimension `{name}`. {advice}", function.function().name)
}

pub fn output(context: &mut Context, call: &Call) -> Result<Report> {
    let settings = context.function(call.name)?.settings();
    if call.forced || !call.arguments.is_empty() {
        let names = call.arguments.iter().flat_map(|names| names.split_terminator(','));
        set_settings(context, call, Settings { outputs: names.map(Into::into).collect(), ..settings })?;
    }
    confirm(context)
}

pub fn config(context: &mut Context, call: &Call) -> Result<Report> {
    context.function(call.name)?;
    let settings = Settings::from_config(&expand_home(call.required())).map_err(|error| anyhow!(error))?;
    context.change_choices(|choices| choices.choose_unit(0));
    set_settings(context, call, settings)?;
    confirm(context)
}

/// Changes nothing if the settings do not fit the function, unless the present ones do not either.
fn set_settings(context: &mut Context, call: &Call, settings: Settings) -> Result<()> {
    let settings = Versioned::new(settings);
    let mut changed = context.choices.clone();
    changed.set_settings(settings.clone());
    if let Err(error) = context.task.need(&SubgraphOf(changed.tensorflow(call.name)?.1))
        && context.task.need(&SubgraphOf(context.function(call.name)?)).is_ok()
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
        let backend = context.choices.backend_with(|backend| backend.xla_flags = flags);
        context.change_choices(move |choices| choices.backend = backend.clone());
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
    if line.is_empty() { "no inputs".into() } else { line }
}

/// Says what the current function now takes and gives.
pub fn confirm(context: &Context) -> Result<Report> {
    let name = &context.choices.unit().name;
    let Some(function) = context.target().function().cloned() else {
        return context.note(name, ModuleJson { function: name });
    };
    let subgraph = context.task.need(&SubgraphOf(function))?;
    let outputs = subgraph.outputs.iter().map(|output| output.name.as_str()).collect_vec();
    let results = if (1..=3).contains(&outputs.len()) { outputs.join(", ") } else { count(outputs.len(), "result") };
    let inputs = subgraph.inputs.iter().map(|input| InputJson {
        name: &input.name,
        dtype: input.dtype,
        shape: input.dims.as_deref(),
        variable: input.is_variable,
        value: input.value.as_ref().map(ToString::to_string),
    });
    let json = FunctionJson { function: name, inputs: inputs.collect(), dims: &subgraph.bindings, outputs };
    context.note(format!("{name}: {} → {results}", inputs_line(&subgraph)), json)
}
