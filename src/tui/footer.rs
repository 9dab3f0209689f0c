//! The last row, which offers the keys that work on what is shown.

use std::fmt::Display;

use ratatui::text::{Line, Span};
use tfx_session::{Choices, Stage};
use tfx_views::{Motion, PageKey, theme};

use crate::tui::keymap::{Action, KEYMAP, name};
use crate::tui::scene::Shown;
use crate::tui::workspace::{Pane, Workspace};

pub fn footer(workspace: &Workspace, choices: &Choices, width: usize) -> Line<'static> {
    let key =
        |action: Action| KEYMAP.iter().find(|binding| binding.action == action).map(|binding| name(binding.keys[0]));
    let offered =
        offers(workspace, choices).into_iter().filter(|(action, _)| action.works_for(&workspace.scene.target));
    let offered = offered.filter_map(|(action, word)| Some((key(action)?, word?)));
    hints(offered, width)
}

/// As many keys as fit, each with its word. The last of them always has its place.
pub fn hints<'a>(keys: impl IntoIterator<Item = (impl Display, &'a str)>, width: usize) -> Line<'static> {
    let spans =
        |(key, word)| [Span::styled(format!(" {key}"), theme::ACCENT), Span::styled(format!(" {word} "), theme::FAINT)];
    let mut all: Vec<[Span; 2]> = keys.into_iter().map(spans).collect();
    let (last, mut line) = (all.pop().unwrap_or_default(), Line::default());
    for hint in all {
        if line.width() + hint.iter().chain(&last).map(Span::width).sum::<usize>() <= width {
            line.extend(hint);
        }
    }
    line.extend(last);
    line
}

/// The most useful first. A key with no word does not work here.
fn offers(workspace: &Workspace, choices: &Choices) -> Vec<(Action, Option<&'static str>)> {
    let (scene, is_on_stage) = (&workspace.scene, workspace.focus == Pane::Stage);
    let page = scene.page().filter(|_| is_on_stage);
    let on_page = |key: PageKey| page.is_some_and(|page| page.actions.iter().any(|(own, _)| *own == key));
    let text = scene.text().filter(|_| is_on_stage);
    let (is_source, is_hlo) =
        (text.is_some_and(|text| text.listing().is_some()), text.is_some_and(|text| text.module().is_some()));
    let has_node = is_on_stage && workspace.current_node().is_some();
    let is_stage = is_on_stage && matches!(scene.shown, Ok(Shown::Text(..) | Shown::Drawing(_)));
    let is_graph = scene.stage.base_stage() == Stage::GRAPH;
    let is_call = scene.stage == Stage::TFLITE
        && workspace.current_node().is_some_and(|each| is_on_stage && !each.graphs.callees(each.node).is_empty());
    let enter = match () {
        () if workspace.focus == Pane::Functions => Some("open"),
        () if page.is_some() => workspace.link().map(|_| "go there"),
        () if is_call => Some("go in"),
        () if is_source => has_node.then_some("HLO"),
        () => text.and_then(|text| text.pass_on(workspace.cursor_line())).map(|_| "diff"),
    };
    let other_form = match scene.stage {
        _ if !is_stage || is_source || !scene.stage.is_drawable() => None,
        _ if scene.drawn().is_some() => Some("text"),
        _ => Some("draw"),
    };
    let has_code = Stage::tabs(&scene.target).iter().any(|tab| [Stage::ASM, Stage::PTX].contains(tab));
    let kernel = match scene.stage {
        _ if !has_node || !has_code => None,
        Stage::ASM | Stage::PTX => Some("LLVM IR"),
        Stage::LLVM_IR => Some("HLO"),
        stage => (stage.base_stage() == Stage::OPTIMIZED_HLO).then_some("kernel"),
    };
    let is_compiled = scene.target.is_compiled();
    vec![
        (Action::Help, Some("help")),
        (Action::NextTab(1), Some("next")),
        (Action::Follow, enter),
        (Action::Page(PageKey::Sort), on_page(PageKey::Sort).then_some("sort")),
        (Action::Page(PageKey::Group), on_page(PageKey::Group).then_some("group")),
        (Action::Move(Motion::Right), on_page(PageKey::Right).then_some("later")),
        (Action::Move(Motion::Left), on_page(PageKey::Left).then_some("earlier")),
        (Action::ByCost(1), is_source.then_some("by cost")),
        (Action::Listing, other_form),
        (Action::Command("kernel", &[]), kernel),
        (Action::PickFunction, (choices.input().units().len() > 1).then_some("function")),
        (Action::Prompt, Some("command")),
        (Action::Inspect, has_node.then_some("inspect")),
        (Action::Search, (is_stage || page.is_some()).then_some("search")),
        (Action::Command("outline", &[]), is_hlo.then_some("outline")),
        (Action::Metadata, is_hlo.then_some("detail")),
        (Action::Command("colour", &[]), (is_hlo || is_source || scene.drawn().is_some()).then_some("colour")),
        (Action::NextPane(1), Some("pane")),
        (Action::Command("compile", &[]), is_compiled.then_some("compile")),
        (Action::Command("timing", &[]), (!choices.backend.engine.history().is_empty()).then_some("timing")),
        (Action::Why, (has_node && is_graph).then_some("why")),
        (Action::Quit, Some("quit")),
    ]
}
