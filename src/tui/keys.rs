//! What keys and the mouse do to the workspace. Anything that can take long becomes a job.

use crossterm::event::Event as Input;
use ratatui::layout::{Position, Rect};
use rustyline::history::FileHistory;
use tfx_ir::Query;
use tfx_ir::text::elide;
use tfx_layout::{Focus, Options};
use tfx_session::{Folds, Stage};
use tfx_views::{Link, Motion, PageKey, PageView, theme};

use crate::commands::runner::Runner;
use crate::tui::key_jobs::{self, Step};
use crate::tui::keymap::{self, Action};
use crate::tui::layer::Effect;
use crate::tui::pager::Pager;
use crate::tui::picker::Picker;
use crate::tui::prompt::{CommandLine, SearchLine};
use crate::tui::tabs::Tab;
use crate::tui::workspace::{Pane, Workspace};
use crate::view_state::{Jump, Place, ViewState};

/// In the order in which Tab visits them.
const PANES: [Pane; 4] = [Pane::Stage, Pane::Program, Pane::Functions, Pane::Inspector];

impl Workspace {
    pub fn handle(&mut self, input: &Input, runner: &mut Runner, history: &FileHistory) -> Effect {
        let effect = match (keymap::click(input), keymap::action(input)) {
            (Some(position), _) => self.on_click(position, runner),
            (None, Some(action)) => {
                self.messages.clear();
                self.side_results.retry();
                self.on_action(action, input, runner, history)
            }
            (None, None) => None,
        };
        effect.unwrap_or(Effect::Nothing)
    }

    fn on_action(
        &mut self,
        action: Action,
        input: &Input,
        runner: &mut Runner,
        history: &FileHistory,
    ) -> Option<Effect> {
        let stage = self.scene.stage;
        let job = |job| Some(Effect::Job(job));
        match action {
            _ if self.report.is_some() && self.focus == Pane::Stage && is_for_the_pane(action) => {
                self.on_report(action, &mut runner.view)
            }
            Action::Page(_) => None,
            _ if !action.works_for(&self.scene.target) => {
                self.say("that key is not for a TensorFlow Lite model. ? lists those that are", theme::PLAIN);
                None
            }
            Action::NextTab(step) => {
                let tabs = Tab::all(&self.scene.target, self.scene.stage, self.tab());
                let at = tabs.iter().position(|&tab| tab == self.tab())?;
                Some(self.open(tabs[(at + tabs.len()).saturating_add_signed(step) % tabs.len()]))
            }
            Action::Move(motion) => {
                let pointed =
                    input.as_mouse_event().and_then(|mouse| self.pane_at(Position::new(mouse.column, mouse.row)));
                self.go(pointed.map_or(self.focus, |(pane, _)| pane), motion, runner);
                None
            }
            Action::Command(name, arguments) => {
                Some(Effect::Command(name, arguments.iter().map(|&argument| argument.into()).collect()))
            }
            Action::Prompt => {
                Some(Effect::Open(Box::new(CommandLine::new(runner.session.store().clone(), runner.state(), history))))
            }
            Action::Search => Some(Effect::Open(Box::new(SearchLine::default()))),
            Action::PickFunction => Some(Effect::Open(Box::new(Picker::functions(runner.choices())))),
            Action::PickStage => Some(Effect::Open(Box::new(Picker::stages(&self.scene.target, stage)))),
            Action::Help => Some(Effect::Open(Box::new(Pager::help(&self.scene.target)))),
            Action::Inspect => job(key_jobs::inspect(self.inspection())),
            Action::Why if stage.base_stage() == Stage::GRAPH => {
                let names = self.current_node()?.names();
                Some(Effect::Command("why", vec![names.node, names.graph]))
            }
            Action::History if ![Stage::GRAPH, Stage::GRAPPLER, Stage::TFLITE].contains(&stage.base_stage()) => {
                Some(Effect::Command("history", vec![self.current_node()?.names().node]))
            }
            Action::Why | Action::History => {
                self.say("w is for a node of the graph, and H for an instruction of HLO", theme::PLAIN);
                None
            }
            Action::Neighbours(direction) => job(key_jobs::go_to_neighbour(self.current_node()?, direction)),
            Action::Metadata => {
                runner.view.is_compact ^= true;
                // MLIR's locations have lines of their own.
                let line = self.scene.text().map(|content| content.whole_line(self.cursor_line()));
                runner.view.jump = line.map(|line| Jump { stage, pass: runner.view.pass, line, column: 0 });
                self.viewport().left = 0;
                None
            }
            Action::Listing if stage == stage.pass_stage() => Some(Effect::Command("split", Vec::new())),
            Action::Listing => self.switch_view(&mut runner.view),
            Action::Fold if let Some(drawn) = self.scene.drawn() => {
                job(key_jobs::fold_around(drawn.selected.clone(), drawn.folded_scope().map(Into::into)))
            }
            Action::Fold => self.refold(&mut runner.view, |folds, computation| {
                if let Some(name) = computation.filter(|name| !folds.computations.remove(*name)) {
                    folds.computations.insert(name.into());
                }
            }),
            Action::Around(change) => job(key_jobs::around(self.current_node(), change)),
            Action::Mark => {
                runner.view.mark = Some(self.current_node()?.node);
                self.say("marked. Go to another node, and press p for the paths between", theme::PLAIN);
                None
            }
            Action::Paths => job(key_jobs::paths_from_mark(self.current_node()?)),
            Action::NextMatch(step) => self.search(if step > 0 { Step::Next } else { Step::Previous }),
            Action::NextPane(step) => {
                let has_program = runner.choices().opened.origin.live().is_some();
                let panes = Vec::from_iter(PANES.into_iter().filter(|&pane| pane != Pane::Program || has_program));
                let at = panes.iter().position(|&pane| pane == self.focus).unwrap_or(0);
                self.focus = panes[(at + panes.len()).saturating_add_signed(step) % panes.len()];
                None
            }
            Action::Follow if self.focus == Pane::Functions => self.activate_tree(runner),
            Action::Follow if self.focus == Pane::Program => None,
            Action::ByCost(step) => self.go_by_cost(step, &mut runner.view),
            Action::Follow => self.follow(&mut runner.view),
            Action::Back | Action::Dismiss if runner.view.pass_in(stage).is_some() => {
                self.left_pass = runner.view.pass.take().map(|(_, place)| place);
                None
            }
            Action::Back => go_back(&mut runner.view),
            Action::Copy => self.copy(),
            Action::Dismiss => {
                self.dismiss(&mut runner.view);
                None
            }
            Action::Suspend => Some(Effect::Suspend),
            Action::Quit => Some(Effect::Quit),
            // It never waits for its turn, so the application has dealt with it.
            Action::Cancel => None,
        }
    }

