//! A page over the workspace: help, or a command's report.

use std::sync::Arc;

use crossterm::event::Event as Input;
use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tfx_session::Target;
use tfx_views::text::table;
use tfx_views::{Page, PageView, pane, popup, theme};

use crate::commands::help;
use crate::commands::table::COMMANDS;
use crate::tui::keymap::{self, Action, KEYMAP};
use crate::tui::layer::{Effect, Layer};

const NARROWEST: usize = 40;
const WIDEST: usize = 110;

/// A page's width is that of the widest of its first lines.
const MEASURED_LINES: usize = 2000;

pub struct Pager {
    page: Arc<Page>,
    view: PageView,
    width: usize,
}

impl Pager {
    pub fn new(page: Arc<Page>) -> Self {
        let widest = page.lines.iter().take(MEASURED_LINES).map(Line::width).max().unwrap_or(0);
        Self { view: PageView::new(&page), width: (widest + 1).clamp(NARROWEST, WIDEST), page }
    }

    pub fn help(target: &Target) -> Self {
        let mut page = Page::new("Help");
        let keys = KEYMAP
            .iter()
            .filter(|binding| binding.action.works_for(target))
            .map(|binding| [binding.key_names().join(" "), binding.help.into()]);
        page.section("Keys", table([('<', theme::ACCENT), ('<', theme::PLAIN)], keys));
        help::overview(&mut page, COMMANDS);
        Self::new(Arc::new(page))
    }
}

impl Layer for Pager {
    fn handle(&mut self, input: &Input) -> Option<Effect> {
        match keymap::action(input)? {
            Action::Move(motion) => {
                self.view.go(motion, &self.page);
                None
            }
            Action::Follow if !self.page.links.is_empty() => {
                self.view.link(&self.page).map(|link| Effect::Command(link.command, link.arguments.clone()))
            }
            Action::Prompt => Some(Effect::PassOn(input.clone())),
            Action::Dismiss
            | Action::Follow
            | Action::Help
            | Action::Inspect
            | Action::Why
            | Action::Quit
            | Action::Cancel
            | Action::Command("timing", _) => Some(Effect::Nothing),
            _ => None,
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let width = self.width.min(area.width.saturating_sub(2).into());
        let rows = PageView::rows_of(&self.page, width, area.height.into());
        let keys = match rows + 2 > area.height.into() {
            _ if !self.page.links.is_empty() => " j k move · Enter go there · q close ",
            true => " j k scroll · q close ",
            false => " q close ",
        };
        let border = pane(format!(" {} ", self.page.title), true).title_bottom(Line::from(keys).right_aligned());
        let inside = popup(border, (width, rows), area, frame.buffer_mut());
        self.view.draw(&self.page, inside, frame.buffer_mut());
    }
}
