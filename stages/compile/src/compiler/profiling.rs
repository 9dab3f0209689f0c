//! Runs a program on the CPU under the profiler, and gives the time of each instruction of a compile that is shown.

use std::collections::HashMap;

use itertools::Itertools;
use prost::Message;
use tfx_hlo::{Artifact, Costs, DumpedModule, Instruction, Module, Times, arrays};
use tfx_profile::Profile;
use tfx_proto::worker::{Job, NO_EXPORT, RUN_FAILED, Trace, Traces};

use super::Compiler;
use super::engine_tasks::{Ran, without_plain};
use crate::run::Run;
use crate::worker::Setup;
use crate::{Device, Error, Goal, Latencies, ModulePlan, Plan, Source, TaskContext, Trial, refusal};

/// Of one run. The profiler holds each in memory, and takes about a minute to collect this many.
const MOST_EVENTS: u64 = 10_000_000;

pub struct Profiled {
    pub times: Times,
    /// The nanoseconds of each call under the profiler.
    pub calls: Latencies,
    /// Those of the calls before, without it.
    pub unprofiled: Latencies,
    /// By node, plain TensorFlow's nanoseconds in one run.
    pub plain: HashMap<String, u64>,
    /// Why plain TensorFlow gave none.
    pub without_plain: Option<String>,
    pub notes: Vec<String>,
}

impl Compiler {
    /// `shown` is the optimized HLO of the function's compile.
    pub fn profile(
        &mut self,
        trial: Trial<Plan>,
        shown: &Module,
        flags: &str,
        context: TaskContext,
    ) -> Result<Profiled, Error> {
        ensure_few_events(shown)?;
        read(self.execute(trial, flags, "", Job::ProfileFunction, context)?, shown)
    }

    /// Runs the optimized HLO of `compiled` with no further pass, so that its instructions are those of `shown`.
    pub fn profile_module(
        &mut self,
        trial: Trial<ModulePlan>,
        compiled: &DumpedModule,
        shown: &Module,
        flags: &str,
        mut context: TaskContext,
    ) -> Result<Profiled, Error> {
        ensure_few_events(shown)?;
        let engine = self.tested_engine("a profile", &mut context)?;
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout);
        let optimized = ModulePlan::of(Source::optimized(compiled)?)?;
        let mut program = self.program(&optimized, &Device::Cpu, &mut run)?;
        program.skips_passes = true;
        let request = program.run_request(&trial.plan, trial.contents, optimized.source.interface()?.is_tupled)?;
        let setup = Setup { op_libraries: Vec::new(), ..self.tensorflow_setup(&engine, flags, Goal::Compiled) };
        let mut worker = self.worker(setup, &mut run)?;
        let reply = run.ask(&mut worker, Job::ProfileModule(request))?;
        let reply = reply.map_err(|error| match error.strip_prefix(RUN_FAILED) {
            Some(cause) => Error::failed_run(cause),
            None if error.starts_with(NO_EXPORT) => Error::no_export("a profile", &error),
            None => {
                let (cause, advice) = (refusal::cause(&error), "`tfx record --profile` traces the program's own run");
                let message = format!(
                    "the engine that has the profiler cannot build it: {}. {advice}",
                    cause.trim_end_matches('.')
                );
                Error::BadInput(message.into())
            }
        })?;
        let version = worker.version.clone();
        let mut profiled = read(Ran { data: reply.data, latencies: run.latencies, skipped: None, worker }, shown)?;
        profiled
            .notes
            .push(format!("the XLA of TensorFlow {version} generated the code for these instructions, and ran it"));
        profiled.notes.extend(optimized.source.zeros());
        Ok(profiled)
    }
}

fn ensure_few_events(module: &Module) -> Result<(), Error> {
    let runs = Costs::per_run(module).runs();
    let is_kernel = |each: &Instruction| each.computation().fusion().is_none() && each.opcode() == "fusion";
    let kernels = module.instructions().filter(|each| is_kernel(each) && !is_compiled_whole(*each));
    let events = kernels.map(|each| runs[each.computation().index].count).fold(0, u64::saturating_add);
    if events > MOST_EVENTS {
        let message = format!(
            "one run has {events} kernels, past the limit of {MOST_EVENTS} for a profile. Give its loops fewer turns"
        );
        return Err(Error::BadInput(message.into()));
    }
    Ok(())
}

