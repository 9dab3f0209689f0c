//! The times of repeated calls: their percentiles, and their histogram.

use itertools::Itertools;
use tfx_compile::Latencies;
use tfx_ir::text::duration;

const BINS: usize = 20;

/// The calls after the first, in order of their time.
pub struct Steady(Vec<u64>);

impl Steady {
    pub fn of(calls: &[u64]) -> Self {
        Self::of_all(calls.get(1..).unwrap_or_default())
    }

    /// For calls of which none was the first.
    pub fn of_all(calls: &[u64]) -> Self {
        Self(calls.iter().copied().sorted().collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn mean(&self) -> u64 {
        self.0.iter().sum::<u64>().checked_div(self.0.len() as u64).unwrap_or(0)
    }

    pub fn percentile(&self, percent: usize) -> u64 {
        self.0.get((self.0.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0)
    }

    /// From the fastest call to the 99th percentile.
    pub fn histogram(&self) -> String {
        let (low, high, mut bins) = (self.percentile(0), self.percentile(99), [0usize; BINS]);
        for nanos in self.0.iter().filter(|&&nanos| nanos <= high) {
            bins[((nanos - low) * BINS as u64 / (high - low + 1)) as usize] += 1;
        }
        let fullest = bins.into_iter().max().unwrap_or(0).max(1);
        bins.map(|calls| ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(calls * 8).div_ceil(fullest)]).iter().collect()
    }
}

pub fn time(nanos: u64) -> String {
    duration(nanos / 1000)
}

/// One line on the calls so far.
pub fn progress(latencies: &Latencies) -> String {
    let (name, calls) = latencies.ways()[usize::from(!latencies.plain.is_empty())];
    let steady = Steady::of(calls);
    format!(
        "{name} {} median {} · p99 {}",
        steady.histogram(),
        time(steady.percentile(50)),
        time(steady.percentile(99))
    )
}
