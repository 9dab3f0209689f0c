//! `:convert` and `:quantize`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_ir::text::{count, size};
use tfx_model::some_of;
use tfx_python::{Gap, Quantize, Refusal, Refused};
use tfx_session::{Converted, GivenSubgraphOf, conversion_of};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::output_file::OutputFile;
use crate::commands::report::{Body, Report};

#[derive(Serialize)]
struct QuantizeJson {
    quantize: Quantize,
    /// The inputs that calibration has no samples for.
    random: Vec<String>,
    unfit_to_ship: bool,
}

#[derive(Serialize)]
struct ConvertedJson<'a> {
    converted: bool,
    function: &'a str,
    path: &'a str,
    quantize: Quantize,
    converter: &'a str,
    bytes: u64,
    original_weight_bytes: u64,
    ops: BTreeMap<&'a str, usize>,
    samples: usize,
    random: &'a [String],
    unfit_to_ship: bool,
    outputs: Vec<OutputJson<'a>>,
    not_compared: Option<&'a str>,
    without_xnnpack: Option<&'a str>,
}

#[derive(Serialize)]
struct OutputJson<'a> {
    name: &'a str,
    difference: Option<f64>,
    /// JSON has no number for it.
    difference_is_infinite: bool,
    relative_error: Option<f64>,
}

#[derive(Serialize)]
struct RefusedJson<'a> {
    converted: bool,
    function: &'a str,
    flex_ops: &'a [Refused],
    custom_ops: &'a [Refused],
    cause: Option<&'a str>,
    next_step: &'a str,
}

pub fn quantize(context: &mut Context, call: &Call) -> Result<Report> {
    context.choices.tensorflow("quantizing")?;
    if let Some(word) = call.get(0) {
        let chosen = word.parse().map_err(|error: String| anyhow!(error))?;
        context.change_backend(|backend| backend.quantize = Some(chosen));
    }
    let quantize = context.choices.backend.quantize.unwrap_or_default();
    let mut message = format!("the stage tflite has {}", quantize.description());
    let random = uncalibrated(context);
    if quantize == Quantize::Int8 {
        message += ", and runs the model to calibrate";
    }
    if let Some(warning) = unfit(context, quantize, &random) {
        message = format!("{message}. {warning}");
    }
    context.note(message, QuantizeJson { quantize, unfit_to_ship: !random.is_empty(), random })
}

/// For after the options, since `--value` is applied later than `--quantize`.
pub fn warn_of_random_calibration() -> Job {
    Job::new("looking at the samples", Order::Blocking, |context| {
        let warning = unfit(context, Quantize::Int8, &uncalibrated(context));
        Ok(warning
            .map_or(Body::Nothing, |warning| Body::Warning(format!("int8 is calibrated by a run. {warning}")))
            .into())
    })
}

/// The inputs that int8 would be calibrated on random data for.
fn uncalibrated(context: &Context) -> Vec<String> {
    let target = context.target();
    let function = target.function().filter(|_| target.backend.quantize == Some(Quantize::Int8));
    let subgraph = function.and_then(|function| context.task.need(&GivenSubgraphOf(function.clone())).ok());
    let inputs = subgraph.iter().flat_map(|subgraph| &subgraph.inputs);
    let unset = inputs.filter(|input| !input.is_variable && input.value.is_none() && input.samples.is_none());
    unset.map(|input| input.name.clone()).collect()
}

pub fn quantizations(_: &Context, _: &str) -> Vec<String> {
    Quantize::ALL.iter().map(Quantize::to_string).collect()
}

pub fn convert(context: &mut Context, call: &Call) -> Result<Report> {
    convert_to(context, &OutputFile::path_in(context, call)?)
}

/// `tfx convert`.
pub fn job(path: PathBuf) -> Job {
    Job::new("running convert", Order::Blocking, move |context| convert_to(context, &path))
}

fn convert_to(context: &Context, path: &Path) -> Result<Report> {
    let (_, function) = context.choices.tensorflow("converting")?;
    ensure!(path != Path::new("-"), "the report goes to standard output. Name a file for the model");
    let file = OutputFile::new(context, path)?;
    // The user has not asked to run the next save of the model.
    context.do_not_repeat();
    let (name, backend) = (&function.function().name, &context.choices.backend);
    match &*conversion_of(context.task, &function, backend, true)? {
        Ok(converted) => {
            let source = &converted.facts.file;
            file.write(context, &source.read_at(0, source.length)?)?;
            let json = as_json(context, name, &file.shown, converted);
            context.report(|| page(context, &json, converted), || &json)
        }
        Err(refusal) => refused(context, name, refusal),
    }
}

/// The warning for a calibration that has had random data.
fn unfit(context: &Context, quantize: Quantize, random: &[String]) -> Option<String> {
    let first = random.first().filter(|_| quantize == Quantize::Int8)?;
    let option = context.option("value", format!("{first}=@FILE.npy"));
    Some(format!("With random data for {}, it is unfit to ship. Give real samples with {option}", some_of(random)))
}