    /// A view comes back sorted and grouped as it was left.
    fn open(&self, tab: Tab) -> Effect {
        match tab {
            Tab::View(command) if let Some(arguments) = self.view_arguments.get(command) => {
                Effect::Command(command, arguments.clone())
            }
            _ => tab.open(),
        }
    }

    /// For a key while the pane shows a command's page.
    fn on_report(&mut self, action: Action, view: &mut ViewState) -> Option<Effect> {
        let report = self.report.clone()?;
        let run = |link: &Link| Effect::Command(link.command, link.arguments.clone());
        let key = match action {
            Action::Dismiss => return Some(Tab::Stage(self.scene.stage).open()),
            Action::Follow if self.scene.failure().is_some() => {
                self.stage_results.retry();
                return None;
            }
            // The page that is still shown may be about another function.
            _ if self.scene.page().is_none() => return None,
            Action::Follow => return self.link().map(run).inspect(|_| view.trail.push(Place::View(report))),
            Action::Page(key) => key,
            Action::Move(Motion::Left) => PageKey::Left,
            Action::Move(Motion::Right) => PageKey::Right,
            Action::Move(motion) => {
                let (page, window) = self.report_views.get_mut(report.command)?;
                window.go(motion, page);
                return None;
            }
            _ => return None,
        };
        let (page, window) = self.report_views.get_mut(report.command)?;
        let (_, link) = page.actions.iter().find(|(own, _)| *own == key)?;
        *window = PageView::new(page);
        // A step of the memory plot holds for one function only.
        let lasting = link.arguments.iter().filter(|argument| argument.parse::<usize>().is_err());
        self.view_arguments.insert(report.command, lasting.cloned().collect());
        Some(run(link))
    }

    pub fn search(&mut self, step: Step) -> Option<Effect> {
        self.focus = Pane::Stage;
        if let Some(report) = &self.report {
            let (page, window) = self.report_views.get_mut(report.command)?;
            if !self.query.0.is_empty() && !window.find(page, step == Step::Previous, self.query.matcher()) {
                self.say(format!("no line has `{}`", self.query.0), theme::WARNING);
            }
            return None;
        }
        let cursor = self.scene.text().map(|_| self.cursor_line());
        (!self.query.0.is_empty()).then(|| Effect::Job(key_jobs::search(self.query.clone(), step, cursor)))
    }

    fn pane_at(&self, position: Position) -> Option<(Pane, Rect)> {
        self.panes.iter().copied().find(|(_, area)| area.contains(position))
    }

    fn on_click(&mut self, position: Position, runner: &mut Runner) -> Option<Effect> {
        if let Some((tab, _)) = self.tabs.iter().find(|(_, area)| area.contains(position)) {
            return Some(self.open(*tab));
        }
        let (pane, area) = self.pane_at(position)?;
        let row = usize::from(position.y - area.y);
        self.focus = pane;
        match pane {
            Pane::Functions => {
                self.tree.viewport.cursor = self.tree.viewport.top + row;
                return self.activate_tree(runner);
            }
            Pane::Stage if self.report.is_some() => {}
            Pane::Stage if let Some(drawn) = self.scene.drawn() => self.canvas.click(position, drawn, &mut runner.view),
            Pane::Stage => {
                self.viewport().cursor = self.viewport().top + row;
                self.select_at_cursor(&mut runner.view);
            }
            Pane::Inspector | Pane::Program => {}
        }
        None
    }

