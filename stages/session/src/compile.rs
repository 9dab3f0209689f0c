//! Compiles a target, through the engine and its cache.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tfx_compile::{Device, Goal, Input, Job, ModulePlan, Plan, Signature, Source};
use tfx_ir::{Diagnostic, Kind};

use crate::analysis::{GivenSubgraphOf, SubgraphOf};
use crate::dumped::{DumpedModuleRef, Given};
use crate::engine::Engine;
use crate::record::{Compiled, Record};
use crate::store::{Fingerprint, Key, Result, Task};
use crate::target::{FunctionRef, Program, Target};
use crate::update::Update;

/// Gives the record of a compile that succeeded or was refused. Any other end is an error.
#[derive(Clone)]
pub struct Compile {
    pub target: Target,
    pub goal: Goal,
    pub bypass_cache: bool,
}

/// The result is the same with the cache and without it.
impl Hash for Compile {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.target, self.goal).hash(hasher);
    }
}

impl Compile {
    pub fn new(target: &Target, goal: Goal) -> Self {
        Self { target: target.clone(), goal, bypass_cache: false }
    }

    fn job(&self, task: &Task) -> Result<Job> {
        let input = match &self.target.program {
            Program::Module(module) => {
                let plan = module_plan(task, self.target.engine(), &module.as_keyed(), self.target.backend.device())?;
                Input::Module(Arc::new(plan))
            }
            Program::Function(function) => Input::Plan(Arc::new(plan_of(task, function)?)),
            Program::Subgraph(_) => return Err(not_for_xla()),
        };
        Ok(Job {
            input,
            device: self.target.backend.device().clone(),
            goal: self.goal,
            xla_flags: self.target.backend.xla_flags.clone(),
            bypass_cache: self.bypass_cache,
        })
    }

    fn record(&self, job: &Job, outcome: Result<Compiled>, started: Instant) -> Record {
        let signature = signature_of(job);
        let (assumed, mut caveats) = match &job.input {
            Input::Plan(plan) => (plan.assumed.clone(), plan.caveats.clone()),
            Input::Module(plan) => (plan.assumed(), plan.caveats.clone()),
        };
        caveats.extend(job.device.caveat().filter(|_| self.goal != Goal::Lowered).map(Diagnostic::from));
        caveats
            .extend(outcome.iter().flat_map(|compiled| &compiled.compilation.notes).map(|note| note.as_str().into()));
        let history = self.target.engine().history();
        let last = history.iter().rfind(|record| record.signature.function == signature.function);
        let last = last.filter(|last| self.goal.is_timed() && last.device == job.device);
        Record {
            unit: self.target.name().into(),
            is_tensorflow: self.target.function().is_some(),
            changes: last.map(|last| signature.changes_from(&last.signature)),
            signature,
            goal: self.goal,
            device: job.device.clone(),
            assumed,
            is_partial: matches!(&job.input, Input::Plan(plan) if plan.is_partial()),
            has_guesses: matches!(&job.input, Input::Plan(plan) if plan.has_guesses()),
            caveats,
            waited_micros: started.elapsed().as_micros() as u64,
            outcome,
            footprint: OnceLock::new(),
        }
    }
}

pub fn not_for_xla() -> Diagnostic {
    Diagnostic::from("XLA does not compile a TensorFlow Lite model")
        .with_hint("Open the model that it was converted from".into())
}

/// What TensorFlow is given to compile a function.
pub fn plan_of(task: &Task, function: &FunctionRef) -> Result<Plan> {
    let subgraph = task.need(&SubgraphOf(function.clone()))?;
    Ok(Plan::new(function.model.shared(), function.function(), &subgraph)?)
}

/// The same for a stage that XLA has no part in, and which so has the whole function.
pub(crate) fn given_plan_of(task: &Task, function: &FunctionRef) -> Result<Plan> {
    let subgraph = task.need(&GivenSubgraphOf(function.clone()))?;
    Ok(Plan::new(function.model.shared(), function.function(), &subgraph)?)
}

/// What a plugin is given to compile a module.
pub fn module_plan(task: &Task, engine: &Arc<Engine>, module: &DumpedModuleRef, device: &Device) -> Result<ModulePlan> {
    Ok(ModulePlan::new(source_of(task, engine, module)?, device, &module.given.dims, &module.settings().values)?)
}

/// The form of a module that a compile starts from. Only bytecode needs the engine.
pub fn source_of(task: &Task, engine: &Arc<Engine>, module: &DumpedModuleRef) -> Result<Arc<Source>> {
    task.need(&SourceOf { module: module.as_source().with(Given::default()), engine: engine.clone() })
}

#[derive(Clone)]
struct SourceOf {
    module: DumpedModuleRef,
    engine: Arc<Engine>,
}

impl Hash for SourceOf {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.module.hash(hasher);
    }
}

impl Key for SourceOf {
    type Value = Arc<Source>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        format!("reading {}", self.module.name)
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        Ok(Arc::new(match self.module.bytecode {
            Some(_) => self.engine.ask(task, |compiler, context| compiler.source(&self.module, context))?,
            None => Source::new(&self.module, None)?,
        }))
    }
}

fn signature_of(job: &Job) -> Signature {
    match &job.input {
        Input::Plan(plan) => plan.signature.clone(),
        Input::Module(plan) => plan.signature(),
    }
}

impl Key for Compile {
    type Value = Arc<Record>;
    const KEPT: usize = 64;

    fn label(&self) -> String {
        format!("compiling for {}", self.target.backend.device())
    }

    fn produce(&self, task: &Task) -> Result<Arc<Record>> {
        let started = Instant::now();
        let engine = self.target.engine();
        if let Some(hold) = task.hold() {
            (engine.send)(Update::CompileStarted(Fingerprint::of(&self.target), hold));
        }
        let job = self.job(task)?;
        let about = (Fingerprint::of(self), signature_of(&job).brief());
        let record = engine.take_turn(task, Some(about), |compiler, context| {
            let outcome = compiler.run(&job, context).map_err(Diagnostic::from);
            let outcome =
                outcome.map(|compilation| Compiled { dump: DumpedModuleRef::new(&compilation.dump), compilation });
            let is_news = match outcome.as_ref().map_err(|error| error.kind) {
                Err(Kind::Cancelled) => task.was_interrupted(),
                Err(Kind::FileChanged) => false,
                _ => true,
            };
            let record = Arc::new(self.record(&job, outcome, started));
            if is_news && self.target.backend.joins_history {
                engine.add_to_history(record.clone());
            }
            record
        })?;
        match &record.outcome {
            Err(error) if error.kind != Kind::Finding => Err(error.clone()),
            _ => Ok(record),
        }
    }
}

/// The compile of a target, which fails if XLA refuses it.
pub fn compiled(task: &Task, target: &Target, goal: Goal) -> Result<Compiled> {
    task.need(&Compile::new(target, goal))?.outcome.clone()
}

/// The files of a target: the user's own dump, or else those of a compile for this goal.
pub fn dump_of(task: &Task, target: &Target, goal: Goal) -> Result<DumpedModuleRef> {
    if let Some(dump) = target.as_dumped() {
        return Ok(dump.clone());
    }
    let dump = compiled(task, target, goal)?.dump;
    if dump.files().iter().all(|file| file.exists()) {
        return Ok(dump);
    }
    // The cache can drop or replace an entry at any time.
    Ok(task.redo(&Compile::new(target, goal))?.outcome.clone()?.dump)
}
