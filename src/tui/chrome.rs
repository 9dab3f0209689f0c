//! The rows above and below the panes: the header, the status line and the key hints.

use std::fmt::Display;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tfx_ir::Wording;
use tfx_ir::text::{elide, printable};
use tfx_session::{Choices, NotReady};
use tfx_views::text::wrap;
use tfx_views::theme;

use crate::commands::source;
use crate::tui::keymap::{self, KEYMAP};
use crate::tui::workspace::Workspace;

const MESSAGE_LINES: usize = 4;

const HLO_HINTS: &str = " :cost  :memory  :diff  > next pass  H history  o operand  u user  M metadata";

const SOURCE_HINTS: &str = " } next line by cost  Enter its HLO  i its instructions  :cost  :recompiles";

pub fn header(frame: &mut Frame, area: Rect, choices: &Choices) {
    let run = choices.opened.run.as_ref().map(|run| format!(" run {} ", run.number)).unwrap_or_default();
    let watching = Span::styled(if choices.is_watching { " ● watching " } else { "" }, theme::GOOD);
    let watching = Line::from_iter([Span::styled(run, theme::FAINT), watching]);
    let (target, device) = (choices.target(), choices.backend.device());
    let engine = if device.caveat().is_some() { "not autotuned".into() } else { target.cpu_engine_name() };
    let flags = if choices.backend.xla_flags.is_empty() { "" } else { " · flags" };
    let tail = if target.is_compiled() { format!(" · {device} · {engine}{flags}") } else { String::new() };
    let room = usize::from(area.width).saturating_sub(tail.chars().count() + watching.width() + 9);
    let model = elide(&printable(&choices.opened.name), room / 2).into_owned();
    let function =
        elide(&printable(&choices.unit().short_name), room.saturating_sub(model.chars().count())).into_owned();
    let parts = [
        Span::styled(" tfx ", theme::SELECTED),
        format!(" {model} · ").into(),
        Span::styled(function, theme::STRONG),
        Span::styled(tail, theme::FAINT),
    ];
    frame.render_widget(Line::from_iter(parts), area);
    frame.render_widget(watching.right_aligned(), area);
}

pub fn hints(width: usize) -> Line<'static> {
    let hinted = KEYMAP.iter().filter(|binding| !binding.hint.is_empty());
    hints_for(hinted.map(|binding| (keymap::name(binding.keys[0]), binding.hint)), width)
}

/// As many keys as fit, each with its word.
pub fn hints_for<'a>(keys: impl IntoIterator<Item = (impl Display, &'a str)>, width: usize) -> Line<'static> {
    let mut line = Line::default();
    for (key, word) in keys {
        let parts = [Span::styled(format!(" {key}"), theme::ACCENT), Span::styled(format!(" {word} "), theme::FAINT)];
        if line.width() + parts.iter().map(Span::width).sum::<usize>() <= width {
            line.extend(parts);
        }
    }
    line
}

/// The last message, unless the stage pane has it already, and under it `busy`. With neither, a line on the function.
pub fn status(workspace: &Workspace, busy: Option<&str>, width: usize) -> Vec<Line<'static>> {
    let in_pane = workspace.scene.failure().map(|error| error.worded(Wording::Commands));
    let message = workspace.messages.iter().filter(|(text, _)| Some(text) != in_pane.as_ref());
    let message = message.flat_map(|(text, style)| wrap(&Line::styled(text.as_str(), *style), width.saturating_sub(1)));
    let mut lines: Vec<Line> =
        message.take(MESSAGE_LINES).map(|line| [" ".into()].into_iter().chain(line.spans).collect()).collect();
    lines.extend(
        busy.map(|busy| Line::styled(format!(" {}", elide(&printable(busy), width.saturating_sub(1))), theme::WARNING)),
    );
    if lines.is_empty() {
        lines.push(idle_line(workspace, width));
    }
    lines
}

fn idle_line(workspace: &Workspace, width: usize) -> Line<'static> {
    if let Some(problem) = workspace.scene.text().and_then(|content| content.module()?.problems.first()) {
        let text = format!(" line {}: {}. `:info` lists all problems", problem.line, printable(&problem.message));
        return Line::styled(text, theme::WARNING);
    }
    let fitted = |text: &str| format!(" {}", elide(text, width.saturating_sub(2))).into();
    if let Some(listing) = workspace.scene.text().and_then(|content| content.listing()) {
        return match listing.row(workspace.cursor_line()) {
            Some(row) => fitted(&source::summary(&listing.costs, row)),
            None => Line::styled(SOURCE_HINTS, theme::FAINT),
        };
    }
    match &workspace.inputs_line {
        None => Line::styled(HLO_HINTS, theme::FAINT),
        Some(Ok(inputs)) => fitted(inputs),
        Some(Err(NotReady::Failed(error))) => fitted(&printable(&error.worded(Wording::Commands))),
        Some(Err(NotReady::Pending)) => Line::default(),
    }
}
