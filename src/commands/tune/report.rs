//! A search as a page and as JSON.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;
use tfx_ir::text::count;
use tfx_search::tune::contest::{self, LEAST_GAIN};
use tfx_search::tune::{BASELINE, Out, Search};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::context::Context;
use crate::commands::latencies::time;
use crate::commands::run::on_inputs;
use crate::progress::sentence;

#[derive(Serialize)]
pub struct TuneJson<'a> {
    trials: Vec<TrialJson<'a>>,
    best: Option<TrialJson<'a>>,
    contest: Option<ContestJson<'a>>,
    finished: bool,
}

#[derive(Serialize)]
struct TrialJson<'a> {
    flags: &'a str,
    change: &'a str,
    status: &'static str,
    nanos: Option<u64>,
    spread: Option<f64>,
    rounds: &'a [u64],
    difference: Option<f64>,
    /// JSON has no number for it.
    difference_is_infinite: bool,
    error: Option<&'a str>,
}

#[derive(Serialize)]
struct ContestJson<'a> {
    flags: &'a str,
    pairs: usize,
    wins: usize,
    gain: Option<f64>,
}

fn trial(search: &Search, index: usize) -> TrialJson<'_> {
    let entrant = &search.entrants[index];
    let (status, error) = match &entrant.out {
        None if index == BASELINE => ("baseline", None),
        None => (if entrant.times.is_empty() { "waiting" } else { "timed" }, None),
        Some(Out::ChangesResults) => ("rejected", None),
        Some(Out::Refused(error)) => ("refused", Some(error.as_str())),
    };
    let times = entrant.times.iter().map(|nanos| *nanos as f64);
    let median = contest::median(times.clone().collect()).filter(|_| entrant.out.is_none());
    TrialJson {
        flags: &entrant.setting.flags,
        change: &entrant.setting.change,
        status,
        nanos: median.map(|nanos| nanos as u64),
        spread: median.zip(times.minmax().into_option()).map(|(median, (low, high))| (high - low) / median.max(1.0)),
        rounds: &entrant.times,
        difference: entrant.difference,
        difference_is_infinite: entrant.difference == Some(f64::INFINITY),
        error,
    }
}

pub fn as_json(search: &Search) -> TuneJson<'_> {
    let trials = (0..search.entrants.len()).map(|index| trial(search, index));
    TuneJson {
        trials: trials.sorted_by_key(|trial| Reverse(trial.nanos)).collect(),
        best: search.winner().map(|index| trial(search, index)),
        contest: search.contest.as_ref().map(|(leader, contest)| ContestJson {
            flags: &search.entrants[*leader].setting.flags,
            pairs: contest.pairs(),
            wins: contest.wins(),
            gain: contest.gain(),
        }),
        finished: search.is_finished,
    }
}

pub fn page(context: &Context, search: &Search) -> Page {
    let trials = as_json(search).trials;
    let rows = trials.iter().filter_map(|trial| {
        Some([time(trial.nanos?), format!("{:.0}%", trial.spread? * 100.0), trial.change.to_owned()])
    });
    let headings = ["median", "spread", "setting"].map(String::from);
    let columns = [('>', theme::PLAIN), ('>', theme::FAINT), ('<', theme::PLAIN)];
    let mut lines = table(columns, [headings].into_iter().chain(rows));
    lines[0].style = theme::FAINT;
    let mut page = Page::new("Tune");
    let rounds = count(search.entrants[BASELINE].times.len(), "round");
    page.section(format!("{} · {rounds}", context.choices.unit().name), lines);
    page.remark(verdict(context, search));
    for entrant in &search.entrants {
        let change = &entrant.setting.change;
        match (&entrant.out, entrant.difference) {
            (Some(Out::Refused(error)), _) => {
                page.remark(format!("Skipped `{change}`: {}.", error.trim_end_matches('.')))
            }
            (Some(Out::ChangesResults), gap) => {
                let by = gap.filter(|gap| gap.is_finite()).map(|gap| format!(" by up to {gap:.1e}"));
                page.remark(format!("Rejected `{change}`: it changes the results{}.", by.unwrap_or_default()));
            }
            (None, _) => {}
        }
    }
    on_inputs(&search.random, &search.assumed).for_each(|note| page.remark(sentence(&note)));
    page
}

fn verdict(context: &Context, search: &Search) -> String {
    let leading = search.contest.as_ref().map(|(leader, contest)| (&search.entrants[*leader], contest));
    let Some((leader, contest)) = leading else {
        return format!("No winner: no setting with the same results saved {:.0}% in the rounds.", LEAST_GAIN * 100.0);
    };
    let (change, score) =
        (&leader.setting.change, format!("{} of {} new pairs of runs", contest.wins(), contest.pairs()));
    if leader.out.is_some() {
        return format!("No winner: `{change}` led, but failed in a later run.");
    }
    if !contest.is_won() {
        return format!("No winner: `{change}` led, but beat the baseline in only {score}, which can be noise.");
    }
    let results = match leader.difference {
        Some(0.0) | None => "Its results are the same".into(),
        Some(gap) => format!("Its results differ by up to {gap:.1e}"),
    };
    let next_step = match (leader.setting.flags.as_str(), context.wording()) {
        ("", tfx_ir::Wording::Commands) => "`:flags!` clears your flags".into(),
        ("", _) => "Leave out `--xla-flags`".into(),
        (flags, _) => format!("Give your program `{flags}` in XLA_FLAGS"),
    };
    let gain = contest.gain().unwrap_or(0.0) * 100.0;
    format!("Winner: `{change}` takes {gain:.0}% less time, and beat the baseline in {score}. {results}. {next_step}.")
}
