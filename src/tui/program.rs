//! The pane of the user's program: how it is doing, what it has printed, and what it has compiled.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use tfx_hlo::CompileTime;
use tfx_ir::text::{count, elide, printable};
use tfx_record::{Output, Run};
use tfx_session::{HloInput, compile_time_text};
use tfx_views::text::wrap;
use tfx_views::{Motion, pane, theme};

#[derive(Default)]
pub struct ProgramPane {
    /// The run, and the number of the line after the last that is shown. `None` follows the output.
    scrolled_to: Option<(usize, usize)>,
    /// As last drawn: how many rows there are, and how many lines fill them from the first.
    height: usize,
    first_page: usize,
}

/// With its border. A failure gets more room, since its cause is in the output.
pub fn height(run: &Run, screen: Rect, is_focused: bool, shares_the_room: bool) -> u16 {
    match screen.height {
        _ if is_focused => screen.height * 3 / 5,
        ..12 => 0,
        _ if run.ending().is_some_and(|ending| ending.has_failed()) => {
            screen.height / if shares_the_room { 5 } else { 3 }
        }
        rows if rows < 18 || rows < 36 && shares_the_room => 2,
        12..36 => 5,
        _ => 8,
    }
}

impl ProgramPane {
    pub fn go(&mut self, motion: Motion, run: &Run) {
        let lines = run.output().range();
        let end = self.end(run.number, lines.end);
        let end = match motion {
            Motion::Rows(rows) | Motion::Scroll(rows) => end.saturating_add_signed(rows),
            Motion::HalfPages(count) => end.saturating_add_signed(count * (self.height as isize / 2).max(1)),
            Motion::First => 0,
            Motion::Last => lines.end,
            Motion::Left | Motion::Right | Motion::LineStart => end,
        };
        let end = end.max(lines.start + self.first_page);
        self.scrolled_to = (end < lines.end).then_some((run.number, end));
    }

    fn end(&self, run: usize, last: usize) -> usize {
        self.scrolled_to.filter(|(scrolled, _)| *scrolled == run).map_or(last, |(_, end)| end)
    }

    /// `modules` is what this run has compiled.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, run: &Run, modules: Option<&HloInput>, is_focused: bool) {
        let compiles = modules.map(|input| compiles(input, area.width.saturating_sub(4).into()));
        let border = pane(title(run), is_focused).title_bottom(compiles.unwrap_or_default());
        let inside = border.inner(area);
        frame.render_widget(border, area);
        let (output, width) = (run.output(), usize::from(inside.width).max(1));
        self.height = inside.height.into();
        let wrapped = |number: usize| wrap(&Line::raw(output.line(number)), width);
        let mut rows = 0;
        let fills = |&number: &usize| {
            rows += wrapped(number).len();
            rows <= self.height
        };
        self.first_page = output.range().take_while(fills).count().max(1);
        let end = self.end(run.number, last_with_text(&output)).max(output.range().start + 1);
        let upwards = (output.range().start..end).rev().flat_map(|number| wrapped(number).into_iter().rev());
        let shown = upwards.take(self.height).collect_vec();
        frame.render_widget(Text::from_iter(shown.into_iter().rev()), inside);
    }
}

/// Past the last line that is not blank, so that a small pane is not wasted on blank ones.
fn last_with_text(output: &Output) -> usize {
    output.range().rfind(|&number| !output.line(number).is_empty()).map_or(0, |last| last + 1)
}

fn title(run: &Run) -> Line<'static> {
    let (state, style, keys) = match run.ending() {
        None if run.is_stopping() => ("is stopping".into(), theme::WARNING, ""),
        None => (format!("is running, {} s", run.started.elapsed().as_secs()), theme::WARNING, " · Ctrl-c stops it"),
        Some(ending) => {
            (ending.to_string(), if ending.has_failed() { theme::ERROR } else { theme::GOOD }, " · r runs it again")
        }
    };
    Line::from_iter([
        " Output ─ ".into(),
        Span::styled(format!("run {} {state}", run.number), style),
        Span::styled(format!("{keys} "), theme::FAINT),
    ])
}

/// The latest modules that fit, each with its compile time, and then the small ones together.
fn compiles(input: &HloInput, width: usize) -> String {
    let (small, own): (Vec<_>, Vec<_>) = input.units().iter().zip(&input.modules).partition(|(unit, _)| unit.is_small);
    let times = small.iter().filter_map(|(_, module)| module.compile_time());
    let total =
        times.reduce(|a, b| CompileTime { micros: a.micros + b.micros, is_estimate: a.is_estimate || b.is_estimate });
    let total = total.map(compile_time_text).unwrap_or_default();
    let mut parts =
        Vec::from_iter((!small.is_empty()).then(|| format!("{} {total}", count(small.len(), "one-op module"))));
    for (index, (unit, _)) in own.iter().enumerate().rev() {
        let part = format!("{} {}", elide(&printable(&unit.short_name), 28), unit.detail);
        let reserve = if index > 0 { " · 99 more".len() } else { 0 };
        if parts.iter().chain([&part]).map(|part| part.chars().count() + 3).sum::<usize>() + reserve > width + 3 {
            parts.push(format!("{} more", index + 1));
            break;
        }
        parts.push(part);
    }
    format!(" {} ", parts.iter().rev().map(|part| part.trim_end()).join(" · "))
}
