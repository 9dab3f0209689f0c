//! `:stage`, and the report of a stage's text.

use anyhow::Result;
use serde::Serialize;
use tfx_hlo::Summary;
use tfx_session::{PassRow, Stage, Takes, passes_of};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::{Body, Report};

#[derive(Serialize)]
struct StageJson<'a> {
    function: &'a str,
    stage: Stage,
    /// Only a stage that is compiled has this. It is null if no engine has answered yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    engine: Option<Option<String>>,
    #[serde(flatten)]
    passes: Option<PassesJson<'a>>,
    #[serde(flatten)]
    content: ContentJson<'a>,
}

#[derive(Serialize)]
struct PassesJson<'a> {
    passes: &'a [PassRow],
    /// Indexes `passes`.
    pass: Option<usize>,
    skipped: &'a [String],
}

#[derive(Serialize)]
#[serde(untagged)]
enum ContentJson<'a> {
    Text { text: &'a str },
    Serialized { bytes: usize, summary: &'a Summary },
}

pub fn stage(context: &mut Context, call: &Call) -> Result<Report> {
    let (tabs, current) = (Stage::tabs(&context.target()), context.stage());
    let stage = match call.get(0) {
        None => current,
        Some("next") => *tabs.iter().find(|&&tab| tab > current).or(tabs.first()).unwrap_or(&current),
        Some("prev") => *tabs.iter().rfind(|&&tab| tab < current).or(tabs.last()).unwrap_or(&current),
        Some(name) => name.parse()?,
    };
    context.choose_stage(stage);
    show(context)
}

/// The text of the current stage.
pub fn show(context: &Context) -> Result<Report> {
    context.in_pane_or(|| {
        let (target, stage) = (context.target(), context.stage());
        let content = context.view.text(context.task, &target, stage)?;
        let passes = if stage.takes == Takes::Pass { passes_of(context.task, &target, stage)? } else { None };
        context.with_json(Body::Text(content.clone()), || StageJson {
            function: &context.choices.unit().name,
            stage,
            engine: (![Stage::GRAPH, Stage::TFLITE].contains(&stage.base_stage()) && target.is_compiled())
                .then(|| engine_version(context)),
            passes: passes.as_ref().map(|passes| PassesJson {
                passes: &passes.rows,
                pass: context.view.pass_in(stage).and_then(|place| passes.row_of(place)),
                skipped: &passes.skipped,
            }),
            content: match &content.serialized {
                Some((bytes, summary)) => ContentJson::Serialized { bytes: bytes.len(), summary },
                None => ContentJson::Text { text: content.document.text() },
            },
        })
    })
}

fn engine_version(context: &Context) -> Option<String> {
    let latest = context.engine().latest().and_then(|(_, record)| Some(record.compilation()?.engine_version.clone()));
    latest.or_else(|| context.engine().version())
}
