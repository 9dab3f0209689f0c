//! The times of repeated calls, as text.

use tfx_compile::{Latencies, Steady};
use tfx_ir::text::duration;

const BINS: usize = 20;

/// From the fastest call to the 99th percentile.
pub fn histogram(steady: &Steady) -> String {
    let (low, high, mut bins) = (steady.percentile(0), steady.percentile(99), [0usize; BINS]);
    for nanos in steady.nanos().iter().filter(|&&nanos| nanos <= high) {
        bins[((nanos - low) * BINS as u64 / (high - low + 1)) as usize] += 1;
    }
    let fullest = bins.into_iter().max().unwrap_or(0).max(1);
    bins.map(|calls| ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(calls * 8).div_ceil(fullest)]).iter().collect()
}

pub fn time(nanos: u64) -> String {
    duration(nanos / 1000)
}

/// One line on the calls so far.
pub fn progress(latencies: &Latencies) -> String {
    let (name, calls) = latencies.ways()[usize::from(!latencies.reference.is_empty())];
    let steady = Steady::of(calls);
    format!(
        "{name} {} median {} · p99 {}",
        histogram(&steady),
        time(steady.percentile(50)),
        time(steady.percentile(99))
    )
}
