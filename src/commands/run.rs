//! `:run`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::json;
use tfx_compile::{Argument, Device, Latencies, Measured, Plan, Role, Trial};
use tfx_model::{Shape, Value};
use tfx_views::text::{count, duration, table};
use tfx_views::theme;

use super::Call;
use crate::report::{Page, Reply, Report};
use crate::session::Session;

const BINS: usize = 20;
/// The elements of each result that JSON has.
const ELEMENTS: usize = 4096;

pub fn run(session: &mut Session, _: &Call) -> Result<Reply> {
    ensure!(
        session.chosen_device().is_none_or(|device| *device == Device::Cpu),
        "tfx runs only on the CPU. Choose `--device cpu`"
    );
    let (function, cut) = (session.function(), session.cut()?);
    let trial = Trial::new(Plan::new(&session.model, function, cut)?, function, cut)?;
    let (heading, random, flags) = (trial.plan.signature.brief(), trial.random.clone(), session.xla_flags.clone());
    let work = move |compiler: &mut tfx_compile::Compiler, watcher: tfx_compile::TaskContext| {
        compiler.measure(trial, &flags, watcher)
    };
    Ok(session.inquire("running", work, move |_, measured| Ok(report(&heading, &random, &measured))))
}

/// The calls after the first, in order of their time.
struct Steady(Vec<u64>);

impl Steady {
    fn of(calls: &[u64]) -> Self {
        Self(calls.iter().skip(1).copied().sorted().collect())
    }

    fn percentile(&self, percent: usize) -> u64 {
        self.0.get((self.0.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0)
    }

    /// From the fastest call to the 99th percentile.
    fn histogram(&self) -> String {
        let (low, high, mut bins) = (self.percentile(0), self.percentile(99), [0usize; BINS]);
        for nanos in self.0.iter().filter(|&&nanos| nanos <= high) {
            bins[((nanos - low) * BINS as u64 / (high - low + 1)) as usize] += 1;
        }
        let fullest = bins.into_iter().max().unwrap_or(0).max(1);
        bins.map(|calls| ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(calls * 8).div_ceil(fullest)]).iter().collect()
    }
}

fn time(nanos: u64) -> String {
    duration(nanos / 1000)
}

/// One line on the calls so far.
pub fn progress(latencies: &Latencies) -> String {
    let (name, calls) =
        if latencies.plain.is_empty() { ("XLA", &latencies.xla) } else { ("TensorFlow", &latencies.plain) };
    let steady = Steady::of(calls);
    format!(
        "{name} {} median {} · p99 {}",
        steady.histogram(),
        time(steady.percentile(50)),
        time(steady.percentile(99))
    )
}

fn numbers(value: &Value) -> Option<serde_json::Value> {
    let floats = value.floats().map(|floats| floats.into_iter().take(ELEMENTS).collect());
    floats.or_else(|| Some(value.integers()?.into_iter().take(ELEMENTS).collect()))
}

/// Infinite where only one side is a number. `None` if they cannot be compared.
fn difference(xla: &Value, plain: &Value) -> Option<f64> {
    let apart = |(a, b): (f64, f64)| match (a - b).abs() {
        _ if a == b || a.is_nan() && b.is_nan() => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    };
    (xla.dims == plain.dims).then_some(())?;
    // A float cannot tell large integers apart.
    if let Some((xla, plain)) = xla.integers().zip(plain.integers()) {
        return Some(xla.into_iter().zip(plain).map(|(a, b)| a.abs_diff(b)).max().unwrap_or(0) as f64);
    }
    Some(xla.floats()?.into_iter().zip(plain.floats()?).map(apart).fold(0.0, f64::max))
}

fn report(heading: &str, random: &[Argument], Measured { latencies, results, without_plain }: &Measured) -> Report {
    let ways = [("XLA", &latencies.xla), ("TensorFlow", &latencies.plain)];
    let rows = ways.iter().filter_map(|(name, calls)| {
        let steady = Steady::of(calls);
        let [first, median, p99] = [*calls.first()?, steady.percentile(50), steady.percentile(99)].map(time);
        Some([(*name).into(), first, median, p99, steady.0.len().to_string(), steady.histogram()])
    });
    let headings = ["", "first call", "median", "p99", "calls", "fastest to p99"].map(String::from);
    let figure = ('>', theme::PLAIN);
    let mut page = Page::new("Run");
    page.section(
        heading,
        table(
            [('<', theme::STRONG), figure, figure, figure, figure, ('<', theme::ACCENT)],
            [headings].into_iter().chain(rows),
        ),
    );

    let gaps = results.iter().map(|(_, xla, plain)| difference(xla, plain.as_ref()?)).collect_vec();
    let rows = results.iter().zip(&gaps).map(|((name, xla, _), gap)| {
        let gap = gap.map_or("not compared".into(), |gap| {
            if gap == 0.0 { "the same".into() } else { format!("differs by up to {gap:.1e}") }
        });
        [name.clone(), format!("{}{}", xla.dtype, Shape::of(&xla.dims)), gap]
    });
    page.section(
        "Results, beside plain TensorFlow's",
        table([('<', theme::PLAIN), ('<', theme::FAINT), ('<', theme::PLAIN)], rows),
    );
    let (variables, inputs): (Vec<_>, Vec<_>) = random.iter().partition(|argument| argument.role == Role::Resource);
    let unsaved =
        (!variables.is_empty()).then(|| format!("{} that no checkpoint has", count(variables.len(), "variable")));
    let seeded = inputs.iter().map(|input| format!("`{}`", input.name)).chain(unsaved).join(", ");
    (!seeded.is_empty()).then(|| page.close(format!("Seeded random values stand for {seeded}.")));
    without_plain.iter().for_each(|cause| page.close(format!("Plain TensorFlow {}.", cause.trim_end_matches('.'))));

    let [xla, plain] = ways.map(|(_, calls)| {
        let steady = Steady::of(calls);
        calls.first().map(|first| json!({ "first_nanos": first, "median_nanos": steady.percentile(50), "p99_nanos": steady.percentile(99), "calls": steady.0.len() }))
    });
    let outputs = results.iter().zip(&gaps).map(|((name, xla, _), gap)| {
        let values = numbers(xla);
        json!({ "name": name, "dtype": xla.dtype, "shape": xla.dims, "values": values, "difference": gap })
    });
    let random = random.iter().map(|argument| &argument.name).collect_vec();
    Report::page(
        page,
        json!({ "xla": xla, "tensorflow": plain, "outputs": outputs.collect_vec(), "random": random, "without_tensorflow": without_plain }),
    )
}