/// XLA makes one kernel of a small loop.
fn is_compiled_whole(instruction: Instruction) -> bool {
    let callers = std::iter::successors(Some(instruction), |each| each.computation().callers().next());
    let mut callers = callers.take(tfx_proto::MAX_DEPTH);
    callers.any(|each| each.attribute("frontend_attributes").is_some_and(|marks| marks.contains("xla_cpu_small_call")))
}

fn read(Ran { data, latencies, skipped, worker }: Ran, shown: &Module) -> Result<Profiled, Error> {
    let Traces { xla, plain, plain_error } = Traces::decode(data.as_slice()).unwrap_or_default();
    let of_first_module = |profile: Profile| profile.modules.into_iter().find_map(|module| module.times);
    let sum = open(&xla)?.into_iter().filter_map(of_first_module).reduce(|mut sum, times| {
        sum.add(&times);
        sum
    });
    let times = Times {
        device: Device::Cpu.to_string(),
        runs: Some(xla.nanos.len() as u64),
        wall_nanos: Some(xla.nanos.iter().sum()),
        ..sum.unwrap_or_default()
    };

    let ran = DumpedModule::all(&worker.scratch.dump()).into_iter().rfind(|each| each.has(Artifact::OptimizedText));
    let text = ran.unwrap_or_default().text(Artifact::OptimizedText).map_err(Error::io("read XLA's dump"))?;
    let ran = Module::parse(text.unwrap_or_default());
    let [ran, shown] =
        [&ran, shown].map(|module| module.instructions().map(|each| (each.name(), each)).collect::<HashMap<_, _>>());
    let is_shown = |name: &str| ran.get(name).zip(shown.get(name)).is_some_and(|(&ran, &shown)| are_alike(ran, shown));
    if let Some(name) = times.by_instruction.keys().filter(|name| !is_shown(name)).min() {
        return Err(Error::Io(format!(
            "the run's `{name}` is not that of the optimized HLO, so its times cannot be placed. Compile it again without the cache"
        )));
    }

    let mut by_node = HashMap::new();
    if let Some(trace) = &plain {
        let runs = trace.nanos.len().max(1) as u64;
        let ops = open(trace)?.into_iter().flat_map(|profile| profile.tensorflow_ops);
        by_node = ops.map(|(node, op)| (node, op.time.nanos)).into_grouping_map().sum();
        by_node.values_mut().for_each(|nanos| *nanos /= runs);
    }
    let calls = Latencies { optimized: xla.nanos, reference: plain.unwrap_or_default().nanos, is_litert: false };
    let without_plain = without_plain(skipped, plain_error);
    Ok(Profiled { times, calls, unprofiled: latencies, plain: by_node, without_plain, notes: Vec::new() })
}

fn open(trace: &Trace) -> Result<Vec<Profile>, Error> {
    let profiles = trace.spaces.iter().map(|space| Profile::from_bytes(space));
    profiles.try_collect().map_err(|error| Error::Io(format!("the trace {error}")))
}

/// Two versions of XLA print an instruction differently, so this compares what it does, and to what.
fn are_alike<'m>(one: Instruction<'m>, other: Instruction<'m>) -> bool {
    fn outline(each: Instruction<'_>) -> impl PartialEq {
        let shape = arrays(each.shape()).map(|array| (array.element, array.dims)).collect_vec();
        let operands = each.operands().filter(|operand| operand.opcode() == "fusion").map(Instruction::name);
        let fused = each.callees().flat_map(|(_, callee)| callee.instructions()).filter(|_| each.opcode() == "fusion");
        let fused = fused.map(Instruction::opcode).filter(|opcode| *opcode != "get-tuple-element").sorted();
        (each.opcode(), shape, operands.collect_vec(), fused.collect_vec())
    }
    outline(one) == outline(other)
}
