//! The page of `:recompiles`. What was compiled again comes first, and the rest is summed up.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tfx_hlo::{Cause, Compiles, DumpedModule, Reason};
use tfx_ir::Wording;
use tfx_ir::text::{count, duration, elide};
use tfx_views::text::{table, wrap};
use tfx_views::{Link, Page, theme};

use super::next_step::next_step;
use super::short_names::ShortNames;

/// What a window on a screen of 80 columns holds.
const WIDTH: usize = 75;
const FUNCTIONS: usize = 20;
/// How many compiles of a function are listed for each reason.
const ALIKE: usize = 3;
const COMPILED_ONCE: usize = 5;

pub struct Function<'m> {
    pub compiles: Compiles<'m>,
    pub causes: Vec<Cause<'m>>,
    pub time: Time,
}

impl<'m> Function<'m> {
    pub fn new(compiles: Compiles<'m>, causes: Vec<Cause<'m>>) -> Self {
        Self { time: Time::of(compiles.modules.iter().copied()), compiles, causes }
    }
}

/// Tracing, lowering and compiling.
#[derive(Clone, Copy)]
pub struct Time {
    pub micros: Option<u64>,
    pub is_estimate: bool,
}

impl Time {
    pub fn of<'m>(modules: impl IntoIterator<Item = &'m DumpedModule>) -> Self {
        let of_one = |module: &DumpedModule| {
            let tracing = module.recorded.as_ref().and_then(|recorded| recorded.trace_micros);
            module.compile_time().map(|time| (time.micros.saturating_add(tracing.unwrap_or(0)), time.is_estimate))
        };
        let times = modules.into_iter().map(of_one).collect_vec();
        Self {
            micros: times.iter().flatten().map(|(micros, _)| *micros).reduce(u64::saturating_add),
            is_estimate: times.iter().any(|time| time.is_none_or(|(_, is_estimate)| is_estimate)),
        }
    }

    /// Such as ` in 1.20 s`.
    fn phrase(self) -> String {
        if self.micros.is_some() { format!(" in {self}") } else { String::new() }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mark = if self.is_estimate { "~" } else { "" };
        self.micros.map_or(Ok(()), |micros| write!(out, "{mark}{}", duration(micros)))
    }
}

