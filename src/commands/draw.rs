//! Commands that shape the drawing. Each shows it afterwards.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::json;
use tfx_layout::{Focus, Point};
use tfx_model::{did_you_mean, without_calls};
use tfx_views::Diagram;

use super::{Call, check, clusters, stage_report};
use crate::report::{Body, Page, Reply, Report};
use crate::session::{Colouring, Functions, Session, Spot, Subject};
use crate::stage::Stage;

pub const DEFAULT_DEPTH: usize = 2;

pub fn draw(session: &mut Session, call: &Call) -> Result<Reply> {
    let options = session.options();
    (options.focus, options.shows_unused) = (Focus::Whole, call.forced);
    Ok(shown())
}

fn shown() -> Reply {
    let mut cancels = None;
    Reply::later(move |session| {
        ensure!(*cancels.get_or_insert(session.cancels) == session.cancels, "the drawing was cancelled");
        let Some(drawing) = session.drawing() else { return Ok(None) };
        let (graph, folded) = (session.graph(), &drawing.folded);
        let boxes = folded.blocks.iter().filter(|_| session.wants_json).map(|block| {
            json!({ "scope": block.scope, "nodes": block.nodes.iter().map(|&node| &graph.nodes[node].name).collect_vec() })
        });
        let edges = folded.edges.iter().filter(|_| session.wants_json).map(
            |edge| json!({ "from": edge.from, "to": edge.to, "label": edge.tensor.as_ref().map(|(.., label)| label) }),
        );
        let json = json!({ "function": folded.name, "micros": drawing.micros, "boxes": boxes.collect_vec(), "edges": edges.collect_vec() });
        Ok(Some(Report { body: Body::Drawing(drawing.clone()), json }))
    })
}

/// The drawing as text.
pub fn page(session: &mut Session, drawing: &tfx_layout::Drawing) -> Page {
    let part = session.selection().part;
    let diagram =
        Diagram { drawing, origin: Point::default(), selected: None, paint: &|block| session.view.paint(part, block) };
    let mut page = Page::new("Graph");
    page.section(&drawing.folded.name, diagram.lines().collect());
    if drawing.folded.hidden > 0 {
        page.close(format!(
            "{} nodes, such as savers and initializers, are left out. `:draw!` shows them.",
            drawing.folded.hidden
        ));
    }
    page
}

pub fn fold(session: &mut Session, call: &Call) -> Result<Reply> {
    set_scopes(session, call, false)
}

pub fn unfold(session: &mut Session, call: &Call) -> Result<Reply> {
    set_scopes(session, call, true)
}

fn set_scopes(session: &mut Session, call: &Call, is_open: bool) -> Result<Reply> {
    if session.stage.drawn() != Stage::Graph {
        return fold_text(session, call.first(), is_open);
    }
    let graph = session.graph();
    let Some(typed) = call.first().map(|name| name.trim_end_matches('/')) else {
        session.options().scopes.clear();
        session.options().all_open = Some(is_open);
        return Ok(shown());
    };
    let scopes = graph
        .nodes
        .iter()
        .flat_map(|node| node.name.match_indices('/').map(|(end, _)| &node.name[..end]))
        .unique()
        .collect_vec();
    let is_meant = |scope: &&&str| scope.strip_suffix(typed).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
    let meant = scopes.iter().filter(is_meant).collect_vec();
    ensure!(
        !meant.is_empty(),
        "`{}` has no scope `{typed}`. {}",
        graph.name,
        did_you_mean(typed, scopes.iter().copied())
    );
    for scope in meant {
        let around = scope.match_indices('/').map(|(end, _)| (scope[..end].into(), true));
        session.options().scopes.extend(around.chain([((*scope).into(), is_open)]));
    }
    Ok(shown())
}

/// With no name, all computations but the entry.
fn fold_text(session: &mut Session, name: Option<&str>, is_open: bool) -> Result<Reply> {
    let (module, folds) = (session.computations().0, &mut session.view.folds);
    let is_meant = |each: &tfx_hlo::Computation| {
        name.map_or(is_open || Some(each.index) != module.entry().map(|entry| entry.index), |name| {
            name.trim_start_matches('%') == each.name()
        })
    };
    let meant = module.computations().filter(is_meant).map(|each| each.name().to_owned()).collect_vec();
    match name {
        Some("metadata") => folds.metadata = !is_open,
        Some(name) if meant.is_empty() => bail!(
            "there is no computation `{name}`. {}",
            did_you_mean(name, module.computations().map(|each| each.name()))
        ),
        _ if is_open => folds.computations.retain(|name| !meant.contains(name)),
        _ => folds.computations.extend(meant),
    }
    Ok(stage_report(session, session.stage))
}

