//! `/`, `n` and `N`.

use std::sync::{Arc, Weak};

use tfx_views::text::count;
use tfx_views::{Query, theme};

use super::{Pane, Workspace};
use crate::session::{Content, Session};

/// The lines that a query matches, kept since a long text takes a while to search.
#[derive(Default)]
pub struct Matches {
    content: Weak<Content>,
    query: Query,
    lines: Arc<[usize]>,
}

impl Matches {
    fn of(&mut self, content: &Arc<Content>, query: &Query) -> Arc<[usize]> {
        if self.content.as_ptr() != Arc::as_ptr(content) || self.query != *query {
            let lines = content.document.search(query).into();
            *self = Self { content: Arc::downgrade(content), query: query.clone(), lines };
        }
        self.lines.clone()
    }
}

impl Workspace {
    pub fn search(&mut self, text: String, session: &mut Session) {
        if !text.is_empty() {
            self.query = Query(text);
        }
        self.focus = Pane::Stage;
        self.next_match(0, session);
    }

    /// A `step` of 0 accepts a match on the cursor's own line.
    pub(super) fn next_match(&mut self, step: isize, session: &mut Session) {
        let stage = if self.is_drawn(session) { session.stage.drawn() } else { session.stage };
        let Some(content) = session.shown(stage).ok().flatten().filter(|_| !self.query.0.is_empty()) else { return };
        // The drawing is searched through its text. A match that is tucked into the selected box keeps its place.
        let at_cursor = content.spot(self.viewport(session).cursor);
        if self.is_drawn(session) && at_cursor != Some(session.selection()) {
            self.put_cursor_on_selection(session);
        }
        let (lines, cursor) = (self.matches.of(&content, &self.query), self.viewport(session).cursor);
        let index = match step {
            ..0 => lines.partition_point(|&line| line < cursor) as isize - 1,
            _ => lines.partition_point(|&line| line < cursor + step as usize) as isize,
        };
        let Some(index) = index.checked_rem_euclid(lines.len() as isize).map(|index| index as usize) else {
            return self.say(format!("no line has `{}`", self.query.0), theme::WARNING);
        };
        let line = content.document.line(lines[index]);
        let column = self.query.matches(line).first().map_or(0, |found| line[..found.end].chars().count());
        let width = self
            .panes
            .iter()
            .find(|(pane, _)| *pane == Pane::Stage)
            .map_or(0, |(_, area)| usize::from(area.width).saturating_sub(8));
        let viewport = self.viewport(session);
        viewport.jump(lines[index]);
        viewport.left = if column <= width { 0 } else { column - width * 2 / 3 };
        let found = content.spot(lines[index]);
        found.into_iter().for_each(|spot| {
            if self.is_drawn(session) { session.reveal(spot) } else { self.select_at_cursor(session) }
        });
        self.say(format!("/{}: {} of {}", self.query.0, index + 1, count(lines.len(), "line")), theme::PLAIN);
    }
}
