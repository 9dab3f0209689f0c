//! The timing pane: the running compile or else the last one, and those before it.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use tfx_compile::engine::Installing;
use tfx_views::text::{bar, duration, printable, table};
use tfx_views::{Timing, pane, theme};

use crate::commands::{bars, history_row};
use crate::session::{Activity, Compiles};
use crate::{console, engines};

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
    let (shown, status, signature, timeline) = match (&compiles.running, compiles.latest()) {
        (Some(running), _) => {
            let timeline = if let Activity::Compiling(timeline) = &running.activity { Some(timeline) } else { None };
            (None, Span::styled(console::activity(&running.activity), theme::WARNING), &running.signature, timeline)
        }
        (None, Some((index, record))) => {
            let timeline = record.outcome.as_ref().ok().map(|compilation| &compilation.timeline);
            let mut status = format!("#{} · {} · {}", index + 1, duration(record.waited_micros), record.verdict());
            if let Some(compilation) = record.outcome.as_ref().ok().filter(|compilation| compilation.cached) {
                status += &format!(", of a compile that took {}", duration(compilation.timeline.micros));
            }
            status.extend(record.changed().map(|changed| format!(" · {}", printable(&changed))));
            (
                Some(index),
                Span::styled(status, if timeline.is_some() { theme::GOOD } else { theme::ERROR }),
                &record.signature,
                timeline,
            )
        }
        (None, None) => return,
    };
    let border = pane(Line::from_iter([" Timing ─ ".into(), status, " ".into()]), false)
        .title_bottom(format!(" {} ", printable(&signature.brief())));
    let inside = border.inner(area);
    frame.render_widget(border, area);

    let earlier =
        compiles.history.iter().enumerate().rev().filter(|(index, _)| Some(*index) != shown).take(inside.height.into());
    let earlier = table(
        [('>', theme::FAINT), ('>', theme::PLAIN), ('<', theme::FAINT), ('<', theme::PLAIN)],
        earlier.map(|(index, record)| history_row(index, record)),
    );
    match (timeline, compiles.running.as_ref().map(|running| &running.activity)) {
        (Some(timeline), _) => {
            let [phases, passes] = bars(timeline);
            frame.render_widget(Timing { phases: &phases, passes: &passes, earlier: &earlier }, inside);
        }
        (None, Some(&Activity::Installing(Installing { engine, bytes, total, .. }))) => {
            let progress = Line::styled(bar(bytes as f64 / total.max(1) as f64, inside.width.into()), theme::ACCENT);
            frame.render_widget(
                Text::from_iter([
                    engines::announcement(engine).into(),
                    progress,
                    Line::styled("This happens once. Ctrl-c stops it.", theme::FAINT),
                ]),
                inside,
            );
        }
        (None, _) => frame.render_widget(Text::from(earlier), inside),
    }
}
