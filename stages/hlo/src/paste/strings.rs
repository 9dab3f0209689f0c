//! Strings of Python, JSON and C++, in which a module's lines end with the two characters `\n`.

use std::str::Chars;

/// Whether what starts at `at` goes on past a `\n` that is in none of its own strings.
pub fn is_escaped(line: &str, at: usize) -> bool {
    // A fragment's first instruction can follow the line that opens its computation.
    if line[..at].trim_end().ends_with("\\n") {
        return true;
    }
    let mut is_in_string = false;
    let mut bytes = line[at..].bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' if bytes.by_ref().find(|&next| next != b'\\') == Some(b'n') && !is_in_string => return true,
            _ => {}
        }
    }
    false
}

/// The strings that begin on the first line of `text`, and the length of the whole lines that they take.
///
/// If none of them holds the offset `at`, the line is a string without quotes.
pub fn decode(text: &str, at: usize) -> (Vec<String>, usize) {
    let mut strings = Vec::new();
    let mut chars = text.chars();
    let offset = |chars: &Chars| text.len() - chars.as_str().len();
    let mut is_held = false;
    // Letters in a row. One can be the `b` of `b'…'`, and more come before an apostrophe.
    let mut letters = 0;
    while let Some(c) = chars.next().filter(|&c| c != '\n') {
        let start = offset(&chars);
        if start > at && !is_held {
            let line = text.split_inclusive('\n').next().unwrap_or(text);
            return (vec![unescape(&mut line.chars(), '\n')], line.len());
        }
        if c == '"' || c == '\'' && letters < 2 {
            let mut string = unescape(&mut chars, c);
            // A notebook, pprint and C++ write a string for each line.
            while let Some(next) = continuation(chars.as_str(), c).filter(|_| offset(&chars) > at) {
                chars = next.chars();
                string += &unescape(&mut chars, c);
            }
            is_held |= offset(&chars) > at;
            strings.push(string);
        }
        letters = if c.is_alphabetic() { letters + 1 } else { 0 };
    }
    (strings, offset(&chars))
}

/// What follows the opening quote, if a string begins the next line and nothing but a comma ends this one.
fn continuation(rest: &str, quote: char) -> Option<&str> {
    rest.trim_start_matches([',', '+', ' ']).strip_prefix('\n')?.trim_start_matches([' ', '\t']).strip_prefix(quote)
}

/// Reads up to the closing quote, or to the end of the line.
fn unescape(chars: &mut Chars, quote: char) -> String {
    let mut string = String::new();
    while !chars.as_str().starts_with('\n')
        && let Some(c) = chars.next().filter(|&c| c != quote)
    {
        if c != '\\' {
            string.push(c);
            continue;
        }
        match chars.next() {
            Some('n') => string.push('\n'),
            Some('t') => string.push('\t'),
            Some('r' | '\n') | None => {}
            Some(kind @ ('x' | 'u')) => {
                let digits: String = chars.take(if kind == 'x' { 2 } else { 4 }).collect();
                let code = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
                string.push(code.unwrap_or(char::REPLACEMENT_CHARACTER));
            }
            Some(c @ ('\\' | '"' | '\'' | '/')) => string.push(c),
            Some(c) => string.extend(['\\', c]),
        }
    }
    string
}