fn as_json<'a>(context: &Context, function: &'a str, path: &'a str, converted: &'a Converted) -> ConvertedJson<'a> {
    let (facts, quantize) = (&converted.facts, context.choices.backend.quantize.unwrap_or_default());
    let ops = converted.main.model.subgraphs.iter().flat_map(|subgraph| &subgraph.ops);
    let outputs = facts.comparison.outputs.iter().map(|Gap { name, difference, relative_error }| OutputJson {
        name,
        difference: *difference,
        difference_is_infinite: difference.is_none(),
        relative_error: *relative_error,
    });
    ConvertedJson {
        converted: true,
        function,
        path,
        quantize,
        converter: &facts.converter,
        bytes: facts.file.length,
        original_weight_bytes: facts.weight_bytes,
        ops: ops.map(|op| &*op.code).counts().into_iter().collect(),
        samples: facts.samples,
        random: &facts.random,
        unfit_to_ship: unfit(context, quantize, &facts.random).is_some(),
        outputs: outputs.collect(),
        not_compared: facts.comparison.failure.as_deref(),
        without_xnnpack: facts.comparison.without_xnnpack.as_deref(),
    }
}

fn page(context: &Context, facts: &ConvertedJson, converted: &Converted) -> Page {
    let mut page = Page::new("Convert");
    let share = match facts.original_weight_bytes {
        0 => String::new(),
        weights if facts.bytes > 2 * weights => format!(", and the original has {} of weights", size(weights)),
        weights => format!(
            ", {:.0}% of the original's {} of weights",
            100.0 * facts.bytes as f64 / weights as f64,
            size(weights)
        ),
    };
    let signature = converted.main.model.signatures.first().map(|signature| {
        let names = |ports: &[(String, usize)]| ports.iter().map(|(name, _)| name).join(", ");
        format!("{}({}) -> {}", signature.key, names(&signature.inputs), names(&signature.outputs))
    });
    let rows = [
        ("size", format!("{}{share}", size(facts.bytes))),
        ("ops", facts.ops.values().sum::<usize>().to_string()),
        ("signature", signature.unwrap_or_default()),
        ("converter", format!("TensorFlow {}", facts.converter)),
    ];
    page.section(
        format!("Wrote {}, with {}", facts.path, facts.quantize.description()),
        table([('<', theme::FAINT), ('<', theme::PLAIN)], rows.map(|(name, text)| [name.into(), text])),
    );

    let rows = facts.outputs.iter().map(|output| {
        let gap = match output.difference {
            None => "differs in shape, or by more than a number".into(),
            Some(0.0) => "the same".into(),
            Some(gap) => format!("differs by up to {gap:.1e}"),
        };
        let relative = output.relative_error.filter(|error| *error > 0.0).map(|error| match error {
            ..0.001 => format!("relative error {error:.1e}"),
            _ => format!("relative error {:.1}%", 100.0 * error),
        });
        [output.name.into(), gap, relative.unwrap_or_default()]
    });
    match facts.not_compared {
        Some(cause) => page.remark(format!("The results were not compared, since {cause}.")),
        None => page.section(
            format!("Results on {}, beside the original's", count(facts.samples, "sample")),
            table([('<', theme::PLAIN); 3], rows),
        ),
    }
    if let Some(warning) = unfit(context, facts.quantize, facts.random) {
        page.remark(format!("Calibration sets the range of each tensor. {warning}."));
    } else if !facts.random.is_empty() {
        page.remark(format!("Seeded random values stand for {}.", some_of(facts.random)));
    } else if facts.quantize == Quantize::Int8 {
        page.remark("It was calibrated on the same samples, so others may give a larger error.");
    }
    if let Some(cause) = facts.without_xnnpack {
        page.remark(format!("It ran only without XNNPACK, the interpreter's default delegate: {cause}."));
    }
    page
}

fn refused(context: &Context, function: &str, refusal: &Refusal) -> Result<Report> {
    let Refusal { flex_ops, custom_ops, cause, .. } = refusal;
    let next_step = &refusal.next_step().worded(context.wording());
    let page = || {
        let mut page = Page::new("Convert");
        let cause = cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        page.remark(format!("`{function}` cannot be converted{cause}."));
        for (heading, ops) in
            [("Ops that need the Flex delegate", flex_ops), ("Ops that not even Flex has", custom_ops)]
        {
            if !ops.is_empty() {
                let nodes = |each: &Refused| if each.nodes.is_empty() { String::new() } else { some_of(&each.nodes) };
                let rows = ops.iter().map(|each| [each.op.clone(), nodes(each)]);
                page.section(heading, table([('<', theme::STRONG), ('<', theme::PLAIN)], rows));
            }
        }
        page.remark(format!("{next_step}."));
        page
    };
    let json = || RefusedJson { converted: false, function, flex_ops, custom_ops, cause: cause.as_deref(), next_step };
    Ok(context.report(page, json)?.finding_if(true))
}
