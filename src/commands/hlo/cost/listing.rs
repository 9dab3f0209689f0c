//! The table of `:cost`, for HLO and for TensorFlow Lite.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Cost, Runs};
use tfx_ir::text::{count, elide, magnitude, size};
use tfx_model::some_of;
use tfx_session::flops_text;
use tfx_views::text::{bar, table};
use tfx_views::{Link, Page, PageKey, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;

pub const ORDERS: [&str; 2] = ["flops", "bytes"];

/// The page has no more rows than this. The JSON has all.
const LISTED: usize = 40;

const PRINTED_WIDTH: usize = 110;

/// What the figures and the bar take of a row.
const FIGURES_WIDTH: usize = 36;

pub const MISSING: &str = "Missing from these figures";

/// How the rows are grouped, sorted and shown.
pub struct Listing<'a> {
    pub by: &'a str,
    groupings: &'a [&'a str],
    is_by_bytes: bool,
    pub most: usize,
    pub width: usize,
}

/// A row as it is shown.
pub struct Listed {
    pub runs: Runs,
    pub name: String,
    pub remark: String,
    pub link: Link,
}

pub type Lines = Vec<(Line<'static>, Option<Link>)>;

/// With a loop's body once for each turn.
#[derive(Serialize)]
pub struct PerRun {
    #[serde(flatten)]
    pub cost: Cost,
    /// The loops whose number of turns is not known, and whose bodies count once.
    pub unknown_loops: Vec<String>,
}

impl<'a> Listing<'a> {
    pub fn asked(context: &Context, call: &'a Call, groupings: &'a [&'a str]) -> Result<Self> {
        let (mut by, mut is_by_bytes) = (groupings[0], false);
        for word in call.arguments {
            match word.as_str() {
                word if ORDERS.contains(&word) => is_by_bytes = word == ORDERS[1],
                word if groupings.contains(&word) => by = word,
                _ => {
                    let (others, last) = groupings.split_at(groupings.len() - 1);
                    let (others, last) = (others.join(", "), last[0]);
                    bail!("`:cost` groups by {others} or {last}, and sorts by flops or bytes, not `{word}`")
                }
            }
        }
        let most = context.most_rows(LISTED);
        Ok(Self { by, groupings, is_by_bytes, most, width: context.view.pane_width.unwrap_or(PRINTED_WIDTH) })
    }

    pub fn measure(&self, cost: Cost) -> u64 {
        if self.is_by_bytes { cost.bytes } else { cost.flops }
    }

    pub fn rank(&self, cost: Cost) -> impl Ord + use<> {
        Reverse((self.measure(cost), cost.opaque_calls, cost.bytes))
    }

    /// The costliest rows, under the names of the columns.
    pub fn lines<R>(
        &self,
        rows: &[R],
        per_run: impl Fn(&R) -> Cost,
        listed: impl Fn(&R) -> Listed,
        total: Cost,
    ) -> Lines {
        let first =
            rows.iter().enumerate().k_smallest_by_key(self.most, |&(place, row)| (self.rank(per_run(row)), place));
        let (cells, links): (Vec<_>, Vec<_>) =
            first.map(|(_, row)| self.cells(per_run(row), listed(row), total)).unzip();
        let runs = if cells.iter().any(|[_, _, runs, ..]| !runs.is_empty()) { "runs" } else { "" };
        let heading = ["FLOPs", "bytes", runs, "", self.by, ""].map(String::from);
        let mut lines = table(
            [
                ('>', theme::PLAIN),
                ('>', theme::PLAIN),
                ('>', theme::FAINT),
                ('<', theme::ACCENT),
                ('<', theme::PLAIN),
                ('<', theme::FAINT),
            ],
            [heading].into_iter().chain(cells),
        );
        lines[0].style = theme::FAINT;
        let links = [None].into_iter().chain(links.into_iter().map(Some));
        lines.into_iter().zip(links).chain(and_more(rows.len(), self.most).map(|line| (line, None))).collect()
    }

    fn cells(&self, cost: Cost, row: Listed, total: Cost) -> ([String; 6], Link) {
        let runs = match row.runs {
            Runs { is_in_open_loop: true, .. } => "?".into(),
            Runs { count: count @ 2.., .. } if self.by == self.groupings[0] => runs_text(count),
            _ => String::new(),
        };
        let cells = [
            flops_text(cost),
            size(cost.bytes),
            runs,
            bar(self.measure(cost) as f64 / self.measure(total).max(1) as f64, 8),
            // A name gives way to the dimensions.
            elide(&row.name, self.width.saturating_sub(FIGURES_WIDTH + row.remark.len().max(16)).clamp(12, 48)).into(),
            row.remark,
        ];
        (cells, row.link)
    }

    /// It has the total over the lines, and keys that sort and group.
    pub fn page(&self, name: &str, is_partial: bool, total: Cost, lines: Lines) -> Page {
        let mut page = Page::new("Cost");
        let heading = format!(
            "{name}{}: {} FLOPs, {} transcendental{}, {} read and written",
            if is_partial { ", partial" } else { "" },
            flops_text(total),
            magnitude(total.transcendentals),
            if total.transcendentals == 1 { "" } else { "s" },
            size(total.bytes)
        );
        page.linked_section(heading, lines);
        let next = self.groupings.iter().cycle().skip_while(|each| **each != self.by).nth(1).unwrap_or(&self.by);
        let [order, other_order] = [self.is_by_bytes, !self.is_by_bytes].map(|index| ORDERS[usize::from(index)]);
        page.actions = vec![
            (PageKey::Sort, Link::new("cost", [self.by, other_order])),
            (PageKey::Group, Link::new("cost", [next, order])),
        ];
        page
    }
}

impl PerRun {
    /// What the marks in the table mean. `opaque` is the name for what tfx cannot see into.
    pub fn remarks(&self, opaque: &str) -> impl Iterator<Item = String> {
        let Self { cost, unknown_loops } = self;
        let remarks = [
            cost.has_overflowed().then(|| "The count overflowed, so each figure that says `over` is too small.".into()),
            (cost.opaque_calls > 0)
                .then(|| format!("The arithmetic of {} is unknown.", count(cost.opaque_calls as usize, opaque))),
            (!unknown_loops.is_empty()).then(|| {
                let loops = some_of(unknown_loops);
                format!("A ? marks what is in a loop whose turns are not known, and so counts as one turn: {loops}.")
            }),
        ];
        remarks.into_iter().flatten()
    }
}

/// In full, unless that would crowd out the rest of its line.
pub fn runs_text(count: u64) -> String {
    if count < 1_000_000_000 { count.to_string() } else { magnitude(count) }
}

/// The last line of a list that shows no more than `most` of `all`.
pub fn and_more(all: usize, most: usize) -> Option<Line<'static>> {
    (all > most).then(|| Line::styled(format!("  and {} more, which --json lists", all - most), theme::FAINT))
}
