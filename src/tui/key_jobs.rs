//! The jobs behind the keys whose work grows with the size of a graph or a text.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use ratatui::text::Line;
use tfx_hlo::compact_line;
use tfx_ir::text::count;
use tfx_ir::{Direction, NodeRef, Query};
use tfx_layout::{Focus, Role};
use tfx_session::{AnalysisOf, GraphsOf, Search, Stage, holds_module};
use tfx_views::Page;

use crate::commands::context::Context;
use crate::commands::draw::{DEFAULT_DEPTH, between, redraw};
use crate::commands::job::{Job, Order};
use crate::commands::report::{Body, Report};
use crate::commands::selection::{link, reveal};
use crate::tui::inspector::{Inspection, is_inside};
use crate::view_state::{Jump, Place, Selected};

/// Which match of a search to go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The one on the cursor's own line, or else the next.
    Nearest,
    Next,
    Previous,
}

/// Warns of what is wrong with a model that has just been opened.
pub fn list_faults() -> Job {
    Job::new("looking for faults", Order::Independent, |context| {
        let Some(function) = context.target().function().cloned() else { return Ok(Body::Nothing.into()) };
        let analysis = context.task.need(&AnalysisOf(function))?;
        let faults = [
            ("the model has", analysis.model.problems.len(), "problem", "info"),
            ("shapes clash at", analysis.mismatches().len(), "node", "shapes"),
        ];
        let text = faults
            .into_iter()
            .filter(|(_, number, ..)| *number > 0)
            .map(|(lead, number, noun, command)| format!("{lead} {}, which `:{command}` lists", count(number, noun)))
            .join("; ");
        Ok(if text.is_empty() { Body::Nothing } else { Body::Warning(text) }.into())
    })
}

pub fn inspect(inspection: Inspection) -> Job {
    Job::new("inspecting", Order::Overlapping, move |context| Ok(Body::Page(context.task.need(&inspection)?).into()))
}

/// `cursor` is the line of a text's cursor. A drawing is searched through its text, from the selected node.
pub fn search(query: Query, step: Step, cursor: Option<usize>) -> Job {
    Job::new("searching", Order::Blocking, move |context| {
        let is_drawn = context.view.is_drawn(context.stage());
        let stage = if is_drawn { context.stage().base_stage() } else { context.stage() };
        let content = context.view.text(context.task, &context.target(), stage)?;
        let selected = content.has_nodes().then(|| context.selection()).transpose()?;
        let last_match = context.view.last_match.filter(|(_, version)| *version == context.view.selection_version());
        let selected_line = || selected.as_ref().and_then(|each| content.line_of(each.graphs.listed(each.node)));
        let from = cursor.or(last_match.map(|(line, _)| line)).or_else(selected_line).unwrap_or(0);

        let lines = context.task.need(&Search { content: content.clone(), query: query.clone() })?;
        let index = match step {
            _ if lines.is_empty() => return Ok(Body::Warning(format!("no line has `{}`", query.0)).into()),
            Step::Nearest => lines.partition_point(|&line| line < from),
            Step::Next => lines.partition_point(|&line| line <= from),
            Step::Previous => lines.partition_point(|&line| line < from) + lines.len() - 1,
        } % lines.len();
        let (line, text) = (lines[index], content.document.line(lines[index]));
        match selected.zip(content.node_on(line)).map(|(selected, node)| selected.with(node)) {
            Some(found) if is_drawn => reveal(context, &found)?,
            Some(found) => context.change_view(move |view| view.select(&found)),
            None if let Some(op) = content.provenance_on(line) => {
                context.change_view(move |view| view.select_op(op.clone()))
            }
            None => {}
        }
        let is_compact = context.view.is_compact && content.module().is_some();
        let text = if is_compact { compact_line(text) } else { text.into() };
        let column = query.matches(&text).first().map_or(0, |found| text[..found.end].chars().count());
        let jump = Jump { stage, pass: context.view.pass, line: content.whole_line(line), column };
        context.change_view(move |view| {
            view.jump = (!is_drawn).then_some(jump);
            view.last_match = is_drawn.then(|| (line, view.selection_version()));
        });
        Ok(Body::Note(format!("/{}: {} of {}", query.0, index + 1, count(lines.len(), "line"))).into())
    })
}

pub fn go_to_neighbour(from: Selected, direction: Direction) -> Job {
    Job::new("following the edge", Order::Blocking, move |context| {
        let nodes = from.graphs.neighbours(from.node, direction).into_iter().unique();
        let targets = nodes.map(|node| (node, from.graphs.names(node).node)).collect();
        jump(context, if direction == Direction::Users { "Users" } else { "Operands" }, &from, targets)
    })
}

