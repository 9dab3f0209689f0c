//! Finds the modules in a text, as people paste them: in a fence, behind a log's prefix, in a string, or among prose.
//!
//! Only what lies before or after a module is left out. What lies within it stays, for its parser to read or report.

mod extent;
mod lines;
mod prefix;
mod strings;

use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memmem, memrchr};

use self::extent::extent;
use self::lines::Start;
use self::prefix::Prefix;
use crate::Module;

/// How much of a text is looked at to tell whether it is HLO.
pub(crate) const HEAD_BYTES: usize = 1 << 18;
/// A longer text comes from a printer, and is not worth parsing twice.
const HAND_WRITTEN_BYTES: usize = 1 << 22;
/// A log can hold JSON that holds a Python string.
const NESTED_STRINGS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Hlo,
    StableHlo,
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Modules,
    Fragments,
}

#[derive(Debug)]
pub(crate) struct Found {
    pub language: Language,
    /// Shared with the whole text, where it is all of that.
    pub text: Arc<String>,
    /// The lines that come before it.
    pub first_line: usize,
    /// Whether it was a string, whose lines are not those of the text.
    pub is_quoted: bool,
}

pub(crate) fn modules(text: String) -> Vec<Found> {
    let text = Arc::new(plain(text));
    let head = head(&text);
    // Of a binary file, only a part that is plain HLO counts.
    if head.contains('\0') && !head.lines().any(|line| line.starts_with("HloModule ")) {
        return Vec::new();
    }
    // Logs quote single instructions, so those count only where there is no whole module.
    let mut searches = [Wanted::Modules, Wanted::Fragments].into_iter();
    let found = searches.find_map(|wanted| Some(search(&text, wanted, NESTED_STRINGS)).filter(|all| !all.is_empty()));
    let whole = |language| vec![Found { language, text: text.clone(), first_line: 0, is_quoted: false }];
    match found {
        Some(found) if Arc::ptr_eq(&found[0].text, &text) => found,
        _ if is_one_sound_module(&text) => whole(Language::Hlo),
        Some(found) => found,
        None => loose_language(head).map(whole).unwrap_or_default(),
    }
}

/// The search goes by lines, and XLA's grammar does not. So a text that the parser takes whole is never cut.
fn is_one_sound_module(text: &Arc<String>) -> bool {
    let is_single = |word: &str| text.matches(word).nth(1).is_none();
    text.len() <= HAND_WRITTEN_BYTES && is_single("HloModule") && is_single("ENTRY") && {
        let module = Module::parse(text.clone());
        module.problems.is_empty() && module.instructions().len() > 0
    }
}

pub(crate) fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(HEAD_BYTES)]
}

/// Undoes what web pages and terminals do to a text.
fn plain(mut text: String) -> String {
    // Colours begin by the first instruction. An escape that comes later is part of a name.
    if head(&text).split(" = ").next().is_some_and(|start| start.contains("\x1b[")) {
        text = anstream::adapter::strip_str(&text).to_string();
    }
    let is_odd_space = |c: char| c.is_whitespace() && !c.is_ascii() || matches!(c, '\u{200b}' | '\u{feff}');
    if text.is_ascii() || !text.contains(is_odd_space) { text } else { text.replace(is_odd_space, " ") }
}

/// For a text in which no line is laid out as a printer would.
fn loose_language(head: &str) -> Option<Language> {
    let sample = Module::parse(head.to_owned());
    if shaped_instructions(&sample) > sample.problems.len() / 2 {
        return Some(Language::Hlo);
    }
    head.lines().any(|line| has_mlir(line) && !lines::is_comment(line.trim_start())).then_some(Language::StableHlo)
}

fn shaped_instructions(module: &Module) -> usize {
    module.instructions().filter(|instruction| !instruction.shape().is_empty()).count()
}

fn has_mlir(text: &str) -> bool {
    ["stablehlo.", "mhlo.", "func.func"].iter().any(|mark| memmem::find(text.as_bytes(), mark.as_bytes()).is_some())
}

/// The lines from an offset on, without their ends.
fn lines_from(text: &str, mut at: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    std::iter::from_fn(move || {
        let rest = text.as_bytes().get(at..).filter(|rest| !rest.is_empty())?;
        let line = at..at + memchr(b'\n', rest).unwrap_or(rest.len());
        at = line.end + 1;
        Some(line)
    })
}

