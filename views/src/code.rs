//! A document with line numbers, colours, a cursor and search matches.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::{Paragraph, StatefulWidget, Widget};
use tfx_ir::text::printable;
use tfx_ir::{Document, Grammar, Query};
use unicode_width::UnicodeWidthStr;

use crate::highlight::highlight;
use crate::theme;
use crate::viewport::Viewport;

/// Scrolled further right than this, a line is cut at the window and drawn plain.
const COLOURED_COLUMNS: usize = 2048;

/// A longer line is a constant or a huge tuple, and is drawn as it is.
const SHORTENED_BYTES: usize = 1 << 16;

pub struct Code<'a> {
    pub document: &'a Document,
    pub query: &'a Query,
    pub focused: bool,
    /// Gives the form of a line that is drawn.
    pub shorten: Option<fn(&str) -> String>,
    /// Gives the figure that stands before a line. All are of one width.
    pub figure: Option<&'a dyn Fn(usize) -> Span<'static>>,
}

impl StatefulWidget for Code<'_> {
    type State = Viewport;

    fn render(self, area: Rect, buffer: &mut Buffer, viewport: &mut Viewport) {
        let digits = self.document.line_count().to_string().len();
        for (index, row) in viewport.visible(self.document.line_count(), area.height.into()).zip(area.rows()) {
            let (marker, style) = match index == viewport.cursor {
                true if self.focused => ('▶', theme::SELECTED),
                true => ('▶', theme::STRONG),
                false => (' ', theme::FAINT),
            };
            // A program's lines come with their own numbers.
            let number = if self.document.grammar == Grammar::Source {
                String::new()
            } else {
                format!("{:>digits$}", index + 1)
            };
            let (end, _) = buffer.set_stringn(row.x, row.y, format!("{marker}{number}"), row.width.into(), style);
            let end =
                self.figure.map_or(end, |figure| buffer.set_span(end, row.y, &figure(index), row.right() - end).0);
            let x = (end + 1).min(row.right());
            self.line(index, viewport.left, Rect { x, width: row.right() - x, ..row }, buffer);
        }
    }
}

impl Code<'_> {
    fn line(&self, index: usize, left: usize, row: Rect, buffer: &mut Buffer) {
        let (line, grammar) = (self.document.line(index), self.document.grammar_of(index));
        let shortened = self.shorten.filter(|_| line.len() < SHORTENED_BYTES).map(|shorten| shorten(line));
        let line = shortened.as_deref().unwrap_or(line);
        let offset = |characters: usize| line.char_indices().nth(characters).map_or(line.len(), |(offset, _)| offset);
        let end = offset(left + usize::from(row.width));
        let (start, scroll, grammar) =
            if left < COLOURED_COLUMNS { (0, left, grammar) } else { (offset(left), 0, Grammar::Plain) };
        // A little more than is visible, so that a word at the edge keeps its colour.
        let shown = printable(&line[start..line.floor_char_boundary(end + 64)]);
        Paragraph::new(highlight(grammar, &shown)).scroll((0, scroll as u16)).render(row, buffer);
        for found in self.query.matches(&shown) {
            let [from, to] = [found.start, found.end]
                .map(|byte| shown[..byte].width().saturating_sub(scroll).min(row.width.into()) as u16);
            buffer.set_style(Rect { x: row.x + from, width: to - from, ..row }, theme::MATCH);
        }
        if end < line.len() && row.width > 0 {
            buffer[(row.right() - 1, row.y)].reset();
            buffer.set_string(row.right() - 1, row.y, "›", theme::FAINT);
        }
    }
}
