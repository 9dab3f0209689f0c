//! The page of `:memory`.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use ratatui::text::{Line, Span};
use tfx_hlo::{Donation, Instruction, Phase, plain_shape, sum};
use tfx_ir::text::{count, elide, printable, size};
use tfx_session::{Stage, file_name};
use tfx_views::text::{bar, table};
use tfx_views::{Link, Page, PageKey, theme};

use super::plot::Plot;
use super::usage::{Owner, Plan, Usage};
use crate::commands::selection::link_to_instruction;

pub const PRINTED_ROWS: usize = 20;

/// A name is not cut to less than this, however little room is left.
const SHORTEST_NAME: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Buffer,
    Line,
}

impl Grouping {
    pub const ALL: [Self; 2] = [Self::Buffer, Self::Line];

    pub fn name(self) -> &'static str {
        ["buffer", "line"][self as usize]
    }
}

pub struct Shown {
    pub by: Grouping,
    /// `None` follows the peak.
    pub step: Option<usize>,
    pub width: usize,
    pub most_rows: usize,
    pub is_on_screen: bool,
}

impl Shown {
    /// Adds the plot with its cursor at `step`, and the keys that move that. Returns the heading of what is alive there.
    pub fn plot(&self, page: &mut Page, live: &[u64], step: usize, is_peak: bool, name: &str) -> String {
        let plot = Plot::new(live, step, self.width);
        let steps = count(live.len(), "step");
        page.section(format!("Live along the schedule of {steps}"), plot.lines(if self.is_on_screen { 4 } else { 6 }));
        let moves = plot.neighbours().map(|step| link(self.by, Some(step)));
        page.actions.extend([PageKey::Left, PageKey::Right].into_iter().zip(moves));
        let start = match size(live[step]) {
            live if is_peak => format!("Alive at the peak of {live}, at step {step}"),
            live => format!("{live} alive at step {step}"),
        };
        let room = self.width.saturating_sub(start.len() + 3).max(SHORTEST_NAME);
        format!("{start} ({})", elide(&printable(name), room))
    }

    /// Sums up the rows that are not listed, given the bytes of all.
    pub fn rest(&self, sizes: &[u64]) -> Option<String> {
        let rest = sizes.get(self.most_rows..).filter(|rest| !rest.is_empty())?;
        Some(format!("{} more, of {}, which --json lists.", rest.len(), size(sum(rest.iter().copied()))))
    }
}

fn link(by: Grouping, step: Option<usize>) -> Link {
    let arguments = [by.name().into()].into_iter().chain(step.map(|step| step.to_string()));
    Link { command: "memory", arguments: arguments.collect() }
}

type Rows = Vec<(Line<'static>, Option<Link>)>;

pub(super) fn page(plan: &Plan, usage: &Usage, shown: &Shown) -> Page {
    let mut page = Page::new("Memory");
    page.section(format!("XLA allocates {}", size(usage.total_bytes)), totals(plan, usage, shown));
    let other = if shown.by == Grouping::Line { Grouping::Buffer } else { Grouping::Line };
    page.actions.push((PageKey::Group, link(other, shown.step)));

    let heading = usage.step.map_or("The largest buffers".into(), |step| {
        shown.plot(&mut page, &usage.live_bytes, step, usage.peak_step == Some(step), &plan.memory.schedule[step])
    });
    let most = shown.most_rows;
    let (rows, sizes) = match shown.by {
        Grouping::Buffer => {
            (buffer_rows(usage, most, shown.width), usage.buffers.iter().map(|each| each.bytes).collect_vec())
        }
        Grouping::Line => {
            (line_rows(plan, usage, most, shown.width), usage.lines.iter().map(|each| each.bytes).collect())
        }
    };
    page.linked_section(heading, rows);
    if let Some(rest) = shown.rest(&sizes) {
        let hint = if shown.by == Grouping::Buffer { " `:memory line` sums them all by line." } else { "" };
        page.remark(rest + hint);
    }
    page
}

/// On the screen, the kinds that hardly count give their room to the list.
fn totals(plan: &Plan, usage: &Usage, shown: &Shown) -> Vec<Line<'static>> {
    let bytes = |kind| sum(usage.arguments.iter().filter(|each| each.donation == kind).map(|each| each.bytes));
    let how = if plan.module.name().starts_with("jit_") { " (donate_argnums)" } else { "" };
    let donations = [(Donation::Donated, "donated".into()), (Donation::Possible, format!("could be donated{how}"))];
    let donations = donations.into_iter().filter(|(kind, _)| bytes(*kind) > 0);
    let donations = donations.map(|(kind, words)| format!("{} {words}", size(bytes(kind)))).join(", ");
    let kinds = usage.allocated.iter().filter(|(_, bytes)| !shown.is_on_screen || **bytes > usage.total_bytes / 1000);
    let rows = kinds.sorted_by_key(|(_, bytes)| Reverse(**bytes)).map(|(&kind, &bytes)| {
        [size(bytes), kind.into(), if kind == "parameters" { donations.clone() } else { String::new() }]
    });
    let mut lines = table([('>', theme::PLAIN), ('<', theme::FAINT), ('<', theme::PLAIN)], rows);
    lines.extend((usage.host_bytes > 0).then(|| {
        let host = size(usage.host_bytes);
        Line::styled(format!("  {host} more is in the host's memory, and is not counted here."), theme::FAINT)
    }));
    lines
}

