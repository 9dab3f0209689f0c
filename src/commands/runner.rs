//! Runs jobs as tasks, in the order in which they were asked for, and applies their changes to the state.
//!
//! No method here works or waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tfx_ir::{Diagnostic, Kind};
use tfx_session::{Choices, Handle, Notice, Poll, Record, Session, Stage, Status, Store, Update};

use crate::commands::context::{Context, Message, Output, State, as_diagnostic};
use crate::commands::job::{Job, Order};
use crate::commands::reload::Reload;
use crate::commands::report::{Body, Report};
use crate::view_state::{ShownPass, ViewState};

/// A key that comes this soon after some work began was typed before the user could see that work.
const TYPED_AHEAD: Duration = Duration::from_millis(30);

/// The longest that a key which was typed ahead waits.
const TYPED_AHEAD_WAIT: Duration = Duration::from_secs(1);

/// What a front end is to tell the user.
pub enum News {
    Finished(Result<Report, Diagnostic>),
    Reloaded(String),
    ReloadFailed(String),
    Compiling,
    Compiled(Arc<Record>),
}

pub struct Runner {
    pub session: Session,
    pub view: ViewState,
    output: Output,
    queue: VecDeque<Asked>,
    running: Vec<Running>,
    reload: Option<Reload>,
    /// The jobs that found the file changed, each with that error. They run again after the reload.
    awaiting_reload: Vec<(Asked, Diagnostic)>,
    news: Vec<News>,
}

struct Asked {
    job: Job,
    at: Instant,
    has_awaited_reload: bool,
}

struct Running {
    asked: Asked,
    started: Instant,
    handle: Handle<Report>,
    messages: Receiver<Message>,
    /// The stage that the job takes to be on the screen.
    stage: Stage,
    /// The chosen stage and the pass from before its first change, so that a second run steps from the same place.
    place_before: Option<(Option<Stage>, Option<ShownPass>)>,
    if_outdated: Option<String>,
    is_repeatable: bool,
}

/// Whether something that the user typed is still to wait for an overlapping job that began at `started`.
pub fn is_typed_ahead(typed: Instant, started: Instant) -> bool {
    typed < started + TYPED_AHEAD && started.elapsed() < TYPED_AHEAD_WAIT
}

impl Running {
    /// What the user is told of a job whose target is no longer the current one.
    fn drop_as_outdated(self) -> Result<Report, Diagnostic> {
        match (self.handle.poll(), self.if_outdated) {
            (Poll::Ready(report), _) if matches!(report.body, Body::Note(_)) => Ok(report),
            (_, Some(message)) => Err(message.into()),
            (_, None) => Ok(Body::Nothing.into()),
        }
    }
}

impl Runner {
    pub fn new(store: Store, state: State, output: Output) -> Self {
        Self {
            session: Session::new(store, state.choices),
            view: state.view,
            output,
            queue: VecDeque::new(),
            running: Vec::new(),
            reload: None,
            awaiting_reload: Vec::new(),
            news: Vec::new(),
        }
    }

    pub fn choices(&self) -> &Choices {
        self.session.choices()
    }

    pub fn state(&self) -> State {
        State { choices: self.choices().clone(), view: self.view.clone() }
    }

    pub fn submit(&mut self, job: Job) {
        let asked = Asked { job, at: Instant::now(), has_awaited_reload: false };
        if asked.job.order == Order::Independent {
            self.start(asked);
        } else {
            self.queue.push_back(asked);
            self.start_queued();
        }
    }

    pub fn apply(&mut self, update: Update) {
        // The update can be about a target that a job has only just chosen.
        self.collect();
        match self.session.apply(update) {
            Some(Notice::Saved(opened)) => self.reload = Some(Reload::start(&self.session, opened)),
            Some(Notice::Compiling) => self.news.push(News::Compiling),
            Some(Notice::Compiled(record)) => self.news.push(News::Compiled(record)),
            None => {}
        }
    }

