//! Live bytes along the schedule, with a cursor.

use std::cmp::Reverse;

use itertools::Itertools;
use ratatui::text::{Line, Span};
use tfx_ir::text::size;
use tfx_views::theme;

/// The columns of the axis and its labels.
const AXIS: usize = 12;

pub struct Plot<'a> {
    live: &'a [u64],
    /// By column, the step that has the most of those that it covers, so that no peak is lost.
    steps: Vec<usize>,
    cursor: usize,
    /// The column that has the cursor.
    column: usize,
}

impl<'a> Plot<'a> {
    /// `cursor` is an index of `live`.
    pub fn new(live: &'a [u64], cursor: usize, width: usize) -> Self {
        let width = width.saturating_sub(AXIS + 2).max(8);
        // In a short schedule, a step has several columns.
        let covered = |x: usize| {
            let first = x * live.len() / width;
            first..((x + 1) * live.len() / width).max(first + 1)
        };
        let steps = (0..width).filter_map(|x| covered(x).min_by_key(|&step| Reverse(live[step]))).collect();
        let column = (0..width).position(|x| covered(x).contains(&cursor)).unwrap_or(0);
        Self { live, steps, cursor, column }
    }

    /// The steps that the cursor goes to on the left and on the right. At an end, it stays.
    pub fn neighbours(&self) -> [usize; 2] {
        let left = self.steps[..self.column].last();
        let right = self.steps[self.column + 1..].iter().find(|&&step| step > self.cursor);
        [left, right].map(|step| step.copied().unwrap_or(self.cursor))
    }

    pub fn lines(&self, height: usize) -> Vec<Line<'static>> {
        let peak = self.live.iter().copied().max().unwrap_or(0);
        let eighths = |step: usize| (self.live[step] as f64 / peak.max(1) as f64 * (8 * height) as f64).ceil() as usize;
        let row = |y: usize| {
            let cells = |steps: &[usize]| -> String {
                let filled = steps.iter().map(|&step| eighths(step).saturating_sub(8 * y).min(8));
                filled.map(|filled| [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][filled]).collect()
            };
            let label = if y + 1 == height { size(peak) } else { if y == 0 { "0" } else { "" }.into() };
            Line::from_iter([
                Span::styled(format!("{label:>10} │"), theme::FAINT),
                Span::styled(cells(&self.steps[..self.column]), theme::ACCENT),
                Span::styled(cells(&[self.cursor]).replace(' ', "┆"), theme::WARNING),
                Span::styled(cells(&self.steps[self.column + 1..]).trim_end().to_owned(), theme::ACCENT),
            ])
        };
        let mark = Line::styled(format!("{}▲", " ".repeat(AXIS + self.column)), theme::WARNING);
        (0..height).rev().map(row).chain([mark]).collect_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_meets_the_peak_from_either_end() {
        for length in [1, 5, 62, 63, 1000] {
            let live = (0..length).map(|step| u64::from(step == length / 3)).collect_vec();
            for (side, start) in [(0, length - 1), (1, 0)] {
                let next = |&step: &usize| Some(Plot::new(&live, step, 76).neighbours()[side]);
                assert!(std::iter::successors(Some(start), next).take(63).contains(&(length / 3)), "{length}");
            }
        }
    }
}
