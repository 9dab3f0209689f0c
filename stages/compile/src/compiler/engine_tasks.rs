//! What an engine is asked for besides compiles.

use std::fs;
use std::path::Path;

use prost::Message;
use tfx_model::{DType, Value};
use tfx_proto::tensorflow::KernelList;
use tfx_proto::worker::{Argument, Execute, Job, NO_EXPORT, Outputs};

use super::{Compiler, NO_DUMP};
use crate::clusters::{self, ClusterPlan, Clustering};
use crate::engine::CPU;
use crate::request::Program;
use crate::run::Run;
use crate::worker::{Setup, Worker};
use crate::{Error, Goal, Latencies, Measured, Plan, TaskContext, Trial, refusal};

const KERNELS: &str = "kernels.binpb";

/// A run that has ended. What it dumped is still in the worker's folder.
pub(super) struct Ran {
    pub data: Vec<u8>,
    pub latencies: Latencies,
    /// The op for which plain TensorFlow was not given the function.
    pub skipped: Option<String>,
    pub worker: Worker,
}

impl Compiler {
    /// The engine's kernel registry, which the cache keeps.
    pub fn kernels(&mut self, mut context: TaskContext) -> Result<KernelList, Error> {
        let setup = self.plain_setup("", &mut context)?;
        let cache = self.config.cache.clone();
        let key = blake3::hash(format!("{KERNELS} {}", setup.identity).as_bytes());
        let read = |folder: &Path| with_xla(&fs::read(folder.join(KERNELS)).ok()?);
        if let Some(list) = cache.as_ref().and_then(|cache| cache.find(&key, read)) {
            return Ok(list);
        }
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let mut worker = self.worker(setup, &mut run)?;
        let bytes = run.ask(&mut worker, Job::ListKernels(true))?.map_err(Error::Crashed)?.data;
        let list =
            with_xla(&bytes).ok_or_else(|| Error::NoEngine("the engine has no XLA kernels for the CPU".into()))?;
        if let Some(cache) = cache {
            cache.insert_file(&key, KERNELS, &bytes);
        }
        self.release(worker);
        Ok(list)
    }

    /// Runs the function. Its worker dumps nothing, so that the first call costs what it does in a program.
    pub fn measure(&mut self, trial: Trial<Plan>, flags: &str, context: TaskContext) -> Result<Measured, Error> {
        let names = trial.plan.results.clone();
        let Ran { data, latencies, skipped, .. } = self.execute(trial, flags, NO_DUMP, Job::Execute, context)?;
        let Outputs { xla, plain, plain_error } = Outputs::decode(data.as_slice()).unwrap_or_default();
        let mut plain = plain.into_iter().map(value_of);
        let results = names.into_iter().zip(xla).map(|(name, xla)| (name, value_of(xla), plain.next())).collect();
        Ok(Measured { latencies, results, without_plain: without_plain(skipped, plain_error) })
    }

    /// Gives `job` the function with its values. `last_flags` overrides the flags of a compile.
    pub(super) fn execute(
        &mut self,
        trial: Trial<Plan>,
        flags: &str,
        last_flags: &str,
        job: fn(Execute) -> Job,
        mut context: TaskContext,
    ) -> Result<Ran, Error> {
        let kernels = self.kernels(context.reborrow())?;
        let plan = &trial.plan;
        let program = Program::of(&trial.plan);
        let mut setup = Setup { graph_dumps: program.graph_dumps(), ..self.plain_setup(flags, &mut context)? };
        setup.xla_flags += last_flags;
        // Auto-clustering would bring XLA into the plain run.
        setup.tf_xla_flags = "--tf_xla_auto_jit=-1".into();
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let mut worker = self.worker(setup, &mut run)?;
        let program = run.prepare(&mut worker, plan, program)?;
        let skipped = program.unvetted_op(&kernels);
        let mut function = program.request()?;
        for (argument, content) in function.arguments.iter_mut().zip(trial.contents) {
            argument.content = content;
        }
        let is_brief = trial.is_brief;
        let request = Execute {
            function: Some(function),
            with_plain: trial.with_plain && skipped.is_none() && !is_brief,
            is_brief,
        };
        let reply = run.ask(&mut worker, job(request)).map_err(|error| plan.crashed(error))?;
        let reply = reply.map_err(|error| match run.latencies.optimized.is_empty() {
            _ if error.starts_with(NO_EXPORT) => Error::no_export("a profile", &error),
            true => refusal::explain(&error, plan),
            false => Error::failed_run(&error),
        })?;
        Ok(Ran { data: reply.data, latencies: run.latencies, skipped, worker })
    }

    /// Has a worker of its own, since a process numbers its clusters from 0 only once.
    pub fn clusters(&mut self, plan: &ClusterPlan, mut context: TaskContext) -> Result<Clustering, Error> {
        let min_size = plan.min_size.map(|size| format!(" --tf_xla_min_cluster_size={size}")).unwrap_or_default();
        let setup = Setup {
            tf_xla_flags: format!("--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit{min_size}"),
            graph_dumps: clusters::VMODULE,
            xla_flags: String::new(),
            ..self.plain_setup("", &mut context)?
        };
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let mut worker = self.worker(setup, &mut run)?;
        // A dry run always ends in an error, which matters only if it came before the clustering.
        let error = run.ask(&mut worker, Job::DryRun(plan.request()?))?.err().unwrap_or_default();
        plan.read(&worker.scratch.graphs(), run.left_out).ok_or_else(|| {
            Error::refused(format!("TensorFlow cannot set this graph up: {}", refusal::cause(&error)), None, None)
        })
    }

    fn plain_setup(&self, flags: &str, context: &mut TaskContext) -> Result<Setup, Error> {
        Ok(self.tensorflow_setup(&self.engine(&CPU, context)?, flags, Goal::Compiled))
    }
}

pub(super) fn value_of(Argument { dtype, dims, content, .. }: Argument) -> Value {
    Value { dtype: DType::from_proto(dtype), dims, bytes: content }
}

/// The rest of a sentence that begins with "plain TensorFlow".
pub(super) fn without_plain(skipped: Option<String>, error: Option<String>) -> Option<String> {
    let skipped = skipped.map(|op| format!("was not run, since it could run `{op}`, which XLA does not"));
    skipped.or(error.map(|error| format!("failed: {}", refusal::cause(&error))))
}

fn with_xla(bytes: &[u8]) -> Option<KernelList> {
    KernelList::decode(bytes)
        .ok()
        .filter(|list| list.kernel.iter().any(|kernel| kernel.device_type == tfx_proto::XLA_CPU))
}
