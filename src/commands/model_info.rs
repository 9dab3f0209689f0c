//! `:info`, for a TensorFlow model.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::HumanCount;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_ir::text::{count, size};
use tfx_model::{
    Census, DType, Format, Function, Gradient, Kind, Model, Port, Problem, Shape, Tally, Tracing, Variable,
};
use tfx_session::AnalysisOf;
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::context::Context;
use crate::commands::report::Report;

/// Longer lists are cut to these, and are whole in the JSON.
const LISTED: usize = 12;
pub const PORTS_LISTED: usize = 60;
const OPS_LISTED: usize = 24;

#[derive(Serialize)]
struct ModelJson<'a> {
    path: String,
    format: Format,
    text: bool,
    bytes: u64,
    tensorflow_version: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keras: Option<&'a Tracing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gradient: Option<&'a Gradient>,
    tags: &'a [String],
    tag_sets: &'a [Vec<String>],
    functions: Vec<FunctionJson<'a>>,
    problems: &'a [Problem],
    variables: Tally,
    constants: Tally,
    ops: &'a BTreeMap<&'a str, usize>,
}

#[derive(Serialize)]
pub struct FunctionJson<'a> {
    name: &'a str,
    kind: Kind,
    python_name: Option<&'a str>,
    nodes: usize,
    inputs: Vec<PortJson<'a>>,
    outputs: Vec<PortJson<'a>>,
    variables: Vec<Variable>,
}

#[derive(Serialize)]
struct PortJson<'a> {
    name: &'a str,
    tensor: String,
    dtype: DType,
    shape: &'a Shape,
}

pub fn report(context: &Context, model: &Model) -> Result<Report> {
    let census = Census::of(model);
    context.report(|| page(context, model, &census), || as_json(model, &census))
}

fn page(context: &Context, model: &Model, census: &Census) -> Page {
    let mut page = Page::new("Model");
    let tallies = [(census.variables, "variable", "parameter"), (census.constants, "constant", "element")];
    let tallies = tallies.into_iter().filter(|(tally, ..)| tally.tensors > 0);
    let tallies = tallies.map(|(tally, noun, unit)| format!("{}: {}", count(tally.tensors, noun), amount(tally, unit)));
    let summary = [facts(model)].into_iter().chain(tallies).map(|line| format!("  {line}").into());
    page.section(model.file().display().to_string(), summary.collect());

    let of_kind = |kind| model.functions.iter().filter(move |function| function.kind == kind);
    for signature in of_kind(Kind::Signature) {
        page.section(
            format!("Signature {}", signature.name),
            ports(signature, |port| format!("{}{}", port.dtype, port.shape)),
        );
    }
    let notes = tracing(model).into_iter().flat_map(|tracing| &tracing.notes);
    page.section("Notes", notes.map(|note| format!("  {note}").into()).collect());
    let main = format!("Graph main ({})", count(model.main().node_count(), "node"));
    match of_kind(Kind::Signature).next() {
        None => {
            let function = context.function("info").ok().filter(|function| function.index == 0);
            let analysis = function.and_then(|function| context.task.need(&AnalysisOf(function)).ok());
            let type_of = |port: &Port| match &analysis {
                Some(analysis) => analysis.info(0, port.tensor).to_string(),
                None => format!("{}{}", port.dtype, port.shape),
            };
            page.section(main, ports(model.main(), type_of));
        }
        Some(_) => page.section(main, vec![Line::styled("  holds the signatures", theme::FAINT)]),
    }
    let library =
        of_kind(Kind::Library).sorted_by_key(|function| (function.python_name.is_none(), &function.python_name));
    let library = library.map(|function| {
        let inputs = function.inputs.iter().filter(|input| input.dtype != DType::RESOURCE).take(4);
        let inputs = inputs.map(|input| format!("{}: {}{}", input.name, input.dtype, input.shape));
        let python = function.python_name.as_ref().map(|name| format!("{name}({})", inputs.format(", ")));
        [count(function.node_count(), "node"), function.name.clone(), python.unwrap_or_default()]
    });
    page.section("Library", table([('>', theme::FAINT), ('<', theme::PLAIN), ('<', theme::ACCENT)], library));
    page.section(format!("Ops ({} kinds)", census.ops.len()), ops(&census.ops));
    let problems = model
        .problems
        .iter()
        .map(|problem| [problem.function.iter().chain(&problem.node).join(" "), problem.message.clone()]);
    page.section("Problems", shortened(table([('<', theme::PLAIN), ('<', theme::WARNING)], problems), LISTED));
    page
}

/// Such as `1,024 parameters, 4.1 kB`.
pub fn amount(tally: Tally, unit: &str) -> String {
    let plural = if tally.elements == 1 { "" } else { "s" };
    format!("{} {unit}{plural}, {}", HumanCount(tally.elements), size(tally.bytes))
}

