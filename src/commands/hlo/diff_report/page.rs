//! The page of a diff: what it costs first, then what it is made of, then its text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use ratatui::text::{Line, Span};
use tfx_hlo::{Cost, Costs, Diff, Instruction, Module, Row};
use tfx_ir::text::{count, elide, printable, size};
use tfx_ir::{Grammar, Wording};
use tfx_session::{Measure, file_name};
use tfx_views::text::table;
use tfx_views::{Page, highlight, theme};

use super::by_line::{Changes, Match};
use super::comparison::{Comparison, Outcome};
use crate::commands::context::Context;
use crate::commands::hlo::passes::list_skipped;

/// A text with more rows than this gives way to its costliest instructions.
const SHORT_TEXT: usize = 80;

/// The short form has this many lines of source and instructions, and this many opcodes.
const LISTED: usize = 10;
const OPCODES_LISTED: usize = 5;

const DEFAULT_WIDTH: usize = 80;
/// What a small terminal shows of a page, above its last remark and the prompt.
const SCREEN_ROWS: usize = 20;

const MEASURES: [(Measure, &str); 4] =
    [(Measure::Flops, "FLOPs"), (Measure::Bytes, "bytes"), (Measure::Time, "time"), (Measure::Memory, "peak")];

pub struct Form {
    pub split: Option<usize>,
    pub width: Option<usize>,
    pub is_whole: bool,
    /// What the user types to get the whole.
    pub for_whole: &'static str,
}

impl Form {
    pub fn of(context: &Context, is_whole: bool) -> Self {
        let for_whole = if context.wording() == Wording::Flags { "`--all`, or `:diff!`," } else { "`:diff!`" };
        Self { split: context.view.split, width: context.view.pane_width, is_whole, for_whole }
    }

    fn most(&self) -> usize {
        if self.is_whole { usize::MAX } else { LISTED }
    }
}

pub(super) fn page(modules: &[Comparison], form: &Form) -> Page {
    let mut page = Page::new("Diff");
    let differing = modules.iter().filter(|module| module.differs()).collect_vec();
    for module in &differing {
        describe(&mut page, module, form);
    }
    let elided: usize = modules.iter().filter_map(Comparison::diff).map(|diff| diff.elided_constants).sum();
    // In a terminal, the start of a long page has scrolled off.
    if let [only] = differing[..]
        && page.lines.len() > SCREEN_ROWS
        && form.width.is_none()
    {
        page.section(heading(only), facts(totals(only)));
    }
    let verdict = match (differing.len(), modules.len()) {
        (0, _) => "They are the same, but for names and metadata.".into(),
        (_, 1) => "They differ.".into(),
        (differing, all) => format!("{differing} of {all} modules differ."),
    };
    let elided = (elided > 0)
        .then(|| format!(" The text leaves out the values of {}, which were not compared.", count(elided, "constant")));
    page.remark(verdict + &elided.unwrap_or_default());
    page
}

pub(super) fn heading(&Comparison { old, new, inputs, .. }: &Comparison) -> String {
    match inputs {
        [Some(before), Some(after)] if old == new => format!("{before} → {after}: {old}"),
        [Some(before), Some(after)] => format!("{before} → {after}: {old} → {new}"),
        _ => format!("{old} → {new}"),
    }
}

fn facts(facts: Vec<[String; 2]>) -> Vec<Line<'static>> {
    table([('<', theme::FAINT), ('<', theme::PLAIN)], facts)
}

fn totals(module: &Comparison) -> Vec<[String; 2]> {
    let Outcome::Compared { peak_bytes, changes, .. } = &module.outcome else { return Vec::new() };
    let figures =
        MEASURES.into_iter().filter(|(measure, _)| *measure != Measure::Memory).filter_map(|(measure, name)| {
            Some([name.into(), from_to(changes.as_ref()?.per_run.get(measure)?, |figure| measure.text(figure))])
        });
    figures.chain(peak_bytes.map(|both| ["memory".into(), from_to(both.into(), size)])).collect()
}

