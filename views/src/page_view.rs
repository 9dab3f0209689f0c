//! A window on a page. It wraps only the lines that are in sight, since a page can have a million.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::widgets::Widget;

use crate::page::{Link, Page};
use crate::text::wrap;
use crate::theme;
use crate::viewport::Motion;

/// A line of the page, and one of the rows that it is wrapped into.
type Row = (usize, usize);

/// A page with links has a cursor, and one without them only scrolls.
#[derive(Clone, Copy, Debug, Default)]
pub struct PageView {
    top: Row,
    cursor: Option<Row>,
    /// As last drawn.
    width: usize,
    height: usize,
}

impl PageView {
    pub fn new(page: &Page) -> Self {
        Self { cursor: page.links.keys().next().map(|&line| (line, 0)), ..Self::default() }
    }

    /// How many rows a page takes at this width, counted no further than `limit`.
    pub fn rows_of(page: &Page, width: usize, limit: usize) -> usize {
        page.lines.iter().flat_map(|line| wrap(line, width)).take(limit).count()
    }

    /// Its line.
    pub fn cursor(&self) -> Option<usize> {
        self.cursor.map(|(line, _)| line)
    }

    /// The link under the cursor. A heading stands for what is under it.
    pub fn link<'p>(&self, page: &'p Page) -> Option<&'p Link> {
        let (line, _) = self.cursor?;
        page.links.get(&line).or(page.links.get(&(line + 1)))
    }

    /// Goes to the next line that matches, or with `is_backwards` the one before. Tells whether there is one.
    pub fn find(&mut self, page: &Page, is_backwards: bool, matches: impl Fn(&str) -> bool) -> bool {
        let (from, count) = (self.cursor.unwrap_or(self.top).0, page.lines.len());
        let mut lines = (1..=count).map(|step| (from + if is_backwards { count - step } else { step }) % count);
        let Some(line) = lines.find(|&line| matches(&page.lines[line].to_string())) else { return false };
        self.cursor = Some((line, 0));
        true
    }

    pub fn go(&mut self, motion: Motion, page: &Page) {
        let (rows, scrolls) = match motion {
            Motion::Rows(count) => (count, self.cursor.is_none()),
            Motion::Scroll(count) => (count, true),
            Motion::HalfPages(count) => (count * (self.height as isize / 2).max(1), true),
            Motion::First | Motion::Last => {
                self.top = if motion == Motion::First { (0, 0) } else { self.last_row(page) };
                self.cursor = self.cursor.map(|_| self.top);
                return;
            }
            Motion::Left | Motion::Right | Motion::LineStart => return,
        };
        self.cursor = self.cursor.map(|cursor| self.moved(page, cursor, rows));
        if scrolls {
            self.top = self.moved(page, self.top.min(self.top_ending_at(page, self.last_row(page))), rows);
        }
    }

    pub fn draw(&mut self, page: &Page, area: Rect, buffer: &mut Buffer) {
        self.width = area.width.into();
        self.height = area.height.into();
        // The page can have been made again, with fewer lines, or with its first links.
        self.cursor = self.cursor.or(Self::new(page).cursor).map(|cursor| cursor.min(self.last_row(page)));
        self.top = self.top.min(self.top_ending_at(page, self.last_row(page)));
        if let Some(cursor) = self.cursor {
            self.top = self.top.max(self.top_ending_at(page, cursor)).min(cursor);
        }
        let lines = page.lines.iter().enumerate().skip(self.top.0);
        let rows = lines.flat_map(|(number, line)| {
            wrap(line, self.width).into_iter().enumerate().map(move |(part, row)| ((number, part), row))
        });
        for ((row, text), area) in rows.skip(self.top.1).zip(area.rows()) {
            text.render(area, buffer);
            if Some(row) == self.cursor {
                buffer.set_style(area, theme::SELECTED.fg(Color::Reset).not_dim());
            }
        }
    }

    fn last_part(&self, page: &Page, line: usize) -> usize {
        // Before the first frame there is no width to wrap to.
        page.lines.get(line).filter(|_| self.width > 0).map_or(0, |line| wrap(line, self.width).len() - 1)
    }

    fn last_row(&self, page: &Page) -> Row {
        let line = page.lines.len().saturating_sub(1);
        (line, self.last_part(page, line))
    }

    /// The top of a window whose last row is `bottom`.
    fn top_ending_at(&self, page: &Page, bottom: Row) -> Row {
        self.moved(page, bottom, 1 - self.height.max(1) as isize)
    }

    fn moved(&self, page: &Page, from: Row, rows: isize) -> Row {
        let step = |(line, part): Row| match rows > 0 {
            true if part < self.last_part(page, line) => (line, part + 1),
            true if line + 1 < page.lines.len() => (line + 1, 0),
            false if part > 0 => (line, part - 1),
            false if line > 0 => (line - 1, self.last_part(page, line - 1)),
            _ => (line, part),
        };
        (0..rows.abs()).fold(from, |row, _| step(row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_scrolls_by_wrapped_rows_and_stops_with_the_last_one_at_the_bottom() {
        let page = Page { lines: vec!["a".into(), "bbb ccc".into(), "d".into()], ..Page::new("") };
        let mut view = PageView::new(&page);
        let mut after = |motion| {
            let mut buffer = Buffer::empty(Rect::new(0, 0, 4, 2));
            view.go(motion, &page);
            view.draw(&page, buffer.area, &mut buffer);
            buffer.content.iter().map(|cell| cell.symbol()).collect::<String>()
        };
        assert_eq!(after(Motion::First), "a   bbb ");
        assert_eq!(after(Motion::Rows(1)), "bbb ccc ");
        assert_eq!(after(Motion::Rows(9)), "ccc d   ");
        assert_eq!(after(Motion::Rows(-1)), "bbb ccc ");
    }
}