/// In two columns, the commonest first.
pub fn ops(all: &BTreeMap<&str, usize>) -> Vec<Line<'static>> {
    let ops = all.iter().sorted_by_key(|(_, count)| Reverse(**count)).take(OPS_LISTED).collect_vec();
    let cells = |index: usize| ops.get(index).map(|(op, count)| [count.to_string(), (**op).into()]).unwrap_or_default();
    let rows = (0..ops.len().div_ceil(2)).map(|row| {
        let ([a, b], [c, d]) = (cells(row), cells(row + ops.len().div_ceil(2)));
        [a, b, c, d]
    });
    let mut lines = table([('>', theme::FAINT), ('<', theme::PLAIN), ('>', theme::FAINT), ('<', theme::PLAIN)], rows);
    lines.extend(more(all.len(), OPS_LISTED));
    lines
}

fn tracing(model: &Model) -> Option<&Tracing> {
    model.traced.as_ref().map(|traced| &traced.tracing)
}

fn facts(model: &Model) -> String {
    let format = match model.format {
        Format::GraphDef => "GraphDef",
        Format::MetaGraph => "MetaGraphDef",
        Format::SavedModel => "SavedModel",
        Format::Keras => "Keras archive",
        Format::KerasH5 => "Keras HDF5 file",
    };
    let others = model.tag_sets.iter().filter(|tags| **tags != model.tags).map(|tags| tags.join(",")).join("; ");
    let facts = [
        Some(format!("{format}{}", if model.is_text { " as text" } else { "" })),
        Some(size(model.file_bytes())),
        match tracing(model) {
            Some(tracing) => tracing.saved_by.as_ref().map(|version| format!("written by Keras {version}")),
            None => model.tensorflow_version.as_ref().map(|version| format!("written by TensorFlow {version}")),
        },
        tracing(model).map(|tracing| format!("traced by Keras {}", tracing.loaded_by)),
        (!model.tags.is_empty()).then(|| format!("tags {}", model.tags.join(","))),
        (!others.is_empty()).then(|| format!("--tags also opens {others}")),
    ];
    facts.into_iter().flatten().join(" · ")
}

fn ports(function: &Function, type_of: impl Fn(&Port) -> String) -> Vec<Line<'static>> {
    let row = |role: &str, port: &Port| [role.into(), port.name.clone(), type_of(port)];
    let inputs = function.inputs.iter().map(|port| row("input", port));
    let rows = inputs.chain(function.outputs.iter().map(|port| row("output", port)));
    let mut lines =
        shortened(table([theme::FAINT, theme::PLAIN, theme::ACCENT].map(|style| ('<', style)), rows), PORTS_LISTED);
    let variables = Tally::variables_of(function);
    if function.kind == Kind::Signature && variables.tensors > 0 {
        let bound = format!("  bound to {}: {}", count(variables.tensors, "variable"), amount(variables, "parameter"));
        lines.push(Line::styled(bound, theme::FAINT));
    }
    lines
}

pub fn shortened(mut lines: Vec<Line<'static>>, limit: usize) -> Vec<Line<'static>> {
    let more = more(lines.len(), limit);
    lines.truncate(limit);
    lines.extend(more);
    lines
}

fn more(total: usize, limit: usize) -> Option<Line<'static>> {
    (total > limit).then(|| Line::styled(format!("  and {} more, which --json lists", total - limit), theme::FAINT))
}

fn as_json<'a>(model: &'a Model, census: &'a Census) -> ModelJson<'a> {
    ModelJson {
        path: model.file().display().to_string(),
        format: model.format,
        text: model.is_text,
        bytes: model.file_bytes(),
        tensorflow_version: model.tensorflow_version.as_deref(),
        keras: tracing(model),
        gradient: model.gradient.as_deref(),
        tags: &model.tags,
        tag_sets: &model.tag_sets,
        functions: functions(model),
        problems: &model.problems,
        variables: census.variables,
        constants: census.constants,
        ops: &census.ops,
    }
}

pub fn functions(model: &Model) -> Vec<FunctionJson<'_>> {
    let each = model.functions.iter().map(|function| FunctionJson {
        name: &function.name,
        kind: function.kind,
        python_name: function.python_name.as_deref(),
        nodes: function.node_count(),
        inputs: function.inputs.iter().map(|port| port_json(function, port)).collect(),
        outputs: function.outputs.iter().map(|port| port_json(function, port)).collect(),
        variables: model.variables(function),
    });
    each.collect()
}

fn port_json<'a>(function: &Function, port: &'a Port) -> PortJson<'a> {
    let tensor = format!("{}:{}", function.graph[port.tensor.node].name(), port.tensor.port);
    PortJson { name: &port.name, tensor, dtype: port.dtype, shape: &port.shape }
}
