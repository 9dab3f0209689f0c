//! `:shapes`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde_json::{Map, Value, json};
use tfx_model::{Node, NodeId, Tensor, some_of};
use tfx_shapes::{Content, Mismatch, TensorInfo};
use tfx_views::text::{count, table};
use tfx_views::theme;

use super::Call;
use super::why::locate;
use crate::report::{Link, Page, Reply, Report};
use crate::session::Session;

const SHOWN: usize = 8;

pub fn shapes(session: &mut Session, _: &Call) -> Result<Reply> {
    let cut = session.cut()?;
    let (functions, inference) = (&session.model.functions, session.inference());
    let scope = session.cut_scope()?;
    let mismatches = session.mismatches();
    let mut page = Page { is_finding: !mismatches.is_empty(), ..Page::new("Shapes") };
    let mismatches = mismatches.into_iter().map(|mismatch| {
        let function = &functions[mismatch.function];
        (&function.name, &function.graph[mismatch.node], explain_mismatch(session, mismatch))
    });
    if session.wants_json {
        let mismatches = mismatches.map(|(function, node, message)| {
            json!({ "function": function, "node": node.name(), "op": node.op(), "message": message })
        });
        let mut each = scope
            .iter()
            .map(|(function, nodes)| (functions[*function].name.clone(), as_json(session, *function, nodes)));
        let (name, tensors) = each.next().unwrap_or_default();
        let mut json =
            json!({ "function": name, "mismatches": mismatches.collect_vec(), "complete": !inference.gave_up });
        (json["tensors"], json["callees"]) = (tensors, each.collect::<Map<_, _>>().into());
        return Ok(Report::page(page, json).into());
    }

    let (mut all, mut known) = (0, 0);
    for &(function, ref nodes) in &scope {
        let rows = tensors(session, function, nodes).map(|(node, tensor, fact)| {
            (all, known) = (all + 1, known + usize::from(fact.is_known()));
            let value = fact.elements(SHOWN).map(|value| format!("holds {value}"));
            let note = value.unwrap_or_else(|| if fact.stored { "stored" } else { "" }.into());
            [fact.to_string(), functions[function].graph.tensor_name(tensor), node.op().into(), note]
        });
        let layout = [theme::ACCENT, theme::PLAIN, theme::FAINT, theme::FAINT].map(|style| ('<', style));
        page.section(&functions[function].name, table(layout, rows));
    }
    let mismatches = mismatches.map(|(function, node, message)| {
        let line = Line::styled(format!("  `{}` ({}) in {function}: {message}", node.name(), node.op()), theme::ERROR);
        (line, Some(Link::new("node", [node.name(), function, "graph"])))
    });
    page.linked_section("Mismatches", mismatches.collect());
    let cut_short = if inference.gave_up { " Calls nest too many times to follow them all." } else { "" };
    let summary = format!("{known} of {} are known in full. `:why NODE` traces one.{cut_short}", count(all, "shape"));
    let shared = cut.sharing_batch().map(|names| {
        format!(
            " {} are taken to share `batch`; `--input {}=n,…` gives one a size of its own.",
            some_of(&names),
            names[1]
        )
    });
    page.close(session.phrase(&(summary + &shared.unwrap_or_default())));
    Ok(Report::page(page, Value::Null).into())
}

fn tensors<'s>(
    session: &'s Session,
    function: usize,
    nodes: &[NodeId],
) -> impl Iterator<Item = (&'s Node, Tensor, &'s TensorInfo)> {
    nodes.iter().flat_map(move |&id| {
        let node = &session.model.functions[function].graph[id];
        let tensors = (0..node.outputs.len()).map(move |port| Tensor { node: id, port });
        tensors.map(move |tensor| (node, tensor, session.fact(function, tensor)))
    })
}

fn as_json(session: &Session, function: usize, nodes: &[NodeId]) -> Value {
    let each = tensors(session, function, nodes).map(|(node, tensor, fact)| {
        let mut json = json!({ "dtype": fact.dtype, "shape": fact.shape });
        match &fact.content {
            Content::Integers(values) if values.iter().any(|value| value.is_known()) => json["values"] = json!(values),
            Content::Handle(parts) => {
                json["holds"] = parts.iter().map(|part| json!({ "dtype": part.dtype, "shape": part.shape })).collect()
            }
            _ => {}
        }
        if fact.stored {
            json["stored"] = true.into();
        }
        (format!("{}:{}", node.name(), tensor.port), json)
    });
    each.collect::<Map<_, _>>().into()
}

/// What is wrong, the operands, and where each of the sizes that clash comes from.
pub fn explain_mismatch(session: &Session, mismatch: &Mismatch) -> String {
    let graph = &session.model.functions[mismatch.function].graph;
    let operands = mismatch.operands.iter().map(|(tensor, fact)| format!("`{}` {fact}", graph.tensor_name(*tensor)));
    let sources = mismatch.dims.iter().filter_map(|dim| {
        let source = session.inference().trace.source(dim)?;
        let verb = if source.dim == *dim { "is" } else { "comes from" };
        Some(format!(". {dim} {verb} {}", locate(session, source, mismatch.function)))
    });
    format!("{}. It reads {}{}", mismatch.message, operands.take(SHOWN).format(" and "), sources.format(""))
}
