//! The pane that lists functions.

use std::collections::HashSet;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tfx_ir::text::{elide, printable};
use tfx_session::{Choices, Input};
use tfx_views::{List, Motion, Viewport, theme};

use crate::tui::layer::Effect;

#[derive(Clone, Copy)]
enum Row<'a> {
    Heading(&'a str),
    Unit { index: usize, is_indented: bool },
}

#[derive(Default)]
pub struct Tree {
    pub viewport: Viewport,
    /// By heading.
    folded: HashSet<String>,
}

impl Tree {
    fn rows<'a>(&self, input: &'a Input) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        for group in input.groups() {
            let heading = group.heading.as_deref();
            rows.extend(heading.map(Row::Heading));
            if heading.is_none_or(|heading| !self.folded.contains(heading)) {
                rows.extend(group.units.iter().map(|&index| Row::Unit { index, is_indented: heading.is_some() }));
            }
        }
        rows
    }

    pub fn go(&mut self, motion: Motion, input: &Input) {
        self.viewport.go(motion, self.rows(input).len());
    }

    pub fn point_at_current(&mut self, choices: &Choices) {
        let is_current = |row: &Row| matches!(row, Row::Unit { index, .. } if *index == choices.unit_index());
        self.viewport.cursor = self.rows(choices.input()).iter().position(is_current).unwrap_or(self.viewport.cursor);
    }

    /// Opens the function under the cursor, or folds or unfolds the group.
    pub fn activate(&mut self, input: &Input) -> Effect {
        match self.rows(input).get(self.viewport.cursor) {
            Some(&Row::Unit { index, .. }) => {
                return Effect::Command("fn", vec![input.units()[index].unambiguous_name.clone()]);
            }
            Some(&Row::Heading(heading)) if !self.folded.remove(heading) => _ = self.folded.insert(heading.into()),
            _ => {}
        }
        Effect::Nothing
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, choices: &Choices, focused: bool) {
        if area.is_empty() {
            return;
        }
        let rows = self.rows(choices.input());
        let row = |row: usize| match rows[row] {
            Row::Heading(heading) => {
                let marker = if self.folded.contains(heading) { '▸' } else { '▾' };
                Line::styled(format!("{marker} {}", printable(heading)), theme::FAINT)
            }
            Row::Unit { index, is_indented } => {
                let (marker, style) =
                    if index == choices.unit_index() { ('●', theme::ACCENT.bold()) } else { (' ', theme::PLAIN) };
                let indent = if is_indented { " " } else { "" };
                let name = &choices.input().units()[index].name;
                let name = printable(name.strip_prefix("__inference_").unwrap_or(name));
                Line::styled(
                    format!("{indent}{marker} {}", elide(&name, usize::from(area.width).saturating_sub(3))),
                    style,
                )
            }
        };
        frame.render_stateful_widget(List { rows: rows.len(), row, shows_cursor: focused }, area, &mut self.viewport);
    }
}
