//! The timing pane: the running compile or else the last one, and those before it.

use std::cmp::Reverse;
use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use tfx_compile::engine::Installing;
use tfx_ir::text::{duration, printable};
use tfx_session::{Activity, Engine, Record};
use tfx_views::text::{bar, table};
use tfx_views::{Timing, pane, theme};

use crate::commands::compile::charts::{Names, breakdowns, phase_bars};
use crate::commands::compile::history_row;
use crate::progress::{activity, install_notice};

/// What the engine had to say at one moment.
pub struct Compiles {
    /// With its signature.
    running: Option<(Arc<str>, Activity)>,
    latest: Option<(usize, Arc<Record>)>,
    history: Vec<Arc<Record>>,
}

impl Compiles {
    pub fn of(engine: &Engine) -> Self {
        let running = engine.running().and_then(|running| Some((running.signature?, running.activity)));
        Self { running, latest: engine.latest(), history: engine.history() }
    }
}

/// With its border. It takes no room before there is something to time.
pub fn height(compiles: &Compiles, screen: Rect) -> u16 {
    match (screen.width, screen.height) {
        _ if compiles.running.is_none() && compiles.history.is_empty() => 0,
        _ if compiles.running.is_none() && matches!(&compiles.history[..], [only] if only.outcome.is_err()) => 0,
        (_, ..12) => 0,
        (_, ..18) => 4,
        (102.., 30..) => 8,
        _ => 6,
    }
}

pub fn draw(frame: &mut Frame, area: Rect, compiles: &Compiles) {
    let (shown, status, signature, timeline) = match (&compiles.running, &compiles.latest) {
        (Some((signature, doing)), _) => {
            let timeline = if let Activity::Compiling(timeline) = doing { Some(timeline) } else { None };
            (None, Span::styled(activity(doing), theme::WARNING), signature.to_string(), timeline)
        }
        (None, Some((index, record))) => {
            let timeline = record.compilation().map(|compilation| &compilation.timeline);
            let mut status = format!("#{} · {} · {}", index + 1, duration(record.waited_micros), record.verdict());
            if let Some(compilation) = record.compilation().filter(|compilation| compilation.cached) {
                status += &format!(", of a compile that took {}", duration(compilation.timeline.micros));
            }
            status.extend(record.changed().map(|changed| format!(" · {}", printable(&changed))));
            (
                Some(*index),
                Span::styled(status, if timeline.is_some() { theme::GOOD } else { theme::ERROR }),
                record.signature.brief(),
                timeline,
            )
        }
        (None, None) => return,
    };
    let border = pane(Line::from_iter([" Timing ─ ".into(), status, " ".into()]), false)
        .title_bottom(format!(" {} ", printable(&signature)));
    let inside = border.inner(area);
    frame.render_widget(border, area);

    let earlier =
        compiles.history.iter().enumerate().rev().filter(|(index, _)| Some(*index) != shown).take(inside.height.into());
    let earlier = table(
        [('>', theme::FAINT), ('>', theme::PLAIN), ('<', theme::FAINT), ('<', theme::PLAIN)],
        earlier.map(|(index, record)| history_row(index, record)),
    );
    match (timeline, compiles.running.as_ref().map(|(_, doing)| doing)) {
        (Some(timeline), _) => {
            let (phases, mut breakdowns) = (phase_bars(timeline), breakdowns(timeline, Names::Short));
            // Where there is room for only some, they are of the phase that runs, and then of the longest.
            breakdowns.sort_by_key(|each| Reverse(phases.get(each.phase).map(|phase| (phase.running, phase.micros))));
            frame.render_widget(Timing { phases: &phases, breakdowns: &breakdowns, earlier: &earlier }, inside);
        }
        (None, Some(&Activity::Installing(Installing { engine, bytes, total, .. }))) => {
            let progress = Line::styled(bar(bytes as f64 / total.max(1) as f64, inside.width.into()), theme::ACCENT);
            frame.render_widget(
                Text::from_iter([
                    install_notice(engine).into(),
                    progress,
                    Line::styled("This happens once. Ctrl-c stops it.", theme::FAINT),
                ]),
                inside,
            );
        }
        (None, _) => frame.render_widget(Text::from(earlier), inside),
    }
}
