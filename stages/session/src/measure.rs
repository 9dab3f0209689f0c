//! The figures that each instruction has, and by which the source, the text and the drawing can be painted.

use std::collections::HashMap;
use std::sync::Arc;

use tfx_compile::Goal;
use tfx_hlo::{Costs, Instruction, Module, Times};
use tfx_ir::text::{short_magnitude, short_size, short_time};
use tfx_ir::{Overlay, Versioned};

use crate::compile::dump_of;
use crate::source_costs::made_for_the_peak;
use crate::stages::stage::{Stage, StageText};
use crate::store::{Key, Result, Task};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Time,
    Flops,
    Bytes,
    /// What is alive at the peak.
    Memory,
}

impl Measure {
    pub const ALL: [Self; 4] = [Self::Time, Self::Flops, Self::Bytes, Self::Memory];

    pub fn name(self) -> &'static str {
        ["time", "flops", "bytes", "memory"][self as usize]
    }

    /// As in "38% of all FLOPs".
    pub fn noun(self) -> &'static str {
        ["the time", "all FLOPs", "all bytes", "the peak"][self as usize]
    }

    /// In seven columns at most.
    pub fn text(self, figure: u64) -> String {
        match self {
            Self::Time => short_time(figure),
            Self::Flops => short_magnitude(figure).trim_end().into(),
            Self::Bytes | Self::Memory => short_size(figure),
        }
    }
}

/// One figure for each instruction of a stage, in one run. A loop or a call has all that is inside it.
pub struct Amounts {
    pub measure: Measure,
    pub overlay: Overlay<u64>,
    /// Of the instructions that do work of their own.
    pub greatest: u64,
    pub is_estimate: bool,
}

/// `None` if the stage does not have this figure.
#[derive(Clone, Hash)]
pub struct AmountsOf {
    pub target: Target,
    pub stage: Stage,
    pub measure: Measure,
    pub times: Option<Versioned<Times>>,
}

impl Key for AmountsOf {
    type Value = Option<Arc<Amounts>>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        format!("painting by {}", self.measure.name())
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let content = task.need(&StageText::plain(&self.target, self.stage))?;
        let Some(computations) = content.computations() else { return Ok(None) };
        let module = &*computations.module;
        let Some(own) = self.own_figures(task, module)? else { return Ok(None) };
        let mut all = own.clone();
        let mut totals = vec![0u64; module.computations().len()];
        for computation in module.bottom_up() {
            for each in computation.instructions() {
                // A computation that several calls share has the figures of all of them, so none gets those.
                let bodies = each.callees().filter(|(_, body)| body.callers().nth(1).is_none());
                all[each.index] = bodies.map(|(_, body)| totals[body.index]).fold(own[each.index], u64::saturating_add);
                totals[computation.index] = totals[computation.index].saturating_add(all[each.index]);
            }
        }
        let is_kernel = |each: &Instruction| !matches!(each.opcode(), "while" | "call" | "conditional");
        let greatest = module.instructions().filter(is_kernel).map(|each| all[each.index]).max().unwrap_or(0);
        let figures = module.instructions().filter(|each| all[each.index] > 0);
        let overlay =
            Overlay::new(computations.version, figures.map(|each| (computations.node_of(each), all[each.index])));
        let is_estimate = self.measure == Measure::Time && self.times.as_ref().is_some_and(|times| times.is_estimate);
        Ok(Some(Arc::new(Amounts { measure: self.measure, overlay, greatest, is_estimate })))
    }
}

impl AmountsOf {
    /// By instruction, without what it calls.
    fn own_figures(&self, task: &Task, module: &Module) -> Result<Option<Vec<u64>>> {
        let is_optimized = self.stage == Stage::OPTIMIZED_HLO;
        let figures: Vec<(Instruction, u64)> = match (self.measure, &self.times) {
            (Measure::Flops, _) => parts(module).map(|(each, cost)| (each, cost.flops)).collect(),
            (Measure::Bytes, _) => parts(module).map(|(each, cost)| (each, cost.bytes)).collect(),
            (Measure::Time, Some(times)) if is_optimized => timed(module, times).collect(),
            (Measure::Memory, _) if is_optimized => {
                let Ok(Some(memory)) = dump_of(task, &self.target, Goal::Compiled)?.memory() else { return Ok(None) };
                made_for_the_peak(module, &memory)
            }
            (Measure::Time | Measure::Memory, _) => return Ok(None),
        };
        let mut own = vec![0u64; module.instructions().len()];
        figures.into_iter().for_each(|(each, figure)| own[each.index] = own[each.index].saturating_add(figure));
        Ok(Some(own))
    }
}

fn parts(module: &Module) -> impl Iterator<Item = (Instruction<'_>, tfx_hlo::Cost)> {
    Costs::per_run(module).parts(true).into_iter()
}

/// Each instruction that has a time, with its nanoseconds in one run. What is inside a fusion may repeat a name.
pub(crate) fn timed<'m>(module: &'m Module, times: &Times) -> impl Iterator<Item = (Instruction<'m>, u64)> {
    let kernels = module.computations().filter(|each| each.fusion().is_none()).flat_map(|each| each.instructions());
    let by_name: HashMap<&str, Instruction> = kernels.map(|each| (each.name(), each)).collect();
    by_name.into_iter().map(|(name, each)| (each, times.nanos_per_run(name))).filter(|(_, nanos)| *nanos > 0)
}
