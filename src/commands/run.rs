//! `:run`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_compile::{Argument, Device, Measured, Role, Trial};
use tfx_ir::Diagnostic;
use tfx_ir::text::count;
use tfx_model::{DType, Shape, Value};
use tfx_session::{SubgraphOf, plan_of};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::latencies::{Steady, time};
use crate::commands::report::Report;

/// The elements of each result that JSON has.
const ELEMENTS: usize = 4096;

#[derive(Serialize)]
struct RunJson<'a> {
    xla: Option<CallsJson>,
    tensorflow: Option<CallsJson>,
    outputs: Vec<OutputJson<'a>>,
    random: Vec<&'a str>,
    without_tensorflow: Option<&'a str>,
}

#[derive(Serialize)]
struct CallsJson {
    first_nanos: u64,
    median_nanos: u64,
    p99_nanos: u64,
    calls: usize,
}

#[derive(Serialize)]
struct OutputJson<'a> {
    name: &'a str,
    dtype: DType,
    shape: &'a [i64],
    values: Option<serde_json::Value>,
    difference: Option<f64>,
    /// JSON has no number for it.
    difference_is_infinite: bool,
}

pub fn run(context: &mut Context, call: &Call) -> Result<Report> {
    let (function, backend) = (context.function(call.name)?, &context.choices.backend);
    let is_cpu = backend.chosen_device.as_ref().is_none_or(|device| *device == Device::Cpu);
    ensure!(is_cpu, "tfx runs only on the CPU. Choose {}", context.option("device", "cpu"));
    context.task.set_label("running");
    context.if_outdated("the run stopped, since the model or its settings changed");
    // The user has not asked to run the next save of the model.
    context.do_not_repeat();
    let subgraph = context.task.need(&SubgraphOf(function.clone()))?;
    let trial =
        Trial::new(plan_of(context.task, &function)?, function.function(), &subgraph).map_err(Diagnostic::from)?;
    let (heading, random) = (trial.plan.signature.brief(), trial.random.clone());
    let measured =
        backend.engine.ask(context.task, |compiler, progress| compiler.measure(trial, &backend.xla_flags, progress))?;
    context.report(|| page(&heading, &random, &measured), || as_json(&random, &measured))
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

fn page(heading: &str, random: &[Argument], Measured { latencies, results, without_plain }: &Measured) -> Page {
    let ways = [("XLA", &latencies.xla), ("TensorFlow", &latencies.plain)];
    let rows = ways.iter().filter_map(|(name, calls)| {
        let steady = Steady::of(calls);
        let [first, median, p99] = [*calls.first()?, steady.percentile(50), steady.percentile(99)].map(time);
        Some([(*name).into(), first, median, p99, steady.count().to_string(), steady.histogram()])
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
        let gap = match gap {
            None => "not compared".into(),
            Some(0.0) => "the same".into(),
            Some(f64::INFINITY) => "differs by an infinity or a NaN".into(),
            Some(gap) => format!("differs by up to {gap:.1e}"),
        };
        [name.clone(), format!("{}{}", xla.dtype, Shape::of(&xla.dims)), gap]
    });
    page.section(
        "Results, beside plain TensorFlow's, op by op",
        table([('<', theme::PLAIN), ('<', theme::FAINT), ('<', theme::PLAIN)], rows),
    );
    let (variables, inputs): (Vec<_>, Vec<_>) = random.iter().partition(|argument| argument.role == Role::Resource);
    let unsaved =
        (!variables.is_empty()).then(|| format!("{} that no checkpoint has", count(variables.len(), "variable")));
    let seeded = inputs.iter().map(|input| format!("`{}`", input.name)).chain(unsaved).join(", ");
    if !seeded.is_empty() {
        page.remark(format!("Seeded random values stand for {seeded}."));
    }
    if let Some(cause) = without_plain {
        page.remark(format!("Plain TensorFlow {}.", cause.trim_end_matches('.')));
    }
    page
}

fn as_json<'a>(random: &'a [Argument], Measured { latencies, results, without_plain }: &'a Measured) -> RunJson<'a> {
    let summary = |calls: &[u64]| {
        let steady = Steady::of(calls);
        Some(CallsJson {
            first_nanos: *calls.first()?,
            median_nanos: steady.percentile(50),
            p99_nanos: steady.percentile(99),
            calls: steady.count(),
        })
    };
    let outputs = results.iter().map(|(name, xla, plain)| {
        let difference = plain.as_ref().and_then(|plain| difference(xla, plain));
        OutputJson {
            name,
            dtype: xla.dtype,
            shape: &xla.dims,
            values: numbers(xla),
            difference,
            difference_is_infinite: difference == Some(f64::INFINITY),
        }
    });
    RunJson {
        xla: summary(&latencies.xla),
        tensorflow: summary(&latencies.plain),
        outputs: outputs.collect(),
        random: random.iter().map(|argument| argument.name.as_str()).collect(),
        without_tensorflow: without_plain.as_deref(),
    }
}
