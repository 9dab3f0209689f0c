//! `:profile` and `:time`.

use anyhow::Result;
use tfx_compile::LiteProfile;
use tfx_ir::Versioned;
use tfx_ir::text::{count, short_time};
use tfx_model::some_of;
use tfx_session::{OpTimes, SubgraphRef};
use tfx_views::Link;

use super::run::trial;
use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::latencies::Steady;
use crate::commands::measure::{on_inputs, overhead};
use crate::commands::profile::table::{Arrangement, Table};
use crate::commands::profile::{page, without_times};
use crate::commands::report::{Body, Report};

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
    let LiteProfile { ops, calls, unprofiled, left_by_xnnpack } =
        context.engine().ask(context.task, |compiler, progress| compiler.profile_lite(trial, progress))?;

    let xnnpack_nanos = Steady::of(&unprofiled.xla).percentile(50);
    let usual = format!("with XNNPACK, which LiteRT uses by default, a run takes {}", short_time(xnnpack_nanos));
    let with_xnnpack = match &left_by_xnnpack {
        Err(cause) => format!("XNNPACK did not run the model: {cause}"),
        Ok(left) if left.is_empty() => format!("{usual}, and it takes each op"),
        Ok(left) => {
            let names = left.iter().map(|&(index, op)| subgraph.model.subgraphs[index].op_name(op));
            format!("{usual}, and it leaves {} to those kernels: {}", count(left.len(), "op"), some_of(names))
        }
    };
    let notes = ["these are the times of the built-in kernels, on one thread".into(), with_xnnpack].into_iter();
    Ok(OpTimes {
        of: subgraph.clone(),
        runs: calls.len() as u64,
        wall_nanos: calls.iter().sum(),
        unprofiled_nanos: Steady::of(&unprofiled.plain).mean(),
        xnnpack_nanos: left_by_xnnpack.is_ok().then_some(xnnpack_nanos),
        notes: notes.chain(on_inputs).chain(overhead("a run", &calls, &unprofiled.plain)).collect(),
        ops,
        is_resized,
    })
}
