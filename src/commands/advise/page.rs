//! The page of `:advise`. Its first dozen rows are all that a small screen shows.

use itertools::Itertools;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tfx_hlo::{Instruction, Times, sum};
use tfx_ir::SourceLoc;
use tfx_ir::text::{beginning, count, elide, magnitude, printable, short_time, size};
use tfx_session::{Measure, at_least_text};
use tfx_views::text::wrap;
use tfx_views::{Link, Page, theme};

use super::finding::{Finding, Price};
use super::slow::DOMINANT_SHARE;
use super::subject::Subject;
use crate::commands::program_line::{main_shape, short_line};
use crate::commands::selection::link_to_instruction;
use crate::commands::share::{percent, share};

/// The costliest lines that are listed, under the findings and above them.
const SPOTS: usize = 5;
const SPOTS_ABOVE: usize = 2;

/// The columns that a cost takes, with the space around it.
const INDENT: usize = 10;

type Rows = Vec<(Line<'static>, Option<Link>)>;

/// `times` may be a roofline's, which only the summary uses.
pub fn page(name: &str, subject: &Subject, times: Option<&Times>, findings: &[Finding], width: usize) -> Page {
    let mut page = Page::new("Advice");
    page.lines.push(summary(name, subject, times, width));
    let top = subject.spots.first().filter(|top| share(top.nanos, subject.costs.total.nanos()) >= DOMINANT_SHARE);
    // A line that takes most of the time comes first, even if nothing is wrong with it.
    let is_above = top
        .zip(findings.first())
        .is_some_and(|(top, first)| !matches!(first.cost, Price::Running { .. }) || first.line != *top.line);
    let spots = |page: &mut Page, listed| {
        let (heading, rows) = costliest(subject, listed, width);
        page.linked_section(heading, rows);
    };
    if is_above {
        spots(&mut page, SPOTS_ABOVE);
    }
    if findings.is_empty() {
        page.lines.push(Line::styled("No findings.", theme::GOOD));
    }
    let rows = findings.iter().flat_map(|finding| finding_rows(subject, finding, width));
    page.linked_section(count(findings.len(), "finding"), rows.collect());
    if !is_above {
        spots(&mut page, SPOTS);
    }
    let remarks = [
        (!subject.is_optimized()).then(|| {
            format!(
                "This HLO is from before optimization, so little can be found. {} compiles it.",
                subject.compile_option
            )
        }),
        subject.costs.times.is_none().then(|| format!("No kernel was timed. {}.", subject.how_to_measure)),
    ];
    for remark in remarks.into_iter().flatten() {
        page.lines.push(Line::default());
        page.lines.extend(wrap(&Line::styled(remark, theme::FAINT), width));
    }
    page
}

fn summary(name: &str, subject: &Subject, times: Option<&Times>, width: usize) -> Line<'static> {
    let time = times.filter(|times| times.by_instruction.values().any(|time| time.nanos > 0)).map(|times| {
        let all = times.wall_nanos.unwrap_or_else(|| sum(times.by_instruction.values().map(|time| time.nanos)));
        let time = short_time(all / times.runs.unwrap_or(1).max(1));
        match times.runs {
            _ if times.is_estimate => format!("~{time} at best"),
            Some(_) => format!("{time} a run"),
            None => format!("{time} in the profile"),
        }
    });
    let (total, cost) = (&subject.costs.total, subject.costs.total.cost());
    let flops = format!("{} FLOPs", at_least_text(total, cost.flops, cost.is_whole(), magnitude));
    let peak = subject.peak_bytes.map(|bytes| format!("{} of memory", size(bytes)));
    let figures = format!(": {}", time.into_iter().chain([flops]).chain(peak).join(", "));
    let name = elide(&printable(name), width.saturating_sub(figures.chars().count()).max(12)).into_owned();
    Line::from_iter([Span::styled(name, theme::STRONG), Span::raw(figures)])
}