pub fn around(session: &mut Session, call: &Call) -> Result<Reply> {
    let (name, depth) = match call.arguments {
        [only] if only.parse::<usize>().is_ok() => (None, Some(only)),
        arguments => (arguments.first(), arguments.get(1)),
    };
    let depth =
        depth.map_or(Ok(DEFAULT_DEPTH), |depth| depth.parse().with_context(|| format!("`{depth}` is no depth")))?;
    let selection = session.selection();
    let spot = name.map_or(Ok(selection), |name| session.subject().find(name, None))?;
    session.select(spot);
    session.options().focus = Focus::Around(spot.node, depth);
    Ok(shown())
}

pub fn path(session: &mut Session, call: &Call) -> Result<Reply> {
    let from = call.first().context("name two nodes: `:path FROM TO`")?;
    let from = session.subject().find(from, None)?;
    let [_, part] = session.subject().names(from);
    let selection = session.selection();
    let to = call.arguments.get(1).map_or(Ok(selection), |name| session.subject().find(name, Some(&part)))?;
    between(session, from, to)?;
    Ok(shown())
}

pub fn between(session: &mut Session, from: Spot, to: Spot) -> Result<()> {
    let [[first, _], [second, _]] = [from, to].map(|spot| session.subject().names(spot));
    ensure!(from.part == to.part, "`{first}` and `{second}` are in different functions");
    let focus = Focus::Between(from.node, to.node);
    ensure!(session.subject().graph(to.part).within(focus).contains(&true), "no path joins `{first}` and `{second}`");
    session.reveal(from);
    session.reveal(to);
    session.options().focus = focus;
    Ok(())
}

pub fn colour(session: &mut Session, call: &Call) -> Result<Reply> {
    let next = ["cluster", "blocker", "op"][session.view.colouring as usize];
    ensure!(session.dump.is_none(), "only a TensorFlow graph is coloured by cluster or blocker");
    session.stage = Stage::Graph;
    let tagged = |session: &mut Session, colouring, mut tags: HashMap<Spot, String>| {
        // A call has the tag of what is inside it.
        for part in session.scope().into_iter().rev() {
            let inside: HashMap<usize, String> =
                tags.iter().sorted_by_key(|(_, tag)| *tag).map(|(spot, tag)| (spot.part, tag.clone())).collect();
            for spot in session.model.functions[part].nodes.iter().map(|id| Spot { part, node: id.index() }) {
                let tag = Functions(session).callees(spot).into_iter().find_map(|(callee, _)| inside.get(&callee));
                tag.into_iter().for_each(|tag| _ = tags.entry(spot).or_insert(tag.clone()));
            }
        }
        (session.view.colouring, session.view.tags) = (colouring, tags);
        Ok(Report { body: Body::Nothing, json: json!({}) })
    };
    let reply = match call.first().unwrap_or(next) {
        "op" => tagged(session, Colouring::Op, HashMap::new())?.into(),
        "blocker" => check::then(session, move |session, findings| {
            let spots =
                findings.blockers.iter().map(|blocker| Spot { part: blocker.function, node: blocker.node.index() });
            tagged(session, Colouring::Blocker, spots.map(|spot| (spot, "blocker".into())).collect())
        })?,
        "cluster" => clusters::then(session, move |session, clustering| {
            let marked = clustering
                .marked
                .main()
                .iter()
                .filter_map(|(_, node)| Some((inlined_name(node.name()), node.cluster()?)));
            let marked: HashMap<String, &str> = marked.collect();
            let tags = session.scope().into_iter().flat_map(|part| {
                let nodes = session.model.functions[part].iter();
                nodes.map(move |(id, node)| (Spot { part, node: id.index() }, inlined_name(node.name())))
            });
            let tags = tags.filter_map(|(spot, name)| Some((spot, (*marked.get(&name)?).into()))).collect();
            tagged(session, Colouring::Cluster, tags)
        })?,
        other => bail!("`:colour` takes `op`, `cluster` or `blocker`, not `{other}`"),
    };
    Ok(reply.followed_by(shown()))
}

/// A node's name in its own function. Inlining puts a body's nodes under a scope such as `while/body/_11`.
fn inlined_name(name: &str) -> String {
    let is_numbered = |part: &&str| part.strip_prefix('_').is_some_and(|number| number.parse::<u64>().is_ok());
    let own = name.rsplit('/').take_while(|part| !is_numbered(part)).collect_vec();
    without_calls(&own.into_iter().rev().join("/"))
}
