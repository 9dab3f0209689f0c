//! Lays the workspace out, and draws it. Nothing here starts work.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span, Text};
use tfx_hlo::compact_line;
use tfx_ir::text::{elide, printable};
use tfx_ir::{Kind, Wording};
use tfx_session::{Amounts, Choices, Content, Stage};
use tfx_views::text::wrap;
use tfx_views::{Code, pane, theme};

use crate::commands::hlo::outline::role;
use crate::commands::source;
use crate::progress::capitalised;
use crate::tui::scene::Scene;
use crate::tui::tabs::Tab;
use crate::tui::timing::{self, Compiles};
use crate::tui::workspace::{INSPECTOR_FROM, Pane, Workspace};
use crate::tui::{chrome, footer, program, tabs};
use crate::view_state::{ViewState, amount_text, heat};

/// On a narrower screen than this, the list of functions shows only while it has the focus.
const FUNCTIONS_FROM: u16 = 110;
const FUNCTIONS_BESIDE_SOURCE_FROM: u16 = 190;

/// On a lower screen than this, the stage needs the row more.
const HINTS_FROM: u16 = 8;

impl Workspace {
    /// `busy` says what is running.
    pub fn draw(&mut self, frame: &mut Frame, choices: &Choices, view: &ViewState, busy: Option<&str>) {
        let (screen, compiles) = (frame.area(), Compiles::of(&choices.backend.engine));
        let status = chrome::status(self, view, busy, screen.width.into());
        let (run, has_focus) = (choices.opened.origin.live().map(|live| live.current()), self.focus == Pane::Program);
        let is_tflite = self.scene.target.subgraph().is_some();
        let timing_height = if is_tflite { 0 } else { timing::height(&compiles, screen) };
        // A view of figures needs the rows more than a finished program's output does.
        let has_ended = run.as_ref().is_some_and(|run| run.ending().is_some());
        let is_crowded = timing_height > 0
            || has_ended && self.report.as_ref().is_some_and(|report| report.command != tabs::OVERVIEW);
        let program_height = run.as_ref().map_or(0, |run| program::height(run, screen, has_focus, is_crowded));
        let rows = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(program_height),
            Constraint::Length(timing_height),
            Constraint::Length(status.len() as u16),
            Constraint::Length((screen.height >= HINTS_FROM).into()),
        ];
        let [top, middle, program_area, timing_area, status_area, bottom] = screen.layout(&Layout::vertical(rows));
        chrome::header(frame, top, choices, self.scene.stage);
        self.draw_panes(frame, middle, choices, view);
        if let Some(run) = run {
            let is_shown = choices.opened.run.as_ref().is_some_and(|shown| shown.number == run.number);
            self.program.draw(frame, program_area, &run, choices.input().as_hlo().filter(|_| is_shown), has_focus);
            self.panes.push((Pane::Program, program_area));
        }
        timing::draw(frame, timing_area, &compiles);
        frame.render_widget(Text::from(status), status_area);
        frame.render_widget(footer::footer(self, choices, bottom.width.into()), bottom);
    }

    /// The room for a line of text, beside its number.
    pub fn text_width(&self) -> Option<usize> {
        let (_, area) = self.panes.iter().find(|(pane, _)| *pane == Pane::Stage)?;
        Some(usize::from(area.width).saturating_sub(6))
    }

    fn draw_panes(&mut self, frame: &mut Frame, area: Rect, choices: &Choices, view: &ViewState) {
        let side = |pane: Pane, from: u16, width: u16| {
            Constraint::Length(if area.width >= from || self.focus == pane { width } else { 0 })
        };
        // Beside the source, the inspector has each line's HLO, which needs the room more than the list does.
        let (functions_from, inspector_width) = match self.scene.stage {
            _ if self.report.is_some() => (FUNCTIONS_FROM, 0),
            Stage::SOURCE => (FUNCTIONS_BESIDE_SOURCE_FROM, (area.width / 3).clamp(52, 72)),
            _ => (FUNCTIONS_FROM, (area.width / 5).clamp(34, 50)),
        };
        let functions = side(
            Pane::Functions,
            if choices.input().units().len() > 1 { functions_from } else { u16::MAX },
            (area.width / 6).clamp(28, 40),
        );
        let columns = [functions, Constraint::Fill(1), side(Pane::Inspector, INSPECTOR_FROM, inspector_width)];
        let [left, centre, right] = area.layout(&Layout::horizontal(columns));
        let inside = |area: Rect| area.inner(Margin::new(1, 1));
        self.panes =
            vec![(Pane::Functions, inside(left)), (Pane::Stage, inside(centre)), (Pane::Inspector, inside(right))];

        let units = if self.scene.target.subgraph().is_some() { " Subgraphs " } else { " Functions " };
        frame.render_widget(pane(units, self.focus == Pane::Functions), left);
        self.tree.draw(frame, inside(left), choices, self.focus == Pane::Functions);
        self.draw_stage(frame, centre, view);
        frame.render_widget(pane(" Inspect ", self.focus == Pane::Inspector), right);
        if let Some((page, window)) = self.inspected.as_mut().filter(|_| !right.is_empty()) {
            window.draw(page, inside(right), frame.buffer_mut());
        }
    }

    fn draw_stage(&mut self, frame: &mut Frame, area: Rect, view: &ViewState) {
        let focused = self.focus == Pane::Stage;
        let title;
        (title, self.tabs) = tabs::line(Tab::all(&self.scene.target, self.scene.stage, self.tab()), self.tab(), area);
        let mut border = pane(title, focused);
        let inside = border.inner(area);
        let amounts = self.scene.amounts.clone();
        // While a page is made again, the last one stays.
        let report = self.report.as_ref().filter(|_| self.scene.page().is_some() || self.scene.is_settling());
        if let Some((page, window)) = report.and_then(|report| self.report_views.get_mut(report.command)) {
            window.draw(page, inside, frame.buffer_mut());
            let position = window.cursor().map(|line| format!(" {}/{} ", line + 1, page.lines.len()));
            border = border.title_bottom(Line::from(position.unwrap_or_default()).right_aligned());
        } else if let Some(drawn) = self.scene.drawn() {
            let position = format!(" {} ", self.canvas.draw(frame, inside, drawn, view, amounts.as_deref()));
            let (name, room) = (&drawn.layout.graph.name, usize::from(area.width).saturating_sub(position.len() + 6));
            let name = (name != self.scene.target.name()).then(|| format!(" {} ", elide(name, room)));
            border = border.title_bottom(name.unwrap_or_default()).title_bottom(Line::from(position).right_aligned());
        } else if let Some(content) = self.scene.text().cloned() {
            let (query, document) = (self.query.clone(), &content.document);
            let figure = amounts.as_deref().map(|amounts| |line| figure_on(&content, amounts, line));
            let figure = figure.as_ref().map(|figure| figure as &dyn Fn(usize) -> Span<'static>);
            let shorten = (view.is_compact && content.module().is_some()).then_some(compact_line as fn(&str) -> String);
            frame.render_stateful_widget(
                Code { document, query: &query, focused, shorten, figure },
                inside,
                self.viewport(),
            );
            let position = format!(" {}/{} ", self.cursor_line() + 1, document.line_count());
            let around = content.module().and_then(|module| module.around_line(content.whole_line(self.cursor_line())));
            let painted =
                amounts.as_ref().map(|amounts| format!(" by {} ·", amounts.measure.name())).unwrap_or_default();
            border = match content.listing() {
                Some(listing) => border.title_bottom(source::legend(&listing.costs)),
                None => border
                    .title_bottom(
                        around.map(|each| format!(" {} ", elide(&printable(&role(each)), 44))).unwrap_or_default(),
                    )
                    .title_bottom(Line::from(painted + &position).right_aligned()),
            };
        } else {
            let inside = inside.inner(Margin::new(1, 1));
            let lines = placeholder(&self.scene, self.tab());
            frame.render_widget(Text::from_iter(lines.iter().flat_map(|line| wrap(line, inside.width.into()))), inside);
        }
        frame.render_widget(border, area);
    }
}

