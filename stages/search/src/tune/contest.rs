//! Whether a gain is beyond the noise.
//!
//! The best of many equal settings always looks fast. So the rounds only choose a leader, and a sign test on new runs
//! judges that one setting. Its chance of a false win depends neither on the number of settings nor on the kind of noise.

/// A run that is not faster by this share counts as a loss.
pub const LEAST_GAIN: f64 = 0.02;
/// A fair coin gets there first 12 times in 2,048.
pub const WINS: usize = 10;
const LOSSES: usize = 2;

/// The leader's pairs of runs with the baseline.
#[derive(Clone, Default)]
pub struct Contest {
    /// The leader's time over the baseline's.
    ratios: Vec<f64>,
}

impl Contest {
    pub fn add(&mut self, leader: u64, baseline: u64) {
        self.ratios.push(ratio(leader, baseline));
    }

    pub fn pairs(&self) -> usize {
        self.ratios.len()
    }

    pub fn wins(&self) -> usize {
        self.ratios.iter().filter(|ratio| is_gain(**ratio)).count()
    }

    pub fn is_won(&self) -> bool {
        self.wins() >= WINS
    }

    pub fn is_over(&self) -> bool {
        self.is_won() || self.pairs() - self.wins() >= LOSSES
    }

    /// The share of the baseline's time that the leader saves.
    pub fn gain(&self) -> Option<f64> {
        Some(1.0 - median(self.ratios.clone())?)
    }
}

/// A setting's time over the baseline's. Each run is compared within its round, so that a drift of the machine cancels.
pub fn relative(times: &[u64], baseline: &[u64]) -> Option<f64> {
    median(times.iter().zip(baseline).map(|(time, baseline)| ratio(*time, *baseline)).collect())
}

/// The setting that seems fastest, if it seems to gain at all.
pub fn leader<'a>(settings: impl Iterator<Item = (usize, &'a [u64])>, baseline: &[u64]) -> Option<usize> {
    let ratios = settings.filter_map(|(index, times)| Some((index, relative(times, baseline)?)));
    ratios.filter(|(_, ratio)| is_gain(*ratio)).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

fn ratio(time: u64, baseline: u64) -> f64 {
    time as f64 / baseline.max(1) as f64
}

fn is_gain(ratio: f64) -> bool {
    ratio <= 1.0 - LEAST_GAIN
}

pub fn median(mut numbers: Vec<f64>) -> Option<f64> {
    let last = numbers.len().checked_sub(1)?;
    numbers.sort_unstable_by(f64::total_cmp);
    Some(numbers[last / 2].midpoint(numbers[last.div_ceil(2)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winners of 1,000 searches. A run is up to `noise` slower than its true time, and one in 20 is disturbed.
    fn winners(times: &[f64], noise: f64) -> Vec<usize> {
        let mut generator = fastrand::Rng::with_seed(1);
        let mut run = |index: usize| {
            let disturbance = if generator.u8(..20) == 0 { 3.0 } else { 1.0 };
            (1e6 * times[index] * (1.0 + noise * generator.f64()) * disturbance) as u64
        };
        let search = |_| {
            let runs: Vec<[u64; 3]> = (0..times.len()).map(|index| [index; 3].map(&mut run)).collect();
            let leader = leader(runs.iter().map(|runs| &runs[..]).enumerate(), &runs[0])?;
            let mut contest = Contest::default();
            while !contest.is_over() {
                contest.add(run(leader), run(0));
            }
            contest.is_won().then_some(leader)
        };
        (0..1000).filter_map(search).collect()
    }

    #[test]
    fn equal_settings_win_less_than_once_in_a_hundred_however_many_and_noisy_they_are() {
        for (settings, noise) in [(2, 0.05), (8, 0.3), (100, 0.3), (100, 5.0)] {
            assert!(winners(&vec![1.0; settings], noise).len() < 10, "{settings} settings, noise {noise}");
        }
    }

    #[test]
    fn a_gain_beyond_the_noise_is_found_and_a_trifling_one_is_not() {
        let found = winners(&[1.0, 1.0, 1.2, 0.7, 1.0], 0.2);
        assert!(found.len() > 850 && found.iter().all(|index| *index == 3));
        assert!(winners(&[1.0, 0.99], 0.001).is_empty());
    }
}