fn describe(page: &mut Page, module: &Comparison, form: &Form) {
    let (diff, changes, skipped, modules) = match &module.outcome {
        Outcome::Compared { diff, changes, skipped, modules, .. } => (diff, changes, skipped, modules),
        &Outcome::OneSided { is_new, .. } => {
            let side = module.inputs[usize::from(is_new)].unwrap_or("one side");
            return page.section(heading(module), vec![format!("  Only {} has this module.", printable(side)).into()]);
        }
    };
    let divergence = module.first_divergence.clone().map(|pass| ["first differs at".into(), pass]);
    page.section(heading(module), facts(totals(module).into_iter().chain(divergence).collect()));
    if let Some(changes) = changes {
        by_line(page, changes, form);
        if changes.per_run.get(Measure::Time).is_some() {
            page.remark("Each time is a mean from one run of the program, so a change may be the machine's noise.");
        }
    }

    let is_whole = form.is_whole || diff.rows.len() <= SHORT_TEXT;
    let most = if is_whole { usize::MAX } else { OPCODES_LISTED };
    let counts = |counts: &BTreeMap<String, [usize; 2]>| {
        let greatest = counts.iter().sorted_by_key(|(_, [old, new])| Reverse(old.abs_diff(*new))).take(most);
        let more = (counts.len() > most).then(|| format!("and {} more", counts.len() - most));
        greatest.map(|(name, [old, new])| format!("{name} {old} → {new}")).chain(more).join(", ")
    };
    let structure = [
        ["instructions".into(), format!("{} → {}", diff.instructions[0], diff.instructions[1])],
        ["opcodes".into(), counts(&diff.opcodes)],
        ["fusions".into(), counts(&diff.fusions)],
        [
            "layouts".into(),
            if diff.layouts_changed > 0 { format!("{} changed", diff.layouts_changed) } else { String::new() },
        ],
    ];
    page.section("In the HLO", facts(structure.into_iter().filter(|[_, fact]| !fact.is_empty()).collect()));

    let text = if is_whole { diff.text(form.split) } else { costliest(diff, modules).text(form.split) };
    page.lines.extend(coloured(&text));
    if !is_whole {
        let changed = count(diff.changes.len(), "instruction");
        page.remark(format!("{changed} changed, came or went. {} shows them all.", form.for_whole));
    }
    list_skipped(page, skipped);
}

pub fn coloured(diff: &str) -> impl Iterator<Item = Line<'static>> {
    let owned = |span: Span| Span::styled(span.content.into_owned(), span.style);
    diff.lines().map(move |line| highlight(Grammar::Diff, line).into_iter().map(owned).collect())
}

/// Such as `1.2 G → 1.5 G, +25%`.
pub fn from_to([old, new]: [u64; 2], text: impl Fn(u64) -> String) -> String {
    let percent = (new as f64 / old as f64 - 1.0) * 100.0;
    match (old, new) {
        (0, 1..) | (u64::MAX, _) | (_, u64::MAX) => format!("{} → {}", text(old), text(new)),
        _ if old == new => format!("{}, as before", text(new)),
        _ if percent.abs() < 1.0 => format!("{} → {}, {}", text(old), text(new), difference([old, new], &text)),
        _ => format!("{} → {}, {percent:+.0}%", text(old), text(new)),
    }
}

fn difference([old, new]: [u64; 2], text: impl Fn(u64) -> String) -> String {
    match (old, new) {
        (u64::MAX, _) | (_, u64::MAX) => "?".into(),
        _ if old == new => String::new(),
        _ => format!("{}{}", if new > old { '+' } else { '-' }, text(old.abs_diff(new))),
    }
}

pub(super) fn line_name(scope: Option<&str>, file: Option<&str>, line: Option<u32>, old_line: Option<u32>) -> String {
    match (scope, file.map(|file| elide(file_name(file), 20)), line, old_line) {
        (Some(scope), ..) => elide(scope, 40).into(),
        (_, Some(file), Some(line), _) => format!("{file}:{line}"),
        (_, Some(file), _, Some(line)) => format!("was {file}:{line}"),
        _ => "no line".into(),
    }
}

