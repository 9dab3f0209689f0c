//! The panes' state.

mod jumps;
mod keys;
mod search;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crossterm::event::{Event as Input, MouseButton, MouseEventKind};
use itertools::Itertools;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use tfx_model::Function;
use tfx_views::text::{count, table};
use tfx_views::{Query, Scrolled, Viewport, theme};

use super::canvas::{self, Canvas};
use super::tree::Tree;
use crate::commands::inspect;
use crate::report::Page;
use crate::session::{Content, Session, Spot};
use crate::stage::Stage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Functions,
    Stage,
    Inspector,
}

/// A stage, a node or a folded scope of it, and the session's revision.
pub type Inspected = (Stage, Option<Spot>, Option<String>, u64);

pub struct Workspace {
    pub focus: Pane,
    pub tree: Tree,
    pub inspector: Scrolled,
    /// What the inspector shows, and its page, which can take a large tensor to make.
    pub inspected: Option<(Inspected, Page)>,
    pub query: Query,
    matches: search::Matches,
    /// Stays until the next key.
    pub message: Option<(String, Style)>,
    /// As last drawn, for the mouse.
    pub panes: Vec<(Pane, Rect)>,
    pub tabs: Vec<(Stage, Rect)>,
    /// By names that outlast a reload, so that the user's place does.
    viewports: HashMap<(String, String, Stage, Option<usize>), Viewport>,
    pub canvas: Canvas,
    /// The stages that `v` has switched between drawing and text.
    switched: HashSet<Stage>,
    /// The nodes that were left by a jump, and the count of renumberings for which they and the mark hold.
    trail: Vec<(Stage, Spot)>,
    renumberings: u64,
    /// By stage, the count of moves that its cursor has followed.
    followed: HashMap<Stage, u64>,
}

pub fn click(input: &Input) -> Option<Position> {
    let mouse = input.as_mouse_event().filter(|mouse| mouse.kind == MouseEventKind::Down(MouseButton::Left))?;
    Some(Position::new(mouse.column, mouse.row))
}

fn content(session: &mut Session) -> Option<Arc<Content>> {
    session.shown(session.stage).ok().flatten()
}

impl Workspace {
    pub fn new(session: &Session) -> Self {
        let faults = [
            ("the model has", session.model.problems.len(), "problem", "info"),
            ("shapes clash at", session.mismatches().len(), "node", "shapes"),
        ];
        let faults = faults.into_iter().filter(|(_, number, ..)| *number > 0);
        let faults = faults
            .map(|(lead, number, noun, command)| format!("{lead} {}, which `:{command}` lists", count(number, noun)))
            .join("; ");
        Self {
            focus: Pane::Stage,
            tree: Tree::default(),
            inspector: Scrolled::default(),
            inspected: None,
            query: Query::default(),
            matches: search::Matches::default(),
            message: (!faults.is_empty()).then_some((faults, theme::WARNING)),
            panes: Vec::new(),
            tabs: Vec::new(),
            viewports: HashMap::new(),
            canvas: Canvas::default(),
            switched: HashSet::new(),
            renumberings: 0,
            followed: HashMap::new(),
            trail: Vec::new(),
        }
    }

    pub fn say(&mut self, text: String, style: Style) {
        self.message = Some((text, style));
    }

    pub fn is_drawn(&self, session: &Session) -> bool {
        let stage = session.stage;
        matches!(stage, Stage::Graph | Stage::HloDot | Stage::OptimizedHloDot) != self.switched.contains(&stage)
    }

    pub fn show_drawing(&mut self, session: &mut Session) {
        if !self.is_drawn(session) {
            session.stage = session.stage.drawn();
            _ = if session.stage == Stage::Graph {
                self.switched.remove(&session.stage)
            } else {
                self.switched.insert(session.stage)
            };
        }
        self.focus = Pane::Stage;
    }

    /// The node that is selected, or that the cursor is on.
    pub fn spot(&mut self, session: &mut Session) -> Option<Spot> {
        let spot = if self.is_drawn(session) {
            session.selection()
        } else {
            content(session)?.spot(self.viewport(session).cursor)?
        };
        session.subject().has(spot).then_some(spot)
    }

    /// The line that the cursor is on, in a stage that is text.
    pub fn line(&mut self, session: &mut Session) -> Option<String> {
        let content = (!self.is_drawn(session)).then(|| content(session))??;
        Some(content.document.line(self.viewport(session).cursor).into())
    }

    pub fn viewport(&mut self, session: &Session) -> &mut Viewport {
        let name =
            if session.dump.is_some() { &session.function().name } else { Function::stem(&session.function().name) };
        self.viewports.entry((session.name(), name.into(), session.stage, session.pass())).or_default()
    }

    pub fn inspection(&mut self, session: &mut Session) -> Page {
        let Some(scope) = self.is_drawn(session).then(|| canvas::folded_scope(session)).flatten() else {
            let spot = self.spot(session);
            return inspect(session, spot);
        };
        let (graph, mut page) = (session.graph(), Page::new("Inspect"));
        let inside =
            graph.nodes.iter().filter(|node| node.name.strip_prefix(&scope).is_some_and(|rest| rest.starts_with('/')));
        let ops = inside
            .map(|node| &node.op)
            .counts()
            .into_iter()
            .sorted_by_key(|&(op, count)| (std::cmp::Reverse(count), op));
        page.section(
            format!("▸ {scope}"),
            table([('>', theme::FAINT), ('<', theme::PLAIN)], ops.map(|(op, count)| [count.to_string(), op.clone()])),
        );
        page.close("Enter unfolds it.".into());
        page
    }
}
