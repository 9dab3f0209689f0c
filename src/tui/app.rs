//! The terminal UI's state: the workspace, at most one layer over it, and the keys that wait for their turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::{Event as Input, KeyEventKind};
use itertools::Itertools;
use ratatui::Frame;
use ratatui::text::{Line, Span};
use rustyline::history::FileHistory;
use tfx_ir::{Diagnostic, Kind, Query, Wording};
use tfx_session::{Activity, Record};
use tfx_views::{Page, theme};

use crate::commands::context::as_diagnostic;
use crate::commands::gradient;
use crate::commands::line;
use crate::commands::report::Body;
use crate::commands::runner::{News, Runner};
use crate::event::Event;
use crate::progress::{activity, capitalised};
use crate::signals::{SIGINT, Signalled};
use crate::tui::key_jobs::{self, Step};
use crate::tui::keymap::{self, Action};
use crate::tui::layer::{Effect, Layer};
use crate::tui::pager::Pager;
use crate::tui::terminal::Terminal;
use crate::tui::workspace::{Pane, Workspace};
use crate::{history, preferences};

/// The longest that a key waits for the stage pane, and that `q` waits for anything.
const PATIENCE: Duration = Duration::from_secs(1);

/// The status line names no more waiting keys than this.
const KEYS_SHOWN: usize = 8;

pub struct App {
    pub runner: Runner,
    pub has_quit: bool,
    workspace: Workspace,
    layer: Option<Box<dyn Layer>>,
    /// The pages that came while a layer was open.
    pages: VecDeque<Arc<Page>>,
    /// With the time at which each came.
    waiting: VecDeque<(Input, Instant)>,
    history: FileHistory,
    /// Whether the stage pane's present failure has led to a reload already.
    has_asked_for_reload: bool,
    /// Whether it is to quit once a file is written. A failure takes that back, so that it is seen.
    is_leaving: bool,
}

impl App {
    pub fn new(mut runner: Runner, screen_width: u16) -> Self {
        runner.view.is_compact = true;
        let mut workspace = Workspace::new(runner.session.store(), runner.choices(), &runner.view);
        workspace.screen_width = screen_width;
        if let Some(caveat) = runner.choices().opened.origin.live().and_then(|live| live.program.caveat()) {
            workspace.say(caveat, theme::WARNING);
        }
        if let Some(gradient) = runner.choices().gradient() {
            workspace.confirm(gradient::describe(gradient));
        }
        runner.submit(key_jobs::list_faults());
        Self {
            runner,
            has_quit: false,
            workspace,
            layer: None,
            pages: VecDeque::new(),
            waiting: VecDeque::new(),
            history: history::load(),
            has_asked_for_reload: false,
            is_leaving: false,
        }
    }

