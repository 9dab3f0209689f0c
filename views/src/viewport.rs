//! A cursor in a list of rows, and the window that follows it.

use std::ops::Range;

const SIDEWAYS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    HalfPages(isize),
    /// Moves the window, and the cursor with it.
    Scroll(isize),
    First,
    Last,
    Left,
    Right,
    LineStart,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Viewport {
    pub cursor: usize,
    pub top: usize,
    /// Columns scrolled out of sight.
    pub left: usize,
    /// As last drawn.
    height: usize,
}

impl Viewport {
    pub fn go(&mut self, motion: Motion, rows: usize) {
        match motion {
            Motion::Rows(count) => self.cursor = self.cursor.saturating_add_signed(count),
            Motion::HalfPages(count) => self.go(Motion::Scroll(count * (self.height as isize / 2).max(1)), rows),
            Motion::Scroll(count) => {
                self.top = self.top.saturating_add_signed(count);
                self.cursor = self.cursor.saturating_add_signed(count);
            }
            Motion::First => self.cursor = 0,
            Motion::Last => self.cursor = rows,
            Motion::Left => self.left = self.left.saturating_sub(SIDEWAYS),
            Motion::Right => self.left += SIDEWAYS,
            Motion::LineStart => self.left = 0,
        }
        self.cursor = self.cursor.min(rows.saturating_sub(1));
    }

    /// Goes to a row, and centres it if it was out of sight.
    pub fn jump(&mut self, row: usize) {
        if !(self.top..self.top + self.height).contains(&row) {
            self.top = row.saturating_sub(self.height / 2);
        }
        self.cursor = row;
    }

    /// Goes to a row, with the window starting at an earlier one.
    pub fn start_at(&mut self, top: usize, row: usize) {
        (self.top, self.cursor, self.height) = (top, row, self.height.max(1));
    }

    /// Fits the window to `height` with the cursor in it, and gives its rows.
    pub fn visible(&mut self, rows: usize, height: usize) -> Range<usize> {
        if std::mem::replace(&mut self.height, height) == 0 {
            // A jump before the first frame could not tell what was in sight.
            self.top = if self.cursor < height { 0 } else { self.cursor - height / 2 };
        }
        self.cursor = self.cursor.min(rows.saturating_sub(1));
        self.top =
            self.top.min(rows.saturating_sub(height)).max((self.cursor + 1).saturating_sub(height)).min(self.cursor);
        self.top..rows.min(self.top + height)
    }
}
