//! The idle workers: those that have served, and those that are started ahead of a compile.

use std::time::SystemTime;
use std::{env, fs};

use tfx_proto::worker::{Job, Reply, Request};

use super::{Compiler, plugins};
use crate::engine::CPU;
use crate::run::Run;
use crate::scratch::Scratch;
use crate::worker::{Setup, Worker};
use crate::{Cache, Device, Error, Goal, Phase, Progress};

/// Each takes some hundred megabytes. A compile for a card has two, and its passes a third.
const MOST_IDLE: usize = 3;

/// The compile that is likely to be asked for next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expected {
    pub is_tensorflow: bool,
    pub device: Device,
    pub xla_flags: String,
}

impl Compiler {
    /// Starts the workers that `expected` needs, and does not wait for them. It installs nothing.
    pub fn prewarm(&mut self, expected: &Expected) {
        let wanted = self.setups(expected);
        let last_other = self.idle.iter().map(|worker| worker.setup.clone()).rfind(|setup| !wanted.contains(setup));
        self.idle.retain(|worker| wanted.contains(&worker.setup) || Some(&worker.setup) == last_other.as_ref());
        for setup in wanted {
            if self.idle.iter().all(|worker| worker.setup != setup) {
                self.idle.extend(self.start(setup).ok());
            }
        }
    }

    fn setups(&self, Expected { is_tensorflow, device, xla_flags }: &Expected) -> Vec<Setup> {
        let found = |package, is_needed: bool| is_needed.then(|| self.config.search.best(package).ok()?).flatten();
        let has_plugin = !is_tensorflow || *device != Device::Cpu;
        let (flags, goal) = if has_plugin { ("", Goal::LoweredProto) } else { (xla_flags.as_str(), Goal::Compiled) };
        let tensorflow = found(&CPU, *is_tensorflow).map(|engine| self.tensorflow_setup(&engine, flags, goal));
        let plugin = found(plugins::package_for(device), has_plugin);
        tensorflow
            .into_iter()
            .chain(plugin.map(|engine| plugins::setup(&engine, device, xla_flags, Goal::Compiled)))
            .collect()
    }

    /// One that is ready for a job.
    pub(super) fn worker(&mut self, setup: Setup, run: &mut Run) -> Result<Worker, Error> {
        let spare = self.idle.extract_if(.., |worker| worker.setup == setup).next();
        let spare = match spare.and_then(|mut worker| worker.can_serve().then_some(worker)) {
            Some(worker) if worker.pending_replies == 0 => return Ok(worker),
            starting => starting,
        };
        run.recorder.enter(Phase::EngineStart, SystemTime::now());
        let mut worker = spare.map_or_else(|| self.start(setup), Ok)?;
        for reply in 0..std::mem::take(&mut worker.pending_replies) {
            match (reply, run.wait(&mut worker)?) {
                (_, Reply { error: Some(error), .. }) => return Err(Error::NoEngine(error)),
                (0, greeting) => worker.version = greeting.text,
                _ => drop(fs::remove_dir_all(worker.scratch.dump())),
            }
        }
        if !worker.setup.is_plugin {
            (run.context.report)(Progress::Engine(worker.version.clone()));
        }
        run.recorder.enter(Phase::Unattributed, SystemTime::now());
        Ok(worker)
    }

    pub(super) fn release(&mut self, worker: Worker) {
        let _ = fs::remove_dir_all(worker.scratch.dump());
        self.idle.push(worker);
        self.idle.drain(..self.idle.len().saturating_sub(MOST_IDLE));
    }

    fn start(&self, setup: Setup) -> Result<Worker, Error> {
        let in_cache = self.config.cache.as_ref().map(Cache::scratch).and_then(Result::ok);
        let scratch = in_cache.map_or_else(Scratch::temporary, Ok);
        let scratch =
            scratch.map_err(Error::io(format!("write to {} (TMPDIR moves it)", env::temp_dir().display())))?;
        let mut worker = Worker::start(&self.config.program, setup, scratch).map_err(Error::io("start the engine"))?;
        if worker.setup.stops_calls {
            worker.send(Request { job: Some(Job::ProveStop(true)) });
            worker.pending_replies += 1;
        } else if self.config.warms_up && !worker.setup.is_plugin {
            worker.send(Request { job: Some(Job::WarmUp(true)) });
            worker.pending_replies += 1;
        }
        Ok(worker)
    }
}
