//! Text for standard output and standard error: coloured on a terminal, and never with a file's control characters.

use std::io::{self, BufWriter, IsTerminal, Write};

use crossterm::style::{ContentStyle, StyledContent};
use ratatui::backend::IntoCrossterm;
use ratatui::text::{Line, Span};
use tfx_ir::Document;
use tfx_ir::text::printable;
use tfx_session::{RunMode, Task};
use tfx_views::{highlight, theme};

use crate::commands::report::{Body, Report};
use crate::preferences;

/// Colouring more than this would take longer than anyone waits for a scrolling terminal.
const COLOURED_LINES: usize = 5_000;

pub fn lines<'a>(lines: impl IntoIterator<Item = Line<'a>>) -> io::Result<()> {
    write_lines(io::stdout().lock(), lines)
}

/// It is a task, since a write can take any length of time. A cancel stops it between two lines.
pub(crate) fn report(task: &Task, report: &Report, mode: RunMode) -> io::Result<()> {
    if let Some(json) = &report.json {
        return writeln!(io::stdout(), "{json}");
    }
    match &report.body {
        Body::Nothing | Body::InPane | Body::View(_) | Body::Quit { .. } => {}
        Body::Note(text) | Body::Warning(text) if mode == RunMode::Interactive => lines([Span::raw(text).into()])?,
        Body::Note(text) | Body::Warning(text) => note(text),
        Body::Page(page) => lines(page.lines.iter().take_while(|_| task.check().is_ok()).cloned())?,
        Body::Bytes(content) => io::stdout().write_all(content.bytes())?,
        Body::Text(content) => {
            lines(highlighted(&content.document).take_while(|_| task.check().is_ok()))?;
            if let Some(problem) = content.module().and_then(|module| module.problems.first()) {
                note(&format!("line {}: {}", problem.line, problem.message));
            }
        }
    }
    io::stdout().flush()
}

fn highlighted(document: &Document) -> impl Iterator<Item = Line<'_>> {
    let coloured = is_coloured(&io::stdout()) && document.line_count() <= COLOURED_LINES;
    let styled = move |(index, line)| {
        if coloured { highlight(document.grammar_of(index), line) } else { Span::raw(line).into() }
    };
    document.lines().enumerate().map(styled)
}

pub fn note(text: &str) {
    let _ = write_lines(io::stderr().lock(), [Span::styled(text, theme::FAINT).into()]);
}

pub fn error(text: &str) {
    let _ = write_lines(
        io::stderr().lock(),
        [Line::from_iter([Span::styled("error: ", theme::ERROR.bold()), text.into()])],
    );
}

fn is_coloured(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && preferences::theme() != theme::Theme::None
}

fn write_lines<'a>(stream: impl Write + IsTerminal, lines: impl IntoIterator<Item = Line<'a>>) -> io::Result<()> {
    let (coloured, theme) = (is_coloured(&stream), preferences::theme());
    let mut stream = BufWriter::new(stream);
    for line in lines {
        for span in &line.spans {
            let style =
                if coloured { theme.paint(line.style.patch(span.style)).into_crossterm() } else { ContentStyle::new() };
            write!(stream, "{}", StyledContent::new(style, printable(&span.content)))?;
        }
        writeln!(stream)?;
    }
    stream.flush()
}
