//! The stage `source`: the user's files, with the work of each line beside it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use tfx_hlo::{Instruction, Phase, SourceFile};
use tfx_ir::text::{SOURCE_DIVIDER, short_size};
use tfx_ir::{Document, Grammar, SourceLoc, Versioned};

use crate::content::{Content, Lines};
use crate::measure::Measure;
use crate::source_costs::{LineWork, SourceCosts, SourceCostsOf, Work};
use crate::stages::request::{Produced, Request, Variant};
use crate::stages::stage::StageText;
use crate::store::Task;

const BAR_CELLS: usize = 5;

/// In the order of `Phase`. They differ without colour too.
pub const PHASE_MARKS: [char; 3] = ['█', '▓', '░'];

/// What the lines of the stage's text stand for.
pub struct Listing {
    pub costs: Arc<SourceCosts>,
    /// What the bars show, and what the lines are ranked by.
    pub measure: Measure,
    /// The text of the instructions.
    pub(crate) hlo: Versioned<Content>,
    /// The lines of the text that have work, the costliest first.
    pub ranked: Vec<usize>,
    /// By line of the text.
    rows: Vec<Option<Row>>,
    /// By source line, and by scope within it.
    lines: HashMap<(Option<SourceLoc>, Option<String>), usize>,
}

#[derive(Clone)]
pub struct Row {
    /// Such as `train.py:12` or `sequential/dense`.
    pub name: String,
    pub work: Arc<Work>,
    /// Whether the rows under it divide its work.
    pub is_divided: bool,
}

impl Listing {
    pub fn row(&self, line: usize) -> Option<&Row> {
        self.rows.get(line)?.as_ref()
    }

    /// The line of the text for a line of the user's. `file` can be the end of a path.
    pub fn find(&self, file: &str, number: u32) -> Option<usize> {
        let is_meant = |line: &SourceLoc| line.line == number && Path::new(&line.file).ends_with(file);
        let rows =
            self.lines.iter().filter(|((line, scope), _)| scope.is_none() && line.as_ref().is_some_and(is_meant));
        rows.map(|(_, &row)| row).min()
    }

    pub(crate) fn instruction_on(&self, line: usize) -> Option<Instruction<'_>> {
        self.costs.module.instruction(self.row(line)?.work.parts.first()?.instruction)
    }

    pub(crate) fn line_of(&self, instruction: Instruction) -> Option<usize> {
        let place = self.costs.attribution.place(instruction);
        let in_scope = self.lines.get(&(place.line.clone(), Some(place.scope.clone())));
        in_scope.or_else(|| self.lines.get(&(place.line.clone(), None))).copied()
    }
}

/// The last part of a path, by which the user knows the file.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Such as `1.21 G`. A `+` says that there is more, which cannot be counted.
pub fn at_least_text(work: &Work, figure: u64, is_whole: bool, text: fn(u64) -> String) -> String {
    text(figure) + if is_whole && !work.is_in_open_loop { "" } else { "+" }
}

struct Writer {
    listing: Listing,
    text: String,
    /// The lines that are no Python.
    prose: Vec<usize>,
    /// The figure that fills the bar.
    greatest: u64,
    digits: usize,
}

pub(super) fn produce(task: &Task, request: &Request) -> Produced {
    let (times, wanted) = match request.variant {
        Variant::Figures { times, measure } => (times.clone(), *measure),
        _ => (None, None),
    };
    let costs = task.need(&SourceCostsOf { target: request.target.clone(), times })?;
    let (hlo, measure) = (task.need(&StageText::plain(request.target, costs.stage))?, costs.measure(wanted));
    let located = costs.lines.iter().filter_map(|each| Some((each.line.as_ref()?, each)));
    let files = located.clone().map(|(line, _)| line.file.as_str()).unique().collect_vec();
    let texts = files.iter().map(|file| costs.dump.source_file(file).and_then(|source| Some((source.text()?, source))));
    let texts = texts.collect_vec();
    let longest = texts.iter().flatten().map(|(text, _)| text.lines().count());
    let last_line = longest.chain(located.clone().map(|(line, _)| line.line as usize)).max();
    let mut writer = Writer {
        listing: Listing {
            costs: costs.clone(),
            measure,
            hlo,
            ranked: Vec::new(),
            rows: Vec::new(),
            lines: HashMap::new(),
        },
        text: String::new(),
        prose: Vec::new(),
        greatest: costs.lines.iter().map(|each| each.work.figure(measure)).max().unwrap_or(0),
        digits: last_line.map_or(0, |line| line.to_string().len()),
    };
    let mut by_file = located.into_group_map_by(|(line, _)| line.file.as_str());
    for (file, text) in files.into_iter().zip(texts) {
        task.check()?;
        let lines = by_file.remove(file).into_iter().flatten().map(|(line, each)| (line.line as usize, each)).collect();
        let is_too_large =
            |source: &SourceFile| source.file.metadata().is_ok_and(|own| own.len() > SourceFile::MAX_BYTES);
        let caveat = match &text {
            None if costs.dump.source_file(file).is_some_and(|source| is_too_large(&source)) => {
                " is past the limit of 8 MiB, so only its line numbers are shown"
            }
            None => " is not here, so only its line numbers are shown",
            Some((_, source)) if source.was_edited => " was saved after the program started, so lines may have moved",
            Some(_) => "",
        };
        writer.heading(&format!("{}{caveat}", if text.is_some() { file_name(file) } else { file }));
        writer.file(text.as_ref().map_or("", |(text, _)| text), lines);
    }
    if let Some(rest) = costs.lines.iter().find(|each| each.line.is_none()) {
        if writer.text.is_empty() {
            writer.heading(if rest.scopes.is_empty() { "This module" } else { "Layers and name scopes" });
        } else {
            writer.heading("From no line of yours");
        }
        writer.work(None, if rest.scopes.is_empty() { "no line and no scope is named" } else { "all" }, rest);
    }
    let Writer { mut listing, text, prose, .. } = writer;
    let rows = listing.rows.iter().enumerate().filter_map(|(line, row)| Some((line, row.as_ref()?)));
    let rows = rows.filter(|(_, row)| !row.is_divided && !row.work.parts.is_empty());
    listing.ranked = rows
        .sorted_by_key(|(_, row)| (Reverse(row.work.figure(measure)), row.work.rank()))
        .map(|(line, _)| line)
        .collect();
    let document = Document::new(request.grammar, text).with_lines_in(Grammar::SourceProse, prose);
    Ok(Some(Versioned::new(Content { document, serialized: None, lines: Lines::Source(listing) })))
}

