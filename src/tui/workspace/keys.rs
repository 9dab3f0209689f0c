//! What keys and the mouse do to the workspace.

use anyhow::Context;
use crossterm::event::Event as Input;
use itertools::Itertools;
use ratatui::layout::{Position, Rect};
use rustyline::history::FileHistory;
use tfx_layout::Focus;
use tfx_views::text::elide;
use tfx_views::{Motion, Query, theme};

use super::{Pane, Workspace, click, content};
use crate::commands::{Names, between};
use crate::session::{Folds, Lines, Session};
use crate::stage::Stage;
use crate::tui::Effect;
use crate::tui::canvas::{self};
use crate::tui::keymap::{self, Action};
use crate::tui::pager::Pager;
use crate::tui::picker::Picker;
use crate::tui::prompt::{CommandLine, SearchLine};

impl Workspace {
    pub fn handle(&mut self, input: &Input, session: &mut Session, history: &FileHistory) -> Effect {
        if let Some(position) = click(input) {
            return self.on_click(position, session);
        }
        let Some(action) = keymap::action(input) else { return Effect::Nothing };
        self.message = None;
        // Keys can come faster than frames.
        if !self.is_drawn(session) && content(session).is_some() {
            self.follow_selection(session);
        }
        if std::mem::replace(&mut self.renumberings, session.view.renumberings) != self.renumberings {
            (self.canvas.mark, self.trail) = (None, Vec::new());
        }
        match action {
            Action::Move(motion) => {
                let pointed =
                    input.as_mouse_event().and_then(|mouse| self.pane_at(Position::new(mouse.column, mouse.row)));
                self.go(pointed.map_or(self.focus, |(pane, _)| pane), motion, session);
            }
            Action::Command("cancel", _) if session.view.cancel() => self.switch_view(session),
            Action::Command(name, arguments) => {
                return Effect::Command(name, arguments.iter().map(|&argument| argument.into()).collect());
            }
            Action::Prompt => return Effect::Open(Box::new(CommandLine::new(Names::of(session), history))),
            Action::Search => return Effect::Open(Box::new(SearchLine::default())),
            Action::PickFunction => return Effect::Open(Box::new(Picker::functions(session))),
            Action::PickStage => return Effect::Open(Box::new(Picker::stages(session))),
            Action::Help => return Effect::Open(Box::new(Pager::help())),
            Action::Inspect => return Effect::Open(Box::new(Pager::new(self.inspection(session)))),
            Action::Why | Action::History if (action == Action::Why) != (session.stage.drawn() == Stage::Graph) => {
                self.say("w is for a node of the graph, and H for an instruction of HLO".into(), theme::PLAIN);
            }
            Action::Why | Action::History => {
                let Some(names) = self.spot(session).map(|spot| session.subject().names(spot)) else {
                    return Effect::Nothing;
                };
                return if action == Action::Why {
                    Effect::Command("why", names.into())
                } else {
                    Effect::Command("history", names[..1].into())
                };
            }
            Action::Neighbours(users) => {
                let Some(spot) = self.spot(session) else { return Effect::Nothing };
                let spots = session
                    .subject()
                    .neighbours(spot, users)
                    .into_iter()
                    .unique()
                    .map(|spot| (spot, session.subject().names(spot)[0].clone()))
                    .collect();
                return self.jump(if users { "Users" } else { "Operands" }, spot, spots, session);
            }
            Action::Metadata => self.refold(session, |folds, _| folds.metadata = !folds.metadata),
            Action::Listing if session.stage == Stage::Passes => return Effect::Command("split", Vec::new()),
            Action::Listing => self.switch_view(session),
            Action::Fold if self.is_drawn(session) => _ = canvas::fold(session),
            Action::Fold => self.refold(session, |folds, computation| {
                computation
                    .into_iter()
                    .filter(|name| !folds.computations.remove(name))
                    .collect_vec()
                    .into_iter()
                    .for_each(|name| _ = folds.computations.insert(name));
            }),
            Action::Around(change) => {
                self.spot(session).into_iter().for_each(|spot| session.select(spot));
                self.show_drawing(session);
                canvas::around(session, change);
            }
            Action::Mark => {
                self.canvas.mark = self.spot(session);
                self.say("marked. Go to another node, and press p for the paths between".into(), theme::PLAIN);
            }
            Action::Paths => {
                let ends = self.canvas.mark.filter(|&mark| session.subject().has(mark)).zip(self.spot(session));
                match ends.context("mark a node with m first").and_then(|(from, to)| between(session, from, to)) {
                    Ok(()) => self.show_drawing(session),
                    Err(error) => self.say(error.to_string(), theme::WARNING),
                }
            }
            Action::NextMatch(step) => self.next_match(step, session),
            Action::NextPane(step) => {
                const PANES: [Pane; 3] = [Pane::Functions, Pane::Stage, Pane::Inspector];
                self.focus = PANES[(self.focus as isize - step).rem_euclid(PANES.len() as isize) as usize];
            }
            Action::Follow if self.focus == Pane::Functions => return self.activate_tree(session),
            Action::Follow => return self.follow(session),
            Action::Back | Action::Dismiss if session.stage == Stage::Passes && session.pass().is_some() => {
                let pass = session.pass();
                session.set_pass(None);
                if let Some(Lines::Steps(steps)) = content(session).as_ref().map(|content| &content.lines) {
                    self.viewport(session).jump(steps.iter().position(|step| *step == pass).unwrap_or(0));
                }
            }
            Action::Back => {
                let Some((stage, spot)) = self.trail.pop() else { return Effect::Nothing };
                session.stage = stage;
                if session.subject().has(spot) {
                    session.select(spot);
                }
            }
            Action::Copy => {
                let name = self.spot(session).map(|spot| session.subject().names(spot)[0].clone());
                let Some(text) = self.line(session).or(name) else { return Effect::Nothing };
                self.say(format!("copied {}", elide(text.trim(), 60)), theme::PLAIN);
                return Effect::Copy(text.trim().into());
            }
            Action::Dismiss => {
                (self.focus, self.query, self.viewport(session).left) = (Pane::Stage, Query::default(), 0);
                if self.is_drawn(session) {
                    session.options().focus = Focus::Whole;
                }
            }
            Action::Suspend => return Effect::Suspend,
        }
        Effect::Nothing
    }

