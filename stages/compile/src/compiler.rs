//! Takes a job from the cache, or through a worker.

mod conversions;
mod engine_tasks;
mod grappler;
mod litert;
mod notes;
mod plugins;
mod profiling;
mod workers;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use blake3::{Hash, Hasher};

pub use self::litert::{LiteProfile, XnnpackCounts};
pub use self::profiling::Profiled;
pub use self::workers::Expected;
use crate::engine::{CPU, Engine, Package, Search};
use crate::flags::{self, Flags};
use crate::request::Program;
use crate::run::Run;
use crate::scratch::Scratch;
use crate::worker::{Setup, Worker};
use crate::{Cache, Compilation, Device, Error, Goal, Input, Job, Plan, Progress, TaskContext, digest};

/// Changes when an entry of the cache is to hold something else.
const CACHE_FORMAT: &str = "6";

/// Added to the flags of a worker that times runs.
const NO_DUMP: &str = " --xla_dump_hlo_module_re=^$";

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

/// Dropping it ends its workers, and removes the dumps of the compiles that are in no cache.
pub struct Compiler {
    config: Config,
    /// The one that was used last comes last.
    idle: Vec<Worker>,
    /// The folders of the dumps that are in no cache.
    uncached: Vec<Scratch>,
}

// Front ends run it on a thread of its own.
const _: () = {
    const fn is_send<T: Send>() {}
    is_send::<Compiler>();
};

/// A compile that a worker is done with, whose dump is still in the worker's folder.
struct Attempt<'a> {
    run: Run<'a>,
    worker: Worker,
    outcome: Result<(), Error>,
    engine_title: &'static str,
    engine_version: String,
}

impl Compiler {
    pub fn new(config: Config) -> Self {
        Self { config, idle: Vec::new(), uncached: Vec::new() }
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.config.cache.as_ref()
    }

    pub fn run(&mut self, job: &Job, mut context: TaskContext) -> Result<Compilation, Error> {
        let mut compilation = self.compile(job, context.reborrow())?;
        if job.goal == Goal::Compiled {
            compilation.notes.extend(self.unknown_passes(job, context));
            compilation.notes.extend(notes::sorts_without_cub(job, &compilation.dump));
        }
        // XLA itself dumps into the worker's folder.
        if let Some(folder) = Flags::parse(&job.xla_flags).values("--xla_dump_to").next_back() {
            compilation.dump.copy_to(Path::new(folder)).map_err(Error::io(format!("copy the dump to {folder}")))?;
        }
        Ok(compilation)
    }

    fn compile(&mut self, job: &Job, context: TaskContext) -> Result<Compilation, Error> {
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
        // A card's flags are for its plugin, and TensorFlow would end at one that it does not know.
        let flags = if job.device == Device::Cpu { job.xla_flags.as_str() } else { "" };
        let mut keys = Vec::new();
        if self.config.cache.is_some() {
            let content = digest::of(plan)?;
            // A whole compile has all that a lowering has.
            let goals = if job.goal == Goal::Lowered { &[Goal::Compiled, Goal::Lowered][..] } else { &[job.goal] };
            for &goal in goals {
                let setup = self.tensorflow_setup(&engine, flags, goal);
                keys.push((goal, key(&setup, goal, &[content.as_bytes(), host_cpu().as_bytes()])));
            }
        }
        self.find_or_compile(job, &Device::Cpu, &keys, |compiler| {
            let program = Program::of(plan);
            let setup = compiler.tensorflow_setup(&engine, flags, job.goal);
            let mut worker = compiler
                .worker(Setup { graph_dumps: program.graph_dumps(), stops_calls: plan.as_call, ..setup }, &mut run)?;
            let outcome = run.compile(&mut worker, plan, program);
            Ok(Attempt { engine_title: CPU.title, engine_version: worker.version.clone(), run, worker, outcome })
        })
    }

    /// Takes the first of `keys` that the cache has. Else it compiles, and keeps the dump under the key of the job's goal.
    fn find_or_compile<'a>(
        &mut self,
        job: &Job,
        device: &Device,
        keys: &[(Goal, Hash)],
        compile: impl FnOnce(&mut Self) -> Result<Attempt<'a>, Error>,
    ) -> Result<Compilation, Error> {
        let device = device.to_string();
        if !job.bypass_cache
            && let Some(cache) = &self.config.cache
            && let Some(hit) =
                keys.iter().find_map(|(goal, key)| cache.find(key, |folder| Compilation::read(folder, *goal)))
        {
            // Cards of different names can have one description.
            return Ok(Compilation { device, ..hit });
        }

        let Attempt { run, worker, outcome, engine_title, engine_version } = compile(self)?;
        let timeline = run.recorder.finish(SystemTime::now());
        // After each alarm, a process waits twice as long before it raises another.
        let is_spent = job.goal.stops_early() || !timeline.alarms.is_empty();
        let compilation = Compilation {
            device,
            engine_title: engine_title.into(),
            engine_version,
            timeline,
            ..Compilation::default()
        };
        let key = keys.iter().find(|(goal, _)| *goal == job.goal).map(|(_, key)| key);
        let kept = match outcome {
            Ok(()) => self.keep(job, compilation, &worker.scratch.dump(), key),
            Err(refusal @ Error::Refused { .. }) => Err(refusal),
            Err(error) => return Err(error),
        };
        // A worker that was left mid-compile is dropped, which kills it.
        if !is_spent {
            self.release(worker);
        }
        kept
    }

    fn keep(
        &mut self,
        job: &Job,
        mut compilation: Compilation,
        dump: &Path,
        key: Option<&Hash>,
    ) -> Result<Compilation, Error> {
        let place = self.config.cache.as_ref().zip(key);
        if job.bypass_cache
            && let Some((cache, key)) = place
        {
            cache.remove(key);
        }
        self.uncached.extend(compilation.keep(dump, job.goal, place)?);
        Ok(compilation)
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

    fn engine(&self, package: &Package, context: &mut TaskContext) -> Result<Engine, Error> {
        self.engine_where(package, Engine::is_usable, context)
    }

    /// The first that will do. Installs one if there is none.
    fn engine_where(
        &self,
        package: &Package,
        will_do: fn(&Engine) -> bool,
        TaskContext { cancelled, report }: &mut TaskContext,
    ) -> Result<Engine, Error> {
        flags::check_environment()?;
        let name = package.name;
        match (self.config.search.all(package)?.into_iter().find(will_do), package.terms) {
            (Some(engine), _) => Ok(engine),
            (None, Some(terms)) => Err(Error::NoEngine(format!(
                "there is no {name} engine. `tfx engine install {name}` fetches it. {terms}"
            ))),
            (None, None) if self.config.offline => Err(Error::NoEngine(format!(
                "there is no engine, and --offline forbids fetching one. Run `tfx engine install{}` when online{}",
                if name == CPU.name { String::new() } else { format!(" {name}") },
                package.other_way()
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
    let mut hasher = Hasher::new();
    let theirs = flags::for_tensorflow();
    let settings = [CACHE_FORMAT, &setup.identity, &setup.xla_flags, &theirs].map(str::as_bytes);
    for part in settings.iter().chain(program) {
        digest::add(&mut hasher, part);
    }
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
