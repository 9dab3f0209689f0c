//! `:signature` and `:sweep`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::json;
use tfx_compile::{Error, Goal, Plan, Role};
use tfx_model::{Port, Shape, some_of};
use tfx_shapes::{Dim, constant_inputs, parse_dim};
use tfx_views::text::{count, duration, elide, size, table};
use tfx_views::theme;

use super::compile::as_json;
use super::{Call, settings};
use crate::report::{Page, Reply, Report};
use crate::session::{Record, Session};

/// TensorFlow gives up on an auto-cluster after more compiles than this, with fewer runs for each than this.
const MEGAMORPHIC: (usize, usize) = (10, 50);
const LISTED_VARIABLES: usize = 12;
const MAX_SWEEP: usize = 256;

pub fn signature(session: &mut Session, _: &Call) -> Result<Reply> {
    let (function, cut) = (session.function(), session.cut()?);
    let signature = Plan::new(&session.model, function, cut)?.signature;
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
    let (mut causes, mut causes_json, mut unmet) = (Vec::new(), Vec::new(), Vec::new());
    for (input, (need, given)) in cut.inputs.iter().zip(constant_inputs(&session.model, function, cut)) {
        let declared = match function.inputs.iter().find(|port| port.tensor == input.tensor) {
            _ if session.origin() != session.function_index() => {
                Shape(input.dims.as_ref().map(|dims| dims.iter().map(Dim::number).collect()))
            }
            _ if input.is_variable => function.graph[input.tensor.node].variable_type().unwrap_or_default().1,
            Some(port) => port.shape.clone(),
            None => Port::of(&function.graph, String::new(), input.tensor).shape,
        };
        let dims = input.dims.iter().flatten().enumerate();
        let open = dims
            .filter(|(axis, _)| declared.0.as_ref().is_none_or(|sizes| sizes.get(*axis) == Some(&None)))
            .collect_vec();
        let sizes =
            open.iter().map(
                |(axis, dim)| {
                    if dim.number().is_some() { format!("dim {axis}") } else { format!("dim {axis} ({dim})") }
                },
            );
        let rank = declared.0.is_none().then(|| "its rank".into());
        let value =
            need.as_ref().map(|need| format!("its value, which `{}` ({}) takes as a constant", need.node, need.op));
        unmet.extend((need.is_some() && given.is_none()).then_some(&input.name));
        let cause = rank.into_iter().chain(sizes).chain(value).join(", ");
        if !cause.is_empty() {
            causes.push([input.name.clone(), cause]);
            let axes = open.iter().map(|(axis, _)| axis).collect_vec();
            causes_json.push(json!({ "name": input.name, "dims": axes, "value": need.is_some() }));
        }
    }
    let mut page = Page::new("Cluster signature");
    let fixed = vec!["  nothing: each shape is fixed, and no value is needed as a constant".into()];
    let causes = if causes.is_empty() { fixed } else { table([('<', theme::ACCENT), ('<', theme::PLAIN)], causes) };
    page.section("What forces a recompile", causes);
    page.section(
        "Arguments",
        table([theme::FAINT, theme::ACCENT, theme::PLAIN, theme::PLAIN].map(|style| ('<', style)), rows),
    );
    page.section("As TensorFlow writes it", vec![format!("  {}", elide(&signature.to_string(), 460)).into()]);
    if let Some(first) = unmet.first() {
        page.close(session.phrase(&format!(
            "In a run, TensorFlow would have the value of {} here. `--value {first}=…` gives one.",
            some_of(&unmet)
        )));
    }
    if let Some(name) = cut.open_dims().into_iter().next() {
        page.close(format!("Each new size compiles again, so pad to a few. `:sweep {name}=1,8,64` shows the cost."));
    }
    let json = json!({
        "function": function.name, "signature": signature.to_string(), "key": signature.key(),
        "arguments": signature.arguments, "recompiles_on": causes_json,
    });
    Ok(Report::page(page, json).into())
}

type Point = BTreeMap<String, i64>;

