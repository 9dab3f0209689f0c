//! Where a module ends.

use std::ops::Range;

use super::Language;
use super::lines::{self, Start};

/// The brackets that are open. They are counted only as far as they are asked for, which in a clean module is not at all.
struct Depth<'t, Lines: Iterator> {
    text: &'t str,
    uncounted: std::iter::Peekable<Lines>,
    open: usize,
    is_in_string: bool,
}

impl<Lines: Iterator<Item = Range<usize>>> Depth<'_, Lines> {
    fn before(&mut self, offset: usize) -> usize {
        while let Some(line) = self.uncounted.next_if(|line| line.start < offset) {
            let mut bytes = self.text[line].bytes().peekable();
            while let Some(byte) = bytes.next() {
                match byte {
                    b'"' => self.is_in_string = !self.is_in_string,
                    b'\\' => drop(bytes.next()),
                    _ if self.is_in_string => {}
                    b'/' if bytes.peek() == Some(&b'/') => break,
                    b'{' | b'(' => self.open += 1,
                    b'}' | b')' => self.open = self.open.saturating_sub(1),
                    _ => {}
                }
            }
        }
        self.open
    }
}

/// The offset of the end of the module's last line. `own_line` is the index of the line that has `start`.
pub fn extent(text: &str, all: impl Iterator<Item = Range<usize>> + Clone, own_line: usize, start: Start) -> usize {
    let is_hlo = start.language == Language::Hlo;
    let mut depth = Depth { text, uncounted: all.clone().peekable(), open: 0, is_in_string: false };
    // The last line that is part of it, and the end of the comments and empty lines after that.
    let (mut last, mut padded) = (0..0, 0);
    let (mut is_inside, mut is_in_prose, mut is_past_fence) = (false, false, false);
    // `ENTRY` or MLIR's `module` has come, and then an instruction.
    let (mut has_main, mut has_body) = (false, false);
    for (index, line) in all.enumerate() {
        let words = text[line.clone()].trim_ascii();
        let is_later = index > own_line;
        if is_later && (lines::is_header(words) || lines::is_separator(words) && !is_inside) {
            break;
        }
        if words.is_empty() || lines::is_comment(words) {
            padded = if is_in_prose { padded } else { line.end };
            continue;
        }
        let is_fence = is_later && lines::is_fence(words);
        let is_main = if is_hlo { words.starts_with("ENTRY ") } else { lines::is_mlir_module(words) };
        if !is_inside || is_fence {
            let goes_on = match start.language {
                Language::Hlo if is_past_fence => is_main,
                Language::Hlo => lines::is_surely_hlo(words),
                Language::StableHlo => {
                    lines::is_mlir_outside(words)
                        || lines::continues_mlir(words) && !text[last.clone()].trim_start().starts_with(['}', '#'])
                        || !has_main && (is_main || lines::is_mlir_item(words))
                }
            };
            let is_loose = || {
                let is_bare =
                    start.is_fragment && padded == last.end && !text[last.clone()].trim_start().starts_with('}');
                // A name alone, at the very end, is a computation that was cut off.
                let is_cut_off = !has_main && line.end == text.len() && !words.contains(' ');
                words.starts_with(',')
                    || words.starts_with(['{', '}']) && !has_body
                    || lines::is_elision(words)
                    || is_cut_off
                    || is_bare && lines::is_instruction(words)
            };
            let mut is_nested = || depth.before(line.start) > 0;
            if is_later && !goes_on && (is_fence || is_in_prose || !(is_hlo && is_loose() || is_nested())) {
                // Until the entry has come, what looks like prose may be damage, or a part of the header.
                if has_body || !is_hlo || lines::module_start(words).is_some() {
                    break;
                }
                (is_inside, is_in_prose) = (false, true);
                is_past_fence |= is_fence;
                continue;
            }
            (is_in_prose, is_past_fence) = (false, false);
            is_inside = words.ends_with('{') && (!is_hlo || lines::is_computation(words));
        } else if words.starts_with('}') {
            is_inside = false;
        } else if is_hlo
            && !words.starts_with('%')
            && !words.contains(" = ")
            && lines::module_start(words).is_some_and(|next| next.language == Language::Hlo)
        {
            // A log can cut one module short, and go on with the next.
            break;
        }
        has_main |= is_main;
        has_body = has_body || has_main && words.contains('=');
        (padded, last) = (line.end, line);
    }
    // The quotes around a string can close on its last line.
    let words = &text[last.clone()];
    let bare = words.trim_end_matches(['"', '\'', '`', ')', ';', ',', ' ']);
    let is_quoted = words[bare.len()..].contains(['"', '\'', '`']) && bare.ends_with('}');
    if is_quoted && (!start.is_fragment || bare.trim() == "}") { last.start + bare.len() } else { padded }
}
