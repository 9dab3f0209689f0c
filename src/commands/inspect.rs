//! `:node`, and what is known of the line under the cursor.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde_json::json;
use tfx_hlo::Costs;
use tfx_model::{Checkpoint, NodeId, Tensor, Value, describe_attr};
use tfx_views::text::{count, elide};
use tfx_views::theme;

use super::{Call, hlo};
use crate::report::{Body, Page, Reply, Report};
use crate::session::{Functions, Session, Spot, remarks};
use crate::stage::Stage;

const LISTED: usize = 50;
const VALUES_SHOWN: usize = 16;
const MOST_ELEMENTS: u64 = 1 << 25;
const LONGEST_VALUE: usize = 400;

pub fn go_to_node(session: &mut Session, call: &Call) -> Result<Reply> {
    let name = call.first().context("name a node: `:node NODE`")?;
    let (name, within) = (name.to_owned(), call.arguments.get(1).cloned());
    session.stage = match call.arguments.get(2).map(String::as_str) {
        None if session.stage == Stage::Passes => Stage::OptimizedHlo,
        None => session.stage,
        Some("") => session.hlo_stage(),
        Some(stage) => stage.parse().map_err(|error: String| anyhow!(error))?,
    };
    if session.stage.drawn() != Stage::Graph {
        return Ok(Reply::once(
            session,
            |session| Ok(session.module()?),
            move |session, _| go_to_instruction(session, &name, within.as_ref()),
        ));
    }
    if let Some(within) = within.as_ref().and_then(|name| session.model.find_function(name).ok())
        && !session.scope().contains(&within)
    {
        session.select_function(within);
    }
    let (function, Tensor { node: id, .. }) = session.find_tensor(&name, within.as_ref())?;
    let mut page = Page::new("Inspect");
    node(&mut page, session, function, id);
    let (owner, node) = (&session.model.functions[function], &session.model.functions[function].graph[id]);
    let attrs: BTreeMap<_, _> = node.def.attr.iter().map(|(name, value)| (name, describe_attr(value))).collect();
    let json = json!({ "function": owner.name, "node": node.name(), "op": node.op(), "inputs": node.def.input, "attributes": attrs });
    session.stage = Stage::Graph;
    session.reveal(Spot { part: function, node: id.index() });
    Ok(Report { body: Body::Node(page), json }.into())
}

fn go_to_instruction(session: &mut Session, name: &str, within: Option<&String>) -> Result<Reply> {
    let spot = session.subject().find(name, within)?;
    if session.stage != session.stage.as_dot() {
        session.stage = session.stage.drawn();
    }
    session.reveal(spot);
    let json = session.computations().get(spot).map(|each| {
        let (cost, attributes) = (Costs::of_one(each.module(), each), each.attributes().collect::<BTreeMap<_, _>>());
        json!({
            "function": each.computation().name(), "node": each.name(), "op": each.opcode(), "shape": each.shape(), "source": each.source().map(|source| source.to_string()),
            "inputs": each.operands().map(|operand| operand.name()).collect_vec(), "attributes": attributes, "cost": cost,
        })
    });
    Ok(Report { body: Body::Node(inspect(session, Some(spot))), json: json.into() }.into())
}

/// Of a node or an instruction of the current stage, or else of the function.
pub fn inspect(session: &Session, spot: Option<Spot>) -> Page {
    let (mut page, computations) = (Page::new("Inspect"), session.computations());
    let id = spot
        .filter(|_| session.stage.drawn() == Stage::Graph)
        .and_then(|spot| Some((spot.part, Functions(session).id(spot)?)));
    match (id, spot.and_then(|spot| computations.get(spot))) {
        (Some((function, id)), _) => node(&mut page, session, function, id),
        (_, Some(instruction)) => hlo::inspect::instruction(&mut page, &computations.0, instruction),
        _ if session.dump.is_some() => page.section(
            &session.function().name,
            list(computations.0.header().map(|(key, value)| (key.into(), value.into()))),
        ),
        _ => function(&mut page, session),
    }
    page
}

