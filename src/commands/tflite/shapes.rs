//! `:shapes`.

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use tfx_ir::GraphIr;
use tfx_ir::text::count;
use tfx_session::{Stage, SubgraphRef, Subgraphs, SubgraphsOf, TensorJson, Wiring};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::{Body, Report};
use crate::commands::selection::link;

type Tensors<'a> = IndexMap<String, TensorJson<'a>>;

#[derive(Serialize)]
struct ShapesJson<'a> {
    function: &'a str,
    /// The file's shapes are taken as they are.
    mismatches: [(); 0],
    complete: bool,
    tensors: Tensors<'a>,
    callees: IndexMap<&'a str, Tensors<'a>>,
}

pub fn shapes(context: &mut Context, _: &Call, subgraph: &SubgraphRef) -> Result<Report> {
    let subgraphs = context.task.need(&SubgraphsOf::new(subgraph))?;
    if context.output != Output::Json {
        return Ok(Body::Page(page(&subgraphs)?.into()).into());
    }
    let mut callees = IndexMap::new();
    for wiring in subgraphs.scope.iter().map(|&graph| subgraphs.wiring(graph)) {
        let each = |(tensor, (node, port))| {
            anyhow::Ok((format!("{}:{port}", wiring.name_of(node)), TensorJson::of(wiring, tensor)?))
        };
        callees.insert(wiring.name(), tensors(wiring).map(each).collect::<Result<Tensors>>()?);
    }
    let (function, tensors) = callees.shift_remove_index(0).unwrap_or_default();
    context.with_json(Body::Nothing, || ShapesJson { function, mismatches: [], complete: true, tensors, callees })
}

/// Each with its node and port, in the order in which a run comes to them.
fn tensors(wiring: Wiring<'_>) -> impl Iterator<Item = (usize, (usize, usize))> {
    let subgraph = wiring.subgraph;
    let used = subgraph.ops.iter().flat_map(|op| op.inputs.iter().flatten().chain(&op.outputs));
    let all = subgraph.inputs.iter().chain(used).copied().chain(0..subgraph.tensors.len()).unique();
    all.map(move |tensor| (tensor, wiring.source(tensor, 0)))
}

fn page(subgraphs: &Subgraphs) -> Result<Page> {
    let (mut page, mut all, mut known) = (Page::new("Shapes"), 0, 0);
    for &graph in &subgraphs.scope {
        let (wiring, mut rows, mut links) = (subgraphs.wiring(graph), Vec::new(), Vec::new());
        for (index, source) in tensors(wiring) {
            let tensor = &wiring.subgraph.tensors[index];
            all += 1;
            known += usize::from(!tensor.is_dynamic.contains(&true));
            let scales = wiring.model.scales(wiring.subgraph, tensor)?.map(|scales| scales.to_string());
            rows.push([tensor.type_text(), wiring.source_name(source), scales.unwrap_or_default()]);
            links.push(Some(link(Stage::TFLITE, &subgraphs.names(subgraphs.node_ref(graph, source.0)))));
        }
        let lines = table([theme::ACCENT, theme::PLAIN, theme::FAINT].map(|style| ('<', style)), rows);
        page.linked_section(wiring.name(), lines.into_iter().zip(links).collect());
    }
    page.remark(format!("{known} of {} are known in full. They are as the model stores them.", count(all, "shape")));
    Ok(page)
}