fn to_instruction(instruction: Option<Instruction>) -> Option<Link> {
    Some(link_to_instruction(Stage::OPTIMIZED_HLO, instruction?))
}

/// Such as `train.py:21`, `dense_1` or `donated`.
fn name_of(owner: &Owner) -> Option<String> {
    let line = owner.source().map(|line| format!("{}:{}", elide(file_name(&line.file), 20), line.line));
    let donation = owner.donation.map(|donation| match donation {
        Donation::Donated => "donated",
        Donation::Possible => "could be donated",
        Donation::Impossible => "argument",
    });
    line.or(owner.scope.or(donation).map(Into::into))
}

/// With no layout. The buffer of a tuple holds only pointers, so its dimensions tell nothing.
fn bare(shape: &str) -> String {
    if shape.starts_with('(') { "tuple".into() } else { plain_shape(shape) }
}

/// Ends each line with a text that takes the room that is left. The lines have a placeholder for it.
pub fn ended(lines: Vec<Line<'static>>, ends: impl Iterator<Item = String>, width: usize) -> Vec<Line<'static>> {
    let each = lines.into_iter().zip(ends).map(|(mut line, end)| {
        let style = line.spans.pop().map_or(theme::PLAIN, |placeholder| placeholder.style);
        if let Some(last) = line.spans.last_mut().filter(|_| end.is_empty()) {
            last.content = last.content.trim_end().to_owned().into();
        }
        let room = width.saturating_sub(line.width() + 2).max(SHORTEST_NAME);
        line.extend((!end.is_empty()).then(|| Span::styled(format!("  {}", elide(&printable(&end), room)), style)));
        line
    });
    each.collect()
}

fn buffer_rows(usage: &Usage, most: usize, width: usize) -> Rows {
    let listed = || usage.buffers.iter().take(most);
    let cells = listed().map(|buffer| {
        let owner = name_of(&buffer.owner).unwrap_or(buffer.kind.into());
        let phase = buffer.phase.filter(|phase| *phase != Phase::Forward.name());
        let owner = elide(&owner, width / 3).into_owned();
        [size(buffer.bytes), bare(buffer.shape), [owner.as_str()].into_iter().chain(phase).join(" "), "·".into()]
    });
    let lines = table([('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN), ('<', theme::FAINT)], cells);
    let lines = ended(lines, listed().map(|buffer| buffer.made_by.clone()), width);
    lines.into_iter().zip(listed().map(|buffer| to_instruction(buffer.maker))).collect()
}

fn line_rows(plan: &Plan, usage: &Usage, most: usize, width: usize) -> Rows {
    let listed = || usage.lines.iter().take(most);
    let all = sum(usage.lines.iter().map(|each| each.bytes)).max(1);
    let cells = listed().map(|each| {
        let name = name_of(&each.owner).unwrap_or("no line".into());
        let share = bar(each.bytes as f64 / all as f64, 6);
        [size(each.bytes), share, format!("×{}", each.buffers), elide(&name, width / 2).into(), "·".into()]
    });
    let faint = ('<', theme::FAINT);
    let lines =
        table([('>', theme::PLAIN), ('<', theme::ACCENT), ('>', theme::FAINT), ('<', theme::PLAIN), faint], cells);
    let mut texts = HashMap::new();
    let code = listed().map(|each| {
        let line = each.owner.source()?;
        let read = || plan.dump.source_file(&line.file).filter(|source| !source.was_edited)?.text();
        let text = texts.entry(line.file.clone()).or_insert_with(read).as_ref()?;
        Some(text.lines().nth((line.line as usize).checked_sub(1)?)?.trim().to_owned())
    });
    let links = listed().map(|each| match each.owner.source() {
        Some(line) => Some(Link::new("source", [&line.to_string()])),
        None => to_instruction(each.largest),
    });
    ended(lines, code.map(Option::unwrap_or_default), width).into_iter().zip(links).collect()
}
