//! Takes a job from the cache, or through a worker.

mod engine_tasks;
mod plugins;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use blake3::{Hash, Hasher};

pub use self::workers::Expected;
use crate::engine::{CPU, Engine, Package, Search};
use crate::request::Program;
use crate::run::Run;
use crate::worker::{Setup, Worker};
use crate::{Cache, Compilation, Device, Error, Goal, Input, Job, Plan, Progress, TaskContext, digest};

/// Changes when an entry of the cache is to hold something else.
const CACHE_FORMAT: &str = "4";

#[derive(Clone, Debug)]
pub struct Config {
    /// The binary that serves as the worker.
    pub program: PathBuf,
    pub search: Search,
    pub op_libraries: Vec<PathBuf>,
    pub cache: Option<Cache>,
    pub offline: bool,
    /// Has a new worker compile a small function, so that no compile is charged for XLA's own start.
    pub warms_up: bool,
    pub timeout: Option<Duration>,
}

pub struct Compiler {
    config: Config,
    /// The one that was used last comes last.
    idle: Vec<Worker>,
}

impl Compiler {
    pub fn new(config: Config) -> Self {
        Self { config, idle: Vec::new() }
    }

    pub fn run(&mut self, job: &Job, context: TaskContext) -> Result<Compilation, Error> {
        let compilation = self.find_or_compile(job, context)?;
        // XLA itself dumps into the worker's folder.
        let flags = job.xla_flags.split_whitespace();
        if let Some(folder) = flags.filter_map(|flag| flag.strip_prefix("--xla_dump_to=")).next_back() {
            let folder = folder.trim_matches(['"', '\'']);
            compilation.dump.copy_to(Path::new(folder)).map_err(Error::io(format!("copy the dump to {folder}")))?;
        }
        Ok(compilation)
    }

    fn find_or_compile(&mut self, job: &Job, context: TaskContext) -> Result<Compilation, Error> {
        match &job.input {
            Input::Plan(plan) if job.device == Device::Cpu || job.goal == Goal::Lowered => {
                self.through_tensorflow(job, plan, context)
            }
            _ => self.through_plugin(job, context),
        }
    }

    fn through_tensorflow(&mut self, job: &Job, plan: &Plan, mut context: TaskContext) -> Result<Compilation, Error> {
        let engine = self.engine(&CPU, &mut context)?;
        let mut run = Run::new(context, job.goal, self.config.timeout);
        let content = self.config.cache.as_ref().map(|_| digest::of(plan)).transpose()?;
        let setup_for = |goal| self.tensorflow_setup(&engine, &job.xla_flags, goal);
        let key_for = |goal| Some(key(&setup_for(goal), goal, &[content?.as_bytes(), host_cpu().as_bytes()]));
        let goals = if job.goal == Goal::Lowered { &[Goal::Compiled, Goal::Lowered][..] } else { &[job.goal] };
        if let Some(hit) = goals.iter().find_map(|&goal| self.find(job, goal, &key_for(goal)?)) {
            return Ok(hit);
        }
        let (key, program) = (key_for(job.goal), Program::of(plan)?);
        let setup = Setup { graph_dumps: program.graph_dumps(), ..setup_for(job.goal) };
        let mut worker = self.worker(setup, &mut run)?;
        let outcome = run.compile(&mut worker, plan, program);
        let compilation = Compilation {
            device: Device::Cpu.to_string(),
            engine_title: CPU.title.into(),
            engine_version: worker.version.clone(),
            ..Compilation::default()
        };
        self.finish(job, compilation, outcome, run, worker, key)
    }

    fn find(&self, job: &Job, goal: Goal, key: &Hash) -> Option<Compilation> {
        self.config.cache.as_ref().filter(|_| !job.bypass_cache)?.find(key, |folder| Compilation::read(folder, goal))
    }

    /// Keeps the dump, and the worker if it can serve again.
    fn finish(
        &mut self,
        job: &Job,
        mut compilation: Compilation,
        outcome: Result<(), Error>,
        run: Run,
        worker: Worker,
        key: Option<Hash>,
    ) -> Result<Compilation, Error> {
        compilation.timeline = run.recorder.finish(SystemTime::now());
        let kept = match outcome {
            Ok(()) => {
                let place = self.config.cache.as_ref().zip(key.as_ref());
                place.iter().filter(|_| job.bypass_cache).for_each(|(cache, key)| cache.remove(key));
                compilation.keep(&worker.scratch.dump(), job.goal, place)
            }
            refused @ Err(Error::Refused { .. }) => refused,
            Err(error) => return Err(error),
        };
        // A worker that was left mid-compile is dropped, which kills it.
        if !job.goal.stops_early() {
            self.release(worker);
        }
        kept.map(|()| compilation)
    }

    fn tensorflow_setup(&self, engine: &Engine, flags: &str, goal: Goal) -> Setup {
        // Older engines write their LLVM IR unasked, and end at this flag.
        let ir = if goal == Goal::Passes && engine.minor() >= Some(22) { " --xla_dump_emitter_re=llvm" } else { "" };
        Setup {
            library: engine.library.clone(),
            identity: engine.identity(&self.config.op_libraries),
            op_libraries: self.config.op_libraries.clone(),
            xla_flags: goal.xla_flags(flags) + ir,
            ..Setup::default()
        }
    }

    /// Installs one if there is none.
    fn engine(&self, package: &Package, TaskContext { cancelled, report }: &mut TaskContext) -> Result<Engine, Error> {
        let name = package.name;
        match (self.config.search.best(package)?, package.terms) {
            (Some(engine), _) => Ok(engine),
            (None, Some(terms)) => Err(Error::NoEngine(format!(
                "there is no {name} engine. `tfx engine install {name}` fetches it. {terms}"
            ))),
            (None, None) if self.config.offline => Err(Error::NoEngine(format!(
                "there is no engine, and --offline forbids fetching one. Run `tfx engine install{}` when online, or name a library with `--engine` or `--plugin`",
                if name == CPU.name { String::new() } else { format!(" {name}") }
            ))),
            (None, None) => self.config.search.store.install(package, &mut |progress| {
                report(Progress::Installing(progress));
                if cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
            }),
        }
    }
}

/// `program` is what is compiled, and for which hardware.
fn key(setup: &Setup, goal: Goal, program: &[&[u8]]) -> Hash {
    let (mut hasher, theirs) = (Hasher::new(), env::var("TF_XLA_FLAGS").unwrap_or_default());
    let settings = [CACHE_FORMAT, &setup.identity, &setup.xla_flags, &theirs].map(str::as_bytes);
    settings.iter().chain(program).for_each(|part| digest::add(&mut hasher, part));
    hasher.update(&[goal as u8]).finalize()
}

/// XLA compiles for the host's instruction set, and splits work by its number of cores.
fn host_cpu() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let first = info.lines().take_while(|line| !line.is_empty());
    let lines = first
        .filter(|line| ["model name", "flags", "Features", "CPU part"].iter().any(|field| line.starts_with(field)));
    format!("{} {:?}", lines.collect::<String>(), std::thread::available_parallelism().ok())
}
