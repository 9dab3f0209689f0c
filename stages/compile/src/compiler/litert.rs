//! What LiteRT is asked for: what XNNPACK takes of a TensorFlow Lite model, its results, and the time of each op.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use prost::Message;
use tfx_hlo::Time;
use tfx_ir::text::printable;
use tfx_model::{Shape, Value};
use tfx_proto::worker::{Argument, Job, LiteRtAnswer, LiteRtCall, LiteRtJob, OpTime};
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
#[derive(Clone, Copy)]
pub struct XnnpackCounts {
    pub nodes: usize,
    pub delegated: usize,
    pub partitions: usize,
}

pub struct LiteProfile {
    /// Each op that ran, by its subgraph and its place there, with its built-in kernel's time in all profiled calls.
    pub ops: Vec<(usize, usize, Time)>,
    pub runs: u64,
    pub unprofiled: Latencies,
    /// The ops that ran their built-in kernel with XNNPACK too, or else why XNNPACK did not run.
    pub left_by_xnnpack: Result<Vec<String>, String>,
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
    pub fn xnnpack_counts(&mut self, model: &Model, context: TaskContext) -> Result<XnnpackCounts, Error> {
        let answer = self.turn(model, context)?.ask(true, None)?.map_err(|failure| failure.explain(model))?;
        let [nodes, delegated, partitions] = [answer.nodes, answer.delegated, answer.partitions].map(|n| n as usize);
        Ok(XnnpackCounts { nodes, delegated, partitions })
    }

    /// Runs the subgraph with XNNPACK, as LiteRT does unless told otherwise, and then with the built-in kernels.
    /// If only those run it, this also says why.
    pub fn measure_lite(
        &mut self,
        trial: Trial<LitePlan>,
        context: TaskContext,
    ) -> Result<(Measured, Option<String>), Error> {
        let (call, plan) = request(trial, false)?;
        let mut turn = self.turn(&plan.model, context)?;
        let [with_xnnpack, built_in] = turn.both_ways(call)?;
        let without_plain = built_in.as_ref().err().map(|failure| format!("did not run it: {}", failure.cause()));
        let without_xnnpack = with_xnnpack.as_ref().err().map(Failure::cause);
        let mut answers = [with_xnnpack, built_in].into_iter().flatten();
        let [first, mut second] = [(); 2].map(|()| values(&plan, answers.next().unwrap_or_default()));
        let results =
            plan.results.iter().zip(first).map(|(name, value)| (name.clone(), value, second.next())).collect();
        Ok((Measured { latencies: turn.run.latencies, results, without_plain }, without_xnnpack))
    }

    pub fn profile_lite(&mut self, trial: Trial<LitePlan>, context: TaskContext) -> Result<LiteProfile, Error> {
        let (call, LitePlan { model, .. }) = request(trial, true)?;
        let mut turn = self.turn(&model, context)?;
        let [with_xnnpack, built_in] = turn.both_ways(call)?;
        let built_in = built_in.map_err(|failure| failure.explain_built_in(&model))?;
        // The profiled calls and the one before them are logged too, as signs of life.
        let mut unprofiled = turn.run.latencies;
        for (calls, answer) in
            [(&mut unprofiled.optimized, with_xnnpack.as_ref().ok()), (&mut unprofiled.reference, Some(&built_in))]
        {
            calls.truncate(calls.len().saturating_sub(answer.map_or(0, |answer| answer.profiled_runs as usize + 1)));
        }
        let left_by_xnnpack =
            with_xnnpack.map(|answer| left_ops(&model, &answer.ops)).map_err(|failure| failure.cause());
        Ok(LiteProfile {
            ops: placed(&model, &built_in.ops)?,
            runs: built_in.profiled_runs,
            unprofiled,
            left_by_xnnpack,
        })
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
    /// With XNNPACK, and with the built-in kernels. At least one of them has run.
    fn both_ways(&mut self, mut call: LiteRtCall) -> Result<[Result<LiteRtAnswer, Failure>; 2], Error> {
        let with_xnnpack = match self.ask(true, Some(&call))? {
            Err(failure) if failure.is_timeout() => return Err(failure.explain(self.model)),
            outcome => outcome,
        };
        call.learned.extend(with_xnnpack.iter().flat_map(|answer| answer.learned.clone()));
        match [with_xnnpack, self.ask(false, Some(&call))?] {
            // A built-in kernel says what is wrong with its op, and XNNPACK only that it failed.
            [Err(first), Err(second)] => Err(if second.stub().is_some() { first } else { second }.explain(self.model)),
            outcomes => Ok(outcomes),
        }
    }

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
        let calls =
            std::mem::take(if with_xnnpack { &mut run.latencies.optimized } else { &mut run.latencies.reference })
                .len();
        let is_resized = call.is_some_and(|call| !call.resized.is_empty());
        Ok(Err(Failure {
            error,
            complaints: std::mem::take(&mut run.complaints),
            calls: call.map(|_| calls),
            is_resized,
        }))
    }
}

