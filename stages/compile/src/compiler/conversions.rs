//! What the engine's C++ functions make of a program, so that a plugin or the user can read it.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use prost::Message;
use tfx_hlo::DumpedModule;
use tfx_proto::worker::{Job, NO_EXPORT, Request};

use super::Compiler;
use crate::engine::{CPU, Engine};
use crate::run::Run;
use crate::worker::Setup;
use crate::{Error, Goal, Phase, Source, TaskContext};

const RESULT: &str = "converted";

impl Compiler {
    /// The form of a module that a compile starts from. Only bytecode needs this, and else [`Source::new`] will do.
    pub fn source(&mut self, dump: &DumpedModule, context: TaskContext) -> Result<Source, Error> {
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let print = |bytes: &[u8]| Job::PrintStableHlo(bytes.into());
        let text =
            dump.bytecode.as_ref().map(|bytecode| self.convert(print(&bytecode.bytes), &mut run, Source::unreadable));
        Source::new(dump, text.transpose()?.map(|text| String::from_utf8_lossy(&text).into_owned()))
    }

    /// One whose C++ functions the worker can call.
    pub(super) fn tested_engine(&self, purpose: &str, context: &mut TaskContext) -> Result<Engine, Error> {
        self.engine_where(&CPU, Engine::has_tested_exports, context).map_err(|error| match error {
            Error::NoEngine(cause) => {
                Error::NoEngine(format!("{purpose} needs {} {}: {cause}", CPU.title, CPU.version))
            }
            other => other,
        })
    }

    /// The data of the job's reply, which the cache keeps. `explain` gets the engine's error about the program.
    pub(super) fn convert(
        &mut self,
        job: Job,
        run: &mut Run,
        explain: impl FnOnce(&str) -> Error,
    ) -> Result<Vec<u8>, Error> {
        let purpose = match job {
            Job::ParseHlo(_) => "compiling HLO text",
            Job::PrintStableHlo(_) => "reading StableHLO bytecode",
            _ => "fixing the sizes and the platform of StableHLO",
        };
        let engine = self.tested_engine(purpose, &mut run.context)?;
        // The user's flags are for the plugin, and this engine could end at one that it does not know.
        let setup = Setup { identity: engine.identity(&[]), library: engine.library, ..Setup::default() };
        let request = Request { job: Some(job.clone()) }.encode_to_vec();
        let key = blake3::Hasher::new().update(setup.identity.as_bytes()).update(&request).finalize();
        let cache = self.config.cache.clone();
        if let Some(data) =
            cache.as_ref().and_then(|cache| cache.find(&key, |folder: &Path| fs::read(folder.join(RESULT)).ok()))
        {
            return Ok(data);
        }
        let mut worker = self.worker(setup, run)?;
        run.recorder.enter(Phase::Lowering, SystemTime::now());
        let reply = run.ask(&mut worker, job)?;
        run.recorder.enter(Phase::Unattributed, SystemTime::now());
        self.release(worker);
        let data = match reply {
            Ok(reply) => reply.data,
            Err(error) if error.starts_with(NO_EXPORT) => return Err(Error::no_export(purpose, &error)),
            Err(error) => return Err(explain(&error)),
        };
        if let Some(cache) = cache {
            cache.insert_file(&key, RESULT, &data);
        }
        Ok(data)
    }
}
