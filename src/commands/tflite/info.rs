//! `:info`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tfx_ir::text::{count, elide, printable, size};
use tfx_session::{Subgraphs, SubgraphsOf, TensorJson, TfliteInput, Wiring};
use tfx_tflite::{AssociatedFile, Metadata, Model, Stored, TensorType, Totals};
use tfx_views::text::table;
use tfx_views::{Link, Page, theme};

use crate::commands::context::{Context, Output};
use crate::commands::model_info::{PORTS_LISTED, amount, ops, shortened};
use crate::commands::report::Report;

/// Longer metadata is no version string.
const LONGEST_TEXT: u64 = 64;

#[derive(Serialize)]
struct ModelJson<'a> {
    path: String,
    format: &'static str,
    bytes: u64,
    description: &'a str,
    functions: Box<RawValue>,
    signatures: Vec<&'a str>,
    #[serde(flatten)]
    totals: &'a Totals<'a>,
    metadata: &'a [MetadataJson<'a>],
    associated_files: &'a [AssociatedFile],
    problems: Vec<ProblemJson<'a>>,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    /// As the file has it, so it can be empty and can repeat.
    name: &'a str,
    unambiguous_name: &'a str,
    kind: &'static str,
    nodes: usize,
    tensors: usize,
    signatures: Vec<&'a str>,
    inputs: Vec<PortJson<'a>>,
    outputs: Vec<PortJson<'a>>,
}

#[derive(Serialize)]
struct PortJson<'a> {
    name: &'a str,
    #[serde(flatten)]
    tensor: TensorJson<'a>,
}

#[derive(Serialize)]
struct MetadataJson<'a> {
    name: &'a str,
    bytes: u64,
    text: Option<String>,
}

#[derive(Serialize)]
struct ProblemJson<'a> {
    message: &'a str,
}

pub fn report(context: &Context, input: &TfliteInput) -> Result<Report> {
    let model = &*input.model;
    let totals = Totals::of(model);
    let metadata = model.metadata.iter().map(|each| metadata(model, each)).collect_vec();
    let (files, problem) = match model.associated_files() {
        Ok(files) => (files, None),
        Err(error) => (Vec::new(), Some(format!("its associated files cannot be read: {error}"))),
    };
    let subgraphs = context.task.need(&SubgraphsOf::main(input))?;
    let functions = if context.output == Output::Json { functions(context, input)? } else { Box::default() };
    let page = || {
        let mut page = summary(model, &subgraphs, &totals);
        let entry = |name: &str, bytes, text: Option<&String>| [name.into(), text.cloned().unwrap_or(size(bytes))];
        let listed = |rows: Vec<_>| shortened(table([('<', theme::PLAIN), ('<', theme::FAINT)], rows), PORTS_LISTED);
        page.section(
            "Metadata",
            listed(metadata.iter().map(|each| entry(each.name, each.bytes, each.text.as_ref())).collect()),
        );
        page.section(
            "Associated files",
            listed(files.iter().map(|file| entry(&file.name, file.bytes, None)).collect()),
        );
        page.section(
            "Problems",
            problem.iter().map(|text| Line::styled(format!("  {text}"), theme::WARNING)).collect(),
        );
        page
    };
    context.report(page, || ModelJson {
        path: model.source.path.display().to_string(),
        format: "tflite",
        bytes: model.source.length,
        description: &model.description,
        functions,
        signatures: model.signatures.iter().map(|signature| signature.key.as_str()).collect(),
        totals: &totals,
        metadata: &metadata,
        associated_files: &files,
        problems: problem.iter().map(|message| ProblemJson { message }).collect(),
    })
}

pub fn functions(context: &Context, input: &TfliteInput) -> Result<Box<RawValue>> {
    let subgraphs = context.task.need(&SubgraphsOf::main(input))?;
    let mut keys = input.model.signatures.iter().map(|each| (each.subgraph, each.key.as_str())).into_group_map();
    let each = |index| {
        let wiring = subgraphs.wiring(index);
        let port = |node| {
            anyhow::Ok(PortJson {
                name: wiring.name_of(node),
                tensor: TensorJson::of(wiring, wiring.results(node)[0])?,
            })
        };
        anyhow::Ok(FunctionJson {
            name: &wiring.subgraph.name,
            unambiguous_name: wiring.name(),
            kind: "subgraph",
            nodes: wiring.subgraph.ops.len(),
            tensors: wiring.subgraph.tensors.len(),
            signatures: keys.remove(&index).unwrap_or_default(),
            inputs: wiring.inputs().map(port).try_collect()?,
            outputs: wiring.outputs().map(port).try_collect()?,
        })
    };
    Ok(to_raw_value(&(0..input.model.subgraphs.len()).map(each).collect::<Result<Vec<_>>>()?)?)
}

