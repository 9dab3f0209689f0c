//! Lays the workspace out, and draws it.

use std::sync::Arc;

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span, Text};
use tfx_compile::Error;
use tfx_views::text::{elide, printable, wrap};
use tfx_views::{Code, Scrolled, pane, theme};

use super::canvas::folded_scope;
use super::keymap::KEYMAP;
use super::timing;
use super::workspace::{Pane, Workspace};
use crate::commands::inputs_line;
use crate::session::{Activity, Content, Session};
use crate::stage::Stage;

/// On a narrower screen than this, a side pane shows only while it has the focus.
const FUNCTIONS_FROM: u16 = 110;
const INSPECTOR_FROM: u16 = 140;

/// On a lower screen than this, the stage needs the row more.
const HINTS_FROM: u16 = 8;

const MESSAGE_LINES: usize = 4;

type Shown = Result<Option<Arc<Content>>, Error>;

impl Workspace {
    pub fn draw(&mut self, frame: &mut Frame, session: &mut Session) {
        let screen = frame.area();
        let shown = match (self.is_drawn(session), session.stage.drawn()) {
            (true, Stage::Graph) if session.dump.is_none() => Ok(None),
            (true, drawn) => session.content(drawn),
            (false, _) => session.shown(session.stage),
        };
        if !self.is_drawn(session) && matches!(shown, Ok(Some(_))) {
            self.follow_selection(session);
        }
        let status = self.status(session, &shown, screen.width.into());
        let hint_rows = u16::from(screen.height >= HINTS_FROM);
        let heights = [1, u16::MAX, timing::height(&session.compiles, screen), status.len() as u16, hint_rows];
        let rows =
            heights.map(|height| if height == u16::MAX { Constraint::Fill(1) } else { Constraint::Length(height) });
        let [top, middle, timing_area, status_area, bottom] = screen.layout(&Layout::vertical(rows));
        header(frame, top, session);
        self.panes(frame, middle, session, &shown);
        timing::draw(frame, timing_area, &session.compiles);
        frame.render_widget(Text::from(status), status_area);
        frame.render_widget(hints(bottom.width.into()), bottom);
    }

    fn panes(&mut self, frame: &mut Frame, area: Rect, session: &mut Session, shown: &Shown) {
        let side = |pane: Pane, from: u16, width: u16| {
            Constraint::Length(if area.width >= from || self.focus == pane { width } else { 0 })
        };
        let functions = side(
            Pane::Functions,
            if session.model.functions.len() > 1 { FUNCTIONS_FROM } else { u16::MAX },
            (area.width / 6).clamp(28, 40),
        );
        let columns =
            [functions, Constraint::Fill(1), side(Pane::Inspector, INSPECTOR_FROM, (area.width / 5).clamp(34, 50))];
        let [left, centre, right] = area.layout(&Layout::horizontal(columns));
        let inside = |area: Rect| area.inner(Margin::new(1, 1));
        self.panes =
            vec![(Pane::Functions, inside(left)), (Pane::Stage, inside(centre)), (Pane::Inspector, inside(right))];

        frame.render_widget(pane(" Functions ", self.focus == Pane::Functions), left);
        if self.focus != Pane::Functions {
            self.tree.point_at_current(session);
        }
        self.tree.draw(frame, inside(left), session, self.focus == Pane::Functions);
        self.stage(frame, centre, session, shown);
        if !right.is_empty() {
            frame.render_widget(pane(" Inspect ", self.focus == Pane::Inspector), right);
            let scope = self.is_drawn(session).then(|| folded_scope(session)).flatten();
            let subject = (session.stage, self.spot(session), scope, session.view.revision);
            let (_, page) = match self.inspected.take().filter(|(inspected, _)| *inspected == subject) {
                Some(same) => self.inspected.insert(same),
                None => {
                    self.inspector = Scrolled::default();
                    let page = self.inspection(session);
                    self.inspected.insert((subject, page))
                }
            };
            let lines: Vec<Line> = page.lines.iter().flat_map(|line| wrap(line, inside(right).width.into())).collect();
            self.inspector.draw(&lines, inside(right), frame.buffer_mut());
        }
    }

    fn stage(&mut self, frame: &mut Frame, area: Rect, session: &mut Session, shown: &Shown) {
        let focused = self.focus == Pane::Stage;
        let mut border = pane(self.tabs(session, area), focused);
        let inside = border.inner(area);
        session.view.width = Some(usize::from(inside.width).saturating_sub(6));
        let said =
            |text: String, style| Text::from(wrap(&Line::styled(text, style), inside.width.saturating_sub(2).into()));
        match shown {
            Ok(content) if self.is_drawn(session) && (content.is_some() || session.stage == Stage::Graph) => {
                let standing = format!(" {} ", self.canvas.draw(frame, inside, session));
                let (name, room) =
                    (session.graph().name.clone(), usize::from(area.width).saturating_sub(standing.len() + 6));
                let name = (name != session.function().name).then(|| format!(" {} ", elide(&name, room)));
                border =
                    border.title_bottom(name.unwrap_or_default()).title_bottom(Line::from(standing).right_aligned());
            }
            Ok(Some(content)) => {
                let (query, document) = (self.query.clone(), &content.document);
                let viewport = self.viewport(session);
                frame.render_stateful_widget(Code { document, query: &query, focused }, inside, viewport);
                border = border.title_bottom(
                    Line::from(format!(" {}/{} ", viewport.cursor + 1, document.line_count())).right_aligned(),
                );
            }
            Ok(None) => frame.render_widget(
                said(format!("Compiling for {}. Ctrl-c cancels.", session.stage), theme::FAINT),
                inside.inner(Margin::new(1, 1)),
            ),
            Err(error) => {
                let mut text = said(session.phrase(&error.to_string()), theme::ERROR);
                if !matches!(error, Error::Refused { .. } | Error::BadInput(_)) {
                    text.extend([Line::default(), Line::styled("Press c to compile again.", theme::FAINT)]);
                }
                frame.render_widget(text, inside.inner(Margin::new(1, 1)));
            }
        }
        frame.render_widget(border, area);
    }

