//! `:profile` and `:time`.

use anyhow::Result;
use tfx_compile::{LiteProfile, Steady};
use tfx_hlo::{Time, sum};
use tfx_ir::Versioned;
use tfx_ir::text::{count, short_time};
use tfx_model::some_of;
use tfx_session::{OpTimes, SubgraphRef};
use tfx_views::Link;

use super::run::{no_xnnpack, trial};
use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::profile::table::{Arrangement, Table};
use crate::commands::profile::{page, without_times};
use crate::commands::report::{Body, Report};
use crate::commands::run::on_inputs;

pub fn profile(context: &mut Context, _: &Call, subgraph: &SubgraphRef) -> Result<Report> {
    let times = Versioned::new(measure(context, subgraph)?);
    let kept = times.clone();
    context.change_view(move |view| view.op_times = Some(kept.clone()));
    if context.output == Output::Screen {
        return Ok(Body::View(Link::new("time", [])).into());
    }
    report(context, &times, Arrangement::default())
}

pub fn time(context: &mut Context, call: &Call, subgraph: &SubgraphRef) -> Result<Report> {
    let arrangement = Arrangement::parse(call.arguments)?;
    match context.view.op_times.as_ref().filter(|times| times.of.model == subgraph.model) {
        Some(times) => report(context, times, arrangement),
        None => without_times(context, format!("`{}` has no times. `:profile` runs it in LiteRT", subgraph.name)),
    }
}

fn report(context: &Context, times: &OpTimes, arrangement: Arrangement) -> Result<Report> {
    let table = Table::of_ops(times, arrangement)?;
    context.report(|| page::page(context, &table), || &table)
}

fn measure(context: &Context, subgraph: &SubgraphRef) -> Result<OpTimes> {
    let trial = trial(context, subgraph)?;
    let on_inputs: Vec<String> = on_inputs(&trial.random, &trial.plan.assumed()).collect();
    let is_resized = trial.plan.inputs.iter().any(|input| input.is_resized);
    let LiteProfile { mut ops, runs, unprofiled, left_by_xnnpack } =
        context.engine().ask(context.task, |compiler, progress| compiler.profile_lite(trial, progress))?;

    let xnnpack_nanos = Steady::of(&unprofiled.optimized).mean();
    let usual = format!("with XNNPACK, which LiteRT uses by default, it takes {}", short_time(xnnpack_nanos));
    let with_xnnpack = match &left_by_xnnpack {
        Err(cause) => no_xnnpack(cause),
        Ok(left) if left.is_empty() => format!("{usual}, and no op is left to the built-in kernels"),
        Ok(left) => {
            format!("{usual}. XNNPACK leaves {} to the built-in kernels: {}", count(left.len(), "op"), some_of(left))
        }
    };
    let unprofiled_nanos = Steady::of(&unprofiled.reference).mean();
    let built_in = format!(
        "these are the times of the built-in kernels on one thread, with which a run takes {}",
        short_time(unprofiled_nanos)
    );
    let on_callers = limit_callers(subgraph, &mut ops, unprofiled_nanos.saturating_mul(runs)).then(|| {
        "the time of a loop or a call is an estimate: what the other ops leave of a run without the profiler".into()
    });
    Ok(OpTimes {
        of: subgraph.clone(),
        xnnpack_nanos: left_by_xnnpack.is_ok().then_some(xnnpack_nanos),
        notes: [built_in, with_xnnpack].into_iter().chain(on_callers).chain(on_inputs).collect(),
        ops,
        runs,
        unprofiled_nanos,
        is_resized,
    })
}

/// The profiler asks for the process's memory at each call of a subgraph, which can take a hundred times as long as the
/// call. So the ops that make calls share what the others leave of `all_nanos`. Tells whether there are any.
fn limit_callers(of: &SubgraphRef, ops: &mut [(usize, usize, Time)], all_nanos: u64) -> bool {
    let is_caller =
        |(index, op, _): &&mut (usize, usize, Time)| !of.model.subgraphs[*index].ops[*op].callees.is_empty();
    let (callers, others): (Vec<_>, Vec<_>) = ops.iter_mut().partition(is_caller);
    let [measured, taken] = [&callers, &others].map(|ops| sum(ops.iter().map(|(.., time)| time.nanos)));
    let share = (all_nanos.saturating_sub(taken) as f64 / measured.max(1) as f64).min(1.0);
    let has_any = !callers.is_empty();
    for (.., time) in callers {
        time.nanos = (time.nanos as f64 * share) as u64;
    }
    has_any
}
