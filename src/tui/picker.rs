//! A list that narrows as the user types.

use crokey::key;
use crossterm::event::Event as Input;
use itertools::Itertools;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use tfx_ir::text::{count, elide, printable};
use tfx_session::{Choices, Stage, Target};
use tfx_views::{List, Motion, Viewport, pane, popup, theme};

use crate::tui::keymap::{self, Action};
use crate::tui::layer::{Effect, Layer};
use crate::tui::prompt::Field;

const SIZE: (usize, usize) = (76, 16);

#[derive(Clone)]
struct Item {
    name: String,
    detail: String,
}

pub struct Picker {
    title: &'static str,
    /// Gets the name that is picked.
    command: &'static str,
    items: Vec<Item>,
    matching: Vec<Item>,
    field: Field,
    viewport: Viewport,
    list: Rect,
}

impl Picker {
    pub fn functions(choices: &Choices) -> Self {
        let units = choices.input().units();
        let order = (0..units.len()).sorted_by_key(|&unit| units[unit].is_small).collect_vec();
        let items = order.iter().map(|&index| &units[index]).map(|unit| Item {
            name: unit.short_name.clone(),
            detail: match unit.nodes {
                Some(nodes) => format!("{}, {}", unit.kind, count(nodes, "node")),
                None if unit.is_small => format!("one op  {:>7}", unit.detail),
                None => unit.detail.clone(),
            },
        });
        let current = order.iter().position(|&unit| unit == choices.unit_index());
        Self::new(" Function ", "fn", items.collect(), current.unwrap_or(0))
    }

    pub fn stages(target: &Target, current: Stage) -> Self {
        let stages = Stage::offered_for(target);
        let items = stages.clone().map(|stage| Item { name: stage.name.into(), detail: stage.summary.into() });
        Self::new(" Stage ", "stage", items.collect(), stages.take_while(|&stage| stage < current).count())
    }

    fn new(title: &'static str, command: &'static str, items: Vec<Item>, current: usize) -> Self {
        let mut viewport = Viewport::default();
        viewport.cursor = current;
        Self { title, command, matching: items.clone(), items, field: Field::default(), viewport, list: Rect::ZERO }
    }

    fn pick(&self, row: usize) -> Option<Effect> {
        Some(Effect::Command(self.command, vec![self.matching.get(row)?.name.clone()]))
    }
}

impl Layer for Picker {
    fn handle(&mut self, input: &Input) -> Option<Effect> {
        if let Some(at) = keymap::click(input) {
            return if self.list.contains(at) {
                self.pick(self.viewport.top + usize::from(at.y - self.list.y))
            } else {
                Some(Effect::Nothing)
            };
        }
        let rows = self.matching.len();
        match (keymap::pressed(input), keymap::action(input)) {
            (Some(key!(esc) | key!(ctrl - c)), _) => return Some(Effect::Nothing),
            (Some(key!(enter)), _) => return self.pick(self.viewport.cursor),
            (Some(key!(down) | key!(tab) | key!(ctrl - n)), _) => self.viewport.go(Motion::Rows(1), rows),
            (Some(key!(up) | key!(shift - backtab) | key!(ctrl - p)), _) => self.viewport.go(Motion::Rows(-1), rows),
            (None | Some(key!(pagedown) | key!(pageup)), Some(Action::Move(motion))) => self.viewport.go(motion, rows),
            _ if self.field.edit(input) => {
                let pattern = Pattern::parse(self.field.text(), CaseMatching::Smart, Normalization::Smart);
                self.matching = pattern
                    .match_list(&self.items, &mut Matcher::new(Config::DEFAULT))
                    .into_iter()
                    .map(|(item, _)| item.clone())
                    .collect();
                self.viewport.cursor = 0;
            }
            _ => {}
        }
        None
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let tally = Line::from(format!(" {} of {} ", self.matching.len(), self.items.len())).right_aligned();
        let inside = popup(
            pane(self.title, true).title_bottom(tally),
            (SIZE.0, SIZE.1.min(self.items.len() + 1)),
            area,
            frame.buffer_mut(),
        );
        let [field, list] = inside.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
        self.field.draw(frame, "> ", "", field);
        let row = |index: usize| {
            let Item { name, detail } = &self.matching[index];
            let room = usize::from(list.width).saturating_sub(detail.chars().count() + 3);
            Line::from_iter([
                Span::raw(format!(" {:room$} ", elide(&printable(name), room))),
                Span::styled(detail.clone(), theme::FAINT),
            ])
        };
        frame.render_stateful_widget(
            List { rows: self.matching.len(), row, shows_cursor: true },
            list,
            &mut self.viewport,
        );
        self.list = list;
    }
}

impl AsRef<str> for Item {
    fn as_ref(&self) -> &str {
        &self.name
    }
}
