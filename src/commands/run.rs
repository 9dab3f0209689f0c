//! `:run`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_compile::{Argument, Device, Measured, Role, Steady, Trial, difference};
use tfx_ir::Diagnostic;
use tfx_ir::text::{count, elide};
use tfx_model::{DType, Shape, Value, some_of};
use tfx_session::{DumpedModuleRef, FunctionRef, Program, module_plan, trial_of};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::latencies::{histogram, time};
use crate::commands::report::Report;
use crate::progress::sentence;

/// The elements of each result that JSON has.
const ELEMENTS: usize = 4096;
/// A module can have thousands of parameters.
pub const LONGEST_HEADING: usize = 240;

#[derive(Serialize)]
struct RunJson<'a> {
    xla: Option<CallsJson>,
    tensorflow: Option<CallsJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    litert: Option<LiteRtJson<'a>>,
    outputs: Vec<OutputJson<'a>>,
    random: Vec<&'a str>,
    without_tensorflow: Option<&'a str>,
    assumed: &'a [String],
    notes: &'a [String],
}

#[derive(Serialize)]
struct LiteRtJson<'a> {
    xnnpack: Option<CallsJson>,
    builtin: Option<CallsJson>,
    without_builtin: Option<&'a str>,
}

#[derive(Serialize)]
struct CallsJson {
    first_nanos: u64,
    median_nanos: u64,
    mean_nanos: u64,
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

/// What a run was given, and what it gave.
pub struct Outcome {
    pub heading: String,
    pub random: Vec<Argument>,
    pub assumed: Vec<String>,
    pub notes: Vec<String>,
    pub measured: Measured,
    /// Whether plain TensorFlow could run it too.
    pub is_function: bool,
}

pub fn run(context: &mut Context, _: &Call) -> Result<Report> {
    begin(context)?;
    let outcome = match &context.target().program {
        Program::Function(function) => run_function(context, function),
        Program::Module(module) => run_module(context, module),
        Program::Subgraph(_) => Err(tfx_session::not_for_xla()),
    }?;
    report(context, &outcome)
}

pub fn report(context: &Context, outcome: &Outcome) -> Result<Report> {
    context.report(|| page(outcome), || as_json(outcome))
}

/// What comes before any run of the user's program.
pub fn begin(context: &Context) -> Result<()> {
    let is_cpu = context.choices.backend.chosen_device.as_ref().is_none_or(|device| *device == Device::Cpu);
    ensure!(is_cpu, "tfx runs only on the CPU. Choose {}", context.option("device", "cpu"));
    context.task.set_label("running");
    context.if_outdated("the run stopped, since the model or its settings changed");
    // The user has not asked to run the next save of the model.
    context.do_not_repeat();
    Ok(())
}

/// Notes on what tfx chose for a run.
pub fn on_inputs(random: &[Argument], assumed: &[String]) -> impl Iterator<Item = String> {
    let seeded = seeded(random).map(|seeded| format!("seeded random values stand for {seeded}"));
    seeded.into_iter().chain((!assumed.is_empty()).then(|| format!("tfx assumed {}", assumed.join(", "))))
}

/// Such as "`x`, 3 variables that no checkpoint has".
fn seeded(random: &[Argument]) -> Option<String> {
    let (variables, inputs): (Vec<_>, Vec<_>) = random.iter().partition(|argument| argument.role == Role::Resource);
    let unsaved =
        (!variables.is_empty()).then(|| format!("{} that no checkpoint has", count(variables.len(), "variable")));
    let seeded = (!inputs.is_empty()).then(|| some_of(inputs.iter().map(|input| &input.name)));
    Some(seeded.into_iter().chain(unsaved).join(", ")).filter(|listed| !listed.is_empty())
}

fn run_function(context: &Context, function: &FunctionRef) -> Result<Outcome, Diagnostic> {
    let trial = trial_of(context.task, function)?;
    let flags = &context.choices.backend.xla_flags;
    Ok(Outcome {
        heading: trial.plan.signature.brief(),
        random: trial.random.clone(),
        assumed: trial.plan.assumed.clone(),
        notes: Vec::new(),
        is_function: true,
        measured: context.engine().ask(context.task, |compiler, progress| compiler.measure(trial, flags, progress))?,
    })
}

fn run_module(context: &Context, module: &DumpedModuleRef) -> Result<Outcome, Diagnostic> {
    let (task, engine, flags) = (context.task, context.engine(), &context.choices.backend.xla_flags);
    let trial = Trial::of_module(module_plan(task, engine, module, &Device::Cpu)?)?;
    Ok(Outcome {
        heading: elide(&trial.plan.whole_signature().brief(), LONGEST_HEADING).into(),
        random: trial.random.clone(),
        assumed: trial.plan.assumed(),
        notes: trial.plan.caveats.iter().map(|caveat| caveat.worded(context.wording())).collect(),
        is_function: false,
        measured: engine.ask(task, |compiler, progress| compiler.measure_module(trial, flags, progress))?,
    })
}

fn numbers(value: &Value) -> Option<serde_json::Value> {
    let floats = value.floats().map(|floats| floats.into_iter().take(ELEMENTS).collect());
    floats.or_else(|| Some(value.integers()?.into_iter().take(ELEMENTS).collect()))
}

fn page(Outcome { heading, random, assumed, notes, measured, is_function }: &Outcome) -> Page {
    let Measured { latencies, results, without_plain } = measured;
    let rows = latencies.ways().into_iter().filter_map(|(name, calls)| {
        let steady = Steady::of(calls);
        let [first, median, p99] = [*calls.first()?, steady.percentile(50), steady.percentile(99)].map(time);
        Some([name.into(), first, median, p99, steady.count().to_string(), histogram(&steady)])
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
            _ if !is_function => elements(xla),
            None => "not compared".into(),
            Some(gap) => gap_text(*gap, "the same"),
        };
        [name.clone(), format!("{}{}", xla.dtype, Shape::of(&xla.dims)), gap]
    });
    page.section(
        if *is_function { "Results, beside plain TensorFlow's, op by op" } else { "Results" },
        table([('<', theme::PLAIN), ('<', theme::FAINT), ('<', theme::PLAIN)], rows),
    );
    if let Some(gap) = gaps.iter().flatten().copied().reduce(f64::max).filter(|_| latencies.is_litert) {
        page.remark(format!("These are XNNPACK's. With the built-in kernels, each {}.", gap_text(gap, "is the same")));
    }
    on_inputs(random, assumed).for_each(|note| page.remark(sentence(&note)));
    for note in notes {
        page.remark(format!("Note: {note}."));
    }
    if let Some(cause) = without_plain {
        let plain = if latencies.is_litert { "The built-in kernels" } else { "Plain TensorFlow" };
        page.remark(format!("{plain} {}.", cause.trim_end_matches('.')));
    }
    page
}

