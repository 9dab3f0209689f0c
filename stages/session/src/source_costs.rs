//! The work of one run, summed by the line and the layer of the user's program that it comes from.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::Goal;
use tfx_hlo::{Artifact, Attribution, Cost, Costs, Instruction, Memory, Module, Phase};
use tfx_ir::{SourceLoc, Versioned};

use crate::compile::dump_of;
use crate::content::Content;
use crate::dumped::DumpedModuleRef;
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
}

#[derive(Clone, Default)]
pub struct Work {
    /// The costliest first.
    pub parts: Vec<Part>,
    /// In the order of `Phase`.
    by_phase: [Cost; 3],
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
    /// The stage whose instructions are counted, and its text.
    pub stage: Stage,
    pub hlo: Versioned<Content>,
    pub module: Arc<Module>,
    pub dump: DumpedModuleRef,
    pub attribution: Attribution,
    /// The costliest first.
    pub lines: Vec<LineWork>,
    pub total: Work,
    /// Whether the dump tells what is alive at the peak of memory.
    pub has_peak: bool,
}

impl Work {
    pub fn cost(&self) -> Cost {
        self.by_phase.into_iter().sum()
    }

    pub fn cost_in(&self, phase: Phase) -> Cost {
        self.by_phase[phase as usize]
    }

    /// For sorting, with the costliest first.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        rank(self.cost())
    }

    fn add(&mut self, other: &Self) {
        self.parts.extend(&other.parts);
        self.peak_bytes = self.peak_bytes.saturating_add(other.peak_bytes);
        self.is_in_open_loop |= other.is_in_open_loop;
    }

    fn sum<'w>(all: impl Iterator<Item = &'w Self>) -> Self {
        let mut sum = Self::default();
        all.for_each(|work| sum.add(work));
        sum.parts.sort_by_key(|part| (rank(part.cost), part.instruction));
        let in_phase = |phase| sum.parts.iter().filter(|part| part.phase == phase).map(|part| part.cost).sum();
        Self { by_phase: Phase::ALL.map(in_phase), ..sum }
    }
}

fn rank(cost: Cost) -> Reverse<(u64, u64, u64)> {
    Reverse((cost.flops, cost.opaque_calls, cost.bytes))
}

#[derive(Clone, Hash)]
pub struct SourceCostsOf(pub Target);

impl Key for SourceCostsOf {
    type Value = Arc<SourceCosts>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "summing the cost of each line".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let is_optimized = self.0.as_dumped().is_none_or(|dump| dump.has(Artifact::OptimizedText));
        let stage = if is_optimized { Stage::OPTIMIZED_HLO } else { Stage::HLO };
        let hlo = task.need(&StageText::plain(&self.0, stage))?;
        let module = hlo.module().cloned().unwrap_or_default();
        if let Some(problem) = module.unread() {
            return Err(format!(
                "the costs would be wrong, since line {} is not read: {}",
                problem.line, problem.message
            )
            .into());
        }
        let costs = Costs::per_run(&module);
        let (attribution, runs) = (Attribution::of(&module, &costs), costs.runs());
        task.check()?;

        let mut by_place: HashMap<_, Work> = HashMap::new();
        for (each, cost) in costs.parts(true).into_iter().filter(|(_, cost)| *cost != Cost::default()) {
            let (work, runs) = (by_place.entry(attribution.place(each)).or_default(), runs[each.computation().index]);
            work.parts.push(Part { instruction: each.index, cost, phase: attribution.phase(each), runs: runs.count });
            work.is_in_open_loop |= runs.is_in_open_loop;
        }
        let dump = dump_of(task, &self.0, Goal::Compiled)?;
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
        let dump = self.0.own_files().cloned().unwrap_or(dump);
        let has_peak = memory.is_some();
        Ok(Arc::new(SourceCosts { stage, hlo, module: module.clone(), dump, attribution, lines, total, has_peak }))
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
fn made_for_the_peak<'m>(module: &'m Module, memory: &Memory) -> Vec<(Instruction<'m>, u64)> {
    let by_name: HashMap<&str, Instruction> = module.instructions().map(|each| (each.name(), each)).collect();
    let peak = memory.live_bytes().into_iter().enumerate().max_by_key(|&(step, bytes)| (bytes, Reverse(step)));
    let alive = memory.alive_at(peak.map(|(step, _)| step)).into_iter().filter(|buffer| buffer.kind != "parameters");
    alive.filter_map(|buffer| Some((*by_name.get(buffer.instruction.as_str())?, buffer.bytes))).collect()
}
