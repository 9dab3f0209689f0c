//! What each kind of argument can be. None of these starts a compile.

use itertools::Itertools;
use rustyline::completion::FilenameCompleter;
use tfx_compile::Device;
use tfx_model::{Function, Port, without_calls};
use tfx_session::{Graphs, GraphsOf, Poll, Stage};

use crate::commands::context::Context;
use crate::commands::settings;

/// Nobody steps through more names than this.
const MOST_NODES: usize = 2000;

pub fn functions(context: &Context, _: &str) -> Vec<String> {
    context.choices.input().units().iter().map(|unit| unit.name.clone()).collect()
}

pub fn stages(context: &Context, _: &str) -> Vec<String> {
    let offered = Stage::offered_for(&context.target()).collect_vec();
    Stage::names().filter(|name| name.parse().is_ok_and(|stage| offered.contains(&stage))).map(Into::into).collect()
}

pub fn devices(_: &Context, _: &str) -> Vec<String> {
    Device::names().map(Into::into).collect()
}

pub fn inputs(context: &Context, typed: &str) -> Vec<String> {
    let names =
        settings::parameter_names(context).unwrap_or_else(|| tensors(context, |function| &function.inputs, typed));
    names.into_iter().map(|name| name + "=").collect()
}

pub fn outputs(context: &Context, typed: &str) -> Vec<String> {
    tensors(context, |function| &function.outputs, typed)
}

/// The ports and, if none of them starts with what is typed, the inner nodes too.
fn tensors(context: &Context, ports: fn(&Function) -> &[Port], typed: &str) -> Vec<String> {
    let Ok(function) = context.function("input") else { return Vec::new() };
    let ports = ports(function.function()).iter().map(|port| port.name.as_str());
    let is_inner = !ports.clone().any(|name| name.starts_with(typed));
    let inner = function.function().iter().filter(|_| is_inner).map(|(_, node)| node.name());
    ports.chain(inner).unique().map(Into::into).collect()
}

pub fn nodes(context: &Context, typed: &str) -> Vec<String> {
    let Some(graphs) = graphs(context) else { return Vec::new() };
    // The next letter that is typed cancels this.
    let names = || graphs.all_names().take_while(|_| context.task.check().is_ok());
    let prefixed = names().filter(|name| name.starts_with(typed));
    let containing = names().filter(|name| name.contains(typed));
    prefixed.chain(containing).unique().take(MOST_NODES).map(Into::into).collect()
}

pub fn scopes(context: &Context, _: &str) -> Vec<String> {
    let Some(graphs) = graphs(context) else { return Vec::new() };
    let names = graphs.all_names().filter(|name| name.contains('/'));
    names.filter_map(|name| Some(without_calls(name).rsplit_once('/')?.0.into())).unique().collect()
}

/// Those of the current stage, or those of the TensorFlow graph until that stage is compiled.
fn graphs(context: &Context) -> Option<Graphs> {
    let target = context.target();
    let current = GraphsOf::new(&target, context.stage());
    match context.task.store().get(&current) {
        Poll::Ready(graphs) => Some(graphs),
        _ if target.is_compiled() => context.task.need(&GraphsOf::new(&target, Stage::GRAPH)).ok(),
        _ => context.task.need(&current).ok(),
    }
}

pub fn dims(context: &Context, _: &str) -> Vec<String> {
    settings::open_dims(context).into_iter().flatten().map(|name| name + "=").collect()
}

pub fn dims_and_inputs(context: &Context, typed: &str) -> Vec<String> {
    [dims(context, typed), inputs(context, "")].concat()
}

pub fn paths(_: &Context, typed: &str) -> Vec<String> {
    let (_, found) = FilenameCompleter::new().complete_path(typed, typed.len()).unwrap_or_default();
    found.into_iter().map(|pair| pair.replacement).collect()
}
