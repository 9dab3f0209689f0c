//! `:sweep`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_compile::{Goal, Role};
use tfx_ir::text::{count, duration, size};
use tfx_ir::{Kind, Versioned};
use tfx_session::{Compile, Record, SubgraphOf, Target};
use tfx_shapes::{InputValue, parse_dim};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::compile::{RecordJson, as_json};
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::settings;

/// TensorFlow gives up on an auto-cluster after more compiles than this, with fewer runs for each than this.
const MEGAMORPHIC_COMPILES: usize = 10;
const MEGAMORPHIC_RUNS: usize = 50;
const MAX_SWEEP: usize = 256;

#[derive(Clone)]
enum Step {
    Size(i64),
    /// With its text.
    Value(String, InputValue),
}

/// A size for each dimension that is swept, and a value for each input.
#[derive(Default, Serialize)]
struct Point {
    dims: BTreeMap<String, i64>,
    /// As they were typed.
    values: BTreeMap<String, String>,
    #[serde(skip)]
    parsed: BTreeMap<String, InputValue>,
}

impl FromIterator<(String, Step)> for Point {
    fn from_iter<Steps: IntoIterator<Item = (String, Step)>>(steps: Steps) -> Self {
        let mut point = Self::default();
        for (name, step) in steps {
            match step {
                Step::Size(size) => drop(point.dims.insert(name, size)),
                Step::Value(text, value) => {
                    point.values.insert(name.clone(), text);
                    point.parsed.insert(name, value);
                }
            }
        }
        point
    }
}

#[derive(Serialize)]
struct SweepJson<'a> {
    compiles: Vec<PointJson<'a>>,
    signatures: usize,
    megamorphic: bool,
}

#[derive(Serialize)]
struct PointJson<'a> {
    #[serde(flatten)]
    record: RecordJson<'a>,
    #[serde(flatten)]
    point: &'a Point,
}

pub fn sweep(context: &mut Context, call: &Call) -> Result<Report> {
    let each = axes(context, call)?.into_iter().multi_cartesian_product();
    let points: Vec<Point> = each.map(Point::from_iter).take(MAX_SWEEP + 1).collect();
    ensure!(points.len() <= MAX_SWEEP, "a sweep has at most {MAX_SWEEP} compiles");
    // A mistake in the last value is told before the first compile.
    let targets: Vec<Target> = points.iter().map(|point| target_at(context, point)).try_collect()?;

    context.if_outdated("the sweep stopped, since you changed what is compiled");
    let mut compiles = Vec::new();
    for (point, target) in points.into_iter().zip(targets) {
        compiles.push((point, context.task.need(&Compile::new(&target, Goal::Compiled))?));
    }
    let signatures = compiles.iter().map(|(_, record)| record.signature.key()).unique().count();
    let megamorphic = signatures > MEGAMORPHIC_COMPILES && context.target().function().is_some();
    let json = || SweepJson {
        compiles: compiles
            .iter()
            .map(|(point, record)| PointJson { record: as_json(context, record), point })
            .collect(),
        signatures,
        megamorphic,
    };
    let report = context.report(|| page(context, &compiles, megamorphic.then_some(signatures)), json)?;
    Ok(report.finding_if(compiles.iter().any(|(_, record)| record.outcome.is_err())))
}

