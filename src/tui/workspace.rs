//! The panes' state, and the results that they show.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::style::Style;
use tfx_ir::{Query, Version};
use tfx_session::{Choices, Fetch, NotReady, Stage, Store, Subscriptions};
use tfx_views::{Link, Page, PageView, Viewport, theme};

use crate::tui::canvas::Canvas;
use crate::tui::inspector::{InputsLine, Inspection};
use crate::tui::program::ProgramPane;
use crate::tui::scene::{Scene, Shown};
use crate::tui::tabs::{OVERVIEW, Tab};
use crate::tui::tree::Tree;
use crate::view_state::{Selected, ViewState};

/// On a narrower screen than this, the inspector shows only while it has the focus.
pub const INSPECTOR_FROM: u16 = 140;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Functions,
    Stage,
    Inspector,
    /// The output of the program that tfx runs.
    Program,
}

/// Names one text by what outlasts a reload, so that the user's place in it does: the file, the function, the stage
/// and the pass.
type TextName = (String, String, Stage, Option<usize>);

#[derive(Default)]
pub struct Cursor {
    pub viewport: Viewport,
    /// The version of the selection that it last went to. It is `None` until the text is first shown.
    followed: Option<Option<Version>>,
    /// That of the nodes in the text. With new ones, as after a reload, the selected node can be on another line.
    nodes: Option<Version>,
}

pub struct Workspace {
    pub scene: Scene,
    /// The command whose page the stage pane shows, in place of a stage.
    pub report: Option<Link>,
    /// By command, the page that was shown last, and the user's place on it.
    pub report_views: HashMap<&'static str, (Arc<Page>, PageView)>,
    /// By command, how the user has last sorted and grouped its view.
    pub view_arguments: HashMap<&'static str, Vec<String>>,
    pub focus: Pane,
    pub tree: Tree,
    pub canvas: Canvas,
    pub program: ProgramPane,
    pub inspected: Option<(Arc<Page>, PageView)>,
    pub inputs_line: Option<Result<Arc<str>, NotReady>>,
    pub query: Query,
    /// They stay until the next key.
    pub messages: Vec<(String, Style)>,
    /// The pass whose diff the user has just left, for the cursor of the list.
    pub left_pass: Option<usize>,
    pub screen_width: u16,
    /// As last drawn, for the mouse.
    pub panes: Vec<(Pane, Rect)>,
    pub tabs: Vec<(Tab, Rect)>,
    pub stage_results: Subscriptions,
    /// Those of the inspector and the status line, which are tried again after each key.
    pub side_results: Subscriptions,
    text_name: TextName,
    cursors: HashMap<TextName, Cursor>,
    store: Store,
}

fn text_name(choices: &Choices, view: &ViewState, stage: Stage) -> TextName {
    let pass = view.pass_in(stage);
    (choices.opened.name.clone(), choices.unit().lasting_name.clone(), stage, pass)
}

impl Workspace {
    pub fn new(store: &Store, choices: &Choices, view: &ViewState) -> Self {
        let mut stage_results = Subscriptions::new(store.clone());
        // What has run has something to advise on. A model has not been compiled yet.
        let has_run = choices.target().as_dumped().is_some_and(|dump| dump.recorded.is_some() || dump.times.is_some());
        let report = has_run.then(|| Link::new(OVERVIEW, []));
        let scene = Scene::fetch(&mut stage_results, choices, view, report.as_ref());
        Self {
            text_name: text_name(choices, view, scene.stage),
            scene,
            report,
            report_views: HashMap::new(),
            view_arguments: HashMap::new(),
            focus: Pane::Stage,
            tree: Tree::default(),
            canvas: Canvas::default(),
            program: ProgramPane::default(),
            inspected: None,
            inputs_line: None,
            query: Query::default(),
            messages: Vec::new(),
            left_pass: None,
            screen_width: 0,
            panes: Vec::new(),
            tabs: Vec::new(),
            stage_results,
            side_results: Subscriptions::new(store.clone()),
            cursors: HashMap::new(),
            store: store.clone(),
        }
    }

    pub fn say(&mut self, text: impl Into<String>, style: Style) {
        self.messages = vec![(text.into(), style)];
    }

    /// Confirms a command, and keeps any error that the command has caused in another.
    pub fn confirm(&mut self, text: String) {
        self.messages.retain(|(_, style)| *style == theme::ERROR);
        self.messages.push((text, theme::PLAIN));
    }

    /// Requests what the stage pane is to show, and takes it if it is there.
    pub fn refresh(&mut self, choices: &Choices, view: &mut ViewState) {
        let scene = Scene::fetch(&mut self.stage_results, choices, view, self.report.as_ref());
        self.store.discard(std::mem::replace(&mut self.scene, scene));
        self.text_name = text_name(choices, view, self.scene.stage);
        self.place_cursor(view);
        if let Some((report, page)) = self.report.as_ref().zip(self.scene.page()) {
            let (shown, window) =
                self.report_views.entry(report.command).or_insert((page.clone(), PageView::new(page)));
            // Until the user moves, the cursor stays on the first link, wherever a new page has that.
            if window.cursor() == PageView::new(shown).cursor() && !Arc::ptr_eq(shown, page) {
                *window = PageView::new(page);
            }
            self.store.discard(std::mem::replace(shown, page.clone()));
        }
        if self.focus != Pane::Functions {
            self.tree.point_at_current(choices);
        }
    }