fn gap_text(gap: f64, if_none: &str) -> String {
    match gap {
        0.0 => if_none.into(),
        f64::INFINITY => "differs by an infinity or a NaN".into(),
        gap => format!("differs by up to {gap:.1e}"),
    }
}

/// The first few, where tfx can read their type.
fn elements(value: &Value) -> String {
    let first = value.words().next();
    if first.is_some_and(|word| word.starts_with("0x")) || value.dtype == DType::UNKNOWN {
        String::new()
    } else {
        value.to_string()
    }
}

fn as_json(Outcome { random, assumed, notes, measured, is_function, .. }: &Outcome) -> RunJson<'_> {
    let Measured { latencies, results, without_plain } = measured;
    let summary = |calls: &[u64]| {
        let steady = Steady::of(calls);
        Some(CallsJson {
            first_nanos: *calls.first()?,
            median_nanos: steady.percentile(50),
            mean_nanos: steady.mean(),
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
    let (first, second, without_plain) =
        (summary(&latencies.optimized), summary(&latencies.reference), without_plain.as_deref());
    let (xla, tensorflow, litert) = match latencies.is_litert {
        true => (None, None, Some(LiteRtJson { xnnpack: first, builtin: second, without_builtin: without_plain })),
        false => (first, second, None),
    };
    let other_format = if latencies.is_litert { "runs no TensorFlow Lite" } else { "runs no HLO or StableHLO" };
    RunJson {
        xla,
        tensorflow,
        litert,
        outputs: outputs.collect(),
        random: random.iter().map(|argument| argument.name.as_str()).collect(),
        without_tensorflow: if *is_function { without_plain } else { Some(other_format) },
        assumed,
        notes,
    }
}
