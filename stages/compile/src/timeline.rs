//! Where a compile's time goes. Each moment is charged to one phase, and to at most one pass.

mod parts;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use self::parts::Part;
use self::parts::{Lowering, Sums};
use crate::log::Entry;

/// How many nodes and kernels a timeline has while its compile runs, and afterwards.
const PARTS_LIVE: usize = 8;
const PARTS_KEPT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    EngineStart,
    Lowering,
    Passes,
    Codegen,
    Unattributed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseTime {
    pub name: Phase,
    pub micros: u64,
}

/// All runs of one pass, less the passes inside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub name: String,
    pub runs: u32,
    pub micros: u64,
}

/// XLA's slow-operation alarm: an instruction that took over a second to fold into a constant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// Its name when it was folded. The passes before may have changed that, and the optimized HLO no longer has it.
    pub instruction: String,
    /// From its metadata, which the passes keep.
    pub op_name: Option<String>,
    /// As XLA printed it.
    pub text: String,
    pub micros: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// The wall clock, which the phases add up to.
    pub micros: u64,
    pub phases: Vec<PhaseTime>,
    /// The slowest first.
    pub passes: Vec<Pass>,
    /// The names of the groups of passes.
    #[serde(default)]
    pub pipelines: BTreeSet<String>,
    /// The slowest nodes of lowering, once the compile has ended. Its steps that are no node have their names in brackets.
    #[serde(default)]
    pub nodes: Vec<Part>,
    /// The same, with the nodes together whose names end alike. A model repeats its layers, so no one node may stand out.
    #[serde(default)]
    pub node_groups: Vec<Part>,
    /// The slowest of code generation. Several threads work on them, so they can add up to more than the phase.
    #[serde(default)]
    pub kernels: Vec<Part>,
    /// In the order in which they rang.
    #[serde(default)]
    pub alarms: Vec<Alarm>,
    /// What is running, until the compile ends.
    #[serde(skip)]
    pub phase: Option<Phase>,
    #[serde(skip)]
    pub pass: Option<String>,
}

impl Phase {
    const ALL: [Self; 5] = [Self::EngineStart, Self::Lowering, Self::Passes, Self::Codegen, Self::Unattributed];

    pub fn label(self) -> &'static str {
        ["engine start", "lowering", "passes", "codegen", "unattributed"][self as usize]
    }
}

impl Alarm {
    fn new(text: &str, took: Duration) -> Self {
        let name = text.trim_start_matches('%').split(' ').next().unwrap_or_default();
        let op_name = text.split_once("op_name=\"").and_then(|(_, rest)| rest.split('"').next());
        let (op_name, micros) = (op_name.map(String::from), took.as_micros() as u64);
        Self { instruction: name.into(), op_name, text: text.into(), micros }
    }
}

impl Timeline {
    pub fn micros_in(&self, phase: Phase) -> u64 {
        self.phases.iter().find(|each| each.name == phase).map_or(0, |each| each.micros)
    }

    /// Lowering, passes and code generation: what a recompile costs a running program.
    pub fn xla_micros(&self) -> u64 {
        let is_xla = |phase: &&PhaseTime| !matches!(phase.name, Phase::EngineStart | Phase::Unattributed);
        self.phases.iter().filter(is_xla).map(|phase| phase.micros).sum()
    }
}

pub struct Recorder {
    /// Time is charged up to here.
    charged: SystemTime,
    phase: Phase,
    phases: [u64; Phase::ALL.len()],
    passes: Vec<Pass>,
    pipelines: BTreeSet<String>,
    /// The passes that have begun and not ended, the innermost last. `None` is a pipeline, which is no pass.
    open: Vec<(String, Option<usize>)>,
    /// When the last line about a pass was logged.
    last_pass_line: SystemTime,
    logs_ends: bool,
    lowering: Lowering,
    kernels: Sums,
    alarms: Vec<Alarm>,
    /// The time of an alarm whose instruction is still to come.
    alarm_took: Option<Duration>,
}

impl Recorder {
    pub fn new(start: SystemTime) -> Self {
        let passes = Vec::new();
        let open = Vec::new();
        Self {
            charged: start,
            phase: Phase::Unattributed,
            phases: Default::default(),
            passes,
            pipelines: BTreeSet::new(),
            open,
            last_pass_line: start,
            logs_ends: false,
            lowering: Lowering::default(),
            kernels: Sums::default(),
            alarms: Vec::new(),
            alarm_took: None,
        }
    }

