//! `:why`.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde_json::json;
use tfx_shapes::{Cause, Hop, Part, Place, Step};
use tfx_views::text::count;
use tfx_views::theme;

use super::{Call, explain_mismatch};
use crate::report::{Page, Reply, Report};
use crate::session::Session;

pub fn why(session: &mut Session, call: &Call) -> Result<Reply> {
    let name = call.first().context("name a node: `:why NODE`")?;
    let (function, tensor) = session.find_tensor(name, call.arguments.get(1))?;
    ensure!(
        tensor.port < session.model.functions[function].graph[tensor.node].outputs.len(),
        "`{name}` has no results"
    );
    let place = Place { function, tensor };
    let (function, inference) = (&session.model.functions[place.function], session.inference());
    let fact = inference.info(place);
    let mut page = Page::new("Why");
    let op = function.graph[place.tensor.node].op();
    let heading = format!("{} = {fact}", function.graph.tensor_name(place.tensor));
    page.section(heading, vec![Line::styled(format!("  {op}, in {}", function.name), theme::FAINT)]);

    let axes = fact.shape.as_ref().map_or(vec![None], |dims| (0..dims.len()).map(Some).collect());
    let mut traces = Vec::new();
    for axis in axes {
        let hops = inference.why(place, axis);
        let size = axis.and_then(|axis| fact.shape.as_ref()?.get(axis));
        let heading =
            axis.zip(size).map_or("The rank is unknown".into(), |(axis, size)| format!("dim {axis} = {size}"));
        page.section(heading, hops.iter().flat_map(|hop| lines(session, hop, place.function)).collect());
        let steps = hops.iter().map(|hop| {
            let (function, tensor) = (&session.model.functions[hop.step.place.function], hop.step.place.tensor);
            json!({
                "function": function.name, "node": function.graph[tensor.node].name(), "size": hop.step.dim,
                "source": hop.is_source, "reason": reason(session, hop),
            })
        });
        traces.push(json!({ "axis": axis, "size": size, "steps": steps.collect_vec() }));
    }
    Ok(Report::page(page, json!({ "function": function.name, "shape": fact.shape, "dims": traces })).into())
}

/// Such as ``dim 1 of `x` ``, with the function unless that is `here`.
pub fn locate(session: &Session, step: &Step, here: usize) -> String {
    let Place { function: index, tensor } = step.place;
    let function = &session.model.functions[index];
    let part = match step.part {
        Part::Axis(axis) => format!("dim {axis} of "),
        Part::Element(index) => format!("element {index} of "),
        Part::Rank => "the rank of ".into(),
        Part::Inside => "a size of ".into(),
    };
    match function.inputs.iter().find(|input| input.tensor == tensor && index == session.function_index()) {
        Some(input) => format!("{part}input `{}`", input.name),
        None if index == here => format!("{part}`{}`", function.graph.tensor_name(tensor)),
        None => format!("{part}`{}` in {}", function.graph.tensor_name(tensor), function.name),
    }
}

fn lines(session: &Session, hop: &Hop, here: usize) -> Vec<Line<'static>> {
    let indent = "  ".repeat(1 + hop.depth.min(8));
    let passed = (hop.skipped > 0)
        .then(|| Line::styled(format!("{indent}passed on by {}", count(hop.skipped, "node")), theme::FAINT));
    let is_lost = hop.is_source && !hop.step.dim.is_known();
    let step = Line::from_iter([
        Span::styled(format!("{indent}{} ", hop.step.dim), theme::ACCENT),
        Span::raw(format!("is {}", locate(session, hop.step, here))),
        Span::styled(
            format!(": {}", session.phrase(&reason(session, hop))),
            if is_lost { theme::WARNING } else { theme::FAINT },
        ),
    ]);
    passed.into_iter().chain([step]).collect()
}

fn reason(session: &Session, hop: &Hop) -> String {
    let Place { function, tensor } = hop.step.place;
    let op = session.model.functions[function].graph[tensor.node].op();
    let mismatch = session.inference().mismatch(function, tensor.node);
    match (hop.step.cause, hop.step.dim.is_known(), mismatch) {
        _ if !hop.is_source => format!("computed by {op}"),
        (Cause::Stored, ..) => "as the file stores it, not inferred".into(),
        (Cause::Input, true, _) => "as declared or given".into(),
        (_, true, _) => format!("set by {op}"),
        (.., Some(mismatch)) => format!("lost to a mismatch: {}", explain_mismatch(session, mismatch)),
        (Cause::Input, ..) if hop.step.part == Part::Rank => "the file does not give it. `--input` does".into(),
        (Cause::Input, ..) => "it depends on an input's value. `--value` gives one".into(),
        (Cause::NoRule, ..) => format!("lost, since tfx has no rule for {op}"),
        (Cause::Varies, ..) => "lost, since it differs between branches, turns of a loop or calls".into(),
        _ => format!("lost, since what is known of the operands of {op} does not settle it"),
    }
}
