//! Commands that say what a compile is given.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde_json::json;
use tfx_model::did_you_mean;
use tfx_shapes::{InputValue, Settings, Subgraph, parse_dim};
use tfx_views::text::count;

use super::Call;
use crate::places::expand_home;
use crate::report::{Reply, Report};
use crate::session::Session;

pub fn input(session: &mut Session, call: &Call) -> Result<Reply> {
    let mut settings = session.settings();
    if assign(&mut settings.inputs, call, "x=8,128", str::parse)? {
        session.set_settings(settings)?;
    }
    confirm(session)
}

pub fn value(session: &mut Session, call: &Call) -> Result<Reply> {
    let mut settings = session.settings();
    if assign(&mut settings.values, call, "size=4,32", InputValue::parse)? {
        session.set_settings(settings)?;
    }
    confirm(session)
}

pub fn dim(session: &mut Session, call: &Call) -> Result<Reply> {
    let mut dims = session.dims.clone();
    if assign(&mut dims, call, "batch=8", parse_dim)? {
        ensure_open(session, dims.keys().filter(|name| !session.dims.contains_key(*name)))?;
        session.dims = dims;
        session.start_over();
    }
    confirm(session)
}

pub fn ensure_open<'a>(session: &Session, mut dims: impl Iterator<Item = &'a String>) -> Result<()> {
    let open = session.cut()?.open_dims();
    let Some(name) = dims.find(|name| !open.contains(name)) else { return Ok(()) };
    bail!(
        "`{}` has no open dimension `{name}`. {}",
        session.function().name,
        did_you_mean(name, open.iter().map(String::as_str))
    )
}

pub fn output(session: &mut Session, call: &Call) -> Result<Reply> {
    if call.forced || !call.arguments.is_empty() {
        let names = call.arguments.iter().flat_map(|names| names.split_terminator(','));
        session.set_settings(Settings { outputs: names.map(Into::into).collect(), ..session.settings() })?;
    }
    confirm(session)
}

pub fn config(session: &mut Session, call: &Call) -> Result<Reply> {
    let path = expand_home(call.first().context("name a file: `:config FILE`")?);
    let settings = Settings::from_config(&path).map_err(|error| anyhow!(error))?;
    session.select_function(0);
    session.set_settings(settings)?;
    confirm(session)
}

pub fn flags(session: &mut Session, call: &Call) -> Result<Reply> {
    if call.forced || !call.arguments.is_empty() {
        let flags = call.arguments.join(" ");
        ensure!(
            flags.is_empty() || flags.trim_start().starts_with("--"),
            "XLA's flags are written as `--xla_NAME=VALUE`, not `{flags}`"
        );
        session.xla_flags = flags;
        session.start_over();
    }
    let message = if session.xla_flags.is_empty() {
        "no flags are added to XLA_FLAGS".into()
    } else {
        format!("XLA_FLAGS gets {}", session.xla_flags)
    };
    Ok(Report::note(message, json!({ "flags": session.xla_flags })).into())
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
pub fn inputs_line(cut: &Subgraph) -> String {
    let (variables, inputs): (Vec<_>, Vec<_>) = cut.inputs.iter().partition(|input| input.is_variable);
    let inputs = inputs.iter().map(|input| {
        let value = input.value.as_ref().map(|value| format!(" {value}"));
        format!("{} = {}{}", input.name, cut.describe(input), value.unwrap_or_default())
    });
    let line = inputs.chain((!variables.is_empty()).then(|| count(variables.len(), "variable"))).join(" · ");
    if line.is_empty() { "no inputs".into() } else { line }
}

pub fn confirm(session: &Session) -> Result<Reply> {
    standing(session).map(Reply::Done)
}

/// Says how the function now stands.
pub fn standing(session: &Session) -> Result<Report> {
    let (name, cut) = (&session.function().name, session.cut()?);
    if session.dump.is_some() {
        return Ok(Report::note(name, json!({ "function": name })));
    }
    let outputs = cut.outputs.iter().map(|output| output.name.as_str()).collect_vec();
    let inputs = cut.inputs.iter().map(|input| {
        let value = input.value.as_ref().map(ToString::to_string);
        json!({ "name": input.name, "dtype": input.dtype, "shape": input.dims, "variable": input.is_variable, "value": value })
    });
    let json = json!({ "function": name, "inputs": inputs.collect_vec(), "dims": cut.bindings, "outputs": outputs });
    let results = if (1..=3).contains(&outputs.len()) { outputs.join(", ") } else { count(outputs.len(), "result") };
    Ok(Report::note(format!("{name}: {} → {results}", inputs_line(cut)), json))
}
