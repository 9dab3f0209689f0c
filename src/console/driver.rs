//! Runs one job after another, waits for each, and prints its report.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tfx_ir::{Diagnostic, Kind, Wording};
use tfx_session::{Handle, Hold, Poll, Record, RunMode, Stage, StageText, Status};
use tfx_views::Page;

use crate::commands::context::{Output, wording};
use crate::commands::gradient;
use crate::commands::job::Job;
use crate::commands::report::{Body, Report};
use crate::commands::runner::{News, Runner};
use crate::commands::tflite::convert::warn_of_random_calibration;
use crate::console::meter::Meter;
use crate::console::{print, program};
use crate::event::Event;
use crate::progress::capitalised;
use crate::signals::{SIGINT, Signalled};
use crate::startup::Startup;

/// How often the meter turns. Work that is shorter than this shows none.
const TICK: Duration = Duration::from_millis(100);

pub struct Console<'s> {
    pub(super) startup: &'s Startup,
    pub(super) runner: Runner,
    /// Lines that came in while a command was running. `None` is the end of the input.
    lines: VecDeque<Option<String>>,
    pub(super) has_quit: bool,
    has_finding: bool,
}

/// Ends tfx with the status of a finding, which has been printed already.
#[derive(Debug, thiserror::Error)]
#[error("there was a finding")]
pub struct Finding;

impl<'s> Console<'s> {
    pub fn open(startup: &'s Startup) -> Result<Self> {
        if startup.awaits_first_module {
            print::note(&capitalised(&startup.opening_label()));
        }
        if let Some(live) = startup.origin.live() {
            program::wait_for_end(startup, live)?;
        }
        let (opening, mut meter, started) = (startup.open(Output::Text), Meter::default(), Instant::now());
        let state = loop {
            match opening.poll() {
                Poll::Ready(state) => break state,
                Poll::Failed(error) => return Err(error.into()),
                Poll::Pending => meter.update(&startup.engine, worth_showing(opening.hold().status(), started)),
            }
            for event in startup.events.wait(Some(Instant::now() + TICK)) {
                if let Event::Signal(signal) = event {
                    return Err(Signalled(signal).into());
                }
            }
        };
        let input = state.choices.input().as_hlo().filter(|input| !input.dump.is_folder && input.modules.len() > 1);
        if let Some(input) = input.filter(|_| startup.options.function.is_none() && !startup.options.json) {
            let (modules, name) = (input.modules.len(), &state.choices.unit().name);
            print::note(&format!(
                "{} holds {modules} modules. The current one is `{name}`, and `--fn` names another",
                startup.origin
            ));
        }
        if let Some(gradient) = state.choices.gradient().filter(|_| !startup.options.json) {
            print::note(&capitalised(&gradient::describe(gradient)));
        }
        let runner =
            Runner::new(startup.store.clone(), state, if startup.options.json { Output::Json } else { Output::Text });
        let mut console = Self { startup, runner, lines: VecDeque::new(), has_quit: false, has_finding: false };
        if startup.options.quantize.is_some() && !startup.options.json {
            console.run(warn_of_random_calibration())?;
        }
        Ok(console)
    }

    pub fn run(&mut self, job: Job) -> Result<()> {
        let mut report = self.finish(job)?;
        let failure = report.failure.take();
        self.has_finding |= report.is_finding;
        self.has_quit |= matches!(report.body, Body::Quit { .. });
        let mode = self.startup.engine.mode;
        let printing =
            self.startup.store.spawn("printing", move |task| Ok(print::report(task, &report, mode).map_err(Arc::new)));
        let printed = self.wait(&printing)?;
        failure.map_or_else(
            || printed.map_err(|error| io::Error::new(error.kind(), error).into()),
            |failure| Err(failure.into()),
        )
    }

    pub fn verdict(&self) -> Result<()> {
        if self.has_finding { Err(Finding.into()) } else { Ok(()) }
    }

    pub(super) fn wording(&self) -> Wording {
        wording(self.startup.engine.mode)
    }

