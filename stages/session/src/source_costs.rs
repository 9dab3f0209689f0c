//! The work of one run, summed by the line and the layer of the user's program that it comes from.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::Goal;
use tfx_hlo::{Artifact, Attribution, Cost, Costs, Instruction, Memory, Module, Phase, Problem, Times};
use tfx_ir::{SourceLoc, Versioned};

use crate::compile::dump_of;
use crate::dumped::DumpedModuleRef;
use crate::measure::{Measure, timed};
use crate::stages::stage::{Stage, StageText};
use crate::store::{Key, Result, Task};
use crate::target::Target;

/// One instruction's part in a run. A fusion has its bytes, and what is in it has the arithmetic.
#[derive(Clone, Copy)]
pub struct Part {
    /// Among all the module's.
    pub instruction: usize,
    pub cost: Cost,
    pub phase: Phase,
    pub runs: u64,
    /// Zero where no time was measured.
    pub nanos: u64,
}

#[derive(Clone, Default)]
pub struct Work {
    /// The costliest first.
    pub parts: Vec<Part>,
    /// In the order of `Phase`.
    by_phase: [Cost; 3],
    nanos_by_phase: [u64; 3],
    /// Of the buffers that are alive at the peak of memory, the bytes of those that it makes.
    pub peak_bytes: u64,
    /// Whether some of it is in a loop whose number of turns is not known, so that it counts as one turn.
    pub is_in_open_loop: bool,
}

pub struct LineWork {
    /// `None` for all that comes from no line of the user's.
    pub line: Option<SourceLoc>,
    pub work: Arc<Work>,
    /// By layer or name scope, where the line alone says too little. The costliest first.
    pub scopes: Vec<(String, Arc<Work>)>,
}

pub struct SourceCosts {
    /// The stage whose instructions are counted.
    pub stage: Stage,
    pub module: Arc<Module>,
    pub dump: DumpedModuleRef,
    pub attribution: Attribution,
    /// The costliest first.
    pub lines: Vec<LineWork>,
    pub total: Work,
    /// Whether the dump tells what is alive at the peak of memory.
    pub has_peak: bool,
    /// Those that were measured. The lines are then in the order of their times.
    pub times: Option<Versioned<Times>>,
}

impl Work {
    pub fn cost(&self) -> Cost {
        self.by_phase.into_iter().sum()
    }

    pub fn cost_in(&self, phase: Phase) -> Cost {
        self.by_phase[phase as usize]
    }

    pub fn nanos(&self) -> u64 {
        self.nanos_by_phase.into_iter().fold(0, u64::saturating_add)
    }

    pub fn figure(&self, measure: Measure) -> u64 {
        match measure {
            Measure::Memory => self.peak_bytes,
            _ => Phase::ALL.into_iter().map(|phase| self.figure_in(measure, phase)).fold(0, u64::saturating_add),
        }
    }

    /// Memory is not divided, and counts as forward.
    pub fn figure_in(&self, measure: Measure, phase: Phase) -> u64 {
        match measure {
            Measure::Time => self.nanos_by_phase[phase as usize],
            Measure::Flops => self.cost_in(phase).flops,
            Measure::Bytes => self.cost_in(phase).bytes,
            Measure::Memory => self.peak_bytes * u64::from(phase == Phase::Forward),
        }
    }

    /// For sorting, with the costliest first.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        rank(self.nanos(), self.cost())
    }

    fn add(&mut self, other: &Self) {
        self.parts.extend(&other.parts);
        self.peak_bytes = self.peak_bytes.saturating_add(other.peak_bytes);
        self.is_in_open_loop |= other.is_in_open_loop;
    }

    fn sum<'w>(all: impl Iterator<Item = &'w Self>) -> Self {
        let mut sum = Self::default();
        all.for_each(|work| sum.add(work));
        sum.parts.sort_by_key(|part| (rank(part.nanos, part.cost), part.instruction));
        let parts = |phase| sum.parts.iter().filter(move |part| part.phase == phase);
        let by_phase = Phase::ALL.map(|phase| parts(phase).map(|part| part.cost).sum());
        let nanos_by_phase = Phase::ALL.map(|phase| parts(phase).map(|part| part.nanos).fold(0, u64::saturating_add));
        Self { by_phase, nanos_by_phase, ..sum }
    }
}

fn rank(nanos: u64, cost: Cost) -> Reverse<[u64; 4]> {
    Reverse([nanos, cost.flops, cost.opaque_calls, cost.bytes])
}

#[derive(Clone, Hash)]
pub struct SourceCostsOf {
    pub target: Target,
    /// An estimate is left out.
    pub times: Option<Versioned<Times>>,
}

impl Key for SourceCostsOf {
    type Value = Arc<SourceCosts>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "summing the cost of each line".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let stage = counted_stage(&self.target);
        let module = task.need(&StageText::plain(&self.target, stage))?.module().cloned().unwrap_or_default();
        if let Some(Problem { line, message }) = module.unread() {
            return Err(format!("the costs would be wrong, since line {line} is not read: {message}").into());
        }
        let dump = dump_of(task, &self.target, Goal::Compiled)?;
        let costs = SourceCosts::of(module, stage, dump, self.times.clone());
        // A compile's own dump has no copies of the user's files.
        Ok(Arc::new(SourceCosts { dump: self.target.own_files().cloned().unwrap_or(costs.dump), ..costs }))
    }
}

