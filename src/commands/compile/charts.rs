//! A compile's times as bars: its phases, and the nodes, passes and kernels in them.

use itertools::Itertools;
use ratatui::text::{Line, Span};
use tfx_compile::{Alarm, Part, Phase, Timeline};
use tfx_ir::text::{duration, elide, printable};
use tfx_views::text::{bar, table};
use tfx_views::{Bar, Breakdown, Page, theme};

const LABEL_WIDTH: usize = 40;
const BAR_WIDTH: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Whole,
}

/// How much of a node's name is shown. It loses its outer scopes first.
#[derive(Clone, Copy)]
pub enum Names {
    Short = 26,
    Long = LABEL_WIDTH as isize,
}

pub fn phase_bars(timeline: &Timeline) -> Vec<Bar> {
    let phases = timeline.phases.iter().map(|phase| Bar {
        label: phase.name.label().into(),
        micros: phase.micros,
        running: timeline.phase == Some(phase.name),
    });
    phases.collect()
}

/// The nodes, the passes and the kernels.
pub fn breakdowns(timeline: &Timeline, names: Names) -> [Breakdown; 3] {
    let passes = timeline.passes.iter().map(|pass| Bar {
        label: if pass.runs > 1 { format!("{} ×{}", pass.name, pass.runs) } else { pass.name.clone() },
        micros: pass.micros,
        running: timeline.pass.as_ref() == Some(&pass.name),
    });
    let bar =
        |part: &Part| Bar { label: tail(&printable(&part.name), names as usize), micros: part.micros, running: false };
    let [nodes, kernels] = [&timeline.nodes, &timeline.kernels].map(|parts| parts.iter().map(bar).collect());
    [
        ("nodes", Phase::Lowering, nodes),
        ("passes", Phase::Passes, passes.collect()),
        ("kernels", Phase::Codegen, kernels),
    ]
    .map(|(title, phase, parts)| Breakdown { title, phase: phase as usize, parts })
}

fn tail(name: &str, width: usize) -> String {
    let shorter = name.match_indices('/').map(|(at, _)| format!("…{}", &name[at..]));
    [name.into()]
        .into_iter()
        .chain(shorter)
        .find_or_last(|each: &String| each.chars().count() <= width)
        .unwrap_or_default()
}

pub(super) fn charted(mut page: Page, timeline: &Timeline, detail: Detail) -> Page {
    page.section("Phases", chart(&phase_bars(timeline), timeline.micros));
    page.section("XLA's alarm: slow to fold into a constant", alarms(&timeline.alarms));
    let [mut nodes, mut passes, mut kernels] = breakdowns(timeline, Names::Long).map(|each| each.parts);
    let (most_parts, most_passes) = if detail == Detail::Brief { (4, 8) } else { (20, usize::MAX) };
    let heading =
        if passes.len() > most_passes { format!("Slowest of {} passes", passes.len()) } else { "Passes".into() };
    passes.truncate(most_passes);
    kernels.truncate(most_parts);
    nodes.truncate(most_parts);
    let shown = nodes.iter().map(|node| node.micros).fold(0, u64::saturating_add);
    let rest = timeline.micros_in(Phase::Lowering).saturating_sub(shown);
    if !nodes.is_empty() && rest > 0 {
        nodes.push(Bar { label: "(all the rest)".into(), micros: rest, running: false });
    }
    for (heading, bars) in
        [("Slowest nodes to lower", nodes), (&heading, passes), ("Slowest kernels to generate", kernels)]
    {
        page.section(heading, chart(&bars, bars.iter().map(|each| each.micros).max().unwrap_or(0)));
    }
    page
}

fn alarms(alarms: &[Alarm]) -> Vec<Line<'static>> {
    let rows = alarms.iter().map(|Alarm { instruction, op_name, micros, .. }| {
        [instruction.clone(), duration(*micros), op_name.clone().unwrap_or_default()]
    });
    table([('<', theme::PLAIN), ('>', theme::PLAIN), ('<', theme::FAINT)], rows)
}

fn chart(bars: &[Bar], full: u64) -> Vec<Line<'static>> {
    let rows = bars.iter().map(|each| [elide(&each.label, LABEL_WIDTH).into(), duration(each.micros)]);
    let mut lines = table([('<', theme::PLAIN), ('>', theme::PLAIN)], rows);
    for (line, each) in lines.iter_mut().zip(bars) {
        let drawn = format!(" {}", bar(each.micros as f64 / full.max(1) as f64, BAR_WIDTH));
        line.push_span(Span::styled(drawn.trim_end().to_owned(), theme::ACCENT));
    }
    lines
}
