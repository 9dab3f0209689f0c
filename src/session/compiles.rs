//! Starts compiles when a stage needs one, and keeps their history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use tfx_compile::engine::{CPU, Installing};
use tfx_compile::{
    Compilation, Config, Device, Error, Expected, Goal, Input, Job, Plan, Progress, Signature, Timeline,
};
use tfx_shapes::Subgraph;

use super::runner::{Runner, Ticket};
use super::{Content, Made, Notice, Record, Session, Style};
use crate::event::Event;
use crate::stage::Stage;

pub struct Compiles {
    /// These two come before `runner`, so that they are cancelled before the runner is waited for.
    pub running: Option<Running>,
    pub inquiry: Option<Inquiry>,
    pub history: Vec<Record>,
    /// That of the TensorFlow which answered last, or else of the one that would.
    pub engine_version: Option<String>,
    pub(super) runner: Runner,
}

pub struct Inquiry {
    pub label: &'static str,
    pub activity: Activity,
    pub(super) ticket: Ticket,
}

pub struct Running {
    pub signature: Signature,
    pub activity: Activity,
    pub(super) function: usize,
    /// Whether it is at other sizes than the user's, and so only for the history.
    is_aside: bool,
    goal: Goal,
    device: Device,
    assumed: Vec<String>,
    caveats: Vec<String>,
    started: Instant,
    ticket: Ticket,
}

pub enum Activity {
    Starting,
    Installing(Installing),
    Compiling(Timeline),
    Running(tfx_compile::Latencies),
}

impl Compiles {
    pub fn new(config: Config, events: Sender<Event>) -> Self {
        let engine_version = config.search.best(&CPU).ok().flatten().and_then(|engine| engine.version);
        Self { running: None, inquiry: None, history: Vec::new(), engine_version, runner: Runner::new(config, events) }
    }

    /// The latest compile whose times count, with its place in the history.
    pub fn latest(&self) -> Option<(usize, &Record)> {
        let mut records = self.history.iter().enumerate();
        records.clone().rfind(|(_, record)| record.goal.is_timed()).or_else(|| records.next_back())
    }
}

impl Running {
    pub fn generation(&self) -> u64 {
        self.ticket.generation
    }
}

impl Session {
    /// The current function's compile, or `None` while it is on its way.
    pub fn compilation(&mut self, goal: Goal) -> Result<Option<Compilation>, Error> {
        if let Some(module) = self.stored().filter(|_| !self.is_compiled_here()).map(Compilation::stored) {
            return Ok(Some(self.made().compilations.entry(goal).or_insert(module).clone()));
        }
        let is_busy = self.is_loading()
            || self.compiles.running.as_ref().is_some_and(|running| running.function == self.function);
        match self.made().compilations.get(&goal).cloned() {
            None if !is_busy && self.made().failure.is_none() => self.compile(goal, false),
            None if !is_busy => {}
            finished => return Ok(finished),
        }
        self.made().failure.clone().map_or(Ok(None), Err)
    }

    /// Like [`Session::compilation`], for reading its files. The cache is disposable, so they may have to be made again.
    pub fn dumped(&mut self, goal: Goal) -> Result<Option<Compilation>, Error> {
        let is_lost = |compilation: &Compilation| compilation.dump.folder().is_some_and(|folder| !folder.exists());
        if self.is_compiled_here() && self.made().compilations.get(&goal).is_some_and(is_lost) {
            self.made().compilations.remove(&goal);
            self.made().steps.take_if(|_| goal == Goal::Passes);
        }
        self.compilation(goal)
    }

    /// For a front end that is about to wait for the user.
    pub fn prewarm(&mut self) {
        let expected = (self.style == Style::Interactive && self.is_compiled_here()).then(|| Expected {
            is_tensorflow: self.dump.is_none(),
            device: self.device(),
            xla_flags: self.xla_flags.clone(),
        });
        self.compiles.runner.expect(expected);
    }

    /// Replaces whatever is running.
    pub fn compile(&mut self, goal: Goal, bypass_cache: bool) {
        self.compiles.running = None;
        self.made().compilations.remove(&goal);
        self.made().failure = self.cut().cloned().and_then(|cut| self.start(&cut, goal, bypass_cache, false)).err();
    }

    /// Compiles at these sizes, and leaves the user's own as they are. Gives the generation of its record.
    pub fn compile_aside(&mut self, goal: Goal, sizes: &BTreeMap<String, i64>) -> Result<u64, Error> {
        let dims = self.dims.clone().into_iter().chain(sizes.clone()).collect();
        let cut = self
            .cut_under(self.function, &self.settings(), &dims)
            .map_err(|message| Error::BadInput(message.into()))?;
        self.compiles.running = None;
        self.start(&cut, goal, false, true)
    }

    /// A plain compile of the current function.
    pub fn job(&self) -> Result<Job, Error> {
        self.job_of(self.cut()?)
    }

