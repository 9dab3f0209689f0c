//! The pane that lists functions.

use std::collections::HashSet;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tfx_ir::text::{elide, printable};
use tfx_session::{Choices, Input, Unit};
use tfx_views::{List, Motion, Viewport, theme};

use crate::tui::layer::Effect;

#[derive(Clone, Copy)]
enum Row<'a> {
    Heading { text: &'a str, units: usize, is_folded: bool },
    Unit { index: usize, is_indented: bool },
}

#[derive(Default)]
pub struct Tree {
    pub viewport: Viewport,
    /// The headings of the groups that are not as they started.
    switched: HashSet<String>,
}

impl Tree {
    fn rows<'a>(&self, input: &'a Input) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        for group in input.groups() {
            let heading = group.heading.as_deref();
            let is_folded = heading.is_some_and(|heading| self.switched.contains(heading) != group.starts_folded);
            rows.extend(heading.map(|text| Row::Heading { text, units: group.units.len(), is_folded }));
            if !is_folded {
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
            Some(&Row::Heading { text, .. }) if !self.switched.remove(text) => _ = self.switched.insert(text.into()),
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
            Row::Heading { text, is_folded: false, .. } => Line::styled(format!("▾ {}", printable(text)), theme::FAINT),
            Row::Heading { text, units, .. } => Line::styled(format!("▸ {} ({units})", printable(text)), theme::FAINT),
            Row::Unit { index, is_indented } => {
                let (marker, style) =
                    if index == choices.unit_index() { ('●', theme::ACCENT.bold()) } else { (' ', theme::PLAIN) };
                let indent = if is_indented { " " } else { "" };
                let Unit { short_name, detail, .. } = &choices.input().units()[index];
                let name = printable(short_name.strip_prefix("__inference_").unwrap_or(short_name));
                let detail = if detail.is_empty() { String::new() } else { format!(" {detail}") };
                let room = usize::from(area.width).saturating_sub(3 + detail.chars().count());
                let padded = format!("{indent}{marker} {:1$}", elide(&name, room), room + 1 - indent.len());
                Line::from_iter([Span::styled(padded, style), Span::styled(detail, theme::FAINT)])
            }
        };
        frame.render_stateful_widget(List { rows: rows.len(), row, shows_cursor: focused }, area, &mut self.viewport);
    }
}
