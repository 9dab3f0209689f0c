//! The results that the stage pane shows. They are fetched before a frame, so drawing starts no work.

use std::sync::Arc;

use tfx_ir::{Diagnostic, Versioned};
use tfx_layout::Drawing;
use tfx_session::{Amounts, Choices, Content, Fetch, Layout, NotReady, Stage, Status, Subscriptions, Target};
use tfx_views::{Link, Page};

use crate::commands::context::State;
use crate::tui::report_view::ReportPage;
use crate::view_state::{Selected, ViewState};

pub struct Scene {
    pub target: Target,
    pub stage: Stage,
    pub shown: Result<Shown, NotReady>,
    /// The figures that paint its instructions. They can come after the stage itself.
    pub amounts: Option<Arc<Amounts>>,
    /// What the pane waits for, while it is pending.
    pub status: Option<Status>,
}

pub enum Shown {
    Drawing(Drawn),
    /// It has a selection if its lines stand for nodes.
    Text(Versioned<Content>, Option<Selected>),
    /// That of a command, in place of the stage.
    Page(Arc<Page>),
}

#[derive(Clone)]
pub struct Drawn {
    pub selected: Selected,
    pub layout: Layout,
    pub drawing: Arc<Drawing>,
}

impl Scene {
    pub fn fetch(
        subscriptions: &mut Subscriptions,
        choices: &Choices,
        view: &ViewState,
        report: Option<&Link>,
    ) -> Self {
        let target = choices.target();
        let (stage, mut amounts) = (view.stage(&target), None);
        let shown = subscriptions.round(|fetch| {
            if let Some(command) = report.cloned() {
                let state = State { choices: choices.clone(), view: view.clone() };
                return Ok(Shown::Page(fetch.fetch(&ReportPage { command, state })?));
            }
            if view.is_drawn(stage) || stage == stage.base_stage() {
                amounts = view.amounts(fetch, &target, stage).ok().flatten();
            }
            if view.is_drawn(stage) {
                let selected = view.selection(fetch, &target, stage)?;
                let layout = view.layout(fetch, &target, &selected)?;
                return Ok(Shown::Drawing(Drawn { drawing: fetch.fetch(&layout)?, selected, layout }));
            }
            let content = view.text(fetch, &target, stage)?;
            let selected = content.has_nodes().then(|| view.selection(fetch, &target, stage)).transpose()?;
            Ok(Shown::Text(content, selected))
        });
        Self { target, stage, shown, amounts, status: subscriptions.status() }
    }

    pub fn drawn(&self) -> Option<&Drawn> {
        match &self.shown {
            Ok(Shown::Drawing(drawn)) => Some(drawn),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&Versioned<Content>> {
        match &self.shown {
            Ok(Shown::Text(content, _)) => Some(content),
            _ => None,
        }
    }

    pub fn page(&self) -> Option<&Arc<Page>> {
        match &self.shown {
            Ok(Shown::Page(page)) => Some(page),
            _ => None,
        }
    }

    pub fn failure(&self) -> Option<&Diagnostic> {
        match &self.shown {
            Err(NotReady::Failed(error)) => Some(error),
            _ => None,
        }
    }

    /// Whether it waits for tfx's own work, which tends to be short, and not for the engine.
    pub fn is_settling(&self) -> bool {
        matches!(self.shown, Err(NotReady::Pending)) && self.status.as_ref().is_none_or(|status| !status.is_external)
    }
}

impl Drawn {
    pub fn selected_block(&self) -> Option<usize> {
        self.drawing.folded.block_of.get(self.selected.node.node).copied().flatten().or(self.drawing.nearest(0, 0))
    }

    /// The scope that the selected box stands for, if it is a folded one.
    pub fn folded_scope(&self) -> Option<&str> {
        self.drawing.folded.blocks[self.selected_block()?].scope.as_deref()
    }
}
