//! `:diff`.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::Diff;
use tfx_ir::text::{count, size};
use tfx_model::some_of;
use tfx_session::{Input, Stage, SubgraphRef, TfliteChange, TfliteChanges};
use tfx_tflite::{TensorType, Totals};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::hlo::diff::read_other;
use crate::commands::hlo::diff_report::page::{Form, coloured, from_to};
use crate::commands::report::Report;

/// Without `!`, the page has no more changed ops than this.
const LISTED: usize = 20;

/// Each pair has the old figure and the new one. The maps have only what differs.
#[derive(Serialize)]
struct DiffJson<'a> {
    old: &'a str,
    new: &'a str,
    equal: bool,
    bytes: [u64; 2],
    instructions: [usize; 2],
    opcodes: BTreeMap<&'a str, [usize; 2]>,
    dtypes: BTreeMap<&'static str, [usize; 2]>,
    constant_bytes: BTreeMap<&'static str, [u64; 2]>,
    quantized_tensors: [usize; 2],
    signatures_differ: bool,
    functions_added: &'a [String],
    functions_removed: &'a [String],
    changes: &'a [TfliteChange],
}

pub fn diff(context: &mut Context, call: &Call, subgraph: &SubgraphRef) -> Result<Report> {
    ensure!(
        !call.arguments.iter().any(|word| word.starts_with("--max")),
        "budgets are for what XLA compiles. Open the model that this was converted from, or leave out `--max`"
    );
    ensure!(call.arguments.len() <= 2, "too many arguments. Write `:diff PATH`");
    let path =
        call.get(0).context("there is nothing to compare with. Name another TensorFlow Lite model: `:diff PATH`")?;
    if let Some(stage) = call.get(1).map(str::parse::<Stage>).transpose()? {
        let is_own = [Stage::TFLITE, Stage::GRAPH].contains(&stage.base_stage());
        ensure!(is_own, "a TensorFlow Lite model has no stage `{stage}`. Name only the other file");
    }
    let other = read_other(context, path)?;
    let Input::Tflite(theirs) = &*other.input else {
        bail!(
            "{path} is {}, and TensorFlow Lite can be compared only with its like. Name a .tflite file, such as \
             `tfx convert` writes",
            other.input.description()
        )
    };
    let models = [&*subgraph.model, &*theirs.model];
    let (changes, totals) = (TfliteChanges::in_full(context.task, models)?, models.map(Totals::of));
    let totals = totals.each_ref();
    let json = DiffJson {
        old: &context.choices.opened.name,
        new: path,
        equal: changes.is_empty(),
        bytes: models.map(|model| model.source.length),
        instructions: totals.map(|totals| totals.ops.values().sum()),
        opcodes: differing(totals.map(|totals| &totals.ops)),
        dtypes: differing(totals.map(|totals| &totals.dtypes)),
        constant_bytes: differing(totals.map(|totals| &totals.constant_bytes)),
        quantized_tensors: totals.map(|totals| totals.quantized_tensors),
        signatures_differ: changes.signatures_differ,
        functions_added: &changes.subgraphs_added,
        functions_removed: &changes.subgraphs_removed,
        changes: &changes.nodes,
    };
    let form = Form::of(context, call.forced);
    Ok(context.report(|| page(&json, &changes, &form), || &json)?.finding_if(!json.equal))
}

fn differing<'a, T: Copy + Default + PartialEq>(sides: [&BTreeMap<&'a str, T>; 2]) -> BTreeMap<&'a str, [T; 2]> {
    let names = sides.into_iter().flat_map(BTreeMap::keys);
    let both = names.map(|&name| (name, sides.map(|side| side.get(name).copied().unwrap_or_default())));
    both.filter(|(_, [old, new])| old != new).collect()
}

fn page(diff: &DiffJson, changes: &TfliteChanges, form: &Form) -> Page {
    let mut page = Page::new("Diff");
    if diff.equal {
        page.remark("They are the same, but for names and metadata.");
        return page;
    }
    let counts =
        |[old, new]: [usize; 2]| if old == new { format!("{new}, as before") } else { format!("{old} → {new}") };
    let facts = [
        ("file", from_to(diff.bytes, size)),
        (
            "constants",
            diff.constant_bytes
                .iter()
                .map(|(dtype, [old, new])| format!("{} {} → {}", TensorType(dtype), size(*old), size(*new)))
                .join(", "),
        ),
        ("ops", counts(diff.instructions)),
        ("opcodes", diff.opcodes.iter().map(|(code, both)| format!("{code} {}", counts(*both))).join(", ")),
        (
            "tensors",
            diff.dtypes.iter().map(|(dtype, both)| format!("{} {}", TensorType(dtype), counts(*both))).join(", "),
        ),
        ("quantized", if diff.quantized_tensors == [0; 2] { String::new() } else { counts(diff.quantized_tensors) }),
        ("signatures", if diff.signatures_differ { "have other names".into() } else { String::new() }),
        ("new subgraphs", some_of(diff.functions_added)),
        ("lost subgraphs", some_of(diff.functions_removed)),
    ];
    let facts = facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| [name.into(), fact]);
    page.section(format!("{} → {}", diff.old, diff.new), table([('<', theme::FAINT), ('<', theme::PLAIN)], facts));
    let most = if form.is_whole { usize::MAX } else { LISTED + 1 };
    let text = Diff { rows: changes.rows.iter().take(most).cloned().collect(), ..Diff::default() }.text(form.split);
    page.lines.extend(coloured(&text));
    if changes.rows.len() > most {
        page.remark(format!(
            "{} changed, came or went. {} shows them all.",
            count(diff.changes.len(), "op"),
            form.for_whole
        ));
    }
    let is_weights = !diff.changes.is_empty() && diff.changes.iter().all(|change| change.kind == "weights");
    page.remark(if is_weights { "Their ops differ only in their weights." } else { "They differ." });
    page
}
