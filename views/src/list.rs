//! Frames, and lists that make only their visible rows.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Clear, StatefulWidget, Widget};

use crate::theme;
use crate::viewport::Viewport;

pub fn pane<'a>(title: impl Into<Line<'a>>, focused: bool) -> Block<'a> {
    let (border, heading) =
        if focused { (theme::ACCENT, theme::STRONG) } else { (theme::FAINT, theme::PLAIN.not_dim()) };
    Block::bordered().border_style(border).title(title).title_style(heading)
}

/// Draws `frame` over the middle of `area`, and gives the space inside it.
pub fn popup(frame: Block, (width, height): (usize, usize), area: Rect, buffer: &mut Buffer) -> Rect {
    let outer = |inner: usize| Constraint::Length(inner.saturating_add(2).min(u16::MAX.into()) as u16);
    let area = area.centered(outer(width), outer(height));
    let inside = frame.inner(area);
    Clear.render(area, buffer);
    frame.render(area, buffer);
    inside
}

pub struct List<F> {
    pub rows: usize,
    pub row: F,
    pub shows_cursor: bool,
}

impl<'a, F: Fn(usize) -> Line<'a>> StatefulWidget for List<F> {
    type State = Viewport;

    fn render(self, area: Rect, buffer: &mut Buffer, viewport: &mut Viewport) {
        for (index, row) in viewport.visible(self.rows, area.height.into()).zip(area.rows()) {
            (self.row)(index).render(row, buffer);
            if self.shows_cursor && index == viewport.cursor {
                buffer.set_style(row, theme::SELECTED.fg(ratatui::style::Color::Reset).not_dim());
            }
        }
    }
}
