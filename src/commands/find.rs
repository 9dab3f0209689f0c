//! `:find`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_ir::text::count;
use tfx_ir::{GraphIr, Match, Query};
use tfx_session::{GraphsOf, Stage};
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link;

/// The page has no more than this. The JSON has all.
const LISTED: usize = 2000;

#[derive(Serialize)]
struct FindJson<'a> {
    stage: Stage,
    nodes: Vec<MatchJson<'a>>,
}

#[derive(Serialize)]
struct MatchJson<'a> {
    function: &'a str,
    node: String,
    op: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    attributes: Option<&'a [String]>,
}

pub fn find(context: &mut Context, call: &Call) -> Result<Report> {
    let queries = call.arguments.iter().map(|word| Query(word.replace('"', ""))).collect_vec();
    let stage = context.stage().base_stage();
    let graphs = context.task.need(&GraphsOf::new(&context.target(), stage))?;
    let found = graphs.search(&queries);
    let nodes = found.iter().map(|each| MatchJson {
        function: &each.graph,
        node: graphs.names(each.node).node,
        op: &each.op,
        attributes: each.attributes.as_deref(),
    });
    let has_later_stage =
        stage != Stage::OPTIMIZED_HLO && Stage::tabs(&context.target()).contains(&Stage::OPTIMIZED_HLO);
    context.report(|| page(stage, &*graphs, &found, has_later_stage), || FindJson { stage, nodes: nodes.collect() })
}

fn page(stage: Stage, graphs: &dyn GraphIr, found: &[Match], has_later_stage: bool) -> Page {
    let mut page = Page::new("Find");
    for group in found[..found.len().min(LISTED)].chunk_by(|a, b| a.node.graph == b.node.graph) {
        let lines = group.iter().map(|each| {
            let (text, remark) = graphs.summary(each);
            let remark = Span::styled(format!("  {remark}").trim_end().to_owned(), theme::FAINT);
            (Line::from_iter([format!("  {text}").into(), remark]), Some(link(stage, &graphs.names(each.node))))
        });
        page.linked_section(&group[0].graph, lines.collect());
    }
    let more = if found.len() > LISTED { format!(", of which these are the first {LISTED}") } else { String::new() };
    // XLA's passes make fusions and collectives, which no earlier stage has.
    let later = match has_later_stage && (found.is_empty() || stage.is_hlo) {
        true => format!(
            " That is before XLA's passes. To search the compiled module, choose `:stage {}`.",
            Stage::OPTIMIZED_HLO
        ),
        false => String::new(),
    };
    page.remark(format!("{} in the stage `{stage}`{more}.{later}", count(found.len(), graphs.noun())));
    page
}
