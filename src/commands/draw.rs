//! Commands that shape the drawing. Each shows it afterwards.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_ir::text::count;
use tfx_ir::{NodeRef, Versioned};
use tfx_layout::{Drawing, Focus, Graph, Options, Point};
use tfx_model::did_you_mean;
use tfx_session::{Amounts, Folds, Stage, StageText};
use tfx_views::{Diagram, Page};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::Report;
use crate::commands::stage;
use crate::view_state::Selected;

pub const DEFAULT_DEPTH: usize = 2;

#[derive(Serialize)]
struct DrawingJson<'a> {
    function: &'a str,
    micros: u64,
    boxes: Vec<BoxJson<'a>>,
    edges: Vec<EdgeJson<'a>>,
}

#[derive(Serialize)]
struct BoxJson<'a> {
    scope: Option<&'a str>,
    nodes: Vec<&'a str>,
}

#[derive(Serialize)]
struct EdgeJson<'a> {
    from: usize,
    to: usize,
    label: Option<&'a str>,
}

pub fn draw(context: &mut Context, call: &Call) -> Result<Report> {
    let selected = context.selection()?;
    redraw(context, &selected, |options, _| {
        options.focus = Focus::Whole;
        options.shows_unused = call.forced;
        Ok(())
    })
}

/// Selects a node, and draws its graph with changed options. The view changes only once the layout is there, so a
/// cancel leaves the old drawing.
pub fn redraw(
    context: &mut Context,
    selected: &Selected,
    change: impl FnOnce(&mut Options, &Graph) -> Result<()>,
) -> Result<Report> {
    let stage = context.stage();
    let mut layout = context.view.layout(context.task, &context.target(), selected)?;
    change(&mut layout.options, &layout.graph)?;
    let drawing = context.task.need(&layout)?;
    let is_new = context.selection()?.node != selected.node;
    let (own, options) = (selected.clone(), layout.options);
    let on_screen = context.output == Output::Screen;
    context.change_view(move |view| {
        view.set_drawing_options(&own, options.clone());
        if is_new {
            view.select(&own);
        }
        if on_screen {
            view.show_drawing(stage);
        }
    });
    context.in_pane_or(|| {
        let amounts = context.view.amounts(context.task, &context.target(), stage)?;
        context.report(|| page(context, selected, amounts.as_deref(), &drawing), || as_json(&layout.graph, &drawing))
    })
}

fn page(context: &Context, selected: &Selected, amounts: Option<&Amounts>, drawing: &Drawing) -> Page {
    let paint = &|block: &_| context.view.paint(selected, amounts, block);
    let mut page = Page::new("Graph");
    page.section(
        &drawing.folded.name,
        Diagram { drawing, origin: Point::default(), selected: None, paint }.lines().collect(),
    );
    let nodes = drawing.folded.blocks.iter().flat_map(|block| &block.nodes);
    let labels = nodes.filter_map(|&node| context.view.long_label(&selected.with(NodeRef { node, ..selected.node })));
    page.section("Key", labels.unique().map(|label| format!("  {label}").into()).collect());
    if let cut @ 1.. = drawing.cuts.len() {
        page.remark(format!(
            "There is no room for the wires of {}. A line with ↑ or ↓ in the box at each end names the other.",
            count(cut, "long edge")
        ));
    }
    if let hidden @ 1.. = drawing.folded.hidden {
        page.remark(format!("{hidden} nodes, such as savers and initializers, are left out. `:draw!` shows them."));
    }
    page
}

fn as_json<'a>(graph: &'a Graph, drawing: &'a Drawing) -> DrawingJson<'a> {
    let boxes = drawing.folded.blocks.iter().map(|block| BoxJson {
        scope: block.scope.as_deref(),
        nodes: block.nodes.iter().map(|&node| graph.nodes[node].name.as_str()).collect(),
    });
    let edges = drawing.folded.edges.iter().map(|edge| EdgeJson {
        from: edge.from,
        to: edge.to,
        label: edge.tensor.as_ref().map(|(.., label)| label.as_str()),
    });
    DrawingJson {
        function: &drawing.folded.name,
        micros: drawing.micros,
        boxes: boxes.collect(),
        edges: edges.collect(),
    }
}

pub fn fold(context: &mut Context, call: &Call) -> Result<Report> {
    set_open(context, call.get(0), false)
}

