//! Lines whose kernels take much of the measured time, and more than their work accounts for.

use itertools::Itertools;
use tfx_hlo::{Cost, Instruction, sum};

use super::finding::{Finding, Price};
use super::spots::Spot;
use super::subject::{LEAST_NANOS, Subject};
use crate::commands::program_line::main_shape;
use crate::commands::share::{percent, share};

/// A line with this much of the time is where a reader should look first.
pub const DOMINANT_SHARE: f64 = 1.0 / 3.0;

/// How many times its share of the FLOPs, and of the bytes, a line may take of the time.
const MOST_EXCESS: f64 = 3.0;

/// From this many launches in a run, a line pays more for launching its kernels than for their work.
const MANY_LAUNCHES: u64 = 1000;

pub fn lines(subject: &Subject) -> Vec<Finding> {
    let all_nanos = subject.costs.total.nanos();
    let is_dominant = |spot: &&Spot| spot.nanos >= LEAST_NANOS && share(spot.nanos, all_nanos) >= DOMINANT_SHARE;
    subject.spots.iter().filter(is_dominant).filter_map(|spot| line(subject, spot)).collect()
}

fn line(subject: &Subject, spot: &Spot) -> Option<Finding> {
    let (total, slowest) = (subject.costs.total.cost(), spot.kernels[0]);
    // These have rules of their own.
    let wrapped = || inside(slowest).any(|each| each.collective_kind().is_some());
    if slowest.only_moves_data() || slowest.opcode().ends_with("-done") || wrapped() {
        return None;
    }
    // A fusion's time goes to one line, so all that the fusion does counts for that line.
    let timed = spot.kernels.iter().filter(|&&each| subject.costs.attribution.place(each).line == *spot.line);
    let timed = timed.collect_vec();
    let work: Cost = timed.iter().filter_map(|each| subject.kernels.get(&each.index).copied()).sum();
    let [time, flops, bytes] = [
        share(spot.nanos, subject.costs.total.nanos()),
        share(work.flops, total.flops),
        share(work.bytes, total.bytes),
    ];
    let runs = subject.per_run.runs();
    let launches = sum(timed.iter().map(|each| runs[each.computation().index].count));
    let has = |opcode: &str| inside(slowest).any(|each| each.opcode() == opcode);
    let (what, step) = if has("sort") {
        (
            format!("sorting {}", main_shape(slowest)),
            "If you need only the largest few, use `top_k`, `max` or `argmax`.",
        )
    } else if launches >= MANY_LAUNCHES && work.bytes / launches < 10_000 && work.flops / launches < 10_000 {
        (format!("{launches} launches of tiny kernels"), "Work on whole arrays, or `vmap` what the loop's turns do.")
    } else if work.is_whole() && time > MOST_EXCESS * flops.max(bytes) {
        let what =
            format!("{}, for {} of the FLOPs and {} of the bytes", slowest.name(), percent(flops), percent(bytes));
        (what, "XLA's kernel for this is slow here. Write it with other ops, or run it on less data.")
    } else {
        return None;
    };
    let message = format!("{} of the time goes to {what}.", percent(time));
    Some(subject.finding("slow_kernel", Price::Running { nanos: spot.nanos }, slowest, message, step))
}

/// The kernel, and what is fused into it.
fn inside(kernel: Instruction<'_>) -> impl Iterator<Item = Instruction<'_>> {
    let body = kernel.callees().filter(|(key, _)| *key == "calls").flat_map(|(_, body)| body.instructions());
    body.chain([kernel])
}
