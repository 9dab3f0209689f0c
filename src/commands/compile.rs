//! Commands about compiles and their times.

pub mod charts;

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_compile::{Alarm, Argument, Compilation, Goal, Part, Pass, PhaseTime, Timeline};
use tfx_ir::text::{duration, size};
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_session::{Compile, Headroom, Record};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use self::charts::{Detail, charted};
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

#[derive(Serialize)]
struct CancelJson {
    cancelled: bool,
}

#[derive(Serialize)]
struct TimingJson<Compile> {
    compiles: Vec<Compile>,
}

/// The compile that an exported folder came from.
#[derive(Serialize)]
struct ExportedJson<'a> {
    #[serde(flatten)]
    timeline: &'a Timeline,
    device: &'a str,
    engine: &'a str,
}

#[derive(Serialize)]
pub struct RecordJson<'a> {
    function: &'a str,
    device: String,
    signature: String,
    arguments: &'a [Argument],
    assumed: &'a [String],
    partial: bool,
    notes: Vec<String>,
    waited_micros: u64,
    changes: Option<&'a [String]>,
    #[serde(flatten)]
    outcome: OutcomeJson<'a>,
    #[serde(flatten)]
    memory: Option<MemoryJson<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum OutcomeJson<'a> {
    Failed {
        error: String,
    },
    Compiled {
        engine: &'a str,
        cached: bool,
        micros: u64,
        phases: &'a [PhaseTime],
        passes: &'a [Pass],
        nodes: &'a [Part],
        node_groups: &'a [Part],
        kernels: &'a [Part],
        alarms: &'a [Alarm],
    },
}

#[derive(Serialize)]
struct MemoryJson<'a> {
    peak_bytes: Option<u64>,
    fits: Option<bool>,
    #[serde(flatten)]
    headroom: Option<Headroom>,
    collectives: &'a BTreeMap<&'static str, usize>,
}

pub fn compile(context: &mut Context, call: &Call) -> Result<Report> {
    let target = context.target();
    if let Some(dump) = target.as_dumped() {
        if let Some(why) = dump.why_not_compilable() {
            return Err(Diagnostic::from(why).into());
        }
        let error = Diagnostic::from(format!("{} is shown as it was dumped", context.choices.opened.name));
        return Err(error.with_hint(Hint::new("{} compiles it", [Suggestion::option("device", "cpu")])).into());
    }
    let record = context.task.redo(&Compile { target, goal: Goal::Compiled, bypass_cache: call.forced })?;
    let compilation = record.outcome.clone()?.compilation;
    context.in_pane_or(|| {
        let does_not_fit = record.footprint(context.task).is_some_and(|footprint| footprint.fits == Some(false));
        let report =
            context.report(|| page(context, &record, &compilation, Detail::Brief), || as_json(context, &record));
        Ok(report?.finding_if(does_not_fit))
    })
}

pub fn cancel(context: &mut Context, _: &Call) -> Result<Report> {
    let is_compiling = context.engine().is_compiling();
    let cancelled = context.task.store().interrupt_all(Some(context.task)) > 0;
    let message = match cancelled {
        true if is_compiling => "the compile was cancelled",
        true => "what was running was cancelled",
        false => "no compile is running",
    };
    context.note(message, CancelJson { cancelled })
}