    /// The same for the inspector and the status line. The inspector keeps its old page until the new one is there.
    pub fn refresh_sides(&mut self) {
        let is_inspector_shown =
            self.screen_width >= INSPECTOR_FROM && self.report.is_none() || self.focus == Pane::Inspector;
        let inspection = (is_inspector_shown && !self.scene.is_settling()).then(|| self.inspection());
        let inputs = self.scene.target.function().cloned().map(InputsLine);
        let (page, inputs_line) = self
            .side_results
            .round(|fetch| (inspection.map(|key| fetch.fetch(&key)), inputs.map(|key| fetch.fetch(&key))));
        self.inputs_line = inputs_line;
        match page {
            Some(Ok(page)) if self.inspected.as_ref().is_none_or(|(shown, _)| !Arc::ptr_eq(shown, &page)) => {
                self.inspected = Some((page, PageView::default()));
            }
            Some(Err(NotReady::Failed(_))) => self.inspected = None,
            _ => {}
        }
    }

    pub fn tab(&self) -> Tab {
        self.report.as_ref().map_or(Tab::Stage(self.scene.stage), |report| Tab::View(report.command))
    }

    /// Where the cursor of a command's page leads.
    pub fn link(&self) -> Option<&Link> {
        let (page, window) = self.report_views.get(self.report.as_ref()?.command)?;
        window.link(page)
    }

    /// That of the current text.
    pub fn viewport(&mut self) -> &mut Viewport {
        &mut self.cursor().viewport
    }

    fn cursor(&mut self) -> &mut Cursor {
        self.cursors.entry(self.text_name.clone()).or_default()
    }

    pub fn cursor_line(&self) -> usize {
        self.cursors.get(&self.text_name).map_or(0, |cursor| cursor.viewport.cursor)
    }

    /// The node that is selected in the drawing, or that the text's cursor is on.
    pub fn current_node(&self) -> Option<Selected> {
        let selected = match self.scene.shown.as_ref().ok()? {
            Shown::Drawing(drawn) => drawn.selected.clone(),
            Shown::Text(content, selected) => selected.as_ref()?.with(content.node_on(self.cursor_line())?),
            Shown::Page(_) => return None,
        };
        selected.graphs.has(selected.node).then_some(selected)
    }

    pub fn inspection(&self) -> Inspection {
        if let Some(content) = self.scene.text().filter(|content| content.listing().is_some()) {
            return Inspection::SourceLine(content.clone(), self.cursor_line());
        }
        let scope = self.scene.drawn().and_then(|drawn| Some((drawn, drawn.folded_scope()?)));
        match (scope, self.current_node()) {
            (Some((drawn, scope)), _) => Inspection::FoldedScope(drawn.layout.graph.clone(), scope.into()),
            (None, Some(selected)) => Inspection::Node(self.scene.target.clone(), selected),
            (None, None) => Inspection::Whole(self.scene.target.clone()),
        }
    }

    pub fn select_at_cursor(&mut self, view: &mut ViewState) {
        if let Some(selected) = self.current_node() {
            view.select(&selected);
        } else if let Some(op) = self.scene.text().and_then(|content| content.provenance_on(self.cursor_line())) {
            view.select_op(op);
        }
        self.cursor().followed = Some(view.selection_version());
    }

    /// Makes the cursor go to the selection when the text is next shown.
    pub fn forget_cursor(&mut self) {
        self.cursor().followed = Some(Some(Version::fresh()));
    }

    /// Moves a text's cursor to what has been selected by other means, or to where a job has sent it.
    fn place_cursor(&mut self, view: &mut ViewState) {
        let Ok(Shown::Text(content, selected)) = &self.scene.shown else { return };
        let cursor = self.cursors.entry(self.text_name.clone()).or_default();
        let is_new = cursor.followed.is_none();
        let nodes = selected.as_ref().map(|each| each.node.version);
        let has_moved = nodes.is_some_and(|new| cursor.nodes.replace(new).is_some_and(|old| old != new));
        let is_behind = cursor.followed.replace(view.selection_version()) != cursor.followed
            || has_moved && view.selection_version().is_some();
        let is_at_start = is_new && selected.as_ref().is_some_and(|each| each.node == each.graphs.start(None));
        let followed_op = content.line_from(|| is_behind.then(|| view.followed())?);
        let selected_line = match (content.listing(), content.module().and_then(|module| module.entry())) {
            _ if followed_op.is_some() => followed_op,
            _ if is_new && let Some(head) = content.late_main() => {
                cursor.viewport.start_at(head, head + 1);
                None
            }
            (Some(listing), _) if is_at_start => listing.ranked.first().copied(),
            (_, Some(entry)) if is_at_start => {
                let head = content.shown_line(entry.lines().start);
                cursor.viewport.start_at(head, head + 1);
                None
            }
            // A listing of nodes opens at its top.
            _ if is_at_start && view.selection_version().is_none() => None,
            _ => {
                selected.as_ref().filter(|_| is_behind).and_then(|each| content.line_of(each.graphs.listed(each.node)))
            }
        };
        if let Some(line) = self.left_pass.take().and_then(|pass| content.line_of_pass(pass)).or(selected_line) {
            cursor.viewport.jump(line);
        }
        if let Some(jump) = view.jump.take().filter(|jump| jump.stage == self.scene.stage && jump.pass == view.pass) {
            let width = view.pane_width.unwrap_or(0).saturating_sub(2);
            cursor.viewport.jump(content.shown_line(jump.line));
            cursor.viewport.left = if jump.column <= width { 0 } else { jump.column - width * 2 / 3 };
        }
    }
}
