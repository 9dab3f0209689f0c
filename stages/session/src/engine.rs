//! The compiler, which tasks take turns at, and the history of its compiles.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use tfx_compile::engine::{CPU, Installing};
use tfx_compile::{Compiler, Config, Error, Expected, Latencies, Progress, TaskContext, Timeline};
use tfx_ir::Diagnostic;

use crate::record::Record;
use crate::store::{Fingerprint, Result, Task};
use crate::update::{SendUpdate, Update};

/// How often a task that waits for its turn looks whether it is cancelled.
const TURN_POLL: Duration = Duration::from_millis(15);

/// How long the end of a session waits for a cancelled job. A worker that is left behind ends by itself.
const CLOSING_TIME: Duration = Duration::from_millis(500);

/// How tfx is being driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    Interactive,
    Script,
    /// One command, so that nothing is worth doing beyond it.
    OneShot,
}

pub struct Engine {
    pub mode: RunMode,
    /// `None` once the session is closed.
    compiler: Mutex<Option<Compiler>>,
    state: Mutex<State>,
    pub(crate) send: SendUpdate,
}

/// A session has one engine, so it adds nothing to a key that holds it.
impl Hash for Engine {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Default)]
struct State {
    version: Option<String>,
    running: Option<Running>,
    /// Those that wait for their turn count too.
    compiles: usize,
    /// The text of `hlo` while the rest of its compile goes on, with the fingerprint of that compile's key.
    lowered: Option<(Fingerprint, Arc<String>)>,
    history: Vec<Arc<Record>>,
    /// What the idle workers were last started for.
    prewarmed: Option<Expected>,
}

/// The job that has the engine.
#[derive(Clone)]
pub struct Running {
    /// Set if the job is a compile.
    pub signature: Option<Arc<str>>,
    pub activity: Activity,
}

#[derive(Clone)]
pub enum Activity {
    Starting,
    Installing(Installing),
    Compiling(Timeline),
    Calling(Latencies),
}

impl Engine {
    pub fn new(config: Config, mode: RunMode, send: impl Fn(Update) + Send + Sync + 'static) -> Arc<Self> {
        let version = config.search.best(&CPU).ok().flatten().and_then(|engine| engine.version);
        Arc::new(Self {
            mode,
            compiler: Mutex::new(Some(Compiler::new(config))),
            state: Mutex::new(State { version, ..State::default() }),
            send: Arc::new(send),
        })
    }

    /// That of the TensorFlow which answered last, or else of the one that would.
    pub fn version(&self) -> Option<String> {
        self.state.lock().version.clone()
    }

    pub fn running(&self) -> Option<Running> {
        self.state.lock().running.clone()
    }

    pub fn is_compiling(&self) -> bool {
        self.state.lock().compiles > 0
    }

    pub fn history(&self) -> Vec<Arc<Record>> {
        self.state.lock().history.clone()
    }

    /// The latest compile whose times count, with its place in the history.
    pub fn latest(&self) -> Option<(usize, Arc<Record>)> {
        let history = &self.state.lock().history;
        let timed = history.iter().rposition(|record| record.goal.is_timed());
        let index = timed.or(history.len().checked_sub(1))?;
        Some((index, history[index].clone()))
    }

    /// Waits for the compiler to be free, and gives it to a job that is no compile.
    pub fn ask<T>(
        &self,
        task: &Task,
        job: impl FnOnce(&mut Compiler, TaskContext) -> std::result::Result<T, Error>,
    ) -> Result<T> {
        Ok(self.take_turn(task, None, job)??)
    }

    /// For a compile, `compile` has the fingerprint of its key and its signature.
    pub(crate) fn take_turn<T>(
        &self,
        task: &Task,
        compile: Option<(Fingerprint, String)>,
        job: impl FnOnce(&mut Compiler, TaskContext) -> T,
    ) -> Result<T> {
        let (key, signature) = compile.unzip();
        let compiles = usize::from(key.is_some());
        self.state.lock().compiles += compiles;
        let outcome = task.externally(|| {
            let mut compiler = loop {
                let turn = self.compiler.try_lock_for(TURN_POLL);
                task.check()?;
                if let Some(compiler) = turn {
                    break compiler;
                }
            };
            let compiler = compiler.as_mut().ok_or_else(Diagnostic::cancelled)?;
            self.set_running(
                task,
                Some(Running { signature: signature.map(Into::into), activity: Activity::Starting }),
            );
            let report = &mut |progress| {
                self.note(progress, key);
                task.announce();
            };
            let value = job(compiler, TaskContext { cancelled: task.cancelled(), report });
            self.set_running(task, None);
            Ok(value)
        });
        self.state.lock().compiles -= compiles;
        outcome
    }

    fn set_running(&self, task: &Task, running: Option<Running>) {
        let mut state = self.state.lock();
        state.running = running;
        state.lowered = None;
        state.prewarmed = None;
        drop(state);
        task.announce();
    }

    fn note(&self, progress: Progress, compile: Option<Fingerprint>) {
        let mut state = self.state.lock();
        let activity = match progress {
            Progress::Installing(installing) => Activity::Installing(installing),
            Progress::Timing(timeline) if compile.is_some() => Activity::Compiling(timeline),
            Progress::Timing(_) => Activity::Starting,
            Progress::Calls(latencies) => Activity::Calling(latencies),
            Progress::Engine(version) => return state.version = Some(version),
            Progress::Lowered(text) => return state.lowered = compile.map(|key| (key, Arc::new(text))),
        };
        if let Some(running) = &mut state.running {
            running.activity = activity;
        }
    }

    pub(crate) fn lowered_text(&self, compile: Fingerprint) -> Option<Arc<String>> {
        self.state.lock().lowered.clone().filter(|(key, _)| *key == compile).map(|(_, text)| text)
    }

    pub(crate) fn add_to_history(&self, record: Arc<Record>) {
        let mut state = self.state.lock();
        if let Some(compilation) = record.compilation().filter(|compilation| compilation.engine_title == CPU.title) {
            state.version = Some(compilation.engine_version.clone());
        }
        state.history.push(record.clone());
        (self.send)(Update::CompileEnded(record));
    }

    /// Starts the workers for the likely next compile in the background, unless the engine is busy or has them.
    pub(crate) fn prewarm(self: &Arc<Self>, expected: Expected) {
        let mut state = self.state.lock();
        if state.running.is_some() || state.prewarmed.as_ref() == Some(&expected) {
            return;
        }
        state.prewarmed = Some(expected.clone());
        let engine = self.clone();
        thread::spawn(move || {
            if let Some(compiler) = engine.compiler.lock().as_mut() {
                compiler.prewarm(&expected);
            }
        });
    }

    /// Ends the workers, and removes their files.
    pub fn close(&self) {
        if let Some(mut compiler) = self.compiler.try_lock_for(CLOSING_TIME) {
            *compiler = None;
        }
    }
}
