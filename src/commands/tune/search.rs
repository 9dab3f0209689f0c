//! Runs each setting in rounds, and then the leader against the baseline.

use anyhow::{Result, ensure};
use itertools::Itertools;
use tfx_compile::{Argument, Compiler, Device, Error, Measured, Progress, Steady, TaskContext, Trial};
use tfx_ir::Diagnostic;
use tfx_model::Value;
use tfx_session::{Program, module_plan};

use super::contest::{self, Contest, WINS};
use super::results::Reference;
use super::settings::Setting;
use crate::commands::context::Context;
use crate::commands::run::function_trial;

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

struct Sample {
    nanos: u64,
    results: Vec<Value>,
    random: Vec<Argument>,
    assumed: Vec<String>,
}

/// `keep` is given the search after each step.
pub fn run(
    context: &Context,
    settings: Vec<Setting>,
    rounds: u16,
    tolerance: f64,
    keep: &dyn Fn(&Search),
) -> Result<Search> {
    context.task.set_label("tuning, the baseline's first run");
    // Its time does not count, since it may have to read the engine from the disk.
    let first = sample(context, &settings[BASELINE].flags)?.map_err(Diagnostic::from)?;
    let reference = Reference::new(first.results, tolerance);
    let entrants = settings.into_iter().map(|setting| Entrant { setting, times: vec![], difference: None, out: None });
    let mut search =
        Search { entrants: entrants.collect(), random: first.random, assumed: first.assumed, ..Search::default() };

    for round in 1..=rounds {
        let mut order = search.remaining().collect_vec();
        fastrand::shuffle(&mut order);
        for (done, &index) in order.iter().enumerate() {
            context.task.set_label(format!("tuning, round {round} of {rounds}, run {} of {}", done + 1, order.len()));
            let nanos = search.time(context, &reference, index)?;
            search.entrants[index].times.extend(nanos);
            keep(&search);
        }
    }

    let times = search.remaining().map(|index| (index, search.entrants[index].times.as_slice()));
    if let Some(leader) = contest::leader(times, &search.entrants[BASELINE].times) {
        let mut contest = Contest::default();
        while !contest.is_over() && search.entrants[leader].out.is_none() {
            context.task.set_label(format!("tuning, the leader has {} of {WINS} wins", contest.wins()));
            // The coin is what makes the sign test hold on a machine that drifts.
            let mut pair = [(leader, None), (BASELINE, None)];
            let first = fastrand::usize(..2);
            for side in [first, 1 - first] {
                pair[side].1 = search.time(context, &reference, pair[side].0)?;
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

    /// `None` if this run puts the setting out.
    fn time(&mut self, context: &Context, reference: &Reference, index: usize) -> Result<Option<u64>> {
        let entrant = &mut self.entrants[index];
        let sample = match sample(context, &entrant.setting.flags)? {
            Ok(sample) => sample,
            Err(error) if index == BASELINE => return Err(Diagnostic::from(error).into()),
            Err(error) => {
                entrant.out = Some(Out::Refused(error.to_string()));
                return Ok(None);
            }
        };
        let comparison = reference.compare(&sample.results);
        ensure!(
            comparison.is_within_tolerance || index != BASELINE,
            "the results change from run to run, so tfx cannot tell whether a flag changes them. \
             Add `--tolerance inf` to compare only the times"
        );
        entrant.difference = Some(comparison.difference.max(entrant.difference.unwrap_or(0.0)));
        entrant.out = (!comparison.is_within_tolerance).then_some(Out::ChangesResults);
        Ok(comparison.is_within_tolerance.then_some(sample.nanos))
    }
}

/// A brief run in a new process, so that no setting keeps the luck of one compile or one layout in memory.
/// The inner error is one that a flag can cause.
fn sample(context: &Context, flags: &str) -> Result<Result<Sample, Error>> {
    let (random, assumed, measured) = match &context.target().program {
        Program::Function(function) => {
            let mut trial = function_trial(context, function)?;
            trial.is_brief = true;
            let (random, assumed) = (trial.random.clone(), trial.plan.assumed.clone());
            (random, assumed, measure(context, |compiler, progress| compiler.measure(trial, flags, progress))?)
        }
        Program::Module(module) => {
            let plan = module_plan(context.task, context.engine(), module, &Device::Cpu)?;
            let mut trial = Trial::of_module(plan).map_err(Diagnostic::from)?;
            trial.is_brief = true;
            let (random, assumed) = (trial.random.clone(), trial.plan.assumed());
            let measured = measure(context, |compiler, progress| compiler.measure_module(trial, flags, progress));
            (random, assumed, measured?)
        }
        Program::Subgraph(_) => return Err(tfx_session::not_for_xla().into()),
    };
    Ok(measured.map(|Measured { latencies, results, .. }| Sample {
        nanos: Steady::of(&latencies.optimized).percentile(50),
        results: results.into_iter().map(|(_, value, _)| value).collect(),
        random,
        assumed,
    }))
}

fn measure(
    context: &Context,
    job: impl FnOnce(&mut Compiler, TaskContext) -> Result<Measured, Error>,
) -> Result<Result<Measured, Error>, Diagnostic> {
    context.engine().ask(context.task, |compiler, TaskContext { cancelled, report }| {
        // The histogram of each brief run would flash over the progress of the search.
        let report = &mut |progress: Progress| {
            if !matches!(progress, Progress::Calls(_)) {
                report(progress);
            }
        };
        match job(compiler, TaskContext { cancelled, report }) {
            Err(error @ (Error::Cancelled | Error::ModelChanged | Error::Io(_))) => Err(error),
            outcome => Ok(outcome),
        }
    })
}