/// For each name, the steps that it takes.
fn axes(context: &Context, call: &Call) -> Result<Vec<Vec<(String, Step)>>> {
    let mut typed = BTreeMap::new();
    settings::assign(&mut typed, call, "batch=1,8,64", |list| Ok(items(list)))?;
    ensure!(
        !typed.is_empty() && typed.values().all(|items| !items.is_empty()),
        "name a dimension and its sizes, or an input and its values: `:sweep batch=1,8,64`"
    );
    let dims = settings::open_dims(context)?;
    // Only TensorFlow compiles a value in.
    let subgraph =
        context.target().function().map(|function| context.task.need(&SubgraphOf(function.clone()))).transpose()?;
    let inputs = || subgraph.iter().flat_map(|subgraph| &subgraph.inputs).map(|input| input.name.as_str());
    let axis = |(name, items): (String, Vec<String>)| {
        let is_dim = dims.contains(&name);
        if !is_dim && !inputs().contains(name.as_str()) {
            let advice = settings::advice_on_dims(context, &name, dims.iter().map(String::as_str).chain(inputs()));
            let nor = if subgraph.is_some() { ", and no such input" } else { "" };
            bail!("`{}` has no open dimension `{name}`{nor}. {advice}", context.choices.unit().name);
        }
        let step = |item: String| match is_dim {
            true => parse_dim(&item).map(Step::Size),
            false => InputValue::parse(&item).map(|value| Step::Value(item, value)),
        };
        let steps = items.into_iter().unique().map(step);
        steps.map(|step| Ok((name.clone(), step.map_err(|error| anyhow!("`{name}`: {error}"))?))).collect()
    };
    typed.into_iter().map(axis).collect()
}

/// Splits a list at the commas that no brackets enclose.
fn items(list: &str) -> Vec<String> {
    let mut depth = 0;
    let items = list.split(|c| {
        depth += i32::from("[(".contains(c)) - i32::from("])".contains(c));
        c == ',' && depth <= 0
    });
    items.map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
}

fn target_at(context: &Context, point: &Point) -> Result<Target> {
    let mut choices = context.choices.clone();
    choices.dims = Versioned::new(BTreeMap::clone(&choices.dims).into_iter().chain(point.dims.clone()).collect());
    if !point.values.is_empty() {
        let mut settings = context.function("sweep")?.settings();
        settings.values.extend(point.parsed.clone());
        choices.set_settings(Versioned::new(settings));
        let hint = "Put a value with several elements in brackets, as in `:sweep size=[2,2],[4,4]`";
        context.task.need(&SubgraphOf(choices.tensorflow("`:sweep`")?.1)).map_err(|error| match error.kind {
            Kind::BadInput => error.with_hint(hint.into()),
            _ => error,
        })?;
    }
    Ok(choices.target())
}

fn page(context: &Context, compiles: &[(Point, Arc<Record>)], too_many: Option<usize>) -> Page {
    let rows = compiles.iter().map(|(point, record)| {
        let compilation = record.compilation();
        let memory = compilation.and_then(|compilation| compilation.dump.peak_bytes());
        let inputs = record.signature.arguments.iter().filter(|argument| argument.role != Role::Resource);
        let sizes = point.dims.iter().map(|(name, size)| format!("{name}={size}"));
        [
            sizes.chain(point.values.iter().map(|(name, value)| format!("{name}={value}"))).join(" "),
            compilation.map_or("refused".into(), |compilation| duration(compilation.timeline.xla_micros())),
            memory.map(size).unwrap_or_default(),
            record
                .outcome
                .as_ref()
                .map_or_else(|error| error.worded(context.wording()), |_| inputs.map(|input| input.brief()).join(", ")),
        ]
    });
    let heading = ["", "XLA's time", "memory", "signature"].map(String::from);
    let mut lines = table(
        [('<', theme::ACCENT), ('>', theme::PLAIN), ('>', theme::PLAIN), ('<', theme::PLAIN)],
        [heading].into_iter().chain(rows),
    );
    lines[0].style = theme::FAINT;
    let mut page = Page::new("Sweep");
    page.section(&context.choices.unit().name, lines);
    if let Some(signatures) = too_many {
        let warning = format!(
            "  An auto-cluster that compiles over {MEGAMORPHIC_COMPILES} times, with under {MEGAMORPHIC_RUNS} runs for \
             each, is marked megamorphic and never compiled again. Pad the inputs to a few sizes."
        );
        page.section(
            format!("{} are too many", count(signatures, "signature")),
            vec![Line::styled(warning, theme::WARNING)],
        );
    }
    page
}