fn by_line(page: &mut Page, changes: &Changes, form: &Form) {
    if changes.lines.iter().any(|each| each.file.is_some() || each.scope.is_some()) {
        let listed = || changes.lines.iter().take(form.most());
        let cells = listed().map(|each| {
            let cell = |measure: Measure| Some(difference(each.figures.get(measure)?, |figure| measure.text(figure)));
            let [flops, bytes, time, peak] = MEASURES.map(|(measure, _)| cell(measure).unwrap_or_default());
            [flops, bytes, time, peak, line_name(each.scope.as_deref(), each.file.as_deref(), each.line, each.old_line)]
        });
        let [flops, bytes, time, peak] =
            MEASURES.map(|(measure, name)| changes.per_run.get(measure).map_or(String::new(), |_| name.into()));
        let figure = ('>', theme::PLAIN);
        let rows = [[flops, bytes, time, peak, String::new()]].into_iter().chain(cells);
        let mut lines = table([figure, figure, figure, figure, ('<', theme::ACCENT)], rows);
        lines[0].style = theme::FAINT;
        let start = lines.iter().map(Line::width).max().unwrap_or(0) + 2;
        let room = form.width.unwrap_or(DEFAULT_WIDTH).saturating_sub(start).max(12);
        for (line, each) in lines[1..].iter_mut().zip(listed()) {
            if each.scope.is_none() && !each.code.is_empty() {
                let gap = " ".repeat(start - line.width());
                line.push_span(Span::styled(gap + &elide(&printable(&each.code), room), theme::FAINT));
            }
        }
        let more = changes.lines.len() - listed().count();
        lines.extend((more > 0).then(|| Line::styled(format!("  and {more} more"), theme::FAINT)));
        page.section("By source line, in one run", lines);
        if changes.lines_matched_by == Some(Match::Number) {
            page.remark("A side lacks its source, so lines are matched by number.");
        }
    }
    if changes.lines_matched_by.is_none() {
        page.remark("Lines seem to have moved, and a side lacks its source. To compare by line, use `tfx record`.");
    }
    if changes.partial {
        page.remark("The figures leave out the arithmetic of custom calls, and count a loop of unknown length once.");
    }
}

/// The changed instructions whose work in a run has changed the most. A fusion stands for all that is in it.
fn costliest(diff: &Diff, modules: &[Arc<Module>; 2]) -> Diff {
    let costs = modules.each_ref().map(|module| Costs::per_run(module));
    let (runs, whole) = (costs.each_ref().map(Costs::runs), costs.iter().map(Costs::total).sum::<Cost>());
    let changes = diff.changes.iter().map(|change| [0, 1].map(|side| modules[side].instruction(change[side]?)));
    let kernels = changes.filter(|pair| pair.iter().flatten().all(is_kernel)).map(|pair| {
        let [old, new] = [0, 1].map(|side| {
            let cost =
                pair[side].map(|each| costs[side].instruction(each).times(runs[side][each.computation().index].count));
            cost.unwrap_or_default()
        });
        let share = |of: fn(Cost) -> u64| of(old).abs_diff(of(new)) as f64 / of(whole).max(1) as f64;
        (pair, share(|cost| cost.flops) + share(|cost| cost.bytes))
    });
    let greatest = kernels.sorted_by(|(_, a), (_, b)| b.total_cmp(a)).take(LISTED).map(|(pair, _)| pair).collect_vec();
    // Kept apart, one that went and one that came are not taken for a pair.
    let groups = [("removed", [true, false]), ("added", [false, true]), ("changed", [true, true])];
    let rows = groups.into_iter().flat_map(|(name, sides)| {
        let pairs = greatest.iter().filter(|pair| pair.map(|side| side.is_some()) == sides);
        let rows = pairs.map(|&[old, new]| Row::of(old, new)).collect_vec();
        (!rows.is_empty()).then(|| Row::Heading(format!("{name}, the costliest"))).into_iter().chain(rows)
    });
    Diff { rows: rows.collect(), ..Diff::default() }
}

fn is_kernel(each: &Instruction) -> bool {
    let only_holds = matches!(each.opcode(), "while" | "call" | "conditional" | "tuple" | "get-tuple-element");
    each.computation().fusion().is_none() && !only_holds
}
