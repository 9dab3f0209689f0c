//! What each front end starts from: its events, the store, the engine, and the task that opens the input.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use tfx_record::{Extras, Live, Program};
use tfx_session::{Backend, Choices, Engine, Handle, Opened, Origin, RunMode, Store, Task, Update};

use crate::cli::TargetOptions;
use crate::commands::context::{Context, Output, State, as_diagnostic};
use crate::commands::line;
use crate::event::{Event, Events};
use crate::preferences;
use crate::view_state::ViewState;

const FIRST_MODULE_POLL: Duration = Duration::from_millis(40);

/// Dropping this cancels all tasks and ends the workers.
pub struct Startup {
    pub events: Events,
    pub(crate) store: Store,
    pub(crate) engine: Arc<Engine>,
    pub origin: Origin,
    pub(crate) options: TargetOptions,
    /// Whether it is to watch a folder that is still empty.
    pub(crate) awaits_first_module: bool,
    watch: bool,
}

/// What the command line names.
pub enum Subject {
    Origin(Origin),
    Program(Program),
}

impl Subject {
    /// `--` also just ends the options, so one word after it that names a file which is no program is a path.
    pub fn of(path: Option<&Path>, words: &[OsString], extras: Extras) -> Result<Self> {
        let lone = words.first().map(Path::new).filter(|_| words.len() == 1);
        Ok(match path.or(lone.filter(|path| *path == Path::new("-") || path.exists() && !is_program(path))) {
            Some(path) => Self::Origin(Origin::of(path)),
            None => Self::Program(Program::new(words, extras)?),
        })
    }
}

/// By its first bytes, since on some file systems every file is marked as executable.
fn is_program(path: &Path) -> bool {
    let mut head = [0; 4];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok();
    is_read && (head.starts_with(b"#!") || head == *b"\x7fELF") || path.extension().is_some_and(|kind| kind == "py")
}

impl Startup {
    pub fn new(options: &TargetOptions, subject: Subject, mode: RunMode, watch: bool) -> Result<Self> {
        let config = options.compile_config(mode)?;
        let origin = match subject {
            Subject::Origin(origin) => origin,
            Subject::Program(program) => Origin::Command(Live::start(program, watch)?),
        };
        ensure!(!watch || origin.can_reload(), "{origin} cannot be watched");
        let events = Events::default();
        let (for_store, for_engine) = (events.sender(), events.sender());
        let send_update = move |update| drop(for_engine.send(Event::Session(update)));
        Ok(Self {
            store: Store::new(move || drop(for_store.send(Event::Session(Update::Progress)))),
            engine: Engine::new(config, mode, send_update),
            awaits_first_module: watch && fs::read_dir(origin.path()).is_ok_and(|mut entries| entries.next().is_none()),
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
    pub(crate) fn open(&self, output: Output) -> Handle<State> {
        // On the screen, a program that has compiled nothing can be run again.
        let is_patient = self.awaits_first_module || self.origin.live().is_some() && output == Output::Screen;
        let watch = self.watch;
        let (origin, options) = (self.origin.clone(), self.options.clone());
        let mut backend = Backend::new(self.engine.clone(), preferences::get().device.clone());
        backend.quantize = options.quantize;
        self.store.spawn(self.opening_label(), move |task| {
            let read_options = options.read_options().map_err(as_diagnostic)?;
            let opened = loop {
                match Opened::read(task, &origin, &read_options) {
                    Err(_) if is_patient => thread::sleep(FIRST_MODULE_POLL),
                    outcome => break outcome?,
                }
                task.check()?;
            };
            let mut choices = Choices::new(opened, backend);
            if options.function.is_none() {
                choices = choices.on_first_unit(task)?;
            }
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
        self.origin.live().inspect(|live| live.close());
    }
}