    /// Reads the open file again, unless that is under way.
    pub fn reload(&mut self) {
        self.reload.get_or_insert_with(|| Reload::start(&self.session, None));
    }

    /// Takes in what the tasks have done, and starts the jobs whose turn has come.
    pub fn advance(&mut self) -> Vec<News> {
        self.collect();
        self.finish_reload();
        self.start_queued();
        std::mem::take(&mut self.news)
    }

    /// Whether a key that came at this time is to wait for a job.
    pub fn holds_up(&self, typed: Instant) -> bool {
        !self.queue.is_empty() || self.is_blocked_at(typed)
    }

    /// Whether a job has only just begun, and so may well be about to end.
    pub fn has_new_job(&self) -> bool {
        self.running.iter().any(|running| running.started.elapsed() < TYPED_AHEAD)
    }

    /// Whether a file that the user has asked for is still to be written.
    pub fn is_writing(&self) -> bool {
        let running = self.running.iter().map(|running| &running.asked);
        running
            .chain(&self.queue)
            .chain(self.awaiting_reload.iter().map(|(asked, _)| asked))
            .any(|asked| asked.job.writes)
    }

    /// What the job that started last is doing.
    pub fn status(&self) -> Option<Status> {
        let mut asked_for = self.running.iter().rev().filter(|running| running.asked.job.order != Order::Independent);
        asked_for.find_map(|running| running.handle.hold().status()).or_else(|| self.reload.as_ref()?.status())
    }

    /// Cancels all work, for the user. If a job or a compile was running, this gives a line that says so.
    pub fn interrupt(&mut self) -> Option<String> {
        let label = match self.session.engine().is_compiling() {
            true => Some("the compile".into()),
            // A job can have ended without having been collected.
            false => {
                self.status().map(|status| status.label).or_else(|| Some(self.running.last()?.asked.job.label.clone()))
            }
        };
        self.session.store().interrupt_all(None);
        self.queue.clear();
        self.running.clear();
        self.awaiting_reload.clear();
        // The watch reports each save only once.
        self.reload = self.reload.take().filter(Reload::is_from_watch).and_then(|reload| reload.again(&self.session));
        label.map(|label| format!("{label} was cancelled"))
    }

    fn is_blocked_at(&self, typed: Instant) -> bool {
        self.running.iter().any(|running| match running.asked.job.order {
            _ if running.handle.hold().status().is_some_and(|status| status.is_external) => false,
            Order::Blocking => true,
            Order::Overlapping => is_typed_ahead(typed, running.started),
            Order::Independent => false,
        })
    }

    fn start_queued(&mut self) {
        while self.queue.front().is_some_and(|next| !self.is_blocked_at(next.at))
            && let Some(next) = self.queue.pop_front()
        {
            // A job that has gone on to wait for the engine may have changed something first.
            self.collect();
            self.start(next);
        }
    }

    fn start(&mut self, asked: Asked) {
        let (sender, messages) = mpsc::channel();
        let (work, state, output) = (asked.job.work.clone(), self.state(), self.output);
        let handle = self.session.store().spawn(&asked.job.label, move |task| {
            work(&mut Context::new(task, state, output, sender)).map_err(as_diagnostic)
        });
        self.running.push(Running {
            asked,
            started: Instant::now(),
            handle,
            messages,
            stage: self.stage(),
            place_before: None,
            if_outdated: None,
            is_repeatable: true,
        });
    }

    fn stage(&self) -> Stage {
        self.view.stage(&self.choices().target())
    }

