//! Kernels that only move data: copies and transposes on one device, and collectives between several.

use std::cmp::Reverse;

use itertools::Itertools;
use tfx_hlo::{Collective, Instruction, arrays, size_of, sum};
use tfx_ir::text::size;

use super::finding::{Finding, Price};
use super::subject::{LEAST_BYTES, LEAST_NANOS, Subject};
use crate::commands::program_line::main_shape;
use crate::commands::share::{percent, share};

/// Of the measured time or, with none, of all the bytes that a run reads and writes.
const LEAST_SHARE: f64 = 0.2;

pub fn copies(subject: &Subject) -> Vec<Finding> {
    let module = &subject.costs.module;
    let copies = module.instructions().filter(|each| subject.is_optimized() && each.only_moves_data());
    // Each byte is read, and then written.
    let sized = copies.filter_map(|each| Some((each, subject.kernels.get(&each.index)?.bytes / 2)));
    // A copy that runs beside other work costs only the time that is measured at its end.
    let awaited = module.instructions().filter(|&each| each.opcode() == "copy-done" && subject.nanos(each) > 0);
    let groups = costly_groups(subject, sized.chain(awaited.map(|each| (each, size_of(each.shape())))), |_| ());
    let finding = |Group { largest, cost, weight }| {
        let (what, step) = copy_advice(largest);
        subject.finding("copy", cost, largest, format!("{what} {} {weight}.", main_shape(largest)), step)
    };
    groups.into_iter().map(finding).collect()
}

fn copy_advice(copy: Instruction) -> (&'static str, &'static str) {
    let layout = |shape| arrays(shape).map(|array| (array.minor_to_major(), array.dims)).next();
    let is_in_loop = copy.computation().callers().any(|caller| caller.opcode() == "while");
    match copy.opcode() == "copy" && layout(copy.shape()) == layout(copy.operand_shape(0)) {
        _ if copy.opcode() == "copy-done" => {
            ("Waiting to copy", "It moves between two memories, as an offload to the host does. Move less.")
        }
        true if is_in_loop => {
            ("Copying", "The loop reads the old array after it writes the new one. Read from the new one.")
        }
        true => ("Copying", "An argument is changed or returned. Donate it, or do not return it."),
        false => ("Transposing", "Store the array with its axes in the order of their use."),
    }
}

pub fn collectives(subject: &Subject) -> Vec<Finding> {
    let all = subject.costs.module.collectives(&subject.per_run);
    let exposed = all.iter().filter(|each| each.is_overlapped() == Some(false) && each.group_size != Some(1));
    let by_start = exposed.map(|each| (each.instruction.index, each)).collect::<std::collections::BTreeMap<_, _>>();
    let sized = by_start.values().map(|each| (each.instruction, each.bytes_per_run()));
    let groups = costly_groups(subject, sized, |each| by_start[&each.index].kind);
    let finding = |Group { largest, cost, weight }| {
        let &Collective { kind, bytes_each, .. } = by_start[&largest.index];
        let step = match kind {
            "all-gather" => "Keep the array sharded: give the result and the operands one sharding.",
            "all-reduce" | "reduce-scatter" => "Shard along an axis that is not summed over, or sum smaller arrays.",
            _ => "The array changes its sharding here. Give it one sharding throughout.",
        };
        let article = if kind.starts_with('a') { "An" } else { "A" };
        let message = format!("{article} {kind} of {} {weight}, and nothing overlaps it.", size(bytes_each));
        subject.finding("collective", cost, largest, message, step)
    };
    groups.into_iter().map(finding).collect()
}

struct Group<'a> {
    largest: Instruction<'a>,
    cost: Price,
    /// Such as `takes 40% of the time`.
    weight: String,
}

/// Sums the kernels of each line and kind, which come with the bytes that they move in a run.
fn costly_groups<'a, K: Eq + std::hash::Hash>(
    subject: &Subject,
    kernels: impl Iterator<Item = (Instruction<'a>, u64)>,
    kind: impl Fn(Instruction) -> K,
) -> Vec<Group<'a>> {
    let (costs, total) = (subject.costs, &subject.costs.total);
    let groups = kernels.into_group_map_by(|&(each, _)| (costs.attribution.place(each), kind(each)));
    let costly = groups.into_values().filter_map(|kernels| {
        let (largest, _) = *kernels.iter().min_by_key(|&&(each, bytes)| Reverse((subject.nanos(each), bytes)))?;
        let bytes = sum(kernels.iter().map(|(_, bytes)| *bytes));
        let nanos = sum(kernels.iter().map(|&(each, _)| subject.nanos(each)));
        let (cost, part, verb, whole) = match nanos {
            0 => {
                let part = share(bytes.saturating_mul(2), total.cost().bytes).min(1.0);
                (Price::Bytes(bytes), part, "is", "memory traffic")
            }
            _ => (Price::Running { nanos }, share(nanos, total.nanos()), "takes", "the time"),
        };
        let weight = format!("{verb} {} of {whole}", percent(part));
        let is_large = bytes >= LEAST_BYTES || nanos >= LEAST_NANOS;
        (is_large && part >= LEAST_SHARE).then_some(Group { largest, cost, weight })
    });
    costly.sorted_by_key(|group| group.largest.index).collect()
}
