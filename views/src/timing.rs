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

#[derive(Clone, Debug)]
pub struct Bar {
    pub label: String,
    pub micros: u64,
    pub running: bool,
}

pub struct Timing<'a> {
    pub phases: &'a [Bar],
    /// The slowest first.
    pub passes: &'a [Bar],
    /// The latest first.
    pub earlier: &'a [Line<'a>],
}

impl Widget for Timing<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        if area.width < COLUMNS_FROM.0 || area.height < COLUMNS_FROM.1 {
            let lines =
                [self.stack(area.width.into()), self.legend(area.width.into()), self.slowest(area.width.into())];
            return Text::from_iter(lines.into_iter().chain(self.earlier.iter().cloned())).render(area, buffer);
        }
        let earlier = Constraint::Fill(if self.earlier.is_empty() { 0 } else { 5 });
        let [phases, passes, rest] =
            area.layout(&Layout::horizontal([Constraint::Fill(3), Constraint::Fill(4), earlier]).spacing(3));
        let slowest = self.passes.first().map_or(0, |pass| pass.micros);
        rows(self.phases, self.total(), |index| theme::SERIES[index % theme::SERIES.len()], phases)
            .render(phases, buffer);
        rows(self.passes, slowest, |_| theme::SERIES[2], passes).render(passes, buffer);
        Text::from_iter(self.earlier.iter().cloned()).render(rest, buffer);
    }
}

impl Timing<'_> {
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

    fn slowest(&self, width: usize) -> Line<'static> {
        let mut line = Line::default();
        for pass in self.passes {
            let parts = [
                Span::styled(format!("{} ", elide(&pass.label, 28)), emphasis(pass)),
                Span::styled(format!("{}  ", duration(pass.micros)), theme::FAINT),
            ];
            if line.width() + parts.iter().map(Span::width).sum::<usize>() > width + 2 {
                break;
            }
            line.extend(parts);
        }
        line
    }
}

fn emphasis(bar: &Bar) -> Style {
    if bar.running { theme::STRONG } else { theme::PLAIN }
}

fn rows(bars: &[Bar], full: u64, style: impl Fn(usize) -> Style, area: Rect) -> Text<'static> {
    let (bars, width) = (&bars[..bars.len().min(area.height.into())], usize::from(area.width));
    let label_width = bars.iter().map(|each| each.label.chars().count()).max().unwrap_or(0).min(width * 3 / 5);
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