    fn collect(&mut self) {
        let mut unseen = VecDeque::from(std::mem::take(&mut self.running));
        while let Some(mut running) = unseen.pop_front() {
            // Read first, so that no message can come after it.
            let mut outcome = running.handle.poll();
            let target = self.choices().target();
            while let Ok(message) = running.messages.try_recv() {
                // The user has gone to another stage meanwhile, and is to stay there.
                if matches!(message, Message::ChangeView(_)) && running.stage != self.stage() {
                    outcome = Poll::Ready(Body::Nothing.into());
                    break;
                }
                self.receive(message, &mut running);
            }
            match outcome {
                Poll::Pending => {}
                Poll::Ready(ref report) => self.news.push(News::Finished(Ok(report.clone()))),
                Poll::Failed(ref error) if error.kind == Kind::FileChanged && !running.asked.has_awaited_reload => {
                    self.reload();
                    let asked = Asked { has_awaited_reload: true, ..self.undo(&running) };
                    self.awaiting_reload.push((asked, error.clone()));
                }
                Poll::Failed(ref error) => self.news.push(News::Finished(Err(error.clone()))),
            }
            if target != self.choices().target() {
                for outdated in self.running.drain(..).chain(unseen.drain(..)) {
                    self.news.push(News::Finished(outdated.drop_as_outdated()));
                }
            }
            self.running.extend(matches!(outcome, Poll::Pending).then_some(running));
        }
    }

    fn receive(&mut self, message: Message, from: &mut Running) {
        match message {
            Message::DoNotRepeat => from.is_repeatable = false,
            Message::IfOutdated(message) => from.if_outdated = Some(message),
            Message::ChangeView(change) => {
                from.place_before.get_or_insert((self.view.chosen_stage, self.view.pass));
                change(&mut self.view);
                from.stage = self.stage();
            }
            Message::ChangeChoices(change) => {
                let mut choices = self.choices().clone();
                change(&mut choices);
                self.set_choices(choices);
                from.stage = self.stage();
                // It started from the old choices.
                self.reload = self.reload.take().and_then(|reload| reload.again(&self.session));
            }
        }
    }

    fn set_choices(&mut self, choices: Choices) {
        let (old, new) = (self.choices().target(), choices.target());
        if old != new {
            self.view.change_target(&old, &new);
        }
        self.session.store().discard(old);
        self.session.set_choices(choices);
    }

    fn undo(&mut self, running: &Running) -> Asked {
        if let Some((stage, pass)) = running.place_before.filter(|_| running.stage == self.stage()) {
            self.view.chosen_stage = stage;
            self.view.pass = pass;
        }
        Asked { job: running.asked.job.clone(), ..running.asked }
    }

    fn finish_reload(&mut self) {
        let Some(outcome) = self.reload.as_ref().and_then(Reload::outcome) else { return };
        self.session.store().discard(self.reload.take());
        let awaiting_reload = std::mem::take(&mut self.awaiting_reload);
        match outcome {
            Ok((choices, message)) => {
                let mut again: Vec<Asked> = awaiting_reload.into_iter().map(|(asked, _)| asked).collect();
                // A new file in a dump leaves the current module as it is, though its number can change.
                let is_same = choices.target() == self.choices().target();
                let mut dropped = Vec::new();
                for running in std::mem::take(&mut self.running) {
                    let order = running.asked.job.order;
                    if order == Order::Independent || is_same && order == Order::Overlapping {
                        self.running.push(running);
                    } else if running.is_repeatable && (running.stage == self.stage() || running.if_outdated.is_some())
                    {
                        again.push(self.undo(&running));
                    } else {
                        dropped.push(News::Finished(running.drop_as_outdated()));
                    }
                }
                self.queue = again.into_iter().chain(self.queue.drain(..)).collect();
                self.set_choices(choices);
                self.news.extend(message.map(News::Reloaded));
                self.news.extend(dropped);
            }
            Err(error) => {
                let cause = error.message.split(". ").next().unwrap_or_default();
                self.news.push(News::ReloadFailed(format!("{cause}. Keeping the last good model")));
                for (_, changed) in awaiting_reload {
                    let message = format!("{}, and now {cause}", changed.message);
                    self.news.push(News::Finished(Err(Diagnostic::new(Kind::Failure, message))));
                }
            }
        }
    }
}
