//! The inside of the timing pane.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Widget;
use tfx_ir::text::{duration, elide};

use crate::text::bar;
use crate::theme;

/// From this size on, each phase and pass has a row and a bar of its own.
const COLUMNS_FROM: (u16, u16) = (100, 5);
const COLUMN_WIDTH: u16 = 33;

#[derive(Clone, Debug)]
pub struct Bar {
    pub label: String,
    pub micros: u64,
    pub running: bool,
}

/// What one phase is made of.
pub struct Breakdown {
    /// Such as `passes`.
    pub title: &'static str,
    /// Its place among the phases.
    pub phase: usize,
    /// The slowest first.
    pub parts: Vec<Bar>,
}

pub struct Timing<'a> {
    pub phases: &'a [Bar],
    /// Those that come last are left out where there is no room.
    pub breakdowns: &'a [Breakdown],
    /// The latest first.
    pub earlier: &'a [Line<'a>],
}

impl Widget for Timing<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let has_earlier = !self.earlier.is_empty();
        if area.width < COLUMNS_FROM.0 || area.height < COLUMNS_FROM.1 {
            let (width, room) =
                (area.width.into(), usize::from(area.height).saturating_sub(2 + usize::from(has_earlier)));
            let parts = self.shown(room).map(|breakdown| slowest(breakdown, width));
            let lines = [self.stack(width), self.legend(width)].into_iter().chain(parts);
            return Text::from_iter(lines.chain(self.earlier.iter().cloned())).render(area, buffer);
        }
        let room = usize::from(area.width / COLUMN_WIDTH).saturating_sub(1 + usize::from(has_earlier));
        let shown: Vec<_> = self.shown(room).collect();
        let widths = [3].into_iter().chain(shown.iter().map(|_| 4)).chain(has_earlier.then_some(5));
        let columns = Layout::horizontal(widths.map(Constraint::Fill)).spacing(3).split(area);
        rows(self.phases, self.total(), series, columns[0]).render(columns[0], buffer);
        for (Breakdown { title, phase, parts }, &column) in shown.into_iter().zip(&columns[1..]) {
            let mut text = rows(parts, parts.first().map_or(0, |part| part.micros), |_| series(*phase), column);
            text.lines.insert(0, Line::styled(*title, series(*phase)));
            text.render(column, buffer);
        }
        if let Some(&rest) = columns.last().filter(|_| has_earlier) {
            Text::from_iter(self.earlier.iter().cloned()).render(rest, buffer);
        }
    }
}

impl Timing<'_> {
    /// In the order of their phases.
    fn shown(&self, room: usize) -> impl Iterator<Item = &Breakdown> {
        let mut shown: Vec<_> = self.breakdowns.iter().filter(|each| !each.parts.is_empty()).take(room).collect();
        shown.sort_by_key(|each| each.phase);
        shown.into_iter()
    }

    fn total(&self) -> u64 {
        self.phases.iter().map(|phase| phase.micros).sum()
    }

    /// One bar of all phases. Neighbours differ in shade as well as in colour.
    fn stack(&self, width: usize) -> Line<'static> {
        let (mut sum, mut drawn) = (0, 0);
        let parts =
            self.phases.iter().zip(theme::SERIES).zip(["█", "▓"].iter().cycle()).map(|((phase, style), shade)| {
                sum += phase.micros;
                let end = (sum as f64 / self.total().max(1) as f64 * width as f64).round() as usize;
                Span::styled(shade.repeat(end - std::mem::replace(&mut drawn, end)), style)
            });
        parts.collect()
    }

    fn legend(&self, width: usize) -> Line<'static> {
        let line = |short: bool| -> Line<'static> {
            let parts = self.phases.iter().zip(theme::SERIES).filter(|(phase, _)| phase.micros > 0).flat_map(
                |(phase, style)| {
                    let label = match phase.label.as_str() {
                        "unattributed" if short => "other",
                        label if short => label.rsplit(' ').next().unwrap_or(label),
                        label => label,
                    };
                    [
                        Span::styled(format!("{label} "), style),
                        Span::styled(format!("{}  ", duration(phase.micros)), emphasis(phase)),
                    ]
                },
            );
            parts.collect()
        };
        Some(line(false)).filter(|line| line.width() <= width).unwrap_or_else(|| line(true))
    }
}

fn slowest(Breakdown { title, phase, parts }: &Breakdown, width: usize) -> Line<'static> {
    let mut line = Line::from(Span::styled(format!("{title:8}"), series(*phase)));
    for part in parts {
        let spans = [
            Span::styled(format!("{} ", elide(&part.label, 28)), emphasis(part)),
            Span::styled(format!("{}  ", duration(part.micros)), theme::FAINT),
        ];
        if line.width() + spans.iter().map(Span::width).sum::<usize>() > width + 2 {
            break;
        }
        line.extend(spans);
    }
    line
}

fn series(phase: usize) -> Style {
    theme::SERIES[phase % theme::SERIES.len()]
}

fn emphasis(bar: &Bar) -> Style {
    if bar.running { theme::STRONG } else { theme::PLAIN }
}

fn rows(bars: &[Bar], full: u64, style: impl Fn(usize) -> Style, area: Rect) -> Text<'static> {
    let (bars, width) = (&bars[..bars.len().min(area.height.into())], usize::from(area.width));
    let label_width = bars.iter().map(|each| each.label.chars().count()).max().unwrap_or(0).min(width * 2 / 3);
    let each = bars.iter().enumerate().map(|(index, each)| {
        Line::from_iter([
            Span::styled(
                format!("{:label_width$} {:>7} ", elide(&each.label, label_width), duration(each.micros)),
                emphasis(each),
            ),
            Span::styled(
                bar(each.micros as f64 / full.max(1) as f64, width.saturating_sub(label_width + 9)),
                style(index),
            ),
        ])
    });
    each.collect()
}
