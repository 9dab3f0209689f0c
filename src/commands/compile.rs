//! Commands about compiles and their times.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde_json::{Value, json};
use tfx_compile::{Compilation, Goal, Timeline};
use tfx_views::text::{bar, duration, size, table};
use tfx_views::{Bar, theme};

use super::Call;
use crate::report::{Body, Page, Reply, Report};
use crate::session::{Footprint, Record, Session};

const SLOWEST_PASSES: usize = 8;
const BAR_WIDTH: usize = 24;

pub fn compile(session: &mut Session, call: &Call) -> Result<Reply> {
    ensure!(session.is_compiled_here(), "{} is shown as it was dumped. `--device cpu` compiles it", session.name());
    session.compile(Goal::Compiled, call.forced);
    Ok(Reply::while_unchanged(session, None, |session| {
        let Some(compilation) = session.compilation(Goal::Compiled)? else { return Ok(None) };
        let (_, record) = session.compiles.latest().context("the compile left no record")?;
        Ok(Some(Report { body: Body::Compiled(page(record, &compilation, SLOWEST_PASSES)), json: as_json(record) }))
    }))
}

pub fn cancel(session: &mut Session, _: &Call) -> Result<Reply> {
    let cancelled = session.cancel();
    let message = if cancelled { "the compile was cancelled" } else { "no compile is running" };
    Ok(Report::note(message, json!({ "cancelled": cancelled })).into())
}

