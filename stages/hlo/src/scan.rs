//! The brackets, strings and comments of HLO text.

use memchr::{memchr, memchr2, memmem};

/// The bytes that can end or nest anything.
const NOTABLE: [bool; 256] = {
    let mut table = [false; 256];
    let bytes = b"()[]{}\",/\n ";
    let mut index = 0;
    while index < bytes.len() {
        table[bytes[index] as usize] = true;
        index += 1;
    }
    table
};

/// Just past the string whose opening quote is before `at`.
fn past_string(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// Just past the comment that starts at `at`, if one does.
pub fn past_comment(text: &[u8], at: usize) -> Option<usize> {
    match text.get(at..at + 2)? {
        b"//" => Some(memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length)),
        b"/*" => Some(memmem::find(&text[at + 2..], b"*/").map_or(text.len(), |length| at + length + 4)),
        _ => None,
    }
}

/// From `at`, the first of `stops` or the first closing bracket that is in no brackets and no string, or else the end.
///
/// `None` if a bracket or a string is left open, or closed by the wrong kind.
pub fn until(text: &[u8], mut at: usize, stops: &[u8]) -> Option<usize> {
    // Two bits for each open bracket. Those of a nest too deep for this go unchecked.
    let mut open = 0u128;
    let mut depth = 0usize;
    while let Some(&byte) = text.get(at) {
        if NOTABLE[usize::from(byte)] {
            let kind = match byte {
                b'(' | b')' => 1,
                b'[' | b']' => 2,
                _ => 3,
            };
            match byte {
                b'(' | b'[' | b'{' => (open, depth) = (open << 2 | kind, depth + 1),
                b')' | b']' | b'}' if depth == 0 => return Some(at),
                b')' | b']' | b'}' if open == 0 || open & 3 == kind => (open, depth) = (open >> 2, depth - 1),
                b')' | b']' | b'}' => return None,
                b'"' => at = past_string(text, at + 1)? - 1,
                b'/' if depth == 0 && stops.contains(&b'\n') && text.get(at + 1) == Some(&b'/') => return Some(at),
                b'/' => at = past_comment(text, at).map_or(at, |end| end - 1),
                _ if depth == 0 && stops.contains(&byte) => return Some(at),
                _ => {}
            }
        }
        at += 1;
    }
    (depth == 0).then_some(text.len())
}

/// The parts between each `separator` that is in no brackets, trimmed, and without comments in front.
pub fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut at = 0;
    let parts = std::iter::from_fn(move || {
        let rest = text.get(at..)?;
        let end = until(rest.as_bytes(), 0, &[separator]).unwrap_or(rest.len());
        at += end + 1;
        let mut part = rest[..end].trim_ascii();
        while let Some(end) = past_comment(part.as_bytes(), 0) {
            part = part[end..].trim_ascii_start();
        }
        Some(part)
    });
    parts.filter(|part| !part.is_empty())
}

/// What is inside one pair of braces.
pub fn unbraced(text: &str) -> &str {
    text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text)
}

/// The value of `key` in `{key=value key=value}`.
pub fn field<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    split(unbraced(text), b' ')
        .find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
        .map(|value| value.trim_matches('"'))
}
