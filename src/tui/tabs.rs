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
const TFLITE_VIEWS: [&str; 4] = ["cost", "time", "memory", "quantization"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Stage(Stage),
    /// By its command.
    View(&'static str),
}

impl Tab {
    /// With the current one, even if it is none of the usual ones. `stage` is the last one that was shown.
    pub fn all(target: &Target, stage: Stage, current: Self) -> Vec<Self> {
        // The views are then about what the converter made.
        let is_tflite = stage.base_stage() == Stage::TFLITE;
        let shown = (is_tflite || current == Self::Stage(stage)).then_some(stage);
        let views: &[&str] = if is_tflite || target.subgraph().is_some() { &TFLITE_VIEWS } else { &VIEWS };
        let stages = Stage::tabs(target).into_iter().chain(shown).sorted().dedup().map(Self::Stage);
        let overview = target.subgraph().is_none().then_some(Self::View(OVERVIEW));
        let mut all = overview.into_iter().chain(stages).chain(views.iter().copied().map(Self::View)).collect_vec();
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
}

/// The top border of `area`, and where each tab lies in it. Where they do not fit, the tabs move closer together, and
/// then those furthest from the current one make room.
pub fn line(mut tabs: Vec<Tab>, current: Tab, area: Rect) -> (Line<'static>, Vec<(Tab, Rect)>) {
    let fits = |(line, _): &(Line, _)| line.width() + 2 <= usize::from(area.width);
    let roomy = spelled(&tabs, current, area, " │ ", [false; 2]);
    if fits(&roomy) {
        return roomy;
    }
    let mut is_cut = [false; 2];
    loop {
        let close = spelled(&tabs, current, area, " ", is_cut);
        if fits(&close) || tabs.len() <= 1 {
            return close;
        }
        let is_late = tabs.iter().position(|&tab| tab == current).is_some_and(|place| 2 * place >= tabs.len());
        tabs.remove(if is_late { 0 } else { tabs.len() - 1 });
        is_cut[usize::from(!is_late)] = true;
    }
}

/// An end that is cut has an arrow.
fn spelled(
    tabs: &[Tab],
    current: Tab,
    area: Rect,
    gap: &'static str,
    is_cut: [bool; 2],
) -> (Line<'static>, Vec<(Tab, Rect)>) {
    let faint = |text| Span::styled(text, theme::FAINT.not_bold());
    let (mut line, mut places) = (Line::from_iter(is_cut[0].then(|| faint("‹"))), Vec::new());
    let mut before = None;
    for tab in tabs.iter().copied().map(Some).chain([None]) {
        let gap = if before.is_some() && tab.is_some() { gap } else { " " };
        // Where there is room, the brackets take the place of the spaces, so that no name moves.
        let has_room = gap.len() > 1 || before.is_none() || tab.is_none();
        let gap = if has_room && before == Some(current) { &gap[1..] } else { gap };
        line.push_span(faint(if has_room && tab == Some(current) { &gap[..gap.len() - 1] } else { gap }));
        let Some(tab) = tab else { break };
        let name = match tab == current {
            true => Span::styled(format!("[{}]", tab.name()), theme::SELECTED),
            false => Span::styled(tab.name(), theme::PLAIN.not_bold()),
        };
        places.push((tab, Rect::new(area.x + 1 + line.width() as u16, area.y, name.width() as u16, 1)));
        line.push_span(name);
        before = Some(tab);
    }
    line.extend(is_cut[1].then(|| faint("›")));
    (line, places)
}
