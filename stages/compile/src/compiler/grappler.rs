//! Takes what Grappler makes of a function from the cache, or through a worker.

use std::path::Path;
use std::{env, fs};

use blake3::Hash;
use tfx_proto::worker::Job;

use super::{Compiler, host_cpu, key};
use crate::engine::CPU;
use crate::grappler::{self, Follower, RESULT_VMODULE, STEPS_VMODULE};
use crate::request::Program;
use crate::run::Run;
use crate::worker::{Setup, Worker};
use crate::{Error, Goal, Optimized, OptimizerRuns, Plan, TaskContext, digest, refusal};

const RESULT: &str = "grappler.pb";
const STEPS: &str = "grappler.json";

/// With oneDNN, Grappler fuses other ops.
const ONEDNN: &str = "TF_ENABLE_ONEDNN_OPTS";

impl Compiler {
    /// The function as TensorFlow would run it on the CPU without XLA.
    pub fn grappler(&mut self, plan: &Plan, mut context: TaskContext) -> Result<Optimized, Error> {
        let (setup, key) = self.grappler_setup(plan, RESULT_VMODULE, &mut context)?;
        let cache = self.config.cache.clone();
        let read = |folder: &Path| Optimized::read(plan, &folder.join(RESULT));
        if let Some(optimized) = cache.as_ref().and_then(|cache| cache.find(&key, read)) {
            return Ok(optimized);
        }
        let (follower, worker) = self.optimize(plan, setup, context)?;
        let dump = worker.scratch.dump();
        fs::create_dir_all(&dump)
            .and_then(|()| fs::rename(follower.result.unwrap_or_default(), dump.join(RESULT)))
            .map_err(Error::io("keep Grappler's graph"))?;
        let optimized = read(&cache.and_then(|cache| cache.insert(&key, &dump).ok()).unwrap_or(dump));
        self.release(worker);
        optimized.ok_or_else(|| Error::Io("Grappler's graph cannot be read. Is the cache's disk full?".into()))
    }

    /// A further run, since it dumps all constants after each optimizer. Its worker is ended before it logs them too.
    pub fn grappler_steps(&mut self, plan: &Plan, mut context: TaskContext) -> Result<OptimizerRuns, Error> {
        let (setup, key) = self.grappler_setup(plan, STEPS_VMODULE, &mut context)?;
        let cache = self.config.cache.clone();
        let read = |folder: &Path| serde_json::from_slice(&fs::read(folder.join(STEPS)).ok()?).ok();
        if let Some(runs) = cache.as_ref().and_then(|cache| cache.find(&key, read)) {
            return Ok(runs);
        }
        let runs = self.optimize(plan, setup, context)?.0.runs;
        if runs.runs.is_empty() {
            return Err(Error::Io("Grappler left no dump of its optimizers. Is the cache's disk full?".into()));
        }
        if let Some((cache, bytes)) = cache.zip(serde_json::to_vec(&runs).ok()) {
            cache.insert_file(&key, STEPS, &bytes);
        }
        Ok(runs)
    }

    fn grappler_setup(
        &self,
        plan: &Plan,
        graph_dumps: &'static str,
        context: &mut TaskContext,
    ) -> Result<(Setup, Hash), Error> {
        let setup = Setup {
            graph_dumps,
            xla_flags: String::new(),
            tf_xla_flags: "--tf_xla_auto_jit=-1".into(),
            ..self.tensorflow_setup(&self.engine(&CPU, context)?, "", Goal::Compiled)
        };
        let settings = format!("{graph_dumps} {} {:?}", host_cpu(), env::var_os(ONEDNN));
        let (content, shapes) = (digest::of(plan)?, grappler::stated_shapes(plan));
        let key = key(&setup, Goal::Compiled, &[content.as_bytes(), &shapes, settings.as_bytes()]);
        Ok((setup, key))
    }

    fn optimize(&mut self, plan: &Plan, setup: Setup, context: TaskContext) -> Result<(Follower, Worker), Error> {
        let follower = Follower::new(setup.graph_dumps == STEPS_VMODULE);
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let mut program = Program::of(plan);
        let mut worker = self.worker(setup, &mut run)?;
        run.link_custom_ops(&mut worker, plan, &mut program)?;
        let mut request = program.request()?;
        request.merge_into_entry(&grappler::stated_shapes(plan));
        run.grappler = follower;
        // The job always ends in an error, which matters only if it came before Grappler's end.
        let error = run.ask(&mut worker, Job::Grappler(request))?.err().unwrap_or_default();
        if run.grappler.is_done || run.grappler.result.is_some() {
            return Ok((run.grappler, worker));
        }
        let message = format!("TensorFlow cannot set this function up without XLA: {}", refusal::cause(&error));
        Err(Error::refused(message, None, None))
    }
}