fn metadata<'a>(model: &Model, Metadata { name, data }: &'a Metadata) -> MetadataJson<'a> {
    let bytes = Some(*data).filter(|data: &Stored| data.bytes <= LONGEST_TEXT).and_then(|data| model.bytes(data).ok());
    let text = bytes.and_then(|bytes| Some(str::from_utf8(&bytes).ok()?.trim_end_matches('\0').to_owned()));
    MetadataJson {
        name,
        bytes: data.bytes,
        text: text.filter(|text| !text.is_empty() && !text.contains(char::is_control)),
    }
}

fn summary(model: &Model, subgraphs: &Subgraphs, totals: &Totals) -> Page {
    let mut page = Page::new("Model");
    let facts =
        ["TensorFlow Lite".into(), size(model.source.length), elide(&printable(&model.description), 100).into()];
    let tensors = totals.dtypes.values().sum();
    let lines = [
        Some(facts.iter().filter(|fact: &&String| !fact.is_empty()).join(" · ")),
        (totals.constants.tensors > 0).then(|| {
            format!("{}: {}", count(totals.constants.tensors, "constant"), amount(totals.constants, "element"))
        }),
        (totals.quantized_tensors > 0)
            .then(|| format!("{} of {} quantized", totals.quantized_tensors, count(tensors, "tensor"))),
    ];
    page.section(
        model.source.path.display().to_string(),
        lines.into_iter().flatten().map(|line| format!("  {line}").into()).collect(),
    );
    for signature in model.signatures.iter().take(PORTS_LISTED) {
        let sides = [("input", &signature.inputs), ("output", &signature.outputs)].into_iter();
        let all = sides.flat_map(|(role, all)| all.iter().map(move |(name, tensor)| (role, name.as_str(), *tensor)));
        page.section(
            format!("Signature {}", printable(&signature.key)),
            ports(subgraphs.wiring(signature.subgraph), all),
        );
    }
    if model.signatures.is_empty() {
        let main = subgraphs.wiring(0);
        let all = main
            .inputs()
            .chain(main.outputs())
            .map(|node| (main.kind(node), main.name_of(node), main.results(node)[0]));
        page.section("Inputs and outputs", ports(main, all));
    }
    let wirings = (0..model.subgraphs.len()).map(|index| subgraphs.wiring(index));
    let rows = wirings.clone().map(|each| {
        [count(each.subgraph.ops.len(), "op"), count(each.subgraph.tensors.len(), "tensor"), each.name().into()]
    });
    let lines = shortened(table([('>', theme::FAINT), ('>', theme::FAINT), ('<', theme::PLAIN)], rows), PORTS_LISTED);
    let links = wirings.take(PORTS_LISTED).map(|each| Some(Link::new("fn", [each.name()]))).chain([None]);
    page.linked_section("Subgraphs", lines.into_iter().zip(links).collect());
    page.section(format!("Ops ({})", count(totals.ops.len(), "kind")), ops(&totals.ops));
    let types = totals.dtypes.iter().map(|(&dtype, &tensors)| {
        let weights = totals.constant_bytes.get(dtype).map(|&bytes| format!("{} in constants", size(bytes)));
        [TensorType(dtype).to_string(), count(tensors, "tensor"), weights.unwrap_or_default()]
    });
    page.section("Types", table([('<', theme::ACCENT), ('>', theme::PLAIN), ('>', theme::FAINT)], types));
    page
}

/// Each has its role, its name and its tensor.
fn ports<'a>(wiring: Wiring, all: impl Iterator<Item = (&'a str, &'a str, usize)>) -> Vec<Line<'static>> {
    let rows = all.map(|(role, name, tensor)| {
        let tensor = &wiring.subgraph.tensors[tensor];
        let scales = wiring.model.scales(wiring.subgraph, tensor).ok().flatten().map(|scales| scales.to_string());
        [role.into(), name.into(), tensor.type_text(), scales.unwrap_or_default()]
    });
    shortened(
        table([theme::FAINT, theme::PLAIN, theme::ACCENT, theme::FAINT].map(|style| ('<', style)), rows),
        PORTS_LISTED,
    )
}
