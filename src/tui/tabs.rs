//! The tabs of the stage pane: the overview, the main stages, and the other views.

use itertools::Itertools;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tfx_session::{Stage, Target};
use tfx_views::theme;

use crate::tui::layer::Effect;

/// The command behind the overview.
pub const OVERVIEW: &str = "advise";

const VIEWS: [&str; 3] = ["cost", "time", "memory"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Stage(Stage),
    /// By its command.
    View(&'static str),
}

impl Tab {
    /// With the current one, even if it is none of the usual ones.
    pub fn all(target: &Target, current: Self) -> Vec<Self> {
        let shown = if let Self::Stage(stage) = current { Some(stage) } else { None };
        let stages = Stage::tabs(target).into_iter().chain(shown).sorted().dedup().map(Self::Stage);
        let mut all = [Self::View(OVERVIEW)].into_iter().chain(stages).chain(VIEWS.map(Self::View)).collect_vec();
        all.extend((!all.contains(&current)).then_some(current));
        all
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Stage(stage) => stage.short_name(),
            Self::View(OVERVIEW) => "overview",
            Self::View(command) => command,
        }
    }

    pub fn open(self) -> Effect {
        match self {
            Self::Stage(stage) => Effect::Command("stage", vec![stage.name.into()]),
            Self::View(command) => Effect::Command(command, Vec::new()),
        }
    }

    fn width(self) -> u16 {
        self.name().len() as u16 + 2
    }
}

/// The top border of `area`, and where each tab lies in it. The tabs furthest from the current one make room.
pub fn line(mut tabs: Vec<Tab>, current: Tab, area: Rect) -> (Line<'static>, Vec<(Tab, Rect)>) {
    let mut is_cut = [false; 2];
    // Each tab has a corner or a divider before it, and a cut end has an arrow.
    let needs = |tabs: &[Tab], is_cut: [bool; 2]| {
        tabs.iter().map(|tab| tab.width() + 1).sum::<u16>() + 1 + is_cut.map(u16::from).iter().sum::<u16>()
    };
    while tabs.len() > 1 && needs(&tabs, is_cut) > area.width {
        let is_late = tabs.iter().position(|&tab| tab == current).is_some_and(|place| 2 * place >= tabs.len());
        tabs.remove(if is_late { 0 } else { tabs.len() - 1 });
        is_cut[usize::from(!is_late)] = true;
    }
    let faint = |text| Span::styled(text, theme::FAINT.not_bold());
    let (mut line, mut places) = (Line::from_iter(is_cut[0].then(|| faint("‹"))), Vec::new());
    for tab in tabs {
        line.extend((!places.is_empty()).then(|| faint("│")));
        places.push((tab, Rect::new(area.x + 1 + line.width() as u16, area.y, tab.width(), 1)));
        line.push_span(match tab == current {
            true => Span::styled(format!("[{}]", tab.name()), theme::SELECTED),
            false => Span::styled(format!(" {} ", tab.name()), theme::PLAIN.not_bold()),
        });
    }
    line.extend(is_cut[1].then(|| faint("›")));
    (line, places)
}
