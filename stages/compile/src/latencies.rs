//! The times of repeated calls.

use itertools::Itertools;

/// The nanoseconds of each call, of which the first pays for the compile or the graph's optimization.
#[derive(Clone, Debug, Default)]
pub struct Latencies {
    /// With XLA, or in LiteRT with XNNPACK.
    pub optimized: Vec<u64>,
    /// With plain TensorFlow, or in LiteRT with the built-in kernels.
    pub reference: Vec<u64>,
    pub is_litert: bool,
}

impl Latencies {
    /// What made each of the two kinds of call, with their times.
    pub fn ways(&self) -> [(&'static str, &[u64]); 2] {
        let [first, second] = if self.is_litert { ["XNNPACK", "built-in"] } else { ["XLA", "TensorFlow"] };
        [(first, &self.optimized), (second, &self.reference)]
    }
}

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

    pub fn nanos(&self) -> &[u64] {
        &self.0
    }
}
