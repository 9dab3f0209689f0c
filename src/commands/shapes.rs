//! `:shapes`.

use anyhow::Result;
use indexmap::IndexMap;
use ratatui::text::Line;
use serde::Serialize;
use tfx_ir::text::count;
use tfx_model::{DType, Node, NodeId, Tensor, some_of};
use tfx_session::{Analysis, AnalysisOf, Stage, grappler_analysis};
use tfx_shapes::{Content, Dim, Mismatch, Subgraph, TensorInfo};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_node;

const SHOWN: usize = 8;

/// A function, and those of its nodes that are compiled.
type Nodes = (usize, Vec<NodeId>);

#[derive(Serialize)]
struct ShapesJson<'a> {
    function: &'a str,
    mismatches: Vec<MismatchJson<'a>>,
    complete: bool,
    tensors: IndexMap<String, TensorJson<'a>>,
    callees: IndexMap<&'a str, IndexMap<String, TensorJson<'a>>>,
}

#[derive(Serialize)]
struct MismatchJson<'a> {
    function: &'a str,
    node: &'a str,
    op: &'a str,
    message: String,
}

#[derive(Serialize)]
pub struct TypeJson<'a> {
    dtype: DType,
    shape: Option<&'a [Dim]>,
}

#[derive(Serialize)]
struct TensorJson<'a> {
    #[serde(flatten)]
    own: TypeJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<&'a [Dim]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holds: Option<Vec<TypeJson<'a>>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stored: bool,
}

impl<'a> TypeJson<'a> {
    pub fn of(info: &'a TensorInfo) -> Self {
        Self { dtype: info.dtype, shape: info.shape.as_deref() }
    }
}

pub fn shapes(context: &mut Context, call: &Call) -> Result<Report> {
    let is_grappler = context.stage().base_stage() == Stage::GRAPPLER;
    let analysis = match if is_grappler { grappler_analysis(context.task, &context.target())? } else { None } {
        Some(optimized) => optimized,
        None => context.task.need(&AnalysisOf(context.function(call.name)?))?,
    };
    let (subgraph, scope, mismatches) = (analysis.subgraph.clone()?, analysis.compiled_nodes()?, analysis.mismatches());
    let report = context.report(
        || page(context, &analysis, &subgraph, &scope, &mismatches),
        || as_json(&analysis, &scope, &mismatches),
    );
    Ok(report?.finding_if(!mismatches.is_empty()))
}

fn page(
    context: &Context,
    analysis: &Analysis,
    subgraph: &Subgraph,
    scope: &[Nodes],
    mismatches: &[&Mismatch],
) -> Page {
    let (mut page, mut all, mut known) = (Page::new("Shapes"), 0, 0);
    for nodes in scope {
        let function = &analysis.model.functions[nodes.0];
        let rows = tensors(analysis, nodes).map(|(node, tensor, info)| {
            all += 1;
            known += usize::from(info.is_known());
            let value = info.elements(SHOWN).map(|value| format!("holds {value}"));
            let note = value.unwrap_or_else(|| if info.stored { "stored" } else { "" }.into());
            [info.to_string(), function.graph.tensor_name(tensor), node.op().into(), note]
        });
        let layout = [theme::ACCENT, theme::PLAIN, theme::FAINT, theme::FAINT].map(|style| ('<', style));
        page.section(&function.name, table(layout, rows));
    }
    let lines = mismatches.iter().map(|mismatch| {
        let MismatchJson { function, node, op, message } = describe(analysis, mismatch);
        let line = Line::styled(format!("  `{node}` ({op}) in {function}: {message}"), theme::ERROR);
        (line, Some(link_to_node(&analysis.model, mismatch.function, mismatch.node)))
    });
    page.linked_section("Mismatches", lines.collect());
    let cut_short = if analysis.inference.gave_up { " Calls nest too many times to follow them all." } else { "" };
    let summary = format!("{known} of {} are known in full. `:why NODE` traces one.{cut_short}", count(all, "shape"));
    let shared = subgraph.sharing_batch().map(|names| {
        let option = context.option("input", format!("{}=n,…", names[1]));
        format!(" {} are taken to share `batch`; {option} gives one a size of its own.", some_of(&names))
    });
    page.remark(summary + &shared.unwrap_or_default());
    page
}

fn describe<'a>(analysis: &'a Analysis, mismatch: &Mismatch) -> MismatchJson<'a> {
    let function = &analysis.model.functions[mismatch.function];
    let node = &function.graph[mismatch.node];
    MismatchJson { function: &function.name, node: node.name(), op: node.op(), message: analysis.explain(mismatch) }
}

fn tensors<'a>(
    analysis: &'a Analysis,
    (function, nodes): &Nodes,
) -> impl Iterator<Item = (&'a Node, Tensor, &'a TensorInfo)> {
    nodes.iter().flat_map(move |&id| {
        let node = &analysis.model.functions[*function].graph[id];
        let tensors = (0..node.outputs.len()).map(move |port| Tensor { node: id, port });
        tensors.map(move |tensor| (node, tensor, analysis.info(*function, tensor)))
    })
}

fn as_json<'a>(analysis: &'a Analysis, scope: &[Nodes], mismatches: &[&Mismatch]) -> ShapesJson<'a> {
    let mut each = scope.iter().map(|nodes| {
        let tensors = tensors(analysis, nodes)
            .map(|(node, tensor, info)| (format!("{}:{}", node.name(), tensor.port), tensor_json(info)));
        (analysis.model.functions[nodes.0].name.as_str(), tensors.collect())
    });
    let (function, tensors) = each.next().unwrap_or_default();
    ShapesJson {
        function,
        mismatches: mismatches.iter().map(|mismatch| describe(analysis, mismatch)).collect(),
        complete: !analysis.inference.gave_up,
        tensors,
        callees: each.collect(),
    }
}

fn tensor_json(info: &TensorInfo) -> TensorJson<'_> {
    let (values, holds) = match &info.content {
        Content::Integers(values) if values.iter().any(Dim::is_known) => (Some(&values[..]), None),
        Content::Handle(parts) => (None, Some(parts.iter().map(TypeJson::of).collect())),
        _ => (None, None),
    };
    TensorJson { own: TypeJson::of(info), values, holds, stored: info.stored }
}