/// What stands before a line of HLO that is painted.
fn figure_on(content: &Content, amounts: &Amounts, line: usize) -> Span<'static> {
    match content.node_on(line).and_then(|node| amounts.overlay.get(node)) {
        Some(&figure) => Span::styled(format!("{:>8}", amount_text(amounts, figure)), heat(amounts, figure)),
        None => Span::raw(format!("{:8}", "")),
    }
}

/// What the stage pane says while it has nothing to show.
fn placeholder(scene: &Scene, tab: Tab) -> Vec<Line<'static>> {
    let Some(error) = scene.failure() else {
        let doing = match &scene.status {
            Some(status) if status.is_external && scene.stage.base_stage() != Stage::TFLITE => {
                format!("compiling for {}", tab.name())
            }
            Some(status) => status.label.clone(),
            None => format!("preparing {}", tab.name()),
        };
        return vec![Line::styled(format!("{}. Ctrl-c cancels.", capitalised(&doing)), theme::FAINT)];
    };
    let mut lines = vec![Line::styled(error.worded(Wording::Commands), theme::ERROR)];
    if !matches!(error.kind, Kind::Finding | Kind::BadInput) {
        let or_text = if tab == Tab::Stage(scene.stage) && scene.stage.starts_drawn {
            ", or v to switch between the drawing and the text"
        } else {
            ""
        };
        lines.extend([Line::default(), Line::styled(format!("Press Enter to try again{or_text}."), theme::FAINT)]);
    }
    lines
}