    fn finish(&mut self, job: Job) -> Result<Report> {
        self.runner.submit(job);
        let (mut meter, started) = (Meter::default(), Instant::now());
        let (mut finished, mut compiled) = (None, None::<Arc<Record>>);
        let report = loop {
            // A compile's news comes before the end of the job that waited for it.
            let is_last_round = finished.is_some();
            self.take_events(Some(Instant::now() + if is_last_round { Duration::ZERO } else { TICK }))?;
            for news in self.runner.advance() {
                match news {
                    News::Finished(outcome) => finished = Some(outcome),
                    News::Reloaded(message) | News::ReloadFailed(message) => meter.say(&message),
                    News::Compiled(record) => compiled = Some(record),
                    News::Compiling => {}
                }
            }
            if let Some(outcome) = finished.take_if(|_| is_last_round) {
                break outcome?;
            }
            meter.update(&self.startup.engine, worth_showing(self.runner.status(), started));
        };
        let told = compiled.and_then(|record| match &report.body {
            Body::Text(_) | Body::Bytes(_) | Body::Note(_) => record.summary(self.wording()).ok(),
            // The page must not pass for one of the function as it is. Some pages say so themselves.
            _ if !record.has_guesses => None,
            Body::Page(page) if record.assumed.iter().all(|each| mentions(page, each)) => None,
            _ => Some(format!("tfx assumed {}", record.assumed.join(", "))),
        });
        if let Some(told) = told {
            meter.say(&told);
        }
        Ok(report)
    }

    fn wait<T: Clone + 'static>(&mut self, handle: &Handle<T>) -> Result<T> {
        loop {
            match handle.poll() {
                Poll::Ready(value) => return Ok(value),
                Poll::Failed(error) => return Err(error.into()),
                Poll::Pending => self.take_events(None)?,
            }
        }
    }

    /// In the REPL, Ctrl-c gives the error that says what it cancelled.
    fn take_events(&mut self, deadline: Option<Instant>) -> Result<()> {
        let mut cancelled = None;
        for event in self.startup.events.wait(deadline) {
            match event {
                Event::Line(line) => self.lines.push_back(line),
                Event::Session(update) => self.runner.apply(update),
                Event::Signal(SIGINT) if self.startup.engine.mode == RunMode::Interactive => {
                    cancelled = self.runner.interrupt().or(cancelled);
                }
                Event::Signal(signal) => return Err(Signalled(signal).into()),
                Event::Terminal(_) => {}
            }
        }
        cancelled.map_or(Ok(()), |message| Err(Diagnostic::new(Kind::Cancelled, message).into()))
    }

    /// Waits for a line, and meanwhile gives `tell` what happens by itself.
    pub(super) fn next_line(&mut self, tell: &mut dyn FnMut(&str)) -> Result<Option<String>> {
        let mut _follow_up = None;
        loop {
            for news in self.runner.advance() {
                match news {
                    News::Reloaded(message) => {
                        tell(&message);
                        _follow_up = self.compile_again();
                    }
                    News::ReloadFailed(message) => tell(&message),
                    News::Compiled(record) => {
                        if let Some(text) = self.describe(&record) {
                            tell(&text);
                        }
                    }
                    News::Finished(_) | News::Compiling => {}
                }
            }
            if let Some(line) = self.lines.pop_front() {
                return Ok(line);
            }
            self.runner.session.prewarm();
            match self.take_events(None).map_err(anyhow::Error::downcast::<Diagnostic>) {
                Ok(()) => {}
                Err(Ok(cancelled)) => tell(&cancelled.message),
                Err(Err(error)) => return Err(error),
            }
        }
    }

    /// After a reload, compiles again if the user was looking at a compile.
    fn compile_again(&self) -> Option<Hold> {
        let target = self.runner.choices().target();
        let stage = match self.runner.view.stage(&target) {
            stage if stage.base_stage() != Stage::GRAPH => stage,
            _ if self.startup.engine.history().is_empty() => return None,
            _ => Stage::OPTIMIZED_HLO,
        };
        Some(self.runner.session.request(&StageText::plain(&target, stage)).hold().clone())
    }

    /// A cancel has been told already.
    fn describe(&self, record: &Record) -> Option<String> {
        match record.summary(self.wording()) {
            Ok(summary) => Some(format!("compiled {summary}")),
            Err(error) => (error.kind != Kind::Cancelled).then(|| error.worded(self.wording())),
        }
    }
}

fn worth_showing(status: Option<Status>, started: Instant) -> Option<Status> {
    status.filter(|_| started.elapsed() >= TICK)
}

fn mentions(page: &Page, words: &str) -> bool {
    page.lines.iter().any(|line| line.to_string().contains(words))
}
