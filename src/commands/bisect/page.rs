//! What `:bisect` found, as a page and as JSON.

use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_compile::Gap;
use tfx_ir::Versioned;
use tfx_ir::text::{count, elide};
use tfx_search::Ran;
use tfx_session::Content;
use tfx_views::{Link, Page, highlight, theme};

use crate::commands::context::{Context, Output};
use crate::commands::run::on_inputs;
use crate::progress::sentence;

const MOST_DIFFS: usize = 3;
const MOST_LINES: usize = 30;
const LONGEST_LINE: usize = 200;

#[derive(Default, Serialize)]
pub struct Verdict {
    pub pass: Option<String>,
    /// It was tried, and brought the results within the tolerance.
    pub flag: Option<String>,
    /// The later passes that the flag turns off too.
    pub also: Vec<String>,
    pub tolerance: f64,
    pub reference: Reference,
    #[serde(flatten)]
    pub gap: Gap,
    /// JSON has no number for it.
    pub difference_is_infinite: bool,
    pub difference_with_flag: Option<f64>,
    pub differs_from_tensorflow: Option<bool>,
    pub changes: Vec<Change>,
    /// Those that the reference did without.
    pub tested: Vec<String>,
    pub untested: Vec<String>,
    pub runs: usize,
    /// Whether `:pass` has the same passes, as it does not for a dump or a card.
    #[serde(skip)]
    pub is_shown: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    Tensorflow,
    #[default]
    PassesOff,
}

/// One time that the pass changed the module.
#[derive(Serialize)]
pub struct Change {
    /// What `:pass` takes.
    pub number: usize,
    #[serde(serialize_with = "as_text")]
    pub diff: Versioned<Content>,
}

fn as_text<S: serde::Serializer>(diff: &Versioned<Content>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(diff.document.text())
}

pub fn page(context: &Context, verdict: &Verdict, ran: &Ran) -> Page {
    let Verdict { tolerance, gap, .. } = verdict;
    let mut page = Page::new("Bisect");
    let reference = match verdict.reference {
        Reference::Tensorflow => "plain TensorFlow's, op by op".into(),
        Reference::PassesOff => format!("those with {} of the passes off", verdict.tested.len()),
    };
    let mut lines = vec![match gap.difference {
        0.0 => format!("They are the same as {reference}."),
        f64::INFINITY => format!("They differ from {reference} by an infinity, a NaN or a shape."),
        gap => format!("They differ from {reference} by up to {gap:.1e}."),
    }];
    let heading = match verdict.pass.as_ref().zip(verdict.flag.as_ref()) {
        Some((pass, flag)) => {
            lines.push(match gap.element {
                Some(at) => {
                    format!(
                        "Element {} of `{}` is {}, and not {}.",
                        at.index,
                        gap.output,
                        shortest(at.value),
                        shortest(at.reference)
                    )
                }
                None => format!("`{}` differs most.", gap.output),
            });
            if !verdict.also.is_empty() {
                lines.push(format!("Turning it off is not enough without also {}.", verdict.also.join(", ")));
            }
            lines.push(format!("Add this to XLA_FLAGS: {flag}"));
            lines.push(match verdict.difference_with_flag.unwrap_or_default() {
                0.0 => "tfx tried it, and the difference was gone.".into(),
                left => format!("tfx tried it, and the difference fell to {left:.1e}."),
            });
            format!("`{pass}` is the first pass that changes the results by more than {tolerance:?}")
        }
        None => format!("No pass changes the results by more than {tolerance:?}"),
    };
    page.section(heading, lines.into_iter().map(|line| Line::from(format!("  {line}"))).collect());

    for change in verdict.changes.iter().take(MOST_DIFFS) {
        add_diff(&mut page, verdict, change);
    }
    if verdict.changes.len() > 1 {
        let numbers = verdict.changes.iter().map(|change| change.number).join(", ");
        page.remark(format!(
            "It ran as passes {numbers}. XLA turns them off together, so any of them may be the cause."
        ));
    }
    if verdict.pass.is_some() && !verdict.is_shown {
        page.remark(format!("These are the passes of a compile with {}.", context.option("device", "cpu")));
    }
    if verdict.pass.is_none() && verdict.differs_from_tensorflow == Some(true) {
        page.remark(
            "Plain TensorFlow's results do differ. The cause is in the lowering, the code generation, or a pass that stayed on.",
        );
    }
    let mut notes = vec![format!("This took {}.", count(verdict.runs, "run"))];
    if !verdict.untested.is_empty() {
        notes.push(format!("These stayed on, since XLA needs them: {}.", verdict.untested.join(", ")));
    }
    notes.extend(on_inputs(&ran.random, &ran.assumed).map(|note| sentence(&note)));
    page.remark(notes.join(" "));
    // In print, the diffs push the answer off a small screen.
    if let Some(flag) = verdict.flag.as_ref().filter(|_| context.output == Output::Text) {
        page.section("In short, add this to XLA_FLAGS", vec![format!("  {flag}").into()]);
    }
    page
}

/// An `f32` is written without the digits that widening gave it.
fn shortest(number: f64) -> String {
    let narrow = number as f32;
    if f64::from(narrow) == number { format!("{narrow:?}") } else { format!("{number:?}") }
}

fn add_diff(page: &mut Page, verdict: &Verdict, Change { number, diff }: &Change) {
    let (number, diff) = (number.to_string(), &diff.document);
    let mut lines = Vec::new();
    for (index, line) in diff.lines().enumerate().take(MOST_LINES) {
        let line = elide(line, LONGEST_LINE);
        let coloured = highlight(diff.grammar_of(index), &line);
        let spans = coloured.spans.into_iter().map(|span| Span::styled(span.content.into_owned(), span.style));
        lines.push(Line::from_iter([Span::raw("  ")].into_iter().chain(spans)).style(coloured.style));
    }
    if let rest @ 1.. = diff.line_count().saturating_sub(MOST_LINES) {
        lines.push(Line::styled(format!("  … `:pass {number}` has {}", count(rest, "more line")), theme::FAINT));
    }
    let link = verdict.is_shown.then(|| Link::new("pass", [&number]));
    // Enter on the first line opens the whole diff.
    let links = [link].into_iter().chain(std::iter::repeat(None));
    page.linked_section(format!("What it did as pass {number}"), lines.into_iter().zip(links).collect());
}