    /// Adds the time of an earlier step of the same compile.
    pub fn carry(&mut self, earlier: &Timeline) {
        for phase in &earlier.phases {
            self.phases[phase.name as usize] += phase.micros;
        }
        self.lowering.carry(&earlier.nodes, &earlier.node_groups);
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn enter(&mut self, phase: Phase, at: SystemTime) {
        self.add_elapsed(at);
        self.phase = phase;
        self.open.clear();
        self.lowering.leave();
    }

    /// Code generation is known only after the fact. It began when the last pass was heard of.
    pub fn enter_codegen(&mut self) {
        if self.phase == Phase::Passes {
            self.enter(Phase::Codegen, self.last_pass_line);
        }
    }

    pub fn log(&mut self, entry: &Entry, at: SystemTime) {
        match (entry, self.phase) {
            (Entry::Compiled, _) => {
                self.enter_codegen();
                self.enter(Phase::Unattributed, at);
            }
            (Entry::Function | Entry::GraphStart | Entry::Node(_) | Entry::GraphEnd, Phase::Lowering) => {
                self.add_elapsed(at);
                self.lowering.log(entry);
            }
            (Entry::Kernel(name, micros), Phase::Passes | Phase::Codegen) => {
                self.enter_codegen();
                self.kernels.add(name.as_deref().unwrap_or("(kernels built together)"), *micros);
            }
            (Entry::AlarmEnd(took), _) => self.alarm_took = Some(*took),
            (Entry::Instruction(text), _) => {
                self.alarms.extend(self.alarm_took.take().map(|took| Alarm::new(text, took)));
            }
            (Entry::Pipeline(_) | Entry::PassStart(_) | Entry::PassEnd(_), Phase::Passes | Phase::Codegen) => {
                // The dump that signals code generation can be seen before the last lines are read.
                self.phase = Phase::Passes;
                self.add_elapsed(at);
                self.last_pass_line = self.charged;
                self.track(entry);
            }
            _ => {}
        }
    }

    fn track(&mut self, entry: &Entry) {
        if let Entry::Pipeline(name) = entry {
            self.pipelines.insert(name.clone());
        }
        match entry {
            Entry::PassStart(name) => {
                if !self.logs_ends {
                    self.open.clear();
                }
                let index = self.passes.iter().position(|pass| pass.name == *name).unwrap_or_else(|| {
                    self.passes.push(Pass { name: name.clone(), runs: 0, micros: 0 });
                    self.passes.len() - 1
                });
                self.passes[index].runs += 1;
                self.open.push((name.clone(), Some(index)));
            }
            Entry::PassEnd(name) => {
                self.logs_ends = true;
                self.open.truncate(self.open.iter().rposition(|(open, _)| open == name).unwrap_or(self.open.len()));
            }
            Entry::Pipeline(name) => match self.open.last_mut() {
                Some((open, index)) if open == name => {
                    if let Some(index) = index.take() {
                        self.passes[index].runs -= 1;
                    }
                }
                _ if !self.logs_ends => self.open.clear(),
                _ => {}
            },
            _ => {}
        }
    }

    fn running_pass(&self) -> Option<usize> {
        self.open.last()?.1
    }

    fn elapsed(&self, until: SystemTime) -> u64 {
        until.duration_since(self.charged).map_or(0, |elapsed| elapsed.as_micros() as u64)
    }

    fn add_elapsed(&mut self, until: SystemTime) {
        let micros = self.elapsed(until);
        self.charged += Duration::from_micros(micros);
        self.phases[self.phase as usize] += micros;
        if let Some(index) = self.running_pass() {
            self.passes[index].micros += micros;
        }
        if self.phase == Phase::Lowering {
            self.lowering.add(micros);
        }
    }

    pub fn snapshot(&self, now: SystemTime) -> Timeline {
        let pass = self.open.last().map(|(name, _)| name.clone());
        Timeline { phase: Some(self.phase), pass, ..self.timeline(now, PARTS_LIVE) }
    }

    pub fn finish(&self, now: SystemTime) -> Timeline {
        Timeline { nodes: self.lowering.slowest_nodes(PARTS_KEPT, self.elapsed(now)), ..self.timeline(now, PARTS_KEPT) }
    }

    fn timeline(&self, now: SystemTime, most_parts: usize) -> Timeline {
        let (mut phases, mut passes, elapsed) = (self.phases, self.passes.clone(), self.elapsed(now));
        phases[self.phase as usize] += elapsed;
        if let Some(index) = self.running_pass() {
            passes[index].micros += elapsed;
        }
        passes.retain(|pass| pass.runs > 0);
        passes.sort_by_key(|pass| Reverse(pass.micros));
        Timeline {
            micros: phases.iter().sum(),
            phases: Phase::ALL.into_iter().zip(phases).map(|(name, micros)| PhaseTime { name, micros }).collect(),
            passes,
            pipelines: self.pipelines.clone(),
            nodes: Vec::new(),
            node_groups: self.lowering.slowest_groups(most_parts, elapsed),
            kernels: self.kernels.slowest(most_parts, None),
            alarms: self.alarms.clone(),
            phase: None,
            pass: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;
    use crate::log::Entry::*;

    fn replay(entries: &[(u64, Entry)]) -> (Vec<u64>, Vec<(String, u32, u64)>) {
        let at = |micros| UNIX_EPOCH + Duration::from_micros(micros);
        let mut recorder = Recorder::new(at(0));
        recorder.enter(Phase::EngineStart, at(1));
        recorder.enter(Phase::Lowering, at(4));
        recorder.enter(Phase::Passes, at(10));
        for (micros, entry) in entries.iter() {
            recorder.log(entry, at(*micros));
        }
        let timeline = recorder.finish(at(100));
        assert_eq!(timeline.micros, 100);
        let passes = timeline.passes.into_iter().map(|pass| (pass.name, pass.runs, pass.micros));
        (timeline.phases.iter().map(|phase| phase.micros).collect(), passes.collect())
    }

    #[test]
    fn a_nested_pipeline_is_not_counted_twice() {
        let (phases, passes) = replay(&[
            (10, PassStart("cse".into())),
            (12, PassEnd("cse".into())),
            (13, PassStart("simplify".into())),
            (13, Pipeline("simplify".into())),
            (14, PassStart("dce".into())),
            (20, PassEnd("dce".into())),
            (21, PassStart("cse".into())),
            (24, PassEnd("cse".into())),
            (30, PassEnd("simplify".into())),
            (90, Compiled),
        ]);
        assert_eq!(phases, [3, 6, 20, 60, 11]);
        assert_eq!(passes, [("dce".into(), 1, 6), ("cse".into(), 2, 5)]);
    }

    #[test]
    fn a_loop_does_not_include_the_nodes_of_its_body() {
        let at = |micros| UNIX_EPOCH + Duration::from_micros(micros);
        let mut recorder = Recorder::new(at(0));
        recorder.enter(Phase::Lowering, at(0));
        let node = |name: &str| Node(name.into());
        let outer = [(1, Function), (3, GraphStart), (4, node("while"))];
        let body = [(14, Function), (24, GraphStart), (34, node("sin")), (39, GraphEnd)];
        for (micros, entry) in outer.iter().chain(&body).chain(&[(49, GraphEnd)]) {
            recorder.log(entry, at(*micros));
        }
        recorder.enter(Phase::Passes, at(53));
        let nodes = recorder.finish(at(100)).nodes;
        let nodes: Vec<_> = nodes.iter().map(|part| (part.name.as_str(), part.micros)).collect();
        let steps = [("(building the HLO)", 4), ("(preparing the graph)", 3), ("(loading the function)", 1)];
        assert_eq!(nodes, [&[("while", 40), ("sin", 5)], &steps[..]].concat());
    }

    #[test]
    fn with_no_end_lines_a_pass_lasts_until_the_next() {
        let (phases, passes) = replay(&[(10, PassStart("cse".into())), (15, PassStart("dce".into())), (90, Compiled)]);
        assert_eq!(phases, [3, 6, 5, 75, 11]);
        assert_eq!(passes, [("cse".into(), 1, 5), ("dce".into(), 1, 0)]);
    }
}
