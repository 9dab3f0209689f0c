//! `:node`, and the page that describes a node.

use std::sync::Arc;

use anyhow::Result;
use ratatui::text::{Line, Span};
use tfx_ir::Section;
use tfx_ir::text::elide;
use tfx_session::{AnalysisOf, GraphsOf, KernelFacts, Stage, SubgraphsOf, Target, Task};
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::{Body, Report};
use crate::commands::selection::reveal;
use crate::view_state::Selected;

const LISTED: usize = 50;
const LONGEST_VALUE: usize = 400;

pub fn go_to_node(context: &mut Context, call: &Call) -> Result<Report> {
    let wanted: Stage = call.get(2).map_or(Ok(context.stage()), str::parse)?;
    let stage = wanted.base_stage();
    if let Some(within) = call.get(1).filter(|_| stage == Stage::GRAPH || context.target().subgraph().is_some()) {
        enter_function(context, call, within)?;
    }
    let graphs = context.task.need(&GraphsOf::new(&context.target(), stage))?;
    let selected = Selected { stage, node: graphs.find(call.required(), call.get(1))?, graphs };
    reveal(context, &selected)?;
    context.choose_stage(if wanted.is_drawable() && context.view.is_drawn(wanted) { wanted } else { stage });
    context.in_pane_or(|| match context.output {
        Output::Json => {
            Ok(Report { json: Some(Arc::new(selected.graphs.details_as_json(selected.node)?)), ..Body::Nothing.into() })
        }
        _ => Ok(Body::Page(Arc::new(node_page(context.task, &context.target(), &selected)?)).into()),
    })
}

/// Chooses the function of this name, unless the current one is it or calls it.
fn enter_function(context: &mut Context, call: &Call, name: &str) -> Result<()> {
    let scope = match context.target().subgraph() {
        Some(subgraph) => context.task.need(&SubgraphsOf::new(subgraph))?.scope.clone(),
        None => context.task.need(&AnalysisOf(context.function(call.name)?))?.scope.clone(),
    };
    if let Some(unit) = context.choices.input().find_unit(name).ok().filter(|unit| !scope.contains(unit)) {
        context.change_choices(move |choices| choices.choose_unit(unit));
    }
    Ok(())
}

/// An instruction of the optimized HLO also gets what its kernel tells.
pub fn node_page(task: &Task, target: &Target, selected: &Selected) -> tfx_session::Result<Page> {
    let mut sections = selected.graphs.details(Some(selected.node));
    if selected.stage == Stage::OPTIMIZED_HLO {
        let kernel = match KernelFacts::of(task, target, selected.node) {
            Ok(facts) => facts.map(|facts| facts.section()),
            Err(error) => task.check().map(|()| Some(Section::new("Kernel", [(error.to_string(), String::new())])))?,
        };
        sections.splice(sections.len().min(1)..sections.len().min(1), kernel);
    }
    Ok(page(sections))
}

pub fn page(sections: Vec<Section>) -> Page {
    let line = |(name, value): &(String, String)| {
        Line::from_iter([
            Span::raw(format!(" {} ", elide(name, LONGEST_VALUE))),
            Span::styled(elide(value, LONGEST_VALUE).into_owned(), theme::ACCENT),
        ])
    };
    let mut page = Page::new("Inspect");
    for section in sections {
        let more = section.rows.len().checked_sub(LISTED).filter(|&more| more > 0);
        let more = more.map(|more| Line::styled(format!(" and {more} more"), theme::FAINT));
        page.section(section.heading, section.rows.iter().take(LISTED).map(line).chain(more).collect());
    }
    page
}
