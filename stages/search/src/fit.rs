//! Chooses the size to compile next, from the peaks of those that were tried.

use itertools::Itertools;
use serde::Serialize;

/// XLA's sizes have 32 bits.
pub const LARGEST: i64 = i32::MAX as i64;
/// The second size is this many times the first, since two neighbours tell little of the slope.
const FIRST_GROWTH: i64 = 8;
/// No guess is trusted further than this many times the largest size that fits.
const MAX_GROWTH: i64 = 64;
/// After so many compiles the peak is no smooth curve, so every other one halves what is left.
const TRUSTED_TRIALS: usize = 8;
/// Of two sizes within this share of each other, the model takes one, or else padding would set its slope.
const NEIGHBOURS: f64 = 0.001;
/// So many equal peaks mean that memory does not depend on the dimension.
const FLAT_TRIALS: usize = 3;

/// The sizes that a dimension can have: `least`, `least + step` and so on, up to `most`.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub least: i64,
    pub step: i64,
    pub most: i64,
}

#[derive(Serialize)]
pub struct Trial {
    pub size: i64,
    /// `None` if there is an error.
    pub peak_bytes: Option<u64>,
    pub fits: bool,
    pub error: Option<String>,
}

/// Why no larger size is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Memory,
    /// The next size does not compile.
    Error,
    /// The dimension has no next size.
    Range,
    /// The peak was the same at each size.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Try(i64),
    Done(Option<i64>, Bound),
}

pub struct Search {
    pub sizes: Sizes,
    pub memory_bytes: u64,
    pub trials: Vec<Trial>,
}

impl Sizes {
    /// Those of the form `least + n * step` that `allows` accepts, where it accepts none past one that it refuses.
    pub fn up_to_first_refused(least: i64, step: i64, allows: impl Fn(i64) -> bool) -> Self {
        let all = Self { least, step, most: LARGEST };
        Self { most: all.last_where(least, LARGEST, allows), ..all }
    }

    fn round_down(self, size: i64) -> i64 {
        size - (size - self.least).rem_euclid(self.step)
    }

    /// The last size from `low` to `high` at which something holds, or else `low`.
    fn last_where(self, mut low: i64, high: i64, holds: impl Fn(i64) -> bool) -> i64 {
        let mut past = self.round_down(high) + self.step;
        while past - low > self.step {
            let middle = self.round_down(low.midpoint(past));
            if holds(middle) { low = middle } else { past = middle }
        }
        low
    }
}

impl Search {
    pub fn add(&mut self, size: i64, peak: Result<u64, String>) {
        let peak_bytes = peak.as_ref().ok().copied();
        let fits = peak_bytes.is_some_and(|bytes| bytes <= self.memory_bytes);
        self.trials.push(Trial { size, peak_bytes, fits, error: peak.err() });
    }

    pub fn largest_fit(&self) -> Option<&Trial> {
        self.trials.iter().filter(|trial| trial.fits).max_by_key(|trial| trial.size)
    }

    /// The nearest size above the largest that fits.
    pub fn first_misfit(&self) -> Option<&Trial> {
        let low = self.largest_fit().map_or(0, |trial| trial.size);
        self.trials.iter().filter(|trial| trial.size > low).min_by_key(|trial| trial.size)
    }

    pub fn step(&self) -> Step {
        let Sizes { least, step, most } = self.sizes;
        let Some(low) = self.largest_fit().map(|trial| trial.size) else {
            return match self.trials.len() {
                0 => Step::Try(least),
                // XLA treats a dimension of 1 apart, so the second size can take less than the first.
                1 if least < most => Step::Try(least + step),
                _ => Step::Done(None, Bound::Memory),
            };
        };
        let misfit = self.first_misfit();
        let high = misfit.map_or(most, |trial| trial.size - step);
        if high <= low {
            let bound = |trial: &Trial| if trial.error.is_some() { Bound::Error } else { Bound::Memory };
            return Step::Done(Some(low), misfit.map_or(Bound::Range, bound));
        }
        if self.trials.len() >= FLAT_TRIALS && self.trials.iter().map(|trial| trial.peak_bytes).all_equal() {
            return Step::Done(None, Bound::Unknown);
        }
        let reach = high.min(low * if self.trials.len() == 1 { FIRST_GROWTH } else { MAX_GROWTH });
        let guess = self.estimate(self.memory_bytes, low, reach);
        let doubts_model = self.trials.len() >= TRUSTED_TRIALS && self.trials.len() % 2 == 1;
        let size = match misfit {
            // An error has no peak, so the model cannot tell where errors begin.
            Some(trial) if doubts_model || trial.error.is_some() && guess == high => low.midpoint(trial.size),
            None if doubts_model => guess.max(low * 2),
            _ => guess,
        };
        Step::Try(self.sizes.round_down(size).clamp(low + step, high))
    }

