//! `:sweep`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_compile::{Goal, Role};
use tfx_ir::Versioned;
use tfx_ir::text::{count, duration, size};
use tfx_session::{Compile, Record};
use tfx_shapes::parse_dim;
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

/// A size for each dimension that is swept.
type Point = BTreeMap<String, i64>;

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
    dims: &'a Point,
}

pub fn sweep(context: &mut Context, call: &Call) -> Result<Report> {
    let function = context.function(call.name)?;
    let mut axes: BTreeMap<String, Vec<i64>> = BTreeMap::new();
    settings::assign(&mut axes, call, "batch=1,8,64", |sizes| sizes.split_terminator(',').map(parse_dim).collect())?;
    ensure!(
        !axes.is_empty() && axes.values().all(|sizes| !sizes.is_empty()),
        "name a dimension and its sizes: `:sweep batch=1,8,64`"
    );
    settings::ensure_open(context, &function, axes.keys())?;
    let each = axes.iter().map(|(name, sizes)| sizes.iter().unique().map(|&size| (name.clone(), size)).collect_vec());
    let points: Vec<Point> = each.multi_cartesian_product().map(Point::from_iter).take(MAX_SWEEP + 1).collect();
    ensure!(points.len() <= MAX_SWEEP, "a sweep has at most {MAX_SWEEP} compiles");

    context.if_outdated("the sweep stopped, since you changed what is compiled");
    let mut compiles = Vec::new();
    for point in points {
        let mut choices = context.choices.clone();
        choices.dims = Versioned::new(BTreeMap::clone(&choices.dims).into_iter().chain(point.clone()).collect());
        compiles.push((point, context.task.need(&Compile::new(&choices.target(), Goal::Compiled))?));
    }
    let signatures = compiles.iter().map(|(_, record)| record.signature.key()).unique().count();
    let json = || SweepJson {
        compiles: compiles.iter().map(|(dims, record)| PointJson { record: as_json(context, record), dims }).collect(),
        signatures,
        megamorphic: signatures > MEGAMORPHIC_COMPILES,
    };
    let report = context.report(|| page(context, &compiles, signatures), json)?;
    Ok(report.finding_if(compiles.iter().any(|(_, record)| record.outcome.is_err())))
}

fn page(context: &Context, compiles: &[(Point, Arc<Record>)], signatures: usize) -> Page {
    let rows = compiles.iter().map(|(point, record)| {
        let compilation = record.compilation();
        let memory = compilation.and_then(|compilation| compilation.dump.peak_bytes());
        let inputs = record.signature.arguments.iter().filter(|argument| argument.role != Role::Resource);
        [
            point.iter().map(|(name, size)| format!("{name}={size}")).join(" "),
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
    if signatures > MEGAMORPHIC_COMPILES {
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