pub fn timing(_: &mut Session, _: &Call) -> Result<Reply> {
    Ok(Reply::later(|session| {
        if session.compiles.running.is_some() {
            return Ok(None);
        }
        let exported = session.stored().filter(|_| !session.is_compiled_here()).map(Compilation::stored);
        if let Some(exported) = exported.filter(|exported| exported.timeline.micros > 0) {
            let (mut page, mut json) = (Page::new("Timing"), json!(exported.timeline));
            page.close(format!(
                "Compiled for {} by {}, in {}.",
                exported.device,
                exported.engine(),
                duration(exported.timeline.micros)
            ));
            (json["device"], json["engine"]) = (json!(exported.device), json!(exported.engine_version));
            return Ok(Some(Report::page(
                charted(page, &exported.timeline, usize::MAX),
                json!({ "compiles": [json] }),
            )));
        }
        let history = &session.compiles.history;
        let Some((_, latest)) = session.compiles.latest() else {
            return Ok(Some(Report::note("nothing has been compiled yet. `:compile` does", json!({ "compiles": [] }))));
        };
        let mut page =
            latest.outcome.as_ref().map_or(Page::new("Timing"), |compilation| page(latest, compilation, usize::MAX));
        let mut compiles = Page::new("Timing");
        let layout = [('>', theme::FAINT), ('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN)];
        compiles.section(
            "Compiles",
            table(layout, history.iter().enumerate().map(|(index, record)| history_row(index, record))),
        );
        compiles.lines.push(Line::default());
        compiles.lines.append(&mut page.lines);
        Ok(Some(Report::page(compiles, json!({ "compiles": history.iter().map(as_json).collect_vec() }))))
    }))
}

/// Its number, time, verdict and signature.
pub fn history_row(index: usize, record: &Record) -> [String; 4] {
    let purpose = match record.goal {
        Goal::Protos => " for protos",
        Goal::Passes => " for passes",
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

/// The phases, and the passes.
pub fn bars(timeline: &Timeline) -> [Vec<Bar>; 2] {
    let phases = timeline.phases.iter().map(|phase| Bar {
        label: phase.name.label().into(),
        micros: phase.micros,
        running: timeline.phase == Some(phase.name),
    });
    let passes = timeline.passes.iter().map(|pass| Bar {
        label: if pass.runs > 1 { format!("{} ×{}", pass.name, pass.runs) } else { pass.name.clone() },
        micros: pass.micros,
        running: timeline.pass.as_ref() == Some(&pass.name),
    });
    [phases.collect(), passes.collect()]
}

fn page(record: &Record, compilation: &Compilation, passes_shown: usize) -> Page {
    let timeline = &compilation.timeline;
    let time = match compilation.cached {
        true => {
            format!("{} (cache hit; the compile took {})", duration(record.waited_micros), duration(timeline.micros))
        }
        false => format!("{} (cache miss)", duration(timeline.micros)),
    };
    let footprint = record.footprint();
    let collectives = footprint.iter().flat_map(|each| &each.collectives);
    let collectives = collectives.map(|(kind, count)| format!("{kind} ×{count}")).join(", ");
    let fits = footprint.and_then(|each| each.fits);
    let verdict = fits.zip(record.device.memory_bytes()).map(|(fits, room)| {
        format!(", which {} the card's {}", if fits { "fits" } else { "does not fit" }, size(room))
    });
    let facts = [
        ("device", Some(format!("{} · {}", record.device, compilation.engine()))),
        ("assumed", (!record.assumed.is_empty()).then(|| record.assumed.join(", "))),
        ("changed", record.changed()),
        ("time", Some(time)),
        ("memory", footprint.and_then(|each| Some(size(each.peak_bytes?) + &verdict.unwrap_or_default()))),
        ("collectives", Some(collectives).filter(|listed| !listed.is_empty())),
    ];
    let facts = facts.into_iter().filter_map(|(label, fact)| Some([label.into(), fact?]));
    let facts = facts.chain(record.caveats.iter().map(|caveat| ["note".into(), caveat.clone()]));
    let mut page = Page { is_finding: fits == Some(false), ..Page::new("Timing") };
    page.section(record.signature.brief(), table([('<', theme::FAINT), ('<', theme::PLAIN)], facts));
    charted(page, timeline, passes_shown)
}

fn charted(mut page: Page, timeline: &Timeline, passes_shown: usize) -> Page {
    let [phases, passes] = bars(timeline);
    page.section("Phases", chart(&phases, timeline.micros));
    let heading =
        if passes.len() > passes_shown { format!("Slowest of {} passes", passes.len()) } else { "Passes".into() };
    page.section(
        heading,
        chart(&passes[..passes.len().min(passes_shown)], passes.first().map_or(0, |pass| pass.micros)),
    );
    page
}

fn chart(bars: &[Bar], full: u64) -> Vec<Line<'static>> {
    let rows = bars.iter().map(|each| [tfx_views::text::elide(&each.label, 40).into(), duration(each.micros)]);
    let mut lines = table([('<', theme::PLAIN), ('>', theme::PLAIN)], rows);
    for (line, each) in lines.iter_mut().zip(bars) {
        let drawn = format!(" {}", bar(each.micros as f64 / full.max(1) as f64, BAR_WIDTH));
        line.push_span(Span::styled(drawn.trim_end().to_owned(), theme::ACCENT));
    }
    lines
}

pub fn as_json(record: &Record) -> Value {
    let signature = &record.signature;
    let mut json = json!({
        "function": signature.function, "device": record.device.to_string(), "signature": signature.to_string(),
        "arguments": signature.arguments, "assumed": record.assumed, "notes": record.caveats,
        "waited_micros": record.waited_micros, "changes": record.changes,
    });
    match &record.outcome {
        Err(error) => json["error"] = json!(error.to_string()),
        Ok(compilation) => {
            let Timeline { micros, phases, passes, .. } = &compilation.timeline;
            json["engine"] = json!(compilation.engine_version);
            json["cached"] = json!(compilation.cached);
            json["micros"] = json!(micros);
            json["phases"] = json!(phases);
            json["passes"] = json!(passes);
        }
    }
    if let Some(Footprint { peak_bytes, fits, collectives, .. }) = record.footprint() {
        (json["peak_bytes"], json["fits"], json["collectives"]) = (json!(peak_bytes), json!(fits), json!(collectives));
    }
    json
}
