//! `:signature`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_compile::{Argument, Role, Signature};
use tfx_ir::text::{count, elide};
use tfx_model::{Port, Shape, some_of};
use tfx_session::{FunctionRef, SubgraphOf, plan_of};
use tfx_shapes::{Dim, Subgraph, constant_inputs};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

const LISTED_VARIABLES: usize = 12;

#[derive(Serialize)]
struct SignatureJson<'a> {
    function: &'a str,
    signature: String,
    key: String,
    arguments: &'a [Argument],
    recompiles_on: &'a [Cause<'a>],
}

/// What it is about one input that forces a recompile.
#[derive(Serialize)]
struct Cause<'a> {
    name: &'a str,
    dims: Vec<usize>,
    value: bool,
    #[serde(skip)]
    text: String,
    /// Whether its value is needed, and has not been given.
    #[serde(skip)]
    is_unmet: bool,
}

pub fn signature(context: &mut Context, call: &Call) -> Result<Report> {
    let (input, function) = context.choices.tensorflow(&format!("`:{}`", call.name))?;
    let subgraph = context.task.need(&SubgraphOf(function.clone()))?;
    let signature = plan_of(context.task, &function)?.signature;
    let causes = causes(&function, &subgraph, input.source_of(function.index) != function.index);
    let json = || SignatureJson {
        function: &function.function().name,
        signature: signature.to_string(),
        key: signature.key(),
        arguments: &signature.arguments,
        recompiles_on: &causes,
    };
    context.report(|| page(context, &signature, &subgraph, &causes), json)
}

fn causes<'a>(function: &FunctionRef, subgraph: &'a Subgraph, is_cluster: bool) -> Vec<Cause<'a>> {
    let (model, function) = (&function.model, function.function());
    let each =
        subgraph.inputs.iter().zip(constant_inputs(model, function, subgraph)).map(|(input, (need, given))| {
            let declared = match function.inputs.iter().find(|port| port.tensor == input.tensor) {
                _ if is_cluster => Shape(input.dims.as_ref().map(|dims| dims.iter().map(Dim::number).collect())),
                _ if input.is_variable => function.graph[input.tensor.node].variable_type().unwrap_or_default().1,
                Some(port) => port.shape.clone(),
                None => Port::of(&function.graph, String::new(), input.tensor).shape,
            };
            let dims = input.dims.iter().flatten().enumerate();
            let open = dims
                .filter(|(axis, _)| declared.0.as_ref().is_none_or(|sizes| sizes.get(*axis) == Some(&None)))
                .collect_vec();
            let sizes = open.iter().map(|(axis, dim)| {
                if dim.number().is_some() { format!("dim {axis}") } else { format!("dim {axis} ({dim})") }
            });
            let rank = declared.0.is_none().then(|| "its rank".into());
            let value =
                need.as_ref().map(|need| format!("its value, which `{}` ({}) takes as a constant", need.node, need.op));
            Cause {
                name: &input.name,
                dims: open.iter().map(|(axis, _)| *axis).collect(),
                value: need.is_some(),
                text: rank.into_iter().chain(sizes).chain(value).join(", "),
                is_unmet: need.is_some() && given.is_none(),
            }
        });
    each.filter(|cause| !cause.text.is_empty()).collect()
}

fn page(context: &Context, signature: &Signature, subgraph: &Subgraph, causes: &[Cause]) -> Page {
    let mut page = Page::new("Cluster signature");
    let rows = causes.iter().map(|cause| [cause.name.into(), cause.text.clone()]);
    let fixed =
        causes.is_empty().then(|| "  nothing: each shape is fixed, and no value is needed as a constant".into());
    let lines = table([('<', theme::ACCENT), ('<', theme::PLAIN)], rows).into_iter().chain(fixed);
    page.section("What forces a recompile", lines.collect());
    page.section("Arguments", arguments(signature));
    page.section("As TensorFlow writes it", vec![format!("  {}", elide(&signature.to_string(), 460)).into()]);
    let unmet = causes.iter().filter(|cause| cause.is_unmet).map(|cause| cause.name).collect_vec();
    if let Some(first) = unmet.first() {
        let option = context.option("value", format!("{first}=…"));
        page.remark(format!(
            "In a run, TensorFlow would have the value of {} here. {option} gives one.",
            some_of(&unmet)
        ));
    }
    if let Some(name) = subgraph.open_dims().into_iter().next() {
        page.remark(format!("Each new size compiles again, so pad to a few. `:sweep {name}=1,8,64` shows the cost."));
    }
    if let Some(Cause { name, .. }) = causes.iter().find(|cause| cause.value) {
        page.remark(format!("Each new value compiles again. `:sweep {name}=…,…` shows the cost."));
    }
    page
}

fn arguments(signature: &Signature) -> Vec<Line<'static>> {
    // A variable keeps its shape, so many of them would only hide the rest.
    let variables = signature.arguments.iter().filter(|argument| argument.role == Role::Resource).count();
    let unlisted = if variables > LISTED_VARIABLES { variables } else { 0 };
    let rows = signature.arguments.iter().dropping_back(unlisted).map(|argument| {
        let value = argument.value.as_ref().map(ToString::to_string).unwrap_or_default();
        [
            argument.role.to_string(),
            format!("{}{}", argument.dtype, Shape::of(&argument.shape)),
            argument.name.clone(),
            value,
        ]
    });
    let rest = [Role::Resource.to_string(), String::new(), count(unlisted, "variable"), "which `:info` lists".into()];
    let rows = rows.chain((unlisted > 0).then_some(rest));
    table([theme::FAINT, theme::ACCENT, theme::PLAIN, theme::PLAIN].map(|style| ('<', style)), rows)
}