impl Writer {
    fn push(&mut self, line: &str, row: Option<Row>) {
        self.text.extend([line.trim_end(), "\n"]);
        self.listing.rows.push(row);
    }

    /// Time and memory have a column only while the bars show them.
    fn gutter(&self, bar: &str, [own, flops, bytes]: [&str; 3], number: &str) -> String {
        let own = if matches!(self.listing.measure, Measure::Time | Measure::Memory) {
            format!(" {own:>6}")
        } else {
            String::new()
        };
        format!("{bar:BAR_CELLS$}{own} {flops:>6}{bytes:>8} {number:>digits$}", digits = self.digits)
    }

    fn heading(&mut self, title: &str) {
        if !self.text.is_empty() {
            self.push("", None);
        }
        let own = if self.listing.measure == Measure::Time { "time" } else { "peak" };
        self.push(&format!("{}   {title}", self.gutter("", [own, "FLOPs", "bytes"], "")), None);
    }

    /// `lines` has the work by line number. One that the text lacks is listed all the same.
    fn file(&mut self, text: &str, mut lines: HashMap<usize, &LineWork>) {
        let mut open_string = None;
        for (code, number) in text.lines().zip(1..) {
            if is_in_long_string(code, &mut open_string) {
                self.prose.push(self.listing.rows.len());
            }
            let code = code.replace('\t', "    ");
            match lines.remove(&number) {
                Some(each) => self.work(Some(number), &code, each),
                None => self.row(Some(number), &code, None),
            }
        }
        for (number, each) in lines.into_iter().sorted_by_key(|(number, _)| *number) {
            self.work(Some(number), "", each);
        }
    }

    fn work(&mut self, number: Option<usize>, code: &str, each: &LineWork) {
        let name =
            each.line.as_ref().map_or("no line".into(), |line| format!("{}:{}", file_name(&line.file), line.line));
        self.listing.lines.insert((each.line.clone(), None), self.listing.rows.len());
        self.prose.extend(number.is_none().then_some(self.listing.rows.len()));
        self.row(number, code, Some(Row { name, work: each.work.clone(), is_divided: !each.scopes.is_empty() }));
        let indent = &code[..code.len() - code.trim_start().len()];
        for (scope, work) in &each.scopes {
            let name = if scope.is_empty() { "in no layer" } else { scope };
            self.listing.lines.insert((each.line.clone(), Some(scope.clone())), self.listing.rows.len());
            self.prose.push(self.listing.rows.len());
            self.row(
                None,
                &format!("{indent}↳ {name}"),
                Some(Row { name: name.into(), work: work.clone(), is_divided: false }),
            );
        }
    }

    fn row(&mut self, number: Option<usize>, code: &str, row: Option<Row>) {
        let measure = self.listing.measure;
        let [bar, own, flops, bytes] = row.as_ref().map_or_else(Default::default, |Row { work, .. }| {
            let cost = work.cost();
            [
                self.bar(work),
                Some(work.figure(measure))
                    .filter(|&figure| figure > 0)
                    .map(|figure| measure.text(figure))
                    .unwrap_or_default(),
                at_least_text(work, cost.flops, cost.is_whole(), |flops| Measure::Flops.text(flops)),
                at_least_text(work, cost.bytes, cost.uncounted == 0, short_size),
            ]
        });
        let gutter =
            self.gutter(&bar, [&own, &flops, &bytes], &number.map(|number| number.to_string()).unwrap_or_default());
        self.push(&format!("{gutter}{SOURCE_DIVIDER}{code}"), row);
    }

    /// The phases in their order, each with the cells whose middle falls into it.
    fn bar(&self, work: &Work) -> String {
        let (mut bar, mut end) = (String::new(), 0.0);
        for (phase, mark) in Phase::ALL.into_iter().zip(PHASE_MARKS) {
            end += work.figure_in(self.listing.measure, phase) as f64 / self.greatest.max(1) as f64 * BAR_CELLS as f64;
            let filled = bar.chars().count();
            bar.extend(std::iter::repeat_n(mark, (end.round() as usize).min(BAR_CELLS).saturating_sub(filled)));
        }
        if bar.is_empty() && end > 0.05 { "▏".into() } else { bar }
    }
}

/// Whether the line is part of a docstring. `open` has the quotes of one that an earlier line began.
fn is_in_long_string(code: &str, open: &mut Option<&'static str>) -> bool {
    let was_open = open.is_some();
    let quotes = open.or_else(|| ["\"\"\"", "'''"].into_iter().find(|quotes| code.contains(quotes)));
    if let Some(quotes) = quotes.filter(|quotes| code.matches(quotes).count() % 2 == 1) {
        *open = (!was_open).then_some(quotes);
    }
    was_open || quotes.is_some_and(|quotes| code.trim_start().starts_with(quotes))
}
