//! Runs each setting in rounds, and then the leader against the baseline.

pub mod contest;
mod results;
pub mod settings;

use anyhow::{Result, ensure};
use itertools::Itertools;
use tfx_compile::{Argument, Measured, Steady};
use tfx_ir::Diagnostic;
use tfx_model::Value;
use tfx_session::{Target, Task};

use self::contest::{Contest, WINS};
use self::results::Reference;
use self::settings::Setting;
use crate::once::{Manner, run_once};

pub const BASELINE: usize = 0;

pub struct Entrant {
    pub setting: Setting,
    /// The median call of each round.
    pub times: Vec<u64>,
    pub difference: Option<f64>,
    pub out: Option<Out>,
}

/// Why a setting runs no more.
pub enum Out {
    ChangesResults,
    Refused(String),
}

#[derive(Default)]
pub struct Search {
    pub entrants: Vec<Entrant>,
    /// The leader, once the rounds are over, and how it does against the baseline.
    pub contest: Option<(usize, Contest)>,
    pub random: Vec<Argument>,
    pub assumed: Vec<String>,
    pub is_finished: bool,
}

/// `keep` is given the search after each step.
pub fn run(
    task: &Task,
    target: &Target,
    settings: Vec<Setting>,
    rounds: u16,
    tolerance: f64,
    keep: &dyn Fn(&Search),
) -> Result<Search> {
    task.set_label("tuning, the baseline's first run");
    // Its time does not count, since it may have to read the engine from the disk.
    let first = run_once(task, target, &settings[BASELINE].flags, Manner::Brief)?;
    let reference = Reference::new(values(first.measured.map_err(Diagnostic::from)?), tolerance);
    let entrants = settings.into_iter().map(|setting| Entrant { setting, times: vec![], difference: None, out: None });
    let mut search =
        Search { entrants: entrants.collect(), random: first.random, assumed: first.assumed, ..Search::default() };

    for round in 1..=rounds {
        let mut order = search.remaining().collect_vec();
        fastrand::shuffle(&mut order);
        for (done, &index) in order.iter().enumerate() {
            task.set_label(format!("tuning, round {round} of {rounds}, run {} of {}", done + 1, order.len()));
            let nanos = search.time(task, target, &reference, index)?;
            search.entrants[index].times.extend(nanos);
            keep(&search);
        }
    }

    let times = search.remaining().map(|index| (index, search.entrants[index].times.as_slice()));
    if let Some(leader) = contest::leader(times, &search.entrants[BASELINE].times) {
        let mut contest = Contest::default();
        while !contest.is_over() && search.entrants[leader].out.is_none() {
            task.set_label(format!("tuning, the leader has {} of {WINS} wins", contest.wins()));
            // The coin is what makes the sign test hold on a machine that drifts.
            let mut pair = [(leader, None), (BASELINE, None)];
            let first = fastrand::usize(..2);
            for side in [first, 1 - first] {
                pair[side].1 = search.time(task, target, &reference, pair[side].0)?;
            }
            if let [(_, Some(leader)), (_, Some(baseline))] = pair {
                contest.add(leader, baseline);
            }
            search.contest = Some((leader, contest.clone()));
            keep(&search);
        }
    }
    search.is_finished = true;
    keep(&search);
    Ok(search)
}

impl Search {
    pub fn winner(&self) -> Option<usize> {
        self.contest.as_ref().filter(|(_, contest)| contest.is_won()).map(|(leader, _)| *leader)
    }

    fn remaining(&self) -> impl Iterator<Item = usize> {
        self.entrants.iter().positions(|entrant| entrant.out.is_none())
    }

    /// Each run is a new process, so that no setting keeps the luck of one compile or one layout in memory.
    /// `None` if this run puts the setting out.
    fn time(&mut self, task: &Task, target: &Target, reference: &Reference, index: usize) -> Result<Option<u64>> {
        let entrant = &mut self.entrants[index];
        let measured = match run_once(task, target, &entrant.setting.flags, Manner::Brief)?.measured {
            Ok(measured) => measured,
            Err(error) if index == BASELINE => return Err(Diagnostic::from(error).into()),
            Err(error) => {
                entrant.out = Some(Out::Refused(error.to_string()));
                return Ok(None);
            }
        };
        let nanos = Steady::of(&measured.latencies.optimized).percentile(50);
        let comparison = reference.compare(&values(measured));
        ensure!(
            comparison.is_within_tolerance || index != BASELINE,
            "the results change from run to run, so tfx cannot tell whether a flag changes them. \
             Add `--tolerance inf` to compare only the times"
        );
        entrant.difference = Some(comparison.difference.max(entrant.difference.unwrap_or(0.0)));
        entrant.out = (!comparison.is_within_tolerance).then_some(Out::ChangesResults);
        Ok(comparison.is_within_tolerance.then_some(nanos))
    }
}

fn values(measured: Measured) -> Vec<Value> {
    measured.results.into_iter().map(|(_, value, _)| value).collect()
}