fn search(text: &Arc<String>, wanted: Wanted, nesting: usize) -> Vec<Found> {
    let mut found = Vec::new();
    // The next line, and the end of the last module.
    let (mut at, mut taken) = (0, 0);
    let mut counted = (0, 0);
    let mut has_wanted = wanted == Wanted::Fragments;
    let mut line_of = |offset: usize| {
        counted = (offset, counted.1 + memchr_iter(b'\n', &text.as_bytes()[counted.0..offset]).count());
        counted.1
    };
    while let Some(line) = lines_from(text, at).next() {
        at = line.end + 1;
        let start = match wanted {
            Wanted::Modules => lines::module_start(&text[line.clone()]).or_else(|| headless_start(text, line.clone())),
            Wanted::Fragments => lines::fragment_start(&text[line.clone()]),
        };
        let Some(start) = start else { continue };
        let earlier = found.len();
        if nesting > 0 && strings::is_escaped(&text[line.clone()], start.at) {
            let (decoded, length) = strings::decode(&text[line.start..], start.at);
            let first_line = line_of(line.start);
            let inner = decoded.into_iter().flat_map(|each| search(&Arc::new(plain(each)), wanted, nesting - 1));
            found.extend(inner.map(|each| Found { first_line, is_quoted: true, ..each }));
            (at, taken) = (line.start + length, line.start + length);
        } else {
            let (module, range) = cut_out(text, taken, line, start);
            let first_line = line_of(range.start);
            (at, taken) = (range.end, range.end);
            found.extend(module.map(|text| Found { language: start.language, text, first_line, is_quoted: false }));
        }
        has_wanted |= !(start.is_fragment && start.language == Language::Hlo) && found.len() > earlier;
    }
    if has_wanted { found } else { Vec::new() }
}

/// A module with no header can stand beside those that have one.
fn headless_start(text: &str, line: Range<usize>) -> Option<Start> {
    let words = text[line.clone()].trim();
    let has_instruction = || {
        let mut following = lines_from(text, line.end + 1).map(|line| text[line].trim());
        following.find(|words| !words.is_empty() && !lines::is_comment(words)).and_then(lines::fragment_start).is_some()
    };
    let is_start = words.ends_with('{') && lines::is_computation(words) && has_instruction();
    is_start.then_some(Start { at: 0, language: Language::Hlo, is_fragment: true })
}

/// The module that `line` starts, if it proves to be one, and the whole lines of the text that it takes.
fn cut_out(text: &Arc<String>, taken: usize, line: Range<usize>, start: Start) -> (Option<Arc<String>>, Range<usize>) {
    let following = lines_from(text, line.end + 1).map(|line| &text[line]);
    let before = &text[line.start..line.start + start.at];
    let prefix = Prefix::shared(before, following);
    let is_prefixed = !before.trim().is_empty();
    let own_start = if is_prefixed { line.start + start.at } else { line.start };
    let content = |each: Range<usize>| match each.start == line.start {
        true => own_start..each.end,
        false => each.start + prefix.length_in(&text[each.clone()])..each.end,
    };

    let mut first = line.start;
    let mut follows_brace = false;
    while first > taken && (!is_prefixed || !prefix.is_empty()) {
        let above = memrchr(b'\n', &text.as_bytes()[..first - 1]).map_or(0, |at| at + 1)..first - 1;
        let words = text[content(above.clone())].trim();
        if !follows_brace && !lines::can_precede(words, start) {
            break;
        }
        (first, follows_brace) = (above.start, words == "{");
    }

    let contents = lines_from(text, first).map(content);
    let own_line = lines_from(text, first).take_while(|each| each.start < line.start).count();
    let last = extent(text, contents.clone(), own_line, start);
    let end = memchr(b'\n', &text.as_bytes()[last..]).map_or(text.len(), |length| last + length + 1);
    let last = if last + 1 == end && text.as_bytes()[last] == b'\n' { end } else { last };
    let begin = contents.clone().next().map_or(first, |each| each.start);
    let module = if !prefix.is_empty() {
        let kept = contents.take_while(|each| each.start <= last).map(|each| &text[each.start..each.end.min(last)]);
        Arc::new(kept.flat_map(|line| [line, "\n"]).collect())
    } else if last - begin == text.len() {
        text.clone()
    } else {
        Arc::new(text[begin..last].to_owned())
    };
    let is_module = match start.language {
        Language::StableHlo => has_mlir(&module),
        // A header alone is a damaged module, unless it is part of a sentence.
        Language::Hlo if !start.is_fragment && !is_prefixed => true,
        Language::Hlo if !start.is_fragment => module.lines().any(|line| lines::fragment_start(line).is_some()),
        Language::Hlo => shaped_instructions(&Module::parse(head(&module).to_owned())) > 0,
    };
    (is_module.then_some(module), first..end.max(text.len().min(line.end + 1)))
}
