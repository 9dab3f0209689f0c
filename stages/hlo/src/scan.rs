//! The brackets, strings and comments of HLO text.

mod runs;

use memchr::{memchr2, memmem};

pub use self::runs::{Bytes, count_line_ends};

pub const NAME: Bytes<5> = Bytes::of([*b"az", *b"AZ", *b"09", *b"__", *b"-."]);
/// What opens and closes nothing.
const FLAT: Bytes<7> = Bytes::all_but([*b"')", *b"[[", *b"]]", *b"{{", *b"}}", *b"\"\"", *b"//"]);
/// What parts nothing either.
const JOINED: Bytes<11> =
    Bytes::all_but([*b"')", *b"[[", *b"]]", *b"{{", *b"}}", *b"\"\"", *b"//", *b",,", *b"\t\n", *b"\r\r", *b"  "]);
/// What neither ends a string nor escapes.
const QUOTED: Bytes<3> = Bytes::all_but([*b"\"\"", *b"''", *b"\\\\"]);

/// Just past the string whose opening quote, of either kind, is at `start`.
#[inline(always)]
fn past_string(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at = QUOTED.past(text, at);
        match *text.get(at)? {
            b'\\' => at += 2,
            quote if quote == text[start] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// Just past the comment that starts at `at`, if one does.
pub fn past_comment(text: &[u8], at: usize) -> Option<usize> {
    match text.get(at..at + 2)? {
        b"//" => Some(memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |length| at + length)),
        b"/*" => Some(memmem::find(&text[at + 2..], b"*/").map_or(text.len(), |length| at + length + 4)),
        _ => None,
    }
}

/// From `at`, the first byte that is no space and in no comment, or else the end.
#[inline]
pub fn past_space(text: &[u8], mut at: usize) -> usize {
    loop {
        match text.get(at) {
            Some(byte) if byte.is_ascii_whitespace() => at += 1,
            Some(b'/') if let Some(end) = past_comment(text, at) => at = end,
            _ => return at,
        }
    }
}

/// Just past the string, the pair of brackets or the run of other characters that starts at `at`.
#[inline]
pub fn past_piece(text: &[u8], at: usize) -> Option<usize> {
    match *text.get(at)? {
        b'"' | b'\'' => past_string(text, at),
        b'(' | b'[' | b'{' => past_brackets(text, at),
        _ => Some(JOINED.past(text, at + 1)),
    }
}

/// Less the spaces and comments at both ends.
pub fn trim(text: &str) -> &str {
    let text = text[past_space(text.as_bytes(), 0)..].trim_ascii_end();
    if !text.contains('/') {
        return text;
    }
    let (mut at, mut end) = (0, 0);
    while at < text.len() {
        end = past_piece(text.as_bytes(), at).unwrap_or(text.len());
        at = past_space(text.as_bytes(), end);
    }
    &text[..end]
}

/// From `at`, the first of `stops` or the first closing bracket that is in no brackets and no string, or else the end.
///
/// `None` if a bracket or a string is left open, or closed by the wrong kind.
#[inline(always)]
pub fn until(text: &[u8], mut at: usize, stops: &[u8]) -> Option<usize> {
    loop {
        at = if stops.is_empty() { FLAT.past(text, at) } else { JOINED.past(text, at) };
        at = match text.get(at) {
            None => return Some(text.len()),
            Some(b')' | b']' | b'}') => return Some(at),
            Some(b'(' | b'[' | b'{') => past_brackets(text, at)?,
            Some(b'"' | b'\'') => past_string(text, at)?,
            Some(b'/') => match past_comment(text, at) {
                Some(_) if stops.contains(&b' ') => return Some(at),
                end => end.unwrap_or(at + 1),
            },
            Some(byte) if stops.iter().any(|stop| stop == byte) => return Some(at),
            Some(_) => at + 1,
        };
    }
}

/// Just past the bracket that closes the one at `at`.
fn past_brackets(text: &[u8], mut at: usize) -> Option<usize> {
    // Two bits for each open bracket. Those of a nest too deep for this go unchecked.
    let mut open = 0u128;
    let mut depth = 0usize;
    loop {
        let byte = *text.get(at)?;
        let kind = match byte {
            b'(' | b')' => 1,
            b'[' | b']' => 2,
            _ => 3,
        };
        match byte {
            b'(' | b'[' | b'{' => (open, depth) = (open << 2 | kind, depth + 1),
            b')' | b']' | b'}' if open != 0 && open & 3 != kind => return None,
            b')' | b']' | b'}' if depth == 1 => return Some(at + 1),
            b')' | b']' | b'}' => (open, depth) = (open >> 2, depth - 1),
            b'/' => at = past_comment(text, at).map_or(at, |end| end - 1),
            _ => at = past_string(text, at)? - 1,
        }
        at = FLAT.past(text, at + 1);
    }
}

/// The parts between each `separator` that is in no brackets, trimmed.
pub fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut at = 0;
    let parts = std::iter::from_fn(move || {
        let rest = text.get(at..)?;
        let end = until(rest.as_bytes(), 0, &[separator]).unwrap_or(rest.len());
        at += end + 1;
        Some(trim(&rest[..end]))
    });
    parts.filter(|part| !part.is_empty())
}

/// What is inside one pair of braces.
pub fn unbraced(text: &str) -> &str {
    text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text)
}

/// Whether someone wrote `...` in place of a part of it.
pub fn is_elided(text: &str) -> bool {
    text.contains("...") || text.contains('…')
}

/// Such as `{0,1}`.
pub fn numbers<T: std::str::FromStr>(text: &str) -> Vec<T> {
    split(unbraced(text), b',').filter_map(|number| number.parse().ok()).collect()
}

/// The value of `key` in `{key=value key=value}`, less its quotes.
pub fn field<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let text = unbraced(text);
    let bytes = text.as_bytes();
    let mut at = past_space(bytes, 0);
    while at < bytes.len() {
        let name_end = NAME.past(bytes, at);
        let is_field = bytes.get(name_end) == Some(&b'=');
        let start = if is_field { past_space(bytes, name_end + 1) } else { at };
        let end = if bytes.get(start) == Some(&b',') { start + 1 } else { past_piece(bytes, start)? };
        if is_field && &text[at..name_end] == key {
            let quote = usize::from(matches!(bytes[start], b'"' | b'\''));
            return text.get(start + quote..end - quote);
        }
        at = past_space(bytes, end);
    }
    None
}
