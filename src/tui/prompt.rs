//! The `:` and `/` lines.

use crokey::key;
use crossterm::event::Event as Input;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph};
use rustyline::history::FileHistory;
use tfx_session::{Handle, Poll, Store};
use tfx_views::theme;
use tui_input::InputRequest;
use tui_input::backend::crossterm::EventHandler;

use crate::commands::context::State;
use crate::commands::line::{self, Completions};
use crate::tui::keymap;
use crate::tui::layer::{Effect, Layer};

/// One line of text, with the readline keys.
#[derive(Default)]
pub struct Field(tui_input::Input);

impl Field {
    pub fn text(&self) -> &str {
        self.0.value()
    }

    fn set(&mut self, text: String) {
        self.0 = tui_input::Input::new(text);
    }

    /// Tells whether the text changed.
    pub fn edit(&mut self, input: &Input) -> bool {
        match input {
            Input::Paste(text) => {
                text.trim()
                    .chars()
                    .map(|c| if c.is_control() { ' ' } else { c })
                    .filter_map(|c| self.0.handle(InputRequest::InsertChar(c)))
                    .count()
                    > 0
            }
            _ => self.0.handle_event(input).is_some_and(|changed| changed.value),
        }
    }

    pub fn draw(&self, frame: &mut Frame, prefix: &str, hint: &str, area: Rect) {
        let cursor = prefix.len() + self.0.visual_cursor();
        let scroll = (cursor + 1).saturating_sub(area.width.into());
        let line = Line::from_iter([
            Span::styled(prefix, theme::ACCENT),
            self.text().into(),
            Span::styled(hint, theme::FAINT),
        ]);
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(line).scroll((0, scroll.min(u16::MAX as usize / 2) as u16)), area);
        frame.set_cursor_position((area.x + cursor.saturating_sub(scroll) as u16, area.y));
    }

    /// The effect of a key that ends the line, or else `None`.
    fn ending(&self, input: &Input, accept: fn(String) -> Effect) -> Option<Effect> {
        match keymap::pressed(input)? {
            key!(enter) => Some(accept(self.text().into())),
            key!(esc) | key!(ctrl - c) => Some(Effect::Nothing),
            key!(backspace) if self.text().is_empty() => Some(Effect::Nothing),
            _ => None,
        }
    }
}

/// The row that is `up` rows above the last.
fn bottom_row(area: Rect, up: u16) -> Rect {
    Rect { y: area.bottom().saturating_sub(up + 1), height: area.height.min(1), ..area }
}

#[derive(Default)]
pub struct SearchLine(Field);

impl Layer for SearchLine {
    fn handle(&mut self, input: &Input) -> Option<Effect> {
        let ending = self.0.ending(input, Effect::Search);
        self.0.edit(input);
        ending
    }

    fn acts_on_pane(&self, input: &Input) -> bool {
        keymap::pressed(input) == Some(key!(enter))
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect) {
        self.0.draw(frame, "/", "", bottom_row(area, 0));
    }
}

pub struct CommandLine {
    field: Field,
    store: Store,
    state: State,
    history: Vec<String>,
    /// The entry of `history` that is shown, and what was typed before it.
    recalled: Option<(usize, String)>,
    completing: Option<Handle<Completions>>,
    /// Those of the text as it was typed, once they have come.
    completions: Completions,
    chosen: Option<usize>,
}

impl CommandLine {
    pub fn new(store: Store, state: State, history: &FileHistory) -> Self {
        Self {
            field: Field::default(),
            completing: Some(line::complete(&store, state.clone(), "")),
            store,
            state,
            history: history.iter().map(|line| line.trim_start_matches(':').into()).collect(),
            recalled: None,
            completions: Completions::default(),
            chosen: None,
        }
    }

    fn refresh(&mut self) {
        self.completing = Some(line::complete(&self.store, self.state.clone(), self.field.text()));
        self.completions = Completions::default();
        self.chosen = None;
    }

    fn take_completions(&mut self) {
        if let Some(Poll::Ready(completions)) = self.completing.as_ref().map(Handle::poll) {
            self.completions = completions;
            self.completing = None;
        }
    }

    fn cycle(&mut self, step: isize) {
        self.take_completions();
        let Completions { start, candidates } = &self.completions;
        let from = self.chosen.map_or(if step > 0 { -1 } else { 0 }, |chosen| chosen as isize);
        self.chosen = (from + step).checked_rem_euclid(candidates.len() as isize).map(|index| index as usize);
        if let Some(chosen) = self.chosen {
            self.field.set(format!("{}{}", &self.field.text()[..*start], candidates[chosen]));
        }
        // A folder goes on to what is in it.
        if candidates.len() == 1 {
            self.refresh();
        }
    }

    /// Steps through the earlier commands that begin with what was typed.
    fn recall(&mut self, older: bool) {
        let (at, typed) = self.recalled.take().unwrap_or((self.history.len(), self.field.text().into()));
        let fits = |index: &usize| self.history[*index].starts_with(&typed);
        let found = match older {
            true => (0..at).rfind(fits).or(Some(at).filter(|&at| at < self.history.len())),
            false => (at + 1..self.history.len()).find(fits),
        };
        self.field.set(found.map_or(typed.clone(), |index| self.history[index].clone()));
        self.recalled = found.map(|index| (index, typed));
        self.refresh();
    }
}

impl Layer for CommandLine {
    fn handle(&mut self, input: &Input) -> Option<Effect> {
        let ending = self.field.ending(input, Effect::Typed);
        match keymap::pressed(input) {
            Some(key!(tab)) => self.cycle(1),
            Some(key!(shift - backtab)) => self.cycle(-1),
            Some(key!(up) | key!(ctrl - p)) => self.recall(true),
            Some(key!(down) | key!(ctrl - n)) => self.recall(false),
            _ if self.field.edit(input) => {
                self.recalled = None;
                self.refresh();
            }
            _ => {}
        }
        ending
    }

    fn holds_up(&self, input: &Input) -> bool {
        self.is_settling() && matches!(keymap::pressed(input), Some(key!(tab) | key!(shift - backtab)))
    }

    fn is_settling(&self) -> bool {
        self.completing.as_ref().is_some_and(|handle| handle.hold().status().is_some())
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect) {
        self.take_completions();
        let candidates = &self.completions.candidates;
        if !candidates.is_empty() {
            // The row starts as far along as it must for the chosen one to be in it.
            let mut used = 0;
            let before = (0..=self.chosen.unwrap_or(0)).rev().take_while(|&index| {
                used += candidates[index].len() + 2;
                used <= area.width.into()
            });
            let first = before.last().or(self.chosen).unwrap_or(0);
            let spans = candidates.iter().enumerate().skip(first).take(area.width.into()).map(|(index, candidate)| {
                Span::styled(
                    format!(" {candidate} "),
                    if Some(index) == self.chosen { theme::SELECTED } else { theme::FAINT },
                )
            });
            frame.render_widget(Clear, bottom_row(area, 1));
            frame.render_widget(Line::from_iter(spans), bottom_row(area, 1));
        }
        let hint = line::hint(self.field.text(), &self.completions).map(|hint| hint.text).unwrap_or_default();
        self.field.draw(frame, ":", &hint, bottom_row(area, 0));
    }
}
