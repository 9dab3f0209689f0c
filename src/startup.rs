//! What each front end starts from: its events, the store, the engine, and the task that opens the input.

use std::fs;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use tfx_session::{Backend, Choices, Engine, Handle, Opened, Origin, RunMode, Store, Task, Update};

use crate::cli::TargetOptions;
use crate::commands::context::{Context, Output, State, as_diagnostic};
use crate::commands::line;
use crate::event::{Event, Events};
use crate::preferences;
use crate::view_state::ViewState;

const FIRST_MODULE_POLL: Duration = Duration::from_millis(200);

/// Dropping this cancels all tasks and ends the workers.
pub struct Startup {
    pub events: Events,
    pub(crate) store: Store,
    pub(crate) engine: Arc<Engine>,
    pub(crate) origin: Origin,
    pub(crate) options: TargetOptions,
    /// Whether it is to watch a folder that is still empty.
    pub(crate) awaits_first_module: bool,
    watch: bool,
}

impl Startup {
    pub fn new(options: &TargetOptions, mode: RunMode, watch: bool) -> Result<Self> {
        let origin = Origin::of(&options.path);
        ensure!(!watch || origin.can_reload(), "{origin} cannot be watched");
        let events = Events::default();
        let (for_store, for_engine) = (events.sender(), events.sender());
        let send_update = move |update| drop(for_engine.send(Event::Session(update)));
        Ok(Self {
            store: Store::new(move || drop(for_store.send(Event::Session(Update::Progress)))),
            engine: Engine::new(options.compile_config(mode)?, mode, send_update),
            awaits_first_module: watch && fs::read_dir(&options.path).is_ok_and(|mut entries| entries.next().is_none()),
            options: options.clone(),
            events,
            origin,
            watch,
        })
    }

    pub(crate) fn opening_label(&self) -> String {
        match self.awaits_first_module {
            true => format!("waiting for a first module in {}", self.origin),
            false => format!("opening {}", self.origin),
        }
    }

    /// Starts to read the input, and to run the commands that the options stand for.
    pub(crate) fn open(&self) -> Handle<State> {
        let Self { awaits_first_module, watch, .. } = *self;
        let (origin, options) = (self.origin.clone(), self.options.clone());
        let backend = Backend::new(self.engine.clone(), preferences::get().device.clone());
        self.store.spawn(self.opening_label(), move |task| {
            let read_options = options.read_options().map_err(as_diagnostic)?;
            let opened = loop {
                match Opened::read(task, &origin, &read_options) {
                    Err(_) if awaits_first_module => thread::sleep(FIRST_MODULE_POLL),
                    outcome => break outcome?,
                }
                task.check()?;
            };
            let mut choices = Choices::new(opened, backend);
            choices.is_watching = watch;
            choices.min_cluster_size = options.min_cluster_size;
            apply_options(task, choices, &options).map_err(as_diagnostic)
        })
    }
}

fn apply_options(task: &Task, choices: Choices, options: &TargetOptions) -> Result<State> {
    let mut context = Context::detached(task, State { choices, view: ViewState::default() }, Output::Text);
    for (command, arguments) in options.as_commands() {
        line::call(&mut context, command, &arguments)?;
    }
    Ok(State { choices: context.choices, view: context.view })
}

impl Drop for Startup {
    fn drop(&mut self) {
        self.store.interrupt_all(None);
        self.engine.close();
    }
}