    /// The last size from `low` to `high` that takes at most `bytes`, by a curve through the peaks near the latest.
    pub fn estimate(&self, bytes: u64, low: i64, high: i64) -> i64 {
        let measured = self.trials.iter().filter_map(|trial| Some((trial.size, trial.peak_bytes?)));
        let mut points: Vec<(f64, f64)> = Vec::new();
        let latest = self.trials.last().map_or(1, |trial| trial.size);
        let distance = |size: i64| (size as f64 / latest as f64).ln().abs();
        for (size, peak) in measured.sorted_by(|a, b| distance(a.0).total_cmp(&distance(b.0))) {
            if points.iter().all(|(other, _)| (size as f64 - other).abs() > other * NEIGHBOURS) {
                points.push((size as f64, peak as f64));
            }
        }
        let [first, second, ..] = points[..] else { return self.sizes.round_down(high) };
        let slope = |from: (f64, f64), to: (f64, f64)| (to.1 - from.1) / (to.0 - from.0);
        let bend = |&third: &(f64, f64)| (slope(second, third) - slope(first, second)) / (third.0 - first.0);
        // Memory does not level off, so a curve that bends down is noise.
        let (slope, bend) = (slope(first, second), points.get(2).map_or(0.0, bend).max(0.0));
        let peak = |size: f64| first.1 + (size - first.0) * (slope + bend * (size - second.0));
        self.sizes.last_where(low, high, |size| peak(size as f64) <= bytes as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Sizes = Sizes { least: 1, step: 1, most: LARGEST };

    /// The end of the search, and the number of compiles.
    fn search(sizes: Sizes, memory_bytes: u64, peak: impl Fn(u64) -> Option<u64>) -> (Option<i64>, Bound, usize) {
        let mut search = Search { sizes, memory_bytes, trials: Vec::new() };
        loop {
            match search.step() {
                Step::Try(size) => {
                    assert!(search.trials.iter().all(|trial| trial.size != size));
                    search.add(size, peak(size as u64).ok_or_else(String::new));
                }
                Step::Done(size, bound) => return (size, bound, search.trials.len()),
            }
        }
    }

    #[test]
    fn lines_parabolas_and_kinks_take_few_compiles() {
        let curves: [fn(u64) -> u64; 3] =
            [|n| 2_000 + 700 * n, |n| 2_000 + 90 * n + 3 * n * n, |n| (9_000 + 20 * n).max(2_000 + 700 * n)];
        for (peak, memory) in curves.into_iter().cartesian_product((10_000..2_000_000).step_by(7_919)) {
            let expected = (1..).take_while(|&size| peak(size as u64) <= memory).last();
            let (size, bound, compiles) = search(ALL, memory, |size| Some(peak(size)));
            assert!((size, bound) == (expected, Bound::Memory) && compiles <= 8, "{memory}: {size:?} in {compiles}");
        }
    }

    #[test]
    fn a_jagged_peak_still_ends_at_a_size_whose_next_does_not_fit() {
        let curves: [fn(u64) -> u64; 2] = [|n| 100 * n + n * 7_919 % 13 * 400, |n| n.next_multiple_of(128) * 40];
        for (peak, memory) in curves.into_iter().cartesian_product((10_000..2_000_000).step_by(7_919)) {
            let (size, _, compiles) = search(ALL, memory, |size| Some(peak(size)));
            let size = size.unwrap() as u64;
            assert!(peak(size) <= memory && peak(size + 1) > memory && compiles < 40, "{memory}: {compiles}");
        }
    }

    #[test]
    fn each_other_end_is_told_apart() {
        assert_eq!(search(ALL, 10, |size| Some(100 * size)), (None, Bound::Memory, 2));
        assert_eq!(search(ALL, 50, |size| Some(if size == 1 { 99 } else { 10 * size })).0, Some(5));
        assert_eq!(search(ALL, 10, |_| Some(5)), (None, Bound::Unknown, 3));
        let (size, bound, _) = search(ALL, 1 << 30, |size| (size <= 1024).then_some(size));
        assert_eq!((size, bound), (Some(1024), Bound::Error));
        let eights = Sizes::up_to_first_refused(16, 8, |size| size <= 100);
        assert_eq!(search(eights, 1_000, Some), (Some(96), Bound::Range, 2));
        assert_eq!(search(eights, 70, Some).0, Some(64));
    }
}