    /// The main stages, and the current one if it is none of them. Tabs that do not fit fall off at the left.
    fn tabs(&mut self, session: &Session, area: Rect) -> Line<'static> {
        let current = session.stage;
        let width = |stage: &Stage| stage.short_name().len() as u16 + 2;
        let mut stages: Vec<Stage> = session.tabs().into_iter().chain([current]).sorted().dedup().collect();
        while stages[0] != current && stages.iter().map(|stage| width(stage) + 1).sum::<u16>() > area.width {
            stages.remove(0);
        }
        self.tabs.clear();
        let mut line = Line::default();
        for stage in stages {
            if !line.spans.is_empty() {
                line.push_span(Span::styled("│", theme::FAINT.not_bold()));
            }
            self.tabs.push((stage, Rect::new(area.x + 1 + line.width() as u16, area.y, width(&stage), 1)));
            line.push_span(match stage == current {
                true => Span::styled(format!("[{}]", stage.short_name()), theme::SELECTED),
                false => Span::styled(format!(" {} ", stage.short_name()), theme::PLAIN.not_bold()),
            });
        }
        line
    }

    /// The last message, unless the stage pane has it already, or else the function's inputs.
    fn status(&self, session: &Session, shown: &Shown, width: usize) -> Vec<Line<'static>> {
        if let Some(inquiry) = &session.compiles.inquiry {
            let text = match &inquiry.activity {
                live @ (Activity::Installing(_) | Activity::Running(_)) => crate::console::activity(live),
                _ => inquiry.label.into(),
            };
            return vec![Line::styled(format!(" {text}… Ctrl-c cancels."), theme::WARNING)];
        }
        let in_pane = shown.as_ref().err().map(|error| session.phrase(&error.to_string()));
        match self.message.as_ref().filter(|(text, _)| Some(text) != in_pane.as_ref()) {
            Some((text, style)) => {
                let lines = wrap(&Line::styled(text.as_str(), *style), width.saturating_sub(1));
                lines
                    .into_iter()
                    .take(MESSAGE_LINES)
                    .map(|line| [" ".into()].into_iter().chain(line.spans).collect())
                    .collect()
            }
            None if let Some(problem) =
                shown.iter().flatten().find_map(|content| content.module()?.problems.first()) =>
            {
                vec![Line::styled(
                    format!(" line {}: {}. `:info` lists all problems", problem.line, printable(&problem.message)),
                    theme::WARNING,
                )]
            }
            None if session.dump.is_some() => vec![Line::styled(
                " :cost  :memory  :diff  > next pass  H history  o operand  u user  M metadata",
                theme::FAINT,
            )],
            None => {
                let inputs = session.cut().map_or_else(|error| error.to_string(), inputs_line);
                vec![format!(" {}", elide(&printable(&inputs), width.saturating_sub(2))).into()]
            }
        }
    }
}

fn header(frame: &mut Frame, area: Rect, session: &Session) {
    let watching = Line::styled(if session.is_watching() { " ● watching " } else { "" }, theme::GOOD).right_aligned();
    let engine = session
        .compiles
        .engine_version
        .as_ref()
        .map_or("no engine yet".into(), |version| format!("TensorFlow {version}"));
    let engine = match session.device().caveat() {
        Some(_) => "not autotuned".into(),
        None if session.dump.is_some() => "PJRT".into(),
        None => engine,
    };
    let flags = if session.xla_flags.is_empty() { "" } else { " · flags" };
    let tail =
        if session.is_compiled_here() { format!(" · {} · {engine}{flags}", session.device()) } else { String::new() };
    let room = usize::from(area.width).saturating_sub(tail.chars().count() + watching.width() + 9);
    let model = elide(&printable(&session.name()), room / 2).into_owned();
    let function = elide(&printable(&session.function().name), room.saturating_sub(model.chars().count())).into_owned();
    let parts = [
        Span::styled(" tfx ", theme::SELECTED),
        format!(" {model} · ").into(),
        Span::styled(function, theme::STRONG),
        Span::styled(tail, theme::FAINT),
    ];
    frame.render_widget(Line::from_iter(parts), area);
    frame.render_widget(Line::from_iter([Span::styled(watching.to_string(), theme::GOOD)]).right_aligned(), area);
}

fn hints(width: usize) -> Line<'static> {
    let mut line = Line::default();
    for binding in KEYMAP.iter().filter(|binding| !binding.hint.is_empty()) {
        let parts = [
            Span::styled(format!(" {}", binding.keys[0]), theme::ACCENT),
            Span::styled(format!(" {} ", binding.hint), theme::FAINT),
        ];
        if line.width() + parts.iter().map(Span::width).sum::<usize>() <= width {
            line.extend(parts);
        }
    }
    line
}