pub fn unfold(context: &mut Context, call: &Call) -> Result<Report> {
    set_open(context, call.get(0), true)
}

fn set_open(context: &mut Context, name: Option<&str>, is_open: bool) -> Result<Report> {
    let selected = context.selection()?;
    if !selected.graphs.has_scopes() {
        return set_text_open(context, name, is_open);
    }
    redraw(context, &selected, |options, graph| {
        let Some(typed) = name.map(|name| name.trim_end_matches('/')) else {
            options.scopes.clear();
            options.all_open = Some(is_open);
            return Ok(());
        };
        let scopes = graph
            .nodes
            .iter()
            .flat_map(|node| node.name.match_indices('/').map(|(end, _)| &node.name[..end]))
            .unique()
            .collect_vec();
        let is_meant =
            |scope: &&&str| scope.strip_suffix(typed).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        let meant = scopes.iter().filter(is_meant).collect_vec();
        ensure!(
            !meant.is_empty(),
            "`{}` has no scope `{typed}`. {}",
            graph.name,
            did_you_mean(typed, scopes.iter().copied())
        );
        for scope in meant {
            let around = scope.match_indices('/').map(|(end, _)| (scope[..end].into(), true));
            options.scopes.extend(around.chain([((*scope).into(), is_open)]));
        }
        Ok(())
    })
}

/// With no name, this takes all computations but the entry.
fn set_text_open(context: &mut Context, name: Option<&str>, is_open: bool) -> Result<Report> {
    if context.stage() == Stage::SOURCE {
        context.choose_stage(Stage::OPTIMIZED_HLO);
    }
    let content = context.task.need(&StageText::plain(&context.target(), context.stage().base_stage()))?;
    let module = content.module().context("only HLO text can be folded")?;
    let mut folds = Folds::clone(&context.view.text_folds);
    let is_meant = |each: &tfx_hlo::Computation| {
        name.map_or(is_open || Some(each.index) != module.entry().map(|entry| entry.index), |name| {
            name.trim_start_matches('%') == each.name()
        })
    };
    let meant = module.computations().filter(is_meant).map(|each| each.name().to_owned());
    let meant: BTreeSet<String> = meant.collect();
    match name {
        Some("metadata") => folds.metadata = !is_open,
        Some(name) if meant.is_empty() => bail!(
            "there is no computation `{name}`. {}",
            did_you_mean(name, module.computations().map(|each| each.name()))
        ),
        _ if is_open => folds.computations.retain(|name| !meant.contains(name)),
        _ => folds.computations.extend(meant),
    }
    let folds = Versioned::new(folds);
    context.change_view(move |view| view.text_folds = folds.clone());
    stage::show(context)
}

pub fn around(context: &mut Context, call: &Call) -> Result<Report> {
    let (name, depth) = match call.arguments {
        [only] if only.parse::<usize>().is_ok() => (None, Some(only)),
        arguments => (arguments.first(), arguments.get(1)),
    };
    let depth =
        depth.map_or(Ok(DEFAULT_DEPTH), |depth| depth.parse().with_context(|| format!("`{depth}` is no depth")))?;
    let mut selected = context.selection()?;
    if let Some(name) = name {
        selected.node = selected.graphs.find(name, None)?;
    }
    redraw(context, &selected, |options, _| {
        options.focus = Focus::Around(selected.node.node, depth);
        Ok(())
    })
}

pub fn path(context: &mut Context, call: &Call) -> Result<Report> {
    let selected = context.selection()?;
    let from = selected.with(selected.graphs.find(call.required(), None)?);
    let to = call.get(1).map_or(Ok(selected.node), |name| selected.graphs.find(name, Some(&from.names().graph)))?;
    between(context, &from, &selected.with(to))
}

pub fn between(context: &mut Context, from: &Selected, to: &Selected) -> Result<Report> {
    let (first, second) = (from.names().node, to.names().node);
    ensure!(from.node.graph == to.node.graph, "`{first}` and `{second}` are in different functions");
    redraw(context, to, |options, graph| {
        options.focus = Focus::Between(from.node.node, to.node.node);
        ensure!(graph.within(options.focus).contains(&true), "no path joins `{first}` and `{second}`");
        for node in [from, to].into_iter().filter_map(|end| graph.nodes.get(end.node.node)) {
            options.reveal(node);
        }
        Ok(())
    })
}