type Lines = Vec<(Line<'static>, Option<Link>)>;

/// With `is_whole`, nothing is folded away.
pub fn page(functions: &[Function], names: &ShortNames, is_whole: bool, wording: Wording) -> Page {
    let (small, own): (Vec<_>, Vec<_>) = functions.iter().partition(|each| each.compiles.is_minor && !is_whole);
    let (again, once): (Vec<_>, Vec<_>) = own.into_iter().partition(|each| !each.causes.is_empty());
    let has_processes = !functions.iter().map(|each| each.compiles.process).all_equal();
    let mut page = Page::new("Recompiles");
    page.lines.extend(hanging("", &summary(functions, &again, &small), theme::PLAIN));

    let again = across_processes(&again);
    let listed = if is_whole { again.len() } else { again.len().min(FUNCTIONS) };
    let mut is_folded = listed < again.len();
    for &(function, processes) in &again[..listed] {
        let times = format!("compiled {} times{}", function.compiles.modules.len(), function.time.phrase());
        let heading = format!("{} {times}{}", title(function), in_processes(function, processes, has_processes));
        let (lines, has_more) = causes(function, names, if is_whole { usize::MAX } else { ALIKE });
        page.linked_section(heading, lines);
        is_folded |= has_more;
    }
    if listed < again.len() {
        page.remark(format!("And {}, which took less time.", count(again.len() - listed, "more function")));
    }
    page.linked_section("Compiled once", compiled_once(&once, is_whole, has_processes));

    let command = if wording == Wording::Commands { ":recompiles FUNCTION" } else { "tfx recompiles PATH FUNCTION" };
    let has_estimates = functions.iter().any(|each| each.time.is_estimate && each.time.micros.is_some());
    let remarks = [
        small_modules(&small),
        (is_folded || small.iter().any(|each| !each.causes.is_empty()))
            .then(|| format!("`{command}` lists each compile of one function.")),
        has_estimates.then(|| "A time with ~ is an estimate, from when the dump's files were written.".into()),
    ];
    if remarks.iter().any(Option::is_some) {
        page.lines.push(Line::default());
    }
    page.lines.extend(remarks.iter().flatten().flat_map(|remark| hanging("", remark, theme::FAINT)));
    page
}

fn modules<'a, 'm>(functions: impl IntoIterator<Item = &'a Function<'m>>) -> Vec<&'m DumpedModule>
where
    'm: 'a,
{
    functions.into_iter().flat_map(|each| each.compiles.modules.iter().copied()).collect()
}

fn summary(all: &[Function], again: &[&Function], small: &[&Function]) -> String {
    let all = modules(all);
    let total = format!("{}{}", count(all.len(), "compile"), Time::of(all.iter().copied()).phrase());
    let repeated = again.iter().flat_map(|each| &each.causes).map(|cause| cause.module).collect_vec();
    if repeated.is_empty() {
        let whose = if small.iter().any(|each| !each.causes.is_empty()) { " of yours" } else { "" };
        return format!("{total}. No function{whose} was compiled again.");
    }
    let names = again.iter().map(|each| (each.compiles.function, &each.compiles.place)).unique().count();
    let time = Time::of(repeated.iter().copied()).phrase();
    format!("{total}, with {} of {}{time}.", count(repeated.len(), "recompile"), count(names, "function"))
}

/// The workers of one job compile alike, so the first stands for all. Each comes with the number that it stands for.
fn across_processes<'a, 'm>(functions: &[&'a Function<'m>]) -> Vec<(&'a Function<'m>, usize)> {
    let story = |each: &'a Function<'m>| {
        (each.compiles.function, &each.compiles.place, each.causes.iter().map(|cause| &cause.details).collect_vec())
    };
    let mut counts = functions.iter().counts_by(|each| story(each));
    functions.iter().filter_map(|&each| Some((each, counts.remove(&story(each))?))).collect()
}

fn in_processes(function: &Function, processes: usize, has_processes: bool) -> String {
    match function.compiles.process {
        _ if processes > 1 => format!(", in each of {processes} processes"),
        Some(process) if has_processes => format!(", in process {process}"),
        _ => String::new(),
    }
}

fn title(function: &Function) -> String {
    let name = elide(function.compiles.function, 40);
    let place = function.compiles.place.as_deref().and_then(|place| place.rsplit('/').next());
    place.map_or_else(|| name.to_string(), |place| format!("{name} ({place})"))
}

/// The compiles for each reason, and then what to do about it. Also tells whether any are left out.
fn causes(function: &Function, names: &ShortNames, listed: usize) -> (Lines, bool) {
    let key = |cause: &Cause| (cause.reason, (cause.reason == Reason::Static).then_some(cause.kind));
    let mut by_reason = function.causes.iter().into_group_map_by(|cause| key(cause));
    let previous: HashMap<_, _> =
        function.compiles.modules.iter().tuple_windows().map(|(old, new)| (&new.name, &old.name)).collect();
    let widest = |width: &dyn Fn(&DumpedModule) -> usize| {
        function.causes.iter().map(|cause| width(cause.module)).max().unwrap_or(0)
    };
    let number_width = widest(&|module| names.number(module).len());
    let time_width = widest(&|module| Time::of([module]).to_string().chars().count());
    let (mut lines, mut has_more) = (Lines::new(), false);
    for alike in function.causes.iter().filter_map(|cause| by_reason.remove(&key(cause))) {
        let (shown, rest) = alike.split_at(if alike.len() - 1 > listed { listed } else { alike.len() });
        for (index, cause) in shown.iter().enumerate() {
            let time = Time::of([cause.module]).to_string();
            let head = format!("  {:number_width$}  {time:>time_width$}  ", names.number(cause.module));
            let mut text = cause.details.join("; ");
            if previous.get(&cause.module.name) != Some(&&cause.closest.name) {
                text += &format!(" (against {})", names.number(cause.closest));
            }
            let link = Link::new("fn", [&cause.module.name]);
            lines.extend(hanging(&head, &text, theme::PLAIN).map(|line| (line, Some(link.clone()))));
            // Only a function's own page has JAX's words for each compile.
            let gist = cause.gist().filter(|_| index == 0 || listed > ALIKE);
            let said = gist.into_iter().flat_map(|gist| hanging("    JAX says: ", &gist, theme::FAINT));
            lines.extend(said.map(|line| (line, Some(link.clone()))));
        }
        if !rest.is_empty() {
            let time = Time::of(rest.iter().map(|cause| cause.module)).phrase();
            let link = Link::new("recompiles", [function.compiles.function]);
            lines.push((Line::styled(format!("  and {} more like these{time}", rest.len()), theme::FAINT), Some(link)));
            has_more = true;
        }
        let step = hanging("  Next: ", &next_step(alike[0], names), theme::ACCENT);
        lines.extend(step.map(|line| (line, None)));
    }
    (lines, has_more)
}

fn compiled_once(functions: &[&Function], is_whole: bool, has_processes: bool) -> Lines {
    let all = across_processes(functions);
    let (shown, rest) =
        all.split_at(if is_whole || all.len() <= COMPILED_ONCE + 1 { all.len() } else { COMPILED_ONCE });
    let rows = shown
        .iter()
        .map(|&(each, processes)| [each.time.to_string(), title(each) + &in_processes(each, processes, has_processes)]);
    let links = shown.iter().map(|(each, _)| Some(Link::new("fn", [&each.compiles.modules[0].name])));
    let more = (!rest.is_empty()).then(|| (Line::styled(format!("  and {} more", rest.len()), theme::FAINT), None));
    table([('>', theme::FAINT), ('<', theme::PLAIN)], rows).into_iter().zip(links).chain(more).collect()
}

fn small_modules(functions: &[&Function]) -> Option<String> {
    let all = modules(functions.iter().copied());
    let counts = all.iter().counts_by(|module| module.function());
    let (name, times) = counts.into_iter().min_by_key(|&(name, times)| (Reverse(times), name))?;
    let most = if times > 1 { format!(", most often {name} ({times})") } else { String::new() };
    let time = Time::of(all.iter().copied()).phrase();
    Some(format!("For ops outside any `jit`, JAX compiled {}{time}{most}.", count(all.len(), "small module")))
}

/// `text` in a column of its own, beside `head`.
fn hanging(head: &str, text: &str, style: Style) -> impl Iterator<Item = Line<'static>> + use<> {
    let indent = head.chars().count().min(WIDTH / 2);
    let heads = [head.to_owned()].into_iter().chain(std::iter::repeat(" ".repeat(indent)));
    let rows = wrap(&Line::from(text), WIDTH - indent).into_iter().map(|row| row.to_string().trim_end().to_owned());
    heads
        .zip(rows)
        .map(move |(head, row)| Line::from_iter([Span::styled(head, theme::FAINT), Span::styled(row, style)]))
}
