//! What the engine's C++ functions make of a program, so that a plugin or the user can read it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::Hash;
use tfx_hlo::DumpedModule;
use tfx_proto::worker::{Job, NO_EXPORT};

use super::Compiler;
use crate::engine::{CPU, Engine};
use crate::module::Form;
use crate::module::mistakes::in_mlir;
use crate::request::Program;
use crate::run::Run;
use crate::worker::{Setup, Worker};
use crate::{Error, Goal, Phase, Plan, Source, TaskContext};

const RESULT: &str = "converted";

impl Compiler {
    /// The form of a module that a compile starts from. Only bytecode needs this, and else [`Source::new`] will do.
    pub fn source(&mut self, dump: &DumpedModule, context: TaskContext) -> Result<Source, Error> {
        let text = dump.bytecode.as_ref().map(|bytecode| self.print_stablehlo(&bytecode.bytes, context));
        Source::new(dump, text.transpose()?)
    }

    /// The text of StableHLO's bytecode.
    pub fn print_stablehlo(&mut self, bytecode: &[u8], context: TaskContext) -> Result<String, Error> {
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        self.convert(Job::PrintStableHlo(bytecode.into()), &mut run, Source::unreadable).map(text)
    }

    /// A module as StableHLO text. Comments at its top say where that is not the program as it was written.
    pub fn stablehlo(&mut self, source: &Source, context: TaskContext) -> Result<String, Error> {
        let module = match &source.form {
            Form::StableHlo { text, .. } => return Ok(text.to_string()),
            Form::Hlo(module) => module,
        };
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let job = Job::HloToStableHlo(self.module_proto(source, module, &mut run)?);
        let explain = |error: &str| {
            let (name, cause) = (&source.dump.name, in_mlir(error));
            Error::BadInput(
                format!("XLA cannot write `{name}` as StableHLO: {cause}. `:info` lists the stages that it has").into(),
            )
        };
        let mut converted = text(self.convert(job, &mut run, explain)?);
        let optimized =
            source.is_optimized().then(|| "this is made from optimized HLO, since the input has no other".into());
        // MLIR falls back to its generic form for a module that is not valid.
        let is_generic =
            converted.lines().find(|line| !line.starts_with('#')).is_some_and(|line| line.starts_with('"'));
        let invalid = is_generic.then(|| "MLIR's verifier rejects this module, and so will other tools".into());
        for note in source.zeros().into_iter().chain(optimized).chain(invalid) {
            converted.insert_str(0, &format!("// Note: {note}.\n"));
        }
        Ok(converted)
    }

    /// A function in TensorFlow's dialect of MLIR.
    pub fn tf_dialect(&mut self, plan: &Plan, context: TaskContext) -> Result<String, Error> {
        const PURPOSE: &str = "making the stage `tf_mlir`";
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let mut program = Program::of(plan);
        program.state_shapes();
        // They may be built for another engine, so they are loaded only where they are needed.
        let op_libraries = if program.has_custom_ops() { self.config.op_libraries.clone() } else { Vec::new() };
        let setup = Setup { graph_dumps: program.graph_dumps(), ..self.converter(PURPOSE, op_libraries, &mut run)? };
        let key = key(&setup, &Job::ImportFunction(program.request()?));
        let import = |worker: &mut Worker, run: &mut Run| {
            let mut program = run.prepare(worker, plan, program)?;
            // TensorFlow's rewrite of control flow gives a new entry.
            program.state_shapes();
            Ok(Job::ImportFunction(program.request()?))
        };
        let explain = |error: &str| {
            let (name, cause) = (&plan.signature.function, in_mlir(error));
            Error::BadInput(
                format!("TensorFlow cannot import `{name}` into MLIR: {cause}. `--stage graph` shows its nodes").into(),
            )
        };
        self.find_or_ask(PURPOSE, (setup, key), &mut run, import, explain).map(text)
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
            Job::HloToStableHlo(_) => "making the stage `stablehlo`",
            _ => "fixing the sizes and the platform of StableHLO",
        };
        let setup = self.converter(purpose, Vec::new(), run)?;
        let key = key(&setup, &job);
        self.find_or_ask(purpose, (setup, key), run, |_, _| Ok(job), explain)
    }

    fn converter(&self, purpose: &str, op_libraries: Vec<PathBuf>, run: &mut Run) -> Result<Setup, Error> {
        let engine = self.tested_engine(purpose, &mut run.context)?;
        // The user's flags are for the plugin, and this engine could end at one that it does not know.
        Ok(Setup {
            identity: engine.identity(&op_libraries),
            library: engine.library,
            op_libraries,
            ..Setup::default()
        })
    }

    /// `job` can have the worker's help.
    fn find_or_ask(
        &mut self,
        purpose: &str,
        (setup, key): (Setup, Hash),
        run: &mut Run,
        job: impl FnOnce(&mut Worker, &mut Run) -> Result<Job, Error>,
        explain: impl FnOnce(&str) -> Error,
    ) -> Result<Vec<u8>, Error> {
        let cache = self.config.cache.clone();
        if let Some(data) =
            cache.as_ref().and_then(|cache| cache.find(&key, |folder: &Path| fs::read(folder.join(RESULT)).ok()))
        {
            return Ok(data);
        }
        let mut worker = self.worker(setup, run)?;
        let job = job(&mut worker, run)?;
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

fn key(setup: &Setup, job: &Job) -> Hash {
    let mut request = Vec::with_capacity(job.encoded_len());
    job.encode(&mut request);
    blake3::Hasher::new().update(setup.identity.as_bytes()).update(&request).finalize()
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