    pub fn receive(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Signal(SIGINT) => self.interrupt(),
            Event::Signal(signal) => return Err(Signalled(signal).into()),
            Event::Session(update) => self.runner.apply(update),
            Event::Line(_) => {}
            Event::Terminal(Input::Resize(width, _)) => self.workspace.screen_width = width,
            Event::Terminal(Input::Key(key)) if key.kind == KeyEventKind::Release => {}
            Event::Terminal(Input::Mouse(mouse)) if mouse.kind.is_moved() => {}
            Event::Terminal(input) => self.waiting.push_back((input, Instant::now())),
        }
        Ok(())
    }

    /// Takes in what the tasks have done, and acts on each key whose turn has come.
    pub fn advance(&mut self, terminal: &mut Terminal) -> Result<()> {
        while !self.has_quit {
            for news in self.runner.advance() {
                self.tell(news);
            }
            self.has_quit |= self.is_leaving && !self.runner.is_writing();
            if self.layer.is_none() {
                self.layer = self.pages.pop_front().map(|page| Box::new(Pager::new(page)) as Box<dyn Layer>);
            }
            self.refresh();
            let Some(input) = self.next_input() else { break };
            let effect = match &mut self.layer {
                Some(layer) => layer.handle(&input).inspect(|_| self.runner.session.store().discard(self.layer.take())),
                None if is_cancel(&input) => {
                    self.interrupt();
                    None
                }
                None => Some(self.workspace.handle(&input, &mut self.runner, &self.history)),
            };
            self.apply(effect.unwrap_or(Effect::Nothing), terminal)?;
        }
        self.workspace.refresh_sides();
        Ok(())
    }

    /// Whether the screen is likely to change within moments, so that a frame now would only flicker.
    pub fn is_settling(&self) -> bool {
        self.workspace.scene.is_settling()
            || self.runner.has_new_job()
            || self.workspace.side_results.status().is_some()
            || self.layer.as_ref().is_some_and(|layer| layer.is_settling())
    }

    /// Whether something waits for time to pass, and not only for an event.
    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty() || self.runner.holds_up(Instant::now())
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let busy = self.busy_line();
        self.workspace.draw(frame, self.runner.choices(), &self.runner.view, busy.as_deref());
        self.runner.view.pane_width = self.workspace.text_width();
        if let Some(layer) = &mut self.layer {
            layer.draw(frame, frame.area());
        }
        // In the top row, since a prompt covers the status line.
        if let Some(page) = self.pages.front() {
            let notice = Span::styled(format!(" {} is ready ", page.title), theme::GOOD.reversed());
            frame.render_widget(Line::from(notice).right_aligned(), frame.area());
        }
        preferences::theme().repaint(frame.buffer_mut());
    }

    fn refresh(&mut self) {
        self.workspace.refresh(self.runner.session.choices(), &mut self.runner.view);
        let has_changed = self.workspace.scene.failure().is_some_and(|error| error.kind == Kind::FileChanged);
        if has_changed && !self.has_asked_for_reload {
            self.runner.reload();
        }
        self.has_asked_for_reload = has_changed;
    }

    fn next_input(&mut self) -> Option<Input> {
        let (input, typed) = self.waiting.front()?;
        if !self.is_held_up(input, *typed) {
            return self.waiting.pop_front().map(|(input, _)| input);
        }
        // Ctrl-c takes back the keys that wait before it.
        let cancel = self.waiting.iter().position(|(input, _)| is_cancel(input))?;
        self.waiting.drain(..=cancel).next_back().map(|(input, _)| input)
    }

    fn is_held_up(&self, input: &Input, typed: Instant) -> bool {
        if let Some(layer) = self.layer.as_ref().filter(|layer| !layer.acts_on_pane(input)) {
            return layer.holds_up(input);
        }
        let is_fresh = typed.elapsed() < PATIENCE;
        match keymap::action(input) {
            Some(Action::Prompt | Action::Search | Action::Help | Action::Suspend | Action::Cancel) => false,
            Some(Action::Quit) => is_fresh && self.runner.holds_up(typed),
            Some(
                Action::Command(..)
                | Action::NextTab(_)
                | Action::PickFunction
                | Action::PickStage
                | Action::NextPane(_),
            ) => self.runner.holds_up(typed),
            _ => self.runner.holds_up(typed) || is_fresh && self.workspace.scene.is_settling(),
        }
    }

    /// Asking again does not wait.
    fn quit(&mut self, at_once: bool) {
        self.has_quit = at_once || self.is_leaving || !self.runner.is_writing();
        self.is_leaving = true;
    }

    fn interrupt(&mut self) {
        self.is_leaving = false;
        let is_busy = self.runner.status().is_some() || self.runner.session.engine().is_compiling();
        if !is_busy && self.runner.choices().opened.origin.live().is_some_and(|live| live.current().stop()) {
            return self.workspace.say("stopped the program. What it has compiled stays here", theme::PLAIN);
        }
        let pane = self.workspace.scene.status.as_ref().map(|status| format!("{} was cancelled", status.label));
        let message = self.runner.interrupt().or(pane);
        self.workspace.say(message.unwrap_or("nothing is running. q quits".into()), theme::PLAIN);
    }

    fn apply(&mut self, effect: Effect, terminal: &mut Terminal) -> Result<()> {
        let job = match effect {
            Effect::Typed(line) => {
                history::record(&mut self.history, &format!(":{}", line.trim().trim_start_matches(':')));
                line::parse(&line)
            }
            Effect::Command(name, arguments) => line::job(name, arguments).map(Some),
            Effect::Job(job) => Ok(Some(job)),
            Effect::Search(text) => {
                if !text.is_empty() {
                    self.workspace.query = Query(text);
                }
                let effect = self.workspace.search(Step::Nearest);
                return self.apply(effect.unwrap_or(Effect::Nothing), terminal);
            }
            Effect::Open(layer) => {
                self.layer = Some(layer);
                Ok(None)
            }
            Effect::PassOn(input) => {
                let effect = self.workspace.handle(&input, &mut self.runner, &self.history);
                return self.apply(effect, terminal);
            }
            Effect::Copy(text) => return Ok(terminal.copy(&text)?),
            Effect::Suspend => return Ok(terminal.suspend()?),
            Effect::Quit => {
                self.quit(false);
                Ok(None)
            }
            Effect::Nothing => Ok(None),
        };
        match job {
            Ok(Some(job)) => self.runner.submit(job),
            Ok(None) => {}
            Err(error) => self.complain(&as_diagnostic(error)),
        }
        Ok(())
    }

    fn tell(&mut self, news: News) {
        if let News::Finished(outcome) = &news {
            self.is_leaving &= outcome.as_ref().is_ok_and(|report| !report.is_finding);
        }
        match news {
            News::Finished(Ok(report)) => self.present(report.body),
            News::Finished(Err(error)) => self.complain(&error),
            News::Reloaded(message) => self.workspace.say(message, theme::GOOD),
            News::ReloadFailed(message) => self.workspace.say(message, theme::WARNING),
            News::Compiling => self.workspace.stage_results.retry(),
            News::Compiled(record) => self.tell_of_compile(&record),
        }
    }

    fn tell_of_compile(&mut self, record: &Record) {
        if let Err(error) = &record.outcome {
            return self.complain(error);
        }
        self.workspace.stage_results.retry();
        if !record.caveats.is_empty() {
            self.workspace.say(record.notes(Wording::Commands).join(". "), theme::WARNING);
        }
    }

    fn present(&mut self, body: Body) {
        match body {
            Body::Note(text) => self.workspace.confirm(text),
            Body::Warning(text) => self.workspace.say(text, theme::WARNING),
            Body::Page(page) => self.pages.push_back(page),
            Body::InPane | Body::View(_) => {
                self.workspace.report = if let Body::View(command) = body { Some(command) } else { None };
                self.workspace.focus = Pane::Stage;
                self.workspace.stage_results.retry();
            }
            Body::Quit { at_once } => self.quit(at_once),
            Body::Nothing | Body::Text(_) | Body::Bytes(_) => {}
        }
    }

    /// What cancelled a task has said so already.
    fn complain(&mut self, error: &Diagnostic) {
        if error.kind != Kind::Cancelled {
            self.workspace.say(error.worded(Wording::Commands), theme::ERROR);
        }
    }

    fn busy_line(&self) -> Option<String> {
        if self.is_leaving {
            return Some("tfx quits once the file is written. q quits now, and Ctrl-c cancels.".into());
        }
        let doing = self.runner.status().map(|status| match self.runner.session.engine().running() {
            Some(running) if matches!(running.activity, Activity::Installing(_) | Activity::Calling(_)) => {
                activity(&running.activity)
            }
            _ => status.label,
        });
        let doing = doing.map(|doing| format!("{}… Ctrl-c cancels.", capitalised(&doing)));
        let keys = self.waiting.iter().filter_map(|(input, _)| keymap::pressed(input)).map(keymap::name).collect_vec();
        let more = keys.len().checked_sub(KEYS_SHOWN).filter(|&more| more > 0).map(|more| format!("and {more} more"));
        let waiting =
            (!keys.is_empty()).then(|| format!("Waiting: {}", keys.iter().take(KEYS_SHOWN).chain(&more).join(" ")));
        [doing, waiting].into_iter().flatten().reduce(|doing, waiting| format!("{doing} {waiting}"))
    }
}

fn is_cancel(input: &Input) -> bool {
    keymap::action(input) == Some(Action::Cancel)
}
