//! What LiteRT is asked for: what XNNPACK takes of a TensorFlow Lite model, its results, and the time of each op.

use std::time::Duration;

use prost::Message;
use tfx_hlo::Time;
use tfx_model::{Shape, Value};
use tfx_proto::worker::{Argument, Job, LiteRtAnswer, LiteRtCall, LiteRtJob};
use tfx_tflite::Model;

use super::Compiler;
use crate::engine::LITERT;
use crate::lite_plan::dtype_of;
use crate::lite_refusal::Failure;
use crate::run::Run;
use crate::worker::Setup;
use crate::{Error, Goal, Latencies, LitePlan, Measured, TaskContext, Trial, platform};

/// For one call, unless the user has set a timeout. A loop can be endless on inputs that tfx makes up.
const PATIENCE: Duration = Duration::from_secs(20);

/// Of all subgraphs, as LiteRT counts them.
pub struct Delegation {
    pub nodes: usize,
    pub delegated: usize,
    pub partitions: usize,
}

pub struct LiteProfile {
    /// Each op that ran, by its subgraph and its place there, with its built-in kernel's time in all profiled calls.
    pub ops: Vec<(usize, usize, Time)>,
    /// The nanoseconds of each of those calls.
    pub calls: Vec<u64>,
    pub unprofiled: Latencies,
    /// The ops that ran their built-in kernel with XNNPACK too, or else why XNNPACK did not run.
    pub left_by_xnnpack: Result<Vec<(usize, usize)>, String>,
}

/// One job's requests, of which each can need a new worker.
struct Turn<'a, 'c> {
    compiler: &'c mut Compiler,
    setup: Setup,
    run: Run<'a>,
    model: &'c Model,
}

impl Compiler {
    /// This runs no op of the model.
    pub fn delegation(&mut self, model: &Model, context: TaskContext) -> Result<Delegation, Error> {
        let answer = self.turn(model, context)?.ask(true, None)?.map_err(|failure| failure.explain(model))?;
        let [nodes, delegated, partitions] = [answer.nodes, answer.delegated, answer.partitions].map(|n| n as usize);
        Ok(Delegation { nodes, delegated, partitions })
    }

    /// Runs the subgraph with XNNPACK, as LiteRT does unless told otherwise, and then with the built-in kernels.
    pub fn measure_lite(&mut self, trial: Trial<LitePlan>, context: TaskContext) -> Result<Measured, Error> {
        let (call, plan) = request(trial, false)?;
        let mut turn = self.turn(&plan.model, context)?;
        let first = turn.ask(true, Some(&call))?.map_err(|failure| failure.explain(&plan.model))?;
        let second = turn.ask(false, Some(&call))?;
        let without_plain = second.as_ref().err().map(|failure| format!("did not run it: {}", failure.cause()));
        let mut plain = values(&plan, second.unwrap_or_default());
        let results = plan.results.iter().zip(values(&plan, first));
        let results = results.map(|(name, value)| (name.clone(), value, plain.next())).collect();
        Ok(Measured { latencies: turn.run.latencies, results, without_plain })
    }

    pub fn profile_lite(&mut self, trial: Trial<LitePlan>, context: TaskContext) -> Result<LiteProfile, Error> {
        let (call, LitePlan { model, .. }) = request(trial, true)?;
        let mut turn = self.turn(&model, context)?;
        let with_xnnpack = match turn.ask(true, Some(&call))? {
            Err(failure) if failure.is_timeout() => return Err(failure.explain(&model)),
            outcome => outcome,
        };
        let built_in = turn.ask(false, Some(&call))?.map_err(|failure| match with_xnnpack {
            Ok(_) => failure.explain_built_in(&model),
            Err(_) => failure.explain(&model),
        })?;
        let ops_of = |answer: &LiteRtAnswer| -> Vec<(usize, usize, Time)> {
            let each = answer.ops.iter().map(|each| {
                (each.subgraph as usize, each.op as usize, Time { nanos: each.nanos, calls: each.calls, bound: None })
            });
            each.filter(|&(index, op, _)| model.subgraphs.get(index).is_some_and(|own| op < own.ops.len())).collect()
        };
        // The profiled calls are logged too, so that they count as signs of life.
        let mut unprofiled = turn.run.latencies;
        for (calls, answer) in [(&mut unprofiled.xla, with_xnnpack.as_ref().ok()), (&mut unprofiled.plain, Some(&built_in))] {
            calls.truncate(calls.len().saturating_sub(answer.map_or(0, |answer| answer.profiled_nanos.len())));
        }
        let left = with_xnnpack.map(|answer| ops_of(&answer).into_iter().map(|(index, op, _)| (index, op)).collect());
        let left_by_xnnpack = left.map_err(|failure| failure.cause());
        Ok(LiteProfile { ops: ops_of(&built_in), calls: built_in.profiled_nanos, unprofiled, left_by_xnnpack })
    }