    fn activate_tree(&mut self, runner: &Runner) -> Option<Effect> {
        let effect = self.tree.activate(runner.choices().input());
        if let Effect::Command(..) = effect {
            self.focus = Pane::Stage;
        }
        Some(effect)
    }

    fn go(&mut self, pane: Pane, motion: Motion, runner: &mut Runner) {
        match pane {
            Pane::Functions => self.tree.go(motion, runner.choices().input()),
            Pane::Inspector if let Some((page, view)) = &mut self.inspected => view.go(motion, page),
            Pane::Stage if let Some(drawn) = self.scene.drawn() => self.canvas.go(motion, drawn, &mut runner.view),
            Pane::Stage if let Some(lines) = self.scene.text().map(|content| content.document.line_count()) => {
                self.viewport().go(motion, lines);
                self.select_at_cursor(&mut runner.view);
            }
            Pane::Program if let Some(live) = runner.choices().opened.origin.live() => {
                self.program.go(motion, &live.current())
            }
            Pane::Stage | Pane::Inspector | Pane::Program => {}
        }
    }

    /// From any other stage, it goes to the source.
    fn go_by_cost(&mut self, step: isize, view: &mut ViewState) -> Option<Effect> {
        let Some(listing) = self.scene.text().and_then(|content| content.listing()) else {
            return Some(Effect::Command("source", Vec::new()));
        };
        let place = listing.ranked.iter().position(|&line| line == self.cursor_line());
        let line = *listing.ranked.get(place.map_or(0, |place| place.saturating_add_signed(step)))?;
        self.viewport().jump(line);
        self.select_at_cursor(view);
        None
    }

    fn follow(&mut self, view: &mut ViewState) -> Option<Effect> {
        if self.scene.failure().is_some() {
            self.stage_results.retry();
        } else if let Some(pass) = self.scene.text().and_then(|content| content.pass_on(self.cursor_line())) {
            view.pass = Some((self.scene.stage, pass));
        }
        let selected = self.current_node()?;
        if let Some(listing) = self.scene.text().and_then(|content| content.listing()) {
            return Some(Effect::Job(key_jobs::go_to_hlo(selected, listing.costs.stage)));
        }
        if view.trail.pop_if(|left| *left == Place::Node(Stage::SOURCE, selected.node)).is_some() {
            return Some(Effect::Job(key_jobs::go_back(Stage::SOURCE, selected.node)));
        }
        Some(Effect::Job(match self.scene.drawn().and_then(|drawn| drawn.folded_scope()) {
            Some(scope) => key_jobs::unfold_scope(selected, scope.into()),
            None => key_jobs::go_into(selected),
        }))
    }

    /// Changes the folds of HLO text, and keeps the cursor's place. `change` gets the computation that the cursor is in.
    fn refold(&self, view: &mut ViewState, change: impl FnOnce(&mut Folds, Option<&str>)) -> Option<Effect> {
        let content = self.scene.text()?;
        let line = content.whole_line(self.cursor_line());
        let computation = content.module().and_then(|module| module.around_line(line));
        view.change_text_folds(|folds| change(folds, computation.map(|computation| computation.name())));
        view.jump = Some(Jump { stage: self.scene.stage, pass: view.pass, line, column: 0 });
        None
    }

    fn switch_view(&mut self, view: &mut ViewState) -> Option<Effect> {
        let stage = self.scene.stage;
        if view.is_drawn(stage) {
            self.forget_cursor();
        } else if let Some(selected) = self.current_node() {
            return Some(Effect::Job(key_jobs::show_in_drawing(selected)));
        }
        view.set_drawn(stage, !view.is_drawn(stage));
        None
    }

    fn copy(&mut self) -> Option<Effect> {
        let line = self.scene.text().map(|content| content.document.line(self.cursor_line()).trim().to_owned());
        let text = line.or_else(|| Some(self.current_node()?.names().node))?;
        self.say(format!("copied {}", elide(&text, 60)), theme::PLAIN);
        Some(Effect::Copy(text))
    }

    fn dismiss(&mut self, view: &mut ViewState) {
        self.focus = Pane::Stage;
        self.query = Query::default();
        self.viewport().left = 0;
        if let Some(drawn) = self.scene.drawn() {
            view.set_drawing_options(&drawn.selected, Options { focus: Focus::Whole, ..drawn.layout.options.clone() });
        }
    }
}

/// Whether it acts on what the stage pane shows, and not on the application.
fn is_for_the_pane(action: Action) -> bool {
    use Action::*;
    !matches!(
        action,
        Command(..)
            | Prompt
            | Search
            | NextMatch(_)
            | PickFunction
            | PickStage
            | NextPane(_)
            | NextTab(_)
            | ByCost(_)
            | Back
            | Help
            | Suspend
            | Cancel
            | Quit
    )
}

fn go_back(view: &mut ViewState) -> Option<Effect> {
    Some(match view.trail.pop()? {
        Place::Node(stage, node) => Effect::Job(key_jobs::go_back(stage, node)),
        Place::View(link) => Effect::Command(link.command, link.arguments),
    })
}
