//! What a command works with. It runs as a task on a copy of the state, and sends its changes to the front end.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use anyhow::Result;
use serde::Serialize;
use tfx_ir::{Diagnostic, Suggestion, Wording};
use tfx_session::{Backend, Choices, Engine, FunctionRef, RunMode, Stage, Target, Task};
use tfx_views::Page;

use crate::commands::report::{Body, Report};
use crate::view_state::{Selected, ViewState};

/// A view scrolls, so it has far more rows than a printed page.
const ROWS_ON_SCREEN: usize = 10_000;

/// What a stage pane holds on a screen of 80 columns.
const NARROW_PANE: usize = 76;

#[derive(Clone)]
pub struct State {
    pub choices: Choices,
    pub view: ViewState,
}

/// Where a report goes. A command makes only the form that is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Screen,
    Text,
    Json,
}

/// From a running command to the front end.
pub enum Message {
    ChangeChoices(Box<dyn Fn(&mut Choices) + Send>),
    ChangeView(Box<dyn Fn(&mut ViewState) + Send>),
    /// What to tell the user if the command is dropped because they chose something else to compile.
    IfOutdated(String),
    /// A reload is to drop the command, and not to start it again.
    DoNotRepeat,
}

pub struct Context<'t> {
    pub task: &'t Task,
    pub choices: Choices,
    pub view: ViewState,
    pub output: Output,
    messages: Sender<Message>,
}

impl<'t> Context<'t> {
    pub fn new(task: &'t Task, state: State, output: Output, messages: Sender<Message>) -> Self {
        Self { task, choices: state.choices, view: state.view, output, messages }
    }

    /// One whose changes reach no front end.
    pub fn detached(task: &'t Task, state: State, output: Output) -> Self {
        Self::new(task, state, output, mpsc::channel().0)
    }

    pub fn target(&self) -> Target {
        self.choices.target()
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.choices.backend.engine
    }

    pub fn stage(&self) -> Stage {
        self.view.stage(&self.target())
    }

    /// The current TensorFlow function. For any other input, the error names the command.
    pub fn function(&self, command: &str) -> Result<FunctionRef> {
        Ok(self.choices.tensorflow(&format!("`:{command}`"))?.1)
    }

    /// The selected node of the current stage, which can take a compile.
    pub fn selection(&self) -> Result<Selected> {
        Ok(self.view.selection(self.task, &self.target(), self.stage())?)
    }

    pub fn change_choices(&mut self, change: impl Fn(&mut Choices) + Send + 'static) {
        let old = self.target();
        change(&mut self.choices);
        let new = self.target();
        if old != new {
            self.view.change_target(&old, &new);
        }
        self.send(Message::ChangeChoices(Box::new(change)));
    }

    pub fn change_backend(&mut self, change: impl FnOnce(&mut Backend)) {
        let backend = self.choices.backend_with(change);
        self.change_choices(move |choices| choices.backend = backend.clone());
    }

    pub fn change_view(&mut self, change: impl Fn(&mut ViewState) + Send + 'static) {
        change(&mut self.view);
        self.send(Message::ChangeView(Box::new(change)));
    }

    pub fn choose_stage(&mut self, stage: Stage) {
        self.change_view(move |view| view.chosen_stage = Some(stage));
    }

    pub fn if_outdated(&self, message: impl Into<String>) {
        self.send(Message::IfOutdated(message.into()));
    }

    pub fn do_not_repeat(&self) {
        self.send(Message::DoNotRepeat);
    }

    fn send(&self, message: Message) {
        if self.task.check().is_ok() {
            let _ = self.messages.send(message);
        }
    }

    /// How many rows a list may have, given how many it has in print.
    pub fn most_rows(&self, printed: usize) -> usize {
        if self.output == Output::Screen { ROWS_ON_SCREEN } else { printed }
    }

    pub fn pane_width(&self) -> usize {
        self.view.pane_width.unwrap_or(NARROW_PANE)
    }

    pub fn wording(&self) -> Wording {
        wording(self.engine().mode)
    }

    /// Such as `--dim batch=8` or `:dim batch=8`, in backquotes.
    pub fn option(&self, name: &'static str, argument: impl Into<String>) -> String {
        Suggestion::option(name, argument).worded(self.wording())
    }

    pub fn with_json<J: Serialize>(&self, body: Body, json: impl FnOnce() -> J) -> Result<Report> {
        let json = (self.output == Output::Json).then(|| serde_json::to_string(&json())).transpose()?;
        Ok(Report { json: json.map(Arc::new), ..body.into() })
    }

    pub fn note(&self, text: impl Into<String>, json: impl Serialize) -> Result<Report> {
        self.with_json(Body::Note(text.into()), || json)
    }

    pub fn report<J: Serialize>(&self, page: impl FnOnce() -> Page, json: impl FnOnce() -> J) -> Result<Report> {
        self.with_json(if self.output == Output::Json { Body::Nothing } else { Body::Page(Arc::new(page())) }, json)
    }

    /// For a result that the terminal UI shows in its panes, and that the other front ends print.
    pub fn in_pane_or(&self, printed: impl FnOnce() -> Result<Report>) -> Result<Report> {
        if self.output == Output::Screen { Ok(Body::InPane.into()) } else { printed() }
    }
}

/// Advice names commands where those are what the user types.
pub fn wording(mode: RunMode) -> Wording {
    if mode == RunMode::Interactive { Wording::Commands } else { Wording::Flags }
}

pub fn as_diagnostic(error: anyhow::Error) -> Diagnostic {
    error.downcast().unwrap_or_else(|other| format!("{other:#}").into())
}
