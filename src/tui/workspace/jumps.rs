//! Going from a node to another, and keeping a text's cursor with the selection.

use ratatui::text::Line;
use tfx_views::Query;

use super::{Workspace, content};
use crate::report::{Link, Page};
use crate::session::{Functions, Lines, Session, Spot};
use crate::stage::Stage;
use crate::tui::Effect;
use crate::tui::canvas::{self};
use crate::tui::pager::Pager;

impl Workspace {
    pub(super) fn follow(&mut self, session: &mut Session) -> Effect {
        if let Some(scope) = self.is_drawn(session).then(|| canvas::folded_scope(session)).flatten() {
            session.options().scopes.insert(scope, true);
            return Effect::Nothing;
        }
        if let Some(Lines::Steps(steps)) =
            content(session).as_ref().filter(|_| !self.is_drawn(session)).map(|content| &content.lines)
        {
            session.set_pass(steps.get(self.viewport(session).cursor).copied().flatten());
            return Effect::Nothing;
        }
        let Some(spot) = self.spot(session) else { return Effect::Nothing };
        let callees = session
            .subject()
            .callees(spot)
            .into_iter()
            .map(|(part, label)| (session.subject().start(Some(part)), label))
            .collect();
        self.jump("Go into", spot, callees, session)
    }

    /// Goes to the only one of `targets`, or lets the user choose.
    pub(super) fn jump(
        &mut self,
        title: &str,
        from: Spot,
        targets: Vec<(Spot, String)>,
        session: &mut Session,
    ) -> Effect {
        self.trail.extend((!targets.is_empty()).then_some((session.stage, from)));
        if let [] | [_] = targets[..] {
            targets.iter().for_each(|(spot, _)| session.reveal(*spot));
            return Effect::Nothing;
        }
        let link = |spot| Link { command: "node", arguments: session.subject().names(spot).into() };
        let mut page = Page::new(title);
        page.linked_section(
            &session.subject().names(from)[0],
            targets.into_iter().map(|(spot, label)| (Line::from(format!("  {label}")), Some(link(spot)))).collect(),
        );
        Effect::Open(Box::new(Pager::new(page)))
    }

    pub(super) fn select_at_cursor(&mut self, session: &mut Session) {
        self.spot(session).into_iter().for_each(|spot| session.select(spot));
        self.followed.insert(session.stage, session.view.moves);
    }

    /// Moves the cursor of a text to what has been selected by other means, such as in another stage.
    pub fn follow_selection(&mut self, session: &mut Session) {
        // A dump's text opens at its entry computation, past the stack-frame tables.
        let at_first = session.dump.is_none().then_some(0);
        if self.followed.insert(session.stage, session.view.moves).or(at_first) != Some(session.view.moves) {
            self.put_cursor_on_selection(session);
        }
        if let Some(diff) = session.pass().and_then(|_| content(session))
            && let Some(name) = session.view.sought.take()
        {
            let definition = format!("%{} = ", name.trim_start_matches('%'));
            let lines = diff.document.search(&Query(definition));
            lines.last().into_iter().for_each(|&line| self.viewport(session).jump(line));
        }
    }

    pub(super) fn put_cursor_on_selection(&mut self, session: &mut Session) {
        let Some(content) = content(session) else { return };
        let spot = session.selection();
        let node =
            Functions(session).id(spot).filter(|_| session.stage == Stage::Graph).map_or(spot.node, |id| id.index());
        content.line_of(Spot { node, ..spot }).into_iter().for_each(|line| self.viewport(session).jump(line));
    }
}
