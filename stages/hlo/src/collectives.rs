//! What the devices that run a module send each other.

mod groups;

use rustc_hash::FxHashMap;

use crate::opcode::{COLLECTIVE, Kind, Step, kind, without_step};
use crate::shape::tuple_elements;
use crate::{Computation, Cost, Costs, Instruction, Module, Runs, size_of};

pub struct Collective<'m> {
    /// What the schedule holds: the op itself, its start, or the fusion around it.
    pub instruction: Instruction<'m>,
    pub kind: &'static str,
    /// On one device, the larger of what goes in and what comes out of one execution.
    pub bytes_each: u64,
    pub runs: Runs,
    /// The largest group's. `None` where the text does not tell.
    pub group_size: Option<u64>,
    /// The work that is scheduled between its start and its end. `None` where there is no schedule to tell.
    pub overlap: Option<Cost>,
}

impl Collective<'_> {
    pub fn bytes_per_run(&self) -> u64 {
        self.bytes_each.saturating_mul(self.runs.count)
    }

    /// Work that touches under a hundredth of its bytes, such as a loop's counter, hides nothing.
    pub fn is_overlapped(&self) -> Option<bool> {
        self.overlap.map(|work| work != Cost::default() && work.bytes >= self.bytes_each / 100)
    }
}

impl Instruction<'_> {
    /// Such as `all-gather`, for that op or its start.
    pub fn collective_kind(self) -> Option<&'static str> {
        let (opcode, step) = without_step(self.opcode());
        let is_transfer = step != Step::Later && kind(opcode) == Some(Kind::Collective);
        is_transfer.then(|| COLLECTIVE.split(' ').find(|each| *each == opcode))?
    }
}

impl Module {
    /// Those that run, with the most bytes in a run first. `costs` are those per run.
    pub fn collectives<'m>(&'m self, costs: &Costs<'m>) -> Vec<Collective<'m>> {
        let runs = costs.runs();
        let mut overlaps = FxHashMap::default();
        let mut all: Vec<Collective> = Vec::new();
        let mut fused = FxHashMap::default();
        for op in self.instructions().filter(|op| runs[op.computation().index].count > 0) {
            let Some(kind) = op.collective_kind() else { continue };
            let instruction = as_scheduled(op);
            let computation = instruction.computation();
            // A channel stands for one transfer, so several fusions that hold it are steps of that.
            let channel = op.attribute("channel_id").filter(|_| instruction.opcode() == "fusion");
            if let Some(first) = channel.map(|id| *fused.entry((computation.index, kind, id)).or_insert(all.len()))
                && let Some(earlier) = all.get_mut(first)
            {
                earlier.overlap = None;
                continue;
            }
            let is_awaited = instruction.opcode().ends_with("-start") && !is_synchronous(instruction);
            let overlap = match self.is_scheduled() {
                false => None,
                true if is_awaited => {
                    let by_start =
                        overlaps.entry(computation.index).or_insert_with(|| work_meanwhile(computation, costs));
                    by_start.get(&instruction.index).copied()
                }
                true => Some(Cost::default()),
            };
            let (bytes_each, runs) = (bytes(op, kind), runs[op.computation().index]);
            all.push(Collective { instruction, kind, bytes_each, runs, group_size: groups::size(op, kind), overlap });
        }
        all.sort_by_key(|each| std::cmp::Reverse(each.bytes_per_run()));
        all
    }
}

fn as_scheduled(op: Instruction<'_>) -> Instruction<'_> {
    let outer = op.outside_fusions();
    outer.computation().callers().find(|caller| caller.opcode() == "async-start").unwrap_or(outer)
}

/// On a card each collective has a start and an end, and this says that it keeps the compute stream to itself.
fn is_synchronous(start: Instruction) -> bool {
    let after = start.attribute("backend_config").and_then(|config| config.split_once("is_sync"));
    after.is_some_and(|(_, rest)| rest.trim_start_matches(['\\', '"', ':', ' ']).starts_with("true"))
}

fn bytes(op: Instruction, kind: &str) -> u64 {
    let operands = op.operand_shapes();
    match (kind, without_step(op.opcode()).1) {
        ("all-gather", Step::Whole) => size_of(op.shape()),
        // Its shape is (operands, result).
        ("all-gather", _) => tuple_elements(op.shape()).and_then(|mut parts| parts.nth(1)).map_or(0, size_of),
        // Their other operands are the result's buffer, and offsets.
        _ if kind == "ragged-all-to-all" || op.attribute("slice_sizes").is_some() => size_of(op.operand_shape(0)),
        _ => operands.into_iter().map(size_of).fold(0, u64::saturating_add),
    }
}

/// By each start that also ends in this computation, the cost of the kernels between the two.
fn work_meanwhile<'m>(computation: Computation<'m>, costs: &Costs<'m>) -> FxHashMap<usize, Cost> {
    let (mut open, mut ended) = (FxHashMap::default(), FxHashMap::default());
    let mut so_far = Cost::default();
    for each in computation.instructions() {
        let is_transfer = |op: Instruction| op.collective_kind().is_some();
        match without_step(each.opcode()) {
            (_, Step::Start) => drop(open.insert(each.index, (each.index, so_far))),
            (_, Step::Later) => match each.operands().next().and_then(|earlier| open.remove(&earlier.index)) {
                Some(start) if each.opcode().ends_with("-update") => drop(open.insert(each.index, start)),
                Some((start, before)) => drop(ended.insert(start, so_far.less(before))),
                None => {}
            },
            ("tuple" | "opt-barrier" | "send" | "recv" | "partition-id" | "replica-id", _) => continue,
            _ => {}
        }
        let wrapped = each.callee("calls").and_then(Computation::root);
        if without_step(each.opcode()).1 != Step::Later && !is_transfer(each) && !wrapped.is_some_and(is_transfer) {
            so_far = [so_far, costs.instruction(each)].into_iter().sum();
        }
    }
    ended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_work_between_an_asynchronous_start_and_its_end_overlaps() {
        let text = r#"HloModule m, is_scheduled=true, num_partitions=4
            wrapped {
              p = f32[8] parameter(0)
              ROOT scatter = f32[2] reduce-scatter(p), replica_groups={{0,1,2,3}}, dimensions={0}
            }
            ENTRY e {
              x = f32[8] parameter(0)
              hidden = (f32[8], f32[32]) all-gather-start(x), dimensions={0}
              a = f32[8] negate(x)
              bare = ((f32[8]), f32[2]) async-start(x), calls=wrapped
              b = f32[32] all-gather-done(hidden)
              c = (f32[8]) tuple(x)
              whole = f32[8] all-reduce(x)
              d = f32[2] async-done(bare)
              blocking = f32[8] all-reduce-start(x), backend_config={"collective_backend_config":{"is_sync":true}}
              f = f32[8] negate(x)
              ROOT g = f32[8] all-reduce-done(blocking)
            }"#;
        let listed = |text: &str| {
            let module = Module::parse(text.to_owned());
            let all = module.collectives(&Costs::per_run(&module));
            let row = |each: &Collective| {
                (each.instruction.name().to_owned(), each.bytes_each, each.overlap.map(|work| work.flops))
            };
            all.iter().map(row).collect::<Vec<_>>()
        };
        let expected = [("hidden", 128, 8), ("bare", 32, 0), ("whole", 32, 0), ("blocking", 32, 0)];
        assert_eq!(listed(text), expected.map(|(name, bytes, flops)| (name.to_owned(), bytes, Some(flops))));
        assert!(listed(&text.replace("is_scheduled=true,", "")).iter().all(|(.., overlap)| overlap.is_none()));
    }
}