fn request(Trial { plan, contents, .. }: Trial<LitePlan>, is_profiled: bool) -> Result<(LiteRtCall, LitePlan), Error> {
    let inputs = plan.inputs.iter().zip(contents);
    let inputs =
        inputs.map(|(input, content)| Argument { dims: input.argument.shape.clone(), content, ..Argument::default() });
    let resized = (0..).zip(&plan.inputs).filter(|(_, input)| input.is_resized).map(|(place, _)| place).collect();
    let call = LiteRtCall {
        signature: plan.signature()? as u64,
        inputs: inputs.collect(),
        resized,
        is_profiled,
        learned: Vec::new(),
    };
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

/// Gives each time to an op of the file. LiteRT inlines a composite, by adding copies of its ops after the last op.
fn placed(model: &Model, times: &[OpTime]) -> Result<Vec<(usize, usize, Time)>, Error> {
    let ops_of =
        |index: usize| (0..model.subgraphs.get(index).map_or(0, |own| own.ops.len())).map(move |op| (index, op));
    // By subgraph, its nodes, and how many of those have been looked at for composites.
    let mut nodes_by_subgraph = HashMap::new();
    let mut sums = BTreeMap::<_, Time>::new();
    for time in times {
        let (index, number) = (time.subgraph as usize, time.op as usize);
        let (nodes, seen) = nodes_by_subgraph.entry(index).or_insert_with(|| (Vec::from_iter(ops_of(index)), 0));
        while nodes.len() <= number
            && let Some(&(index, op)) = nodes.get(*seen)
        {
            let op = &model.subgraphs[index].ops[op];
            let inlined = op.callees.iter().filter(|_| &*op.code == "STABLEHLO_COMPOSITE");
            nodes.extend(inlined.flat_map(|callee| ops_of(callee.subgraph)));
            *seen += 1;
        }
        let place = nodes.get(number).filter(|&&(index, op)| *model.subgraphs[index].ops[op].code == time.code);
        let unplaced = || Error::Io(format!("LiteRT timed a `{}` that tfx finds no op for", printable(&time.code)));
        let sum = sums.entry(*place.ok_or_else(unplaced)?).or_default();
        (sum.nanos, sum.calls) = (sum.nanos.saturating_add(time.nanos), sum.calls.saturating_add(time.calls));
    }
    Ok(sums.into_iter().map(|((index, op), time)| (index, op, time)).collect())
}

/// XNNPACK's own nodes lie among the inlined ones, so those have only their kind as a name.
fn left_ops(model: &Model, times: &[OpTime]) -> Vec<String> {
    let names = times.iter().filter(|time| time.code != "TfLiteXNNPackDelegate").map(|time| {
        let subgraph = model.subgraphs.get(time.subgraph as usize).filter(|own| (time.op as usize) < own.ops.len());
        subgraph.map_or_else(|| time.code.to_lowercase(), |own| own.op_name(time.op as usize))
    });
    names.map(|name| printable(&name).into()).collect()
}