fn finding_rows(subject: &Subject, finding: &Finding, width: usize) -> Rows {
    let instruction = finding.instruction.and_then(|index| subject.costs.module.instruction(index));
    let cost = Span::styled(format!("{:>1$}  ", finding.cost.text(), INDENT - 2), theme::WARNING);
    let indented = |text: &str, style: Style| {
        let rows = wrap(&Line::from(text), width.saturating_sub(INDENT).max(20));
        let row = move |row: Line| Line::styled(format!("{:INDENT$}{}", "", row.to_string().trim_end()), style);
        rows.into_iter().map(row).collect_vec()
    };
    let mut lines = indented(&finding.message, theme::PLAIN);
    let scope = instruction.map_or("", |each| scope_of(subject, each));
    let mut head = place(subject, &finding.line, scope, instruction, width.saturating_sub(INDENT));
    if head.is_empty() && !lines.is_empty() {
        head.push(Span::raw(lines.remove(0).to_string().trim_start().to_owned()));
    }
    lines.extend(indented(&format!("Next: {}", finding.next_step), theme::ACCENT));
    let link = finding.link.clone().or_else(|| link(subject, &finding.line, scope, instruction));
    [([cost].into_iter().chain(head).collect(), link)]
        .into_iter()
        .chain(lines.into_iter().map(|line| (line, None)))
        .collect()
}

/// Its layer, where the line alone says too little.
fn scope_of<'a>(subject: &Subject<'a>, instruction: Instruction) -> &'a str {
    let place = subject.costs.attribution.place(instruction);
    let spot = subject.spots.iter().find(|spot| *spot.line == place.line && spot.scope == place.scope);
    spot.map_or("", |spot| spot.scope)
}

fn costliest(subject: &Subject, listed: usize, width: usize) -> (String, Rows) {
    let total = &subject.costs.total;
    let has_arithmetic = total.cost().flops > 0 || subject.costs.times.is_some();
    let measure = subject.costs.measure((!has_arithmetic).then_some(Measure::Bytes));
    let spots = subject.spots.iter().map(|spot| match measure {
        Measure::Time => (spot, spot.nanos),
        Measure::Flops => (spot, spot.cost.flops),
        _ => (spot, spot.cost.bytes),
    });
    let spots = spots.filter(|(_, figure)| *figure > 0).take(listed).collect_vec();
    let rows = spots.iter().map(|&(spot, figure)| {
        let figures = [
            Span::raw(format!("{:>1$}", measure.text(figure), INDENT - 2)),
            Span::styled(format!(" {:>4}  ", percent(share(figure, total.figure(measure)))), theme::FAINT),
        ];
        let kernel = Some(spot.kernels[0]);
        let place = place(subject, spot.line, spot.scope, kernel, width.saturating_sub(INDENT + 5));
        (figures.into_iter().chain(place).collect(), link(subject, spot.line, spot.scope, kernel))
    });
    let what =
        if spots.iter().any(|(spot, _)| spot.line.is_some() && spot.scope.is_empty()) { "lines" } else { "parts" };
    let by = if measure == Measure::Flops { "FLOPs" } else { measure.name() };
    (format!("The costliest {what}, by {by}"), rows.collect())
}

/// The line with its code or its layer, or else the instruction.
fn place(
    subject: &Subject,
    line: &Option<SourceLoc>,
    scope: &str,
    instruction: Option<Instruction>,
    width: usize,
) -> Vec<Span<'static>> {
    let code = |line: &SourceLoc| {
        let text = subject.costs.dump.source_file(&line.file)?.text()?;
        Some(text.lines().nth((line.line as usize).checked_sub(1)?)?.trim().replace('\t', " "))
    };
    let name = line.as_ref().map(|line| format!("{}  ", elide(&short_line(line), 32)));
    let room = width.saturating_sub(name.as_ref().map_or(0, |name| name.chars().count()));
    let named = |each: Instruction| {
        let shape = main_shape(each);
        format!("{} {shape}", elide(each.name(), room.saturating_sub(shape.len() + 1).max(16)))
    };
    let text = Some(scope.to_owned())
        .filter(|scope| !scope.is_empty())
        .map(|scope| elide(&printable(&scope), room).into_owned());
    let text = text.or_else(|| Some(beginning(&printable(&code(line.as_ref()?)?), room)));
    let text = text.or_else(|| instruction.map(|each| printable(&named(each)).into_owned()));
    name.map(|name| Span::styled(name, theme::STRONG)).into_iter().chain(text.map(Span::raw)).collect()
}

/// `:source` goes only to a line that has work, and a layer is closer to its instruction than to its line.
fn link(subject: &Subject, line: &Option<SourceLoc>, scope: &str, instruction: Option<Instruction>) -> Option<Link> {
    let has_work = scope.is_empty() && subject.costs.lines.iter().any(|each| each.line == *line);
    let to_line = line.as_ref().filter(|_| has_work).map(|line| Link::new("source", [&line.to_string()]));
    to_line.or_else(|| Some(link_to_instruction(subject.costs.stage, instruction?)))
}