pub fn timing(context: &mut Context, _: &Call) -> Result<Report> {
    let (task, engine) = (context.task, context.engine());
    if engine.is_compiling() {
        task.set_label("waiting for the compile");
        task.externally(|| task.wait_for(|| (!engine.is_compiling()).then_some(())))?;
    }
    let exported = context.target().as_dumped().map(|dump| Compilation::stored(dump));
    if let Some(exported) = exported.filter(|exported| exported.timeline.micros > 0) {
        let Compilation { device, timeline, engine_version, .. } = &exported;
        let mut page = Page::new("Timing");
        page.remark(format!("Compiled for {device} by {}, in {}.", exported.engine(), duration(timeline.micros)));
        let json = || TimingJson { compiles: vec![ExportedJson { timeline, device, engine: engine_version }] };
        return context.report(|| charted(page, timeline, Detail::Whole), json);
    }
    let history = engine.history();
    let json = || TimingJson { compiles: history.iter().map(|record| as_json(context, record)).collect() };
    let Some((_, latest)) = engine.latest() else {
        return context.note("nothing has been compiled yet. `:compile` does", json());
    };
    let whole_page = || {
        let mut whole = Page::new("Timing");
        let layout = [('>', theme::FAINT), ('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN)];
        let rows = history.iter().enumerate().map(|(index, record)| history_row(index, record));
        whole.section("Compiles", table(layout, rows));
        whole.lines.push(Line::default());
        whole.lines.extend(
            latest.compilation().into_iter().flat_map(|each| page(context, &latest, each, Detail::Whole).lines),
        );
        whole
    };
    context.report(whole_page, json)
}

/// Its number, time, verdict and signature.
pub fn history_row(index: usize, record: &Record) -> [String; 4] {
    let purpose = match record.goal {
        Goal::Protos => " for protos",
        Goal::Passes => " for passes",
        Goal::Fusions => " for fusions",
        _ => "",
    };
    let device = record.device.memory_bytes().map(|_| format!(" on {}", record.device)).unwrap_or_default();
    let changed = record.changed().map(|changed| format!(" · {changed}")).unwrap_or_default();
    [
        format!("#{}", index + 1),
        duration(record.waited_micros),
        record.verdict().into(),
        format!("{}{device}{purpose}{changed}", record.signature.brief()),
    ]
}

fn page(context: &Context, record: &Record, compilation: &Compilation, detail: Detail) -> Page {
    let timeline = &compilation.timeline;
    let time = match compilation.cached {
        true => {
            format!("{} (cache hit; the compile took {})", duration(record.waited_micros), duration(timeline.micros))
        }
        false => format!("{} (cache miss)", duration(timeline.micros)),
    };
    let footprint = record.footprint(context.task);
    let collectives = footprint.iter().flat_map(|each| &each.collectives);
    let collectives = collectives.map(|(kind, count)| format!("{kind} ×{count}")).join(", ");
    let headroom = footprint.and_then(|each| Headroom::of(each, &record.device, record.is_tensorflow));
    let verdict = headroom.map(Headroom::verdict);
    let facts = [
        ("device", Some(format!("{} · {}", record.device, compilation.engine()))),
        ("assumed", (!record.assumed.is_empty()).then(|| record.assumed.join(", "))),
        ("changed", record.changed()),
        ("time", Some(time)),
        ("memory", footprint.and_then(|each| Some(size(each.peak_bytes?) + &verdict.unwrap_or_default()))),
        ("warning", headroom.and_then(Headroom::warning)),
        ("collectives", Some(collectives).filter(|listed| !listed.is_empty())),
    ];
    let facts = facts.into_iter().filter_map(|(label, fact)| Some([label.into(), fact?]));
    let facts = facts.chain(record.notes(context.wording()).into_iter().map(|note| ["note".into(), note]));
    let mut page = Page::new("Timing");
    page.section(record.signature.brief(), table([('<', theme::FAINT), ('<', theme::PLAIN)], facts));
    charted(page, timeline, detail)
}

pub fn as_json<'a>(context: &Context, record: &'a Record) -> RecordJson<'a> {
    let outcome = match record.outcome.as_ref().map(|compiled| &compiled.compilation) {
        Err(error) => OutcomeJson::Failed { error: error.to_string() },
        Ok(Compilation { engine_version, cached, timeline, .. }) => OutcomeJson::Compiled {
            engine: engine_version,
            cached: *cached,
            micros: timeline.micros,
            phases: &timeline.phases,
            passes: &timeline.passes,
            nodes: &timeline.nodes,
            node_groups: &timeline.node_groups,
            kernels: &timeline.kernels,
            alarms: &timeline.alarms,
        },
    };
    RecordJson {
        function: &record.signature.function,
        device: record.device.to_string(),
        signature: record.signature.to_string(),
        arguments: &record.signature.arguments,
        assumed: &record.assumed,
        partial: record.is_partial,
        notes: record.notes(context.wording()),
        waited_micros: record.waited_micros,
        changes: record.changes.as_deref(),
        outcome,
        memory: record.footprint(context.task).map(|footprint| MemoryJson {
            peak_bytes: footprint.peak_bytes,
            fits: footprint.fits,
            headroom: Headroom::of(footprint, &record.device, record.is_tensorflow),
            collectives: &footprint.collectives,
        }),
    }
}
