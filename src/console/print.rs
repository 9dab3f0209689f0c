//! Text for standard output and standard error: coloured on a terminal, and never with a file's control characters.

use std::io::{self, BufWriter, IsTerminal, Write};

use crossterm::style::{ContentStyle, StyledContent};
use ratatui::backend::IntoCrossterm;
use ratatui::text::{Line, Span};
use tfx_views::text::printable;
use tfx_views::{Document, highlight, theme};

use crate::preferences;

/// Colouring more than this would take longer than anyone waits for a scrolling terminal.
const COLOURED_LINES: usize = 5_000;

pub fn print_lines<'a>(lines: impl IntoIterator<Item = Line<'a>>) -> io::Result<()> {
    write_lines(io::stdout().lock(), lines)
}

pub fn print_document(document: &Document) -> io::Result<()> {
    let coloured = is_coloured(&io::stdout()) && document.line_count() <= COLOURED_LINES;
    print_lines(
        document.lines().map(|line| if coloured { highlight(document.syntax, line) } else { Span::raw(line).into() }),
    )
}

pub fn print_note(text: &str) {
    let _ = write_lines(io::stderr().lock(), [Span::styled(text, theme::FAINT).into()]);
}

pub fn print_error(text: &str) {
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