pub fn go_into(from: Selected) -> Job {
    Job::new("following the call", Order::Blocking, move |context| {
        if holds_module(context.task, &context.target(), from.node)? {
            let (left, from) = (context.stage(), from.clone());
            context.change_view(move |view| {
                view.trail.push(Place::Node(left, from.node));
                view.select(&from);
            });
            context.choose_stage(Stage::CALL_MODULE);
            return Ok(Body::InPane.into());
        }
        let callees = from.graphs.callees(from.node).into_iter();
        let targets = callees.map(|(graph, label)| (from.graphs.start(Some(graph)), label)).collect_vec();
        if targets.is_empty() && from.stage.is_hlo {
            let left = (context.stage(), from.node);
            context.change_view(move |view| view.trail.push(Place::Node(left.0, left.1)));
            return show_in(context, Stage::SOURCE, from.node);
        }
        jump(context, "Go into", &from, targets)
    })
}

/// From a line of the source to its costliest instruction, in the stage that was counted.
pub fn go_to_hlo(from: Selected, stage: Stage) -> Job {
    Job::new("going to the HLO", Order::Blocking, move |context| {
        let left = (Stage::SOURCE, from.node);
        context.change_view(move |view| view.trail.push(Place::Node(left.0, left.1)));
        reveal(context, &Selected { stage, ..from.clone() })?;
        context.choose_stage(stage);
        Ok(Body::InPane.into())
    })
}

/// Goes to the only one of `targets`, or lets the user choose.
fn jump(context: &mut Context, title: &str, from: &Selected, targets: Vec<(NodeRef, String)>) -> Result<Report> {
    if targets.is_empty() {
        return Ok(Body::Nothing.into());
    }
    let left = (context.stage(), from.node);
    context.change_view(move |view| view.trail.push(Place::Node(left.0, left.1)));
    if let [(only, _)] = targets[..] {
        reveal(context, &from.with(only))?;
        return Ok(Body::InPane.into());
    }
    let line = |(node, label)| (Line::from(format!("  {label}")), Some(link(left.0, &from.graphs.names(node))));
    let mut page = Page::new(title);
    page.linked_section(from.names().node, targets.into_iter().map(line).collect());
    Ok(Body::Page(Arc::new(page)).into())
}

pub fn go_back(stage: Stage, node: NodeRef) -> Job {
    Job::new("going back", Order::Blocking, move |context| show_in(context, stage, node))
}

/// A stage that does not have the node shows the counterpart of the selection.
fn show_in(context: &mut Context, stage: Stage, node: NodeRef) -> Result<Report> {
    context.choose_stage(stage);
    let graphs = context.task.need(&GraphsOf::new(&context.target(), stage))?;
    if graphs.has(node) {
        let selected = Selected { stage: stage.base_stage(), graphs, node };
        context.change_view(move |view| view.select(&selected));
    }
    Ok(Body::InPane.into())
}

/// Switches from a stage's text to its drawing, with the cursor's node in sight.
pub fn show_in_drawing(selected: Selected) -> Job {
    Job::new("finding the node", Order::Blocking, move |context| {
        reveal(context, &selected)?;
        let stage = context.stage();
        context.change_view(move |view| view.set_drawn(stage, true));
        Ok(Body::InPane.into())
    })
}

pub fn unfold_scope(selected: Selected, scope: String) -> Job {
    Job::new("unfolding", Order::Overlapping, move |context| {
        redraw(context, &selected, |options, _| {
            options.scopes.insert(scope.clone(), true);
            Ok(())
        })
    })
}

/// Folds the innermost scope that has more than the selected box. `folded` is that box's own scope, if it is one.
pub fn fold_around(selected: Selected, folded: Option<String>) -> Job {
    Job::new("folding", Order::Overlapping, move |context| {
        redraw(context, &selected, |options, graph| {
            let name = folded.as_ref().or(graph.nodes.get(selected.node.node).map(|node| &node.name));
            let has_several = |scope: &&str| {
                graph
                    .nodes
                    .iter()
                    .filter(|node| node.role == Role::Plain && is_inside(&node.name, scope))
                    .nth(1)
                    .is_some()
            };
            let scope = name.and_then(|name| name.rmatch_indices('/').map(|(end, _)| &name[..end]).find(has_several));
            options.scopes.extend(scope.map(|scope| (scope.into(), false)));
            Ok(())
        })
    })
}

/// Turns the neighbourhood on or off or, with a `change`, widens or narrows it.
pub fn around(selected: Option<Selected>, change: isize) -> Job {
    Job::new("drawing the neighbourhood", Order::Overlapping, move |context| {
        let selected = selected.clone().map_or_else(|| context.selection(), Ok)?;
        let node = selected.node.node;
        redraw(context, &selected, |options, graph| {
            options.focus = match options.focus {
                Focus::Around(..) if change == 0 => Focus::Whole,
                Focus::Around(_, depth) => Focus::Around(node, depth.saturating_add_signed(change).max(1)),
                _ => Focus::Around(node, DEFAULT_DEPTH),
            };
            if let Some(node) = graph.nodes.get(node) {
                options.reveal(node);
            }
            Ok(())
        })
    })
}

pub fn paths_from_mark(to: Selected) -> Job {
    Job::new("drawing the paths", Order::Overlapping, move |context| {
        let mark = context.view.mark.filter(|&mark| to.graphs.has(mark)).context("mark a node with m first")?;
        between(context, &to.with(mark), &to)
    })
}