    fn turn<'a, 'c>(&'c mut self, model: &'c Model, mut context: TaskContext<'a>) -> Result<Turn<'a, 'c>, Error> {
        let engine = self.engine(&LITERT, &mut context)?;
        let identity = engine.identity(&[]);
        let setup = Setup { library: engine.library, is_plugin: true, identity, ..Setup::default() };
        let mut run = Run::new(context, Goal::Compiled, self.config.timeout.or(Some(PATIENCE)));
        (run.times_each_call, run.latencies.is_litert) = (self.config.timeout.is_none(), true);
        Ok(Turn { compiler: self, setup, run, model })
    }
}

impl Turn<'_, '_> {
    /// The inner error is LiteRT's own.
    fn ask(&mut self, with_xnnpack: bool, call: Option<&LiteRtCall>) -> Result<Result<LiteRtAnswer, Failure>, Error> {
        let Self { compiler, setup, run, model } = self;
        if run.times_each_call {
            run.restart_timeout();
        }
        let mut worker = compiler.worker(setup.clone(), run)?;
        run.complaints.clear();
        // This is the file that tfx has read, even if it has no name or has been replaced since.
        let path = platform::path_for_a_child(&model.source.file);
        let reply = run.ask(&mut worker, Job::LiteRt(LiteRtJob { path, with_xnnpack, call: call.cloned() }));
        model.source.read_at(0, 0)?;
        let error = match reply {
            Ok(Ok(reply)) => {
                compiler.release(worker);
                return Ok(Ok(LiteRtAnswer::decode(reply.data.as_slice()).unwrap_or_default()));
            }
            Ok(Err(error)) => Ok(error),
            Err(end @ (Error::Crashed(_) | Error::TimedOut(_))) => Err(end),
            Err(error) => return Err(error),
        };
        let calls = std::mem::take(if with_xnnpack { &mut run.latencies.xla } else { &mut run.latencies.plain }).len();
        Ok(Err(Failure { error, complaints: std::mem::take(&mut run.complaints), calls: call.map(|_| calls) }))
    }
}

fn request(Trial { plan, contents, .. }: Trial<LitePlan>, is_profiled: bool) -> Result<(LiteRtCall, LitePlan), Error> {
    let inputs = plan.inputs.iter().zip(contents);
    let inputs = inputs.map(|(input, content)| Argument { dims: input.argument.shape.clone(), content, ..Argument::default() });
    let resized = (0..).zip(&plan.inputs).filter(|(_, input)| input.is_resized).map(|(place, _)| place).collect();
    let call = LiteRtCall { signature: plan.signature()? as u64, inputs: inputs.collect(), resized, is_profiled };
    Ok((call, plan))
}

fn values(plan: &LitePlan, answer: LiteRtAnswer) -> impl Iterator<Item = Value> {
    plan.outputs().zip(answer.outputs).map(|(tensor, Argument { dims, mut content, .. })| {
        let dtype = dtype_of(tensor);
        let size = dtype.size().zip(Shape::of(&dims).elements());
        content.truncate(size.map_or(0, |(size, elements)| size.saturating_mul(elements as usize)));
        Value { dtype, dims, bytes: content }
    })
}