/// The elements of a constant, or of a variable in the checkpoint, and what they come to.
fn contents(session: &Session, function: usize, id: NodeId) -> Option<Vec<(String, String)>> {
    let (model, owner) = (&session.model, &session.model.functions[function]);
    let node = &owner.graph[id];
    let elements = node.declared_shape().elements()?;
    if elements > MOST_ELEMENTS {
        return Some(vec![("not read:".into(), format!("over {MOST_ELEMENTS} elements"))]);
    }
    let value = match node.op() {
        "Const" => Value::from_proto(&model.tensor(node.attrs().tensor("value")?).ok()?, elements as usize)?,
        _ => Checkpoint::of(model, owner).filter(|_| node.is_variable())?.value(id)?,
    };
    let more = if elements > VALUES_SHOWN as u64 { " …" } else { "" };
    let mut rows = vec![(value.words().take(VALUES_SHOWN).join(" ") + more, String::new())];
    let numbers = value.floats().or_else(|| Some(value.integers()?.into_iter().map(|number| number as f64).collect()));
    if let Some(numbers) = numbers.filter(|numbers| numbers.len() > 4) {
        let finite = || numbers.iter().copied().filter(|number| number.is_finite());
        let (count, (min, max)) = (finite().count(), finite().minmax().into_option().unwrap_or((f64::NAN, f64::NAN)));
        let mean = finite().sum::<f64>() / count as f64;
        let deviation = (finite().map(|number| (number - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
        let figures = [("min", min), ("max", max), ("mean", mean), ("deviation", deviation)];
        rows.extend(figures.map(|(name, figure)| (name.into(), format!("{:?}", figure as f32))));
        let counts =
            [("zeros", finite().filter(|&number| number == 0.0).count()), ("not finite", numbers.len() - count)];
        rows.extend(
            counts
                .into_iter()
                .filter(|(_, count)| *count > 0)
                .map(|(name, count)| (name.into(), format!("{count} of {elements}"))),
        );
    }
    Some(rows)
}

pub fn list(items: impl IntoIterator<Item = (String, String)>) -> Vec<Line<'static>> {
    let mut items = items.into_iter();
    let line = |(name, detail): (String, String)| {
        Line::from_iter([
            Span::raw(format!(" {} ", elide(&name, LONGEST_VALUE))),
            Span::styled(elide(&detail, LONGEST_VALUE).into_owned(), theme::ACCENT),
        ])
    };
    let mut lines: Vec<Line> = items.by_ref().take(LISTED).map(line).collect();
    lines.extend(
        Some(items.count())
            .filter(|&more| more > 0)
            .map(|more| Line::styled(format!(" and {more} more"), theme::FAINT)),
    );
    lines
}

fn node(page: &mut Page, session: &Session, function: usize, id: NodeId) {
    let graph = &session.model.functions[function].graph;
    let tensor_type = |tensor| session.fact(function, tensor).to_string();
    let node = &graph[id];
    let outputs = (0..node.outputs.len()).map(|port| tensor_type(Tensor { node: id, port })).join(", ");
    let device = (!node.def.device.is_empty()).then(|| ("on".into(), node.def.device.clone()));
    let op = if node.op() == tfx_model::Node::ARGUMENT { "argument" } else { node.op() };
    page.section(node.name(), list([(op.into(), outputs)].into_iter().chain(device)));
    page.section("Notes", list(remarks(session, function, id).into_iter().map(|remark| (remark, String::new()))));
    page.section("Values", list(contents(session, function, id).unwrap_or_default()));
    let inputs = node.inputs.iter().flatten().map(|&tensor| (graph.tensor_name(tensor), tensor_type(tensor)));
    page.section(
        "Reads",
        list(inputs.chain(node.controls.iter().map(|&control| (format!("^{}", graph[control].name()), String::new())))),
    );
    let users = graph.users(id).map(|(user, _)| user).sorted().dedup();
    page.section("Read by", list(users.map(|user| (graph[user].name().into(), graph[user].op().into()))));
    let attrs = node.def.attr.iter().filter(|(name, _)| *name != "_output_shapes");
    page.section("Attributes", list(attrs.map(|(name, value)| (name.clone(), describe_attr(value)))));
}

fn function(page: &mut Page, session: &Session) {
    let function = session.function();
    page.section(
        &function.name,
        list([(format!("{:?}", function.kind).to_lowercase(), count(function.node_count(), "node"))]),
    );
    let Ok(cut) = session.cut() else { return };
    let inputs = |variables: bool| {
        cut.inputs
            .iter()
            .filter(move |input| input.is_variable == variables)
            .map(|input| (input.name.clone(), cut.describe(input)))
    };
    page.section("Inputs", list(inputs(false)));
    page.section(
        "Outputs",
        list(
            cut.outputs
                .iter()
                .map(|output| (output.name.clone(), session.fact(session.function_index(), output.tensor).to_string())),
        ),
    );
    page.section("Variables", list(inputs(true)));
}
