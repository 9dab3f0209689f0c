//! A profiled run on the CPU.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use tfx_compile::{Device, Goal, Profiled, Steady, Trial};
use tfx_hlo::{Artifact, Attribution, Costs, LayerTime, Module, Place, Times};
use tfx_session::{Program, dump_of, dumped_module, module_plan, trial_of};

use crate::commands::context::Context;
use crate::commands::latencies::time;
use crate::commands::run::{self, on_inputs};

/// The row of what is in no layer.
const NO_LAYER: &str = "(no layer)";

/// The times are by the names of the target's `optimized_hlo`.
///
/// This chooses the CPU for a dump that was not optimized for it, so the target can be another afterwards.
pub fn measure(context: &mut Context) -> Result<Times> {
    run::begin(context)?;
    let mut notes = Vec::new();
    let target = context.target();
    let is_for_the_cpu =
        target.as_dumped().map_or(*target.backend.device() == Device::Cpu, |dump| dump.optimized_for() == Some("cpu"));
    if !is_for_the_cpu {
        context.change_backend(|backend| backend.chosen_device = Some(Device::Cpu));
        notes.push(format!("these are the instructions of a compile with {}", context.option("device", "cpu")));
    }

    let (target, task, engine) = (context.target(), context.task, context.engine());
    let flags = &target.backend.xla_flags;
    let dump = dump_of(task, &target, Goal::Compiled)?;
    let shown = dumped_module(task, &dump, Artifact::OptimizedText)?.context("the compile left no optimized HLO")?;
    let profiled = match &target.program {
        Program::Subgraph(_) => return Err(tfx_session::not_for_xla().into()),
        Program::Function(function) => {
            let trial = trial_of(task, function)?;
            notes.extend(on_inputs(&trial.random, &trial.plan.assumed));
            engine.ask(task, |compiler, progress| compiler.profile(trial, &shown, flags, progress))?
        }
        Program::Module(module) => {
            let trial = Trial::of_module(module_plan(task, engine, module, &Device::Cpu)?)?;
            notes.extend(on_inputs(&trial.random, &trial.plan.assumed()));
            if target.is_compiled() {
                notes.extend(trial.plan.caveats.iter().map(|caveat| caveat.worded(context.wording())));
            }
            // Only a proto has the values of large constants.
            let whole = if shown.text.contains("{...}") { dump_of(task, &target, Goal::Protos)? } else { dump.clone() };
            engine.ask(task, |compiler, progress| compiler.profile_module(trial, &whole, &shown, flags, progress))?
        }
    };
    notes.extend(overhead("a run", &profiled.calls.optimized, &profiled.unprofiled.optimized));
    notes.extend(overhead("plain TensorFlow", &profiled.calls.reference, &profiled.unprofiled.reference));
    notes
        .extend(profiled.without_plain.iter().map(|cause| format!("plain TensorFlow {}", cause.trim_end_matches('.'))));
    let lowered = if profiled.plain.is_empty() { None } else { dumped_module(task, &dump, Artifact::Text)? };
    let layers = lowered.map(|lowered| layers(&shown, &lowered, &profiled)).unwrap_or_default();
    notes.extend(profiled.notes);
    let unprofiled_nanos = Some(Steady::of(&profiled.unprofiled.optimized).mean());
    Ok(Times { layers, notes, unprofiled_nanos, ..profiled.times })
}

/// A note, if the profiled runs were over a tenth slower.
fn overhead(subject: &str, with: &[u64], without: &[u64]) -> Option<String> {
    let [with, without] = [Steady::of_all(with), Steady::of(without)].map(|calls| calls.percentile(50));
    let is_slower = with > without + without / 10;
    is_slower.then(|| format!("{subject} took {} with the profiler and {} without", time(with), time(without)))
}

/// One kernel can hold several convolutions, so a fusion's time is divided among its layers by their FLOPs.
fn layers(module: &Module, lowered: &Module, profiled: &Profiled) -> Vec<LayerTime> {
    let costs = Costs::per_run(module);
    let attribution = Attribution::of(module, &costs);
    let fused =
        costs.parts(true).into_iter().filter(|(each, cost)| each.computation().fusion().is_some() && cost.flops > 0);
    let fused =
        fused.map(|(each, cost)| (each.outside_fusions().index, (each, u128::from(cost.flops)))).into_group_map();
    let mut sums: HashMap<String, [u64; 2]> = HashMap::new();
    for kernel in module.instructions() {
        let (nanos, whole) = (u128::from(profiled.times.nanos_per_run(kernel.name())), vec![(kernel, 1)]);
        let parts = fused.get(&kernel.index).unwrap_or(&whole);
        let all: u128 = parts.iter().map(|(_, flops)| flops).sum();
        for &(part, flops) in parts {
            sums.entry(attribution.place(part).scope.clone()).or_default()[0] += (nanos * flops / all) as u64;
        }
    }
    let of_lowered = Attribution::of(lowered, &Costs::of(lowered));
    let known: HashSet<&str> = lowered.instructions().map(|each| of_lowered.place(each).scope.as_str()).collect();
    for (node, nanos) in &profiled.plain {
        // The name of a gradient's op, or of one that Grappler adds, goes on after its layer's.
        let scope = Place::scope_of(node);
        let mut outwards = [&*scope].into_iter().chain(scope.rmatch_indices('/').map(|(at, _)| &scope[..at]));
        sums.entry(outwards.find(|each| known.contains(each)).unwrap_or_default().into()).or_default()[1] += nanos;
    }
    let layers =
        sums.into_iter().filter(|(_, nanos)| *nanos != [0, 0]).map(|(scope, [xla_nanos, tensorflow_nanos])| {
            LayerTime { name: if scope.is_empty() { NO_LAYER.into() } else { scope }, xla_nanos, tensorflow_nanos }
        });
    layers.sorted_by_cached_key(|each| (Reverse((each.xla_nanos, each.tensorflow_nanos)), each.name.clone())).collect()
}