    fn pane_at(&self, position: Position) -> Option<(Pane, Rect)> {
        self.panes.iter().copied().find(|(_, area)| area.contains(position))
    }

    fn on_click(&mut self, position: Position, session: &mut Session) -> Effect {
        if let Some((stage, _)) = self.tabs.iter().find(|(_, area)| area.contains(position)) {
            return Effect::Command("stage", vec![stage.name().into()]);
        }
        let Some((pane, area)) = self.pane_at(position) else { return Effect::Nothing };
        let row = usize::from(position.y - area.y);
        self.focus = pane;
        match pane {
            Pane::Functions => {
                self.tree.viewport.cursor = self.tree.viewport.top + row;
                return self.activate_tree(session);
            }
            Pane::Stage if self.is_drawn(session) => self.canvas.click(position, session),
            Pane::Stage => {
                self.viewport(session).cursor = self.viewport(session).top + row;
                self.select_at_cursor(session);
            }
            Pane::Inspector => {}
        }
        Effect::Nothing
    }

    fn activate_tree(&mut self, session: &Session) -> Effect {
        let effect = self.tree.activate(&session.model);
        if let Effect::Command(..) = effect {
            self.focus = Pane::Stage;
        }
        effect
    }

    fn go(&mut self, pane: Pane, motion: Motion, session: &mut Session) {
        match pane {
            Pane::Functions => self.tree.go(motion, &session.model),
            Pane::Inspector => self.inspector.go(motion),
            Pane::Stage if self.is_drawn(session) => self.canvas.go(motion, session),
            Pane::Stage => {
                content(session)
                    .into_iter()
                    .for_each(|content| self.viewport(session).go(motion, content.document.line_count()));
                self.select_at_cursor(session);
            }
        }
    }

    /// Changes the folds of HLO text, and keeps the cursor's place. `change` gets the computation that the cursor is in.
    fn refold(&mut self, session: &mut Session, change: impl FnOnce(&mut Folds, Option<String>)) {
        let Some(before) = content(session) else { return };
        let line = before.unfolded(self.viewport(session).cursor);
        change(
            &mut session.view.folds,
            before.module().and_then(|module| Some(module.around_line(line)?.name().into())),
        );
        content(session).into_iter().for_each(|after| self.viewport(session).jump(after.showing(line)));
    }

    fn switch_view(&mut self, session: &mut Session) {
        let stage = session.stage;
        if stage == stage.drawn() || stage == stage.as_dot() {
            let listed = self.spot(session).filter(|_| !self.is_drawn(session));
            _ = self.switched.remove(&stage) || self.switched.insert(stage);
            listed.into_iter().for_each(|spot| session.reveal(spot));
            self.put_cursor_on_selection(session);
        }
    }
}