pub fn sweep(session: &mut Session, call: &Call) -> Result<Reply> {
    let mut axes: BTreeMap<String, Vec<i64>> = BTreeMap::new();
    settings::assign(&mut axes, call, "batch=1,8,64", |sizes| sizes.split_terminator(',').map(parse_dim).collect())?;
    ensure!(
        !axes.is_empty() && axes.values().all(|sizes| !sizes.is_empty()),
        "name a dimension and its sizes: `:sweep batch=1,8,64`"
    );
    settings::ensure_open(session, axes.keys())?;
    let each = axes.iter().map(|(name, sizes)| sizes.iter().unique().map(|&size| (name.clone(), size)).collect_vec());
    let points: Vec<Point> = each.multi_cartesian_product().map(Point::from_iter).take(MAX_SWEEP + 1).collect();
    ensure!(points.len() <= MAX_SWEEP, "a sweep has at most {MAX_SWEEP} compiles");

    // The places in the history of the compiles that have ended, and whether the next has begun.
    let (mut ended, mut started): (Vec<usize>, Option<u64>) = (Vec::new(), None);
    Ok(Reply::while_unchanged(
        session,
        Some("the sweep stopped, since you changed what is compiled".into()),
        move |session| {
            if let Some(generation) = started {
                if session.compiles.running.as_ref().is_some_and(|running| running.generation() == generation) {
                    return Ok(None);
                }
                let index = session.compiles.history.iter().rposition(|record| record.generation == generation);
                let index = index.context("the sweep stopped, since another compile took its place")?;
                match &session.compiles.history[index].outcome {
                    Ok(_) | Err(Error::Refused { .. }) => ended.push(index),
                    Err(error) => return Err(error.clone().into()),
                }
            }
            let Some(point) = points.get(ended.len()) else {
                return Ok(Some(tabulate(
                    session,
                    points.iter().zip(ended.iter().map(|&index| &session.compiles.history[index])).collect(),
                )));
            };
            started = Some(session.compile_aside(Goal::Compiled, point)?);
            Ok(None)
        },
    ))
}

fn tabulate(session: &Session, compiles: Vec<(&Point, &Record)>) -> Report {
    let rows = compiles.iter().map(|(point, record)| {
        let compilation = record.outcome.as_ref().ok();
        let memory = compilation.and_then(|compilation| compilation.dump.peak_bytes());
        let inputs = record.signature.arguments.iter().filter(|argument| argument.role != Role::Resource);
        [
            point.iter().map(|(name, size)| format!("{name}={size}")).join(" "),
            compilation.map_or("refused".into(), |compilation| duration(compilation.timeline.xla_micros())),
            memory.map(size).unwrap_or_default(),
            record.outcome.as_ref().map_or_else(
                |error| session.phrase(&error.to_string()),
                |_| inputs.map(|input| input.brief()).join(", "),
            ),
        ]
    });
    let heading = ["", "XLA's time", "memory", "signature"].map(String::from);
    let mut lines = table(
        [('<', theme::ACCENT), ('>', theme::PLAIN), ('>', theme::PLAIN), ('<', theme::PLAIN)],
        [heading].into_iter().chain(rows),
    );
    lines[0].style = theme::FAINT;
    let mut page =
        Page { is_finding: compiles.iter().any(|(_, record)| record.outcome.is_err()), ..Page::new("Sweep") };
    page.section(&session.function().name, lines);
    let (signatures, (most, runs)) =
        (compiles.iter().map(|(_, record)| record.signature.key()).unique().count(), MEGAMORPHIC);
    let warning = format!(
        "  An auto-cluster that compiles over {most} times, with under {runs} runs for each, is marked megamorphic and never compiled again. Pad the inputs to a few sizes."
    );
    let warning = (signatures > most).then(|| ratatui::text::Line::styled(warning, theme::WARNING));
    page.section(format!("{} are too many", count(signatures, "signature")), warning.into_iter().collect());
    let each = compiles.iter().map(|(point, record)| {
        let mut json = as_json(record);
        json["dims"] = json!(point);
        json
    });
    Report::page(
        page,
        json!({ "compiles": each.collect_vec(), "signatures": signatures, "megamorphic": signatures > most }),
    )
}