pub(crate) fn counted_stage(target: &Target) -> Stage {
    let is_optimized = target.as_dumped().is_none_or(|dump| dump.has(Artifact::OptimizedText));
    if is_optimized { Stage::OPTIMIZED_HLO } else { Stage::HLO }
}

impl SourceCosts {
    /// `module` is that `stage` of `dump`.
    pub fn of(module: Arc<Module>, stage: Stage, dump: DumpedModuleRef, times: Option<Versioned<Times>>) -> Self {
        let is_optimized = stage == Stage::OPTIMIZED_HLO;
        let times = times.filter(|times| is_optimized && !times.is_estimate);
        let costs = Costs::per_run(&module);
        let (attribution, runs) = (Attribution::of(&module, &costs), costs.runs());

        let mut untaken: HashMap<usize, (Instruction, u64)> = times
            .iter()
            .flat_map(|times| timed(&module, times))
            .map(|(each, nanos)| (each.index, (each, nanos)))
            .collect();
        let counted = costs
            .parts(true)
            .into_iter()
            .map(|(each, cost)| (each, cost, untaken.remove(&each.index).map_or(0, |(_, nanos)| nanos)));
        let counted = counted.filter(|(_, cost, nanos)| *cost != Cost::default() || *nanos > 0).collect_vec();
        // Such as the cheaper branch of a conditional, which has run all the same.
        let only_timed = untaken.into_values().map(|(each, nanos)| (each, Cost::default(), nanos));
        let mut by_place: HashMap<_, Work> = HashMap::new();
        for (each, cost, nanos) in counted.into_iter().chain(only_timed) {
            let (work, runs) = (by_place.entry(attribution.place(each)).or_default(), runs[each.computation().index]);
            work.parts.push(Part {
                instruction: each.index,
                cost,
                phase: attribution.phase(each),
                runs: runs.count,
                nanos,
            });
            work.is_in_open_loop |= runs.is_in_open_loop;
        }
        let memory = dump.memory().ok().flatten().filter(|memory| is_optimized && !memory.schedule.is_empty());
        for (each, bytes) in memory.iter().flat_map(|memory| made_for_the_peak(&module, memory)) {
            let work = by_place.entry(attribution.place(each)).or_default();
            work.peak_bytes = work.peak_bytes.saturating_add(bytes);
        }

        let total = Work::sum(by_place.values());
        let by_line = by_place.into_iter().map(|(place, work)| (place.line.clone(), (place.scope.clone(), work)));
        let all_flops = total.cost().flops;
        let lines = by_line.into_group_map().into_iter().map(|(line, scopes)| line_work(line, scopes, all_flops));
        let order = |each: &LineWork| (each.work.rank(), each.line.as_ref().map(|line| (line.file.clone(), line.line)));
        let lines = lines.sorted_by_cached_key(order).collect();
        Self { stage, module, dump, attribution, lines, total, has_peak: memory.is_some(), times }
    }

    /// Time where it is measured, and else FLOPs. `wanted` holds if there are such figures.
    pub fn measure(&self, wanted: Option<Measure>) -> Measure {
        match wanted.unwrap_or(Measure::Time) {
            Measure::Time if self.times.is_none() => Measure::Flops,
            Measure::Memory if !self.has_peak => Measure::Flops,
            measure => measure,
        }
    }
}

/// A line such as `model.fit(x, y)` does most of a run's work, all of it inside a framework. Its layers tell more.
fn line_work(line: Option<SourceLoc>, scopes: Vec<(String, Work)>, all_flops: u64) -> LineWork {
    let work = Arc::new(Work::sum(scopes.iter().map(|(_, work)| work)));
    let named = scopes.iter().filter(|(scope, _)| !scope.is_empty()).count();
    let needs_scopes = if line.is_some() { named > 1 && work.cost().flops > all_flops / 2 } else { named > 0 };
    let scopes = scopes.into_iter().filter(|(_, work)| needs_scopes && !work.parts.is_empty());
    let scopes = scopes.map(|(scope, work)| (scope, Arc::new(Work::sum([&work].into_iter()))));
    LineWork { line, work, scopes: scopes.sorted_by_cached_key(|(scope, work)| (work.rank(), scope.clone())).collect() }
}

/// The buffers that are alive at the peak, each with the instruction that makes it. Arguments come from no line.
pub(crate) fn made_for_the_peak<'m>(module: &'m Module, memory: &Memory) -> Vec<(Instruction<'m>, u64)> {
    let made = memory
        .made_by(module, memory.peak_step())
        .into_iter()
        .filter_map(|(buffer, maker)| Some((maker?, buffer.bytes)));
    made.filter(|(maker, _)| maker.opcode() != "parameter").collect()
}
