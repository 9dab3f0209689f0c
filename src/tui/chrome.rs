//! The rows above and below the panes: the header, the status line and the key hints.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tfx_ir::Wording;
use tfx_ir::text::{elide, printable};
use tfx_session::{Choices, NotReady, Stage};
use tfx_views::text::wrap;
use tfx_views::theme;

use crate::commands::source;
use crate::tui::workspace::Workspace;
use crate::view_state::ViewState;

const MESSAGE_LINES: usize = 4;

pub fn header(frame: &mut Frame, area: Rect, choices: &Choices, stage: Stage) {
    let run = choices.opened.run.as_ref().map(|run| format!(" run {} ", run.number)).unwrap_or_default();
    let watching = Span::styled(if choices.is_watching { " ● watching " } else { "" }, theme::GOOD);
    let watching = Line::from_iter([Span::styled(run, theme::FAINT), watching]);
    let (target, device) = (choices.target(), choices.backend.device());
    let engine = if device.caveat().is_some() { "not autotuned".into() } else { target.cpu_engine_name() };
    let flags = if choices.backend.xla_flags.is_empty() { "" } else { " · flags" };
    let tail = match choices.backend.quantize {
        _ if !target.is_compiled() => String::new(),
        _ if stage.base_stage() != Stage::TFLITE => format!(" · {device} · {engine}{flags}"),
        way => format!(" · TensorFlow Lite · quantize {}", way.unwrap_or_default()),
    };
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

/// The last message, unless the stage pane has it already, and under it `busy`. With neither, a line on the function.
pub fn status(workspace: &Workspace, view: &ViewState, busy: Option<&str>, width: usize) -> Vec<Line<'static>> {
    let in_pane = workspace.scene.failure().map(|error| error.worded(Wording::Commands));
    let message = workspace.messages.iter().filter(|(text, _)| Some(text) != in_pane.as_ref());
    let message = message.flat_map(|(text, style)| wrap(&Line::styled(text.as_str(), *style), width.saturating_sub(1)));
    let mut lines: Vec<Line> =
        message.take(MESSAGE_LINES).map(|line| [" ".into()].into_iter().chain(line.spans).collect()).collect();
    lines.extend(
        busy.map(|busy| Line::styled(format!(" {}", elide(&printable(busy), width.saturating_sub(1))), theme::WARNING)),
    );
    if lines.is_empty() {
        lines.push(idle_line(workspace, view, width));
    }
    lines
}

fn idle_line(workspace: &Workspace, view: &ViewState, width: usize) -> Line<'static> {
    if let Some(problem) = workspace.scene.text().and_then(|content| content.module()?.problems.first()) {
        let text = format!(" line {}: {}. `:info` lists all problems", problem.line, printable(&problem.message));
        return Line::styled(text, theme::WARNING);
    }
    let fitted = |text: &str| format!(" {}", elide(text, width.saturating_sub(2))).into();
    if let Some(label) = workspace.scene.drawn().and_then(|drawn| view.long_label(&drawn.selected)) {
        return fitted(label);
    }
    if let Some(listing) = workspace.scene.text().and_then(|content| content.listing()) {
        return match listing.row(workspace.cursor_line()) {
            Some(row) => fitted(&source::summary(listing, row)),
            None => Line::default(),
        };
    }
    match &workspace.inputs_line {
        None => Line::styled(hlo_hints(workspace), theme::FAINT),
        Some(Ok(inputs)) => fitted(inputs),
        Some(Err(NotReady::Failed(error))) => fitted(&printable(&error.worded(Wording::Commands))),
        Some(Err(NotReady::Pending)) => Line::default(),
    }
}

/// The keys that the footer has no room for.
fn hlo_hints(workspace: &Workspace) -> String {
    let has_node = workspace.current_node().is_some();
    let has_passes = workspace.report.is_none() && Stage::tabs(&workspace.scene.target).contains(&Stage::PASSES);
    let is_text = workspace.scene.text().is_some_and(|content| content.module().is_some());
    let hints = [
        (has_node, " o operand  u user "),
        (has_passes, " > next pass "),
        (has_node && has_passes, " H history "),
        (is_text, " O outline  M detail "),
    ];
    hints.into_iter().filter(|(works, _)| *works).map(|(_, hint)| hint).collect()
}