    fn job_of(&self, cut: &Subgraph) -> Result<Job, Error> {
        Ok(self.job_from(match self.stored() {
            Some(module) => Input::Module(module.clone()),
            None => Input::Plan(Arc::new(Plan::new(&self.model, self.function(), cut)?)),
        }))
    }

    pub(super) fn job_from(&self, input: Input) -> Job {
        Job {
            input,
            device: self.device(),
            goal: Goal::Compiled,
            xla_flags: self.xla_flags.clone(),
            bypass_cache: false,
        }
    }

    fn start(&mut self, cut: &Subgraph, goal: Goal, bypass_cache: bool, is_aside: bool) -> Result<u64, Error> {
        let started = Instant::now();
        let job = Job { goal, bypass_cache, ..self.job_of(cut)? };
        let (signature, assumed, mut caveats) = match &job.input {
            Input::Plan(plan) => (
                plan.signature.clone(),
                plan.assumed.clone(),
                plan.caveats.iter().map(|text| self.phrase(&text.to_string())).collect(),
            ),
            Input::Module(module) => {
                (Signature { function: module.name.clone(), arguments: Vec::new() }, Vec::new(), Vec::new())
            }
        };
        caveats.extend(job.device.caveat().filter(|_| goal != Goal::Lowered).map(String::from));
        let ticket = self.compiles.runner.start(move |compiler, watcher| Some(compiler.run(&job, watcher)));
        let generation = ticket.generation;
        self.compiles.running = Some(Running {
            signature,
            activity: Activity::Starting,
            function: self.function,
            is_aside,
            goal,
            device: self.device(),
            assumed,
            caveats,
            started,
            ticket,
        });
        Ok(generation)
    }

    /// Lets the next look at a stage compile again, unless XLA would only refuse again.
    pub fn allow_retry(&mut self) {
        self.made().failure.take_if(|failure| !matches!(failure, Error::Refused { .. }));
    }

    /// Tells whether the engine was at work.
    pub fn cancel(&mut self) -> bool {
        let generation = self.compiles.running.as_ref().map(|running| running.ticket.generation);
        let compile = generation.and_then(|generation| self.on_compiled(generation, Err(Error::Cancelled)));
        self.cancels += 1;
        self.compiles.inquiry.take().is_some() || compile.is_some()
    }

    pub(super) fn on_progress(&mut self, generation: u64, progress: Progress) {
        if let Some(inquiry) = self.compiles.inquiry.as_mut().filter(|inquiry| inquiry.ticket.generation == generation)
        {
            inquiry.activity = match progress {
                Progress::Installing(step) => Activity::Installing(step),
                Progress::Calls(latencies) => Activity::Running(latencies),
                _ => Activity::Starting,
            };
            return;
        }
        let Some(running) = self.compiles.running.as_mut().filter(|running| running.ticket.generation == generation)
        else {
            return;
        };
        match progress {
            Progress::Installing(installing) => running.activity = Activity::Installing(installing),
            Progress::Timing(timeline) => running.activity = Activity::Compiling(timeline),
            Progress::Engine(version) => self.compiles.engine_version = Some(version),
            Progress::Calls(_) => {}
            Progress::Lowered(_) if running.is_aside => {}
            Progress::Lowered(text) => {
                self.work
                    .entry(running.function)
                    .or_default()
                    .made
                    .stages
                    .insert(Stage::Hlo, Arc::new(Content::hlo(text)));
            }
        }
    }

    pub(super) fn on_compiled(&mut self, generation: u64, outcome: Result<Compilation, Error>) -> Option<Notice> {
        let Running { signature, function, is_aside, goal, device, assumed, mut caveats, started, .. } =
            self.compiles.running.take_if(|running| running.ticket.generation == generation)?;
        let made = if is_aside { &mut Made::default() } else { &mut self.work.entry(function).or_default().made };
        match &outcome {
            Ok(compilation) => {
                made.compilations.insert(goal, compilation.clone());
                caveats.extend(compilation.unkept.clone());
                if compilation.engine_title == CPU.title {
                    self.compiles.engine_version = Some(compilation.engine_version.clone());
                }
            }
            Err(error) => made.failure = Some(error.clone()),
        }
        if let Err(Error::ModelChanged) = outcome {
            self.reload();
            return None;
        }
        let last = self.compiles.history.iter().rfind(|record| record.signature.function == signature.function);
        self.compiles.history.push(Record {
            generation,
            function: self.model.functions[function].name.clone(),
            changes: last
                .filter(|last| goal.is_timed() && last.device == device)
                .map(|last| signature.changes_from(&last.signature)),
            signature,
            goal,
            device,
            assumed,
            caveats,
            waited_micros: started.elapsed().as_micros() as u64,
            outcome,
            footprint: Default::default(),
        });
        Some(Notice::Compiled)
    }
}
