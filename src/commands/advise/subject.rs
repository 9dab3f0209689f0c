//! What the rules know of the module that is advised on.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tfx_compile::{Compilation, Goal};
use tfx_hlo::{Artifact, CompileTime, Cost, Costs, Instruction, Module, TENSORFLOW_ARGUMENT};
use tfx_ir::Suggestion;
use tfx_model::Format;
use tfx_session::{SourceCosts, Stage, Target, compilation_of, dump_of, dumped_module};

use super::finding::{Finding, Price};
use super::spots::{Spot, spots};
use crate::commands::context::Context;

/// Fewer bytes than this, or less time, are never worth a finding.
pub const LEAST_BYTES: u64 = 8_000_000;
pub const LEAST_NANOS: u64 = 1_000_000;

/// XLA's own alarm rings after this long.
const SLOW_COMPILE_MICROS: u64 = 1_000_000;

/// A compile takes about a millisecond for each instruction of the optimized HLO.
const MICROS_PER_INSTRUCTION: u64 = 20_000;

pub struct Subject<'a> {
    pub costs: &'a SourceCosts,
    pub per_run: Costs<'a>,
    /// By instruction, what each kernel costs in one run.
    pub kernels: HashMap<usize, Cost>,
    /// The costliest first.
    pub spots: Vec<Spot<'a>>,
    pub peak_bytes: Option<u64>,
    /// It has no times and no alarms unless tfx made the compile.
    pub compilation: Compilation,
    /// That of a dump, if it is far more than a module of this size takes.
    pub slow_compile: Option<CompileTime>,
    /// The HLO from before optimization, which is read only where the compile was slow.
    pub lowered: Option<Arc<Module>>,
    pub is_tensorflow: bool,
    /// A frozen graph has its weights as constants on purpose.
    pub is_frozen: bool,
    /// How to get measured times, in the words of this front end.
    pub how_to_measure: String,
    /// Such as `--device cpu`.
    pub compile_option: String,
}

impl<'a> Subject<'a> {
    pub fn new(context: &Context, target: &Target, costs: &'a SourceCosts) -> Result<Self> {
        let dump = dump_of(context.task, target, Goal::Compiled)?;
        let compilation = compilation_of(context.task, target)?;
        let compile_time = target.as_dumped().and_then(|dump| dump.compile_time());
        let usual_micros = MICROS_PER_INSTRUCTION.saturating_mul(costs.module.instructions().len() as u64);
        let was_slow = compile_time.is_some_and(|time| time.micros >= usual_micros.max(SLOW_COMPILE_MICROS));
        let needs_lowered = was_slow || !compilation.timeline.alarms.is_empty();
        let lowered = needs_lowered.then(|| dumped_module(context.task, &dump, Artifact::Text)).transpose()?.flatten();
        let per_run = Costs::per_run(&costs.module);
        let how_to_measure = match target.as_dumped() {
            Some(_) => "`tfx record --profile -- COMMAND` measures them".into(),
            None => format!("{} measures them", Suggestion::Subcommand("profile").worded(context.wording())),
        };
        Ok(Self {
            costs,
            kernels: per_run.parts(false).into_iter().map(|(each, cost)| (each.index, cost)).collect(),
            per_run,
            spots: spots(costs),
            peak_bytes: dump.peak_bytes(),
            compilation,
            slow_compile: compile_time.filter(|_| was_slow),
            lowered,
            is_tensorflow: target.function().is_some()
                || costs.module.instructions().any(|each| each.metadata("op_name") == Some(TENSORFLOW_ARGUMENT)),
            is_frozen: target.function().is_some_and(|function| function.model.format == Format::GraphDef),
            how_to_measure,
            compile_option: context.option("device", "cpu"),
        })
    }

    pub fn is_optimized(&self) -> bool {
        self.costs.stage == Stage::OPTIMIZED_HLO
    }

    /// In one run, and 0 where nothing was measured.
    pub fn nanos(&self, kernel: Instruction) -> u64 {
        self.costs.times.as_ref().map_or(0, |times| times.nanos_per_run(kernel.name()))
    }

    pub fn finding(&self, kind: &'static str, cost: Price, at: Instruction, message: String, step: &str) -> Finding {
        let line = self.costs.attribution.place(at).line.clone();
        Finding { kind, cost, message, next_step: step.into(), line, instruction: Some(at.index), link: None }
    }
}
