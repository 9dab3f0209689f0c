//! Numbers and names as plain text.

use std::borrow::Cow;

use bytesize::ByteSize;
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

/// Stands between the two sides of a diff.
pub const DIFF_DIVIDER: &str = " │ ";

/// Stands between the figures of a line of source and its code.
pub const SOURCE_DIVIDER: &str = " │ ";

/// Escapes control characters, so that text from a file cannot steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() })
        .collect::<String>()
        .into()
}

pub fn duration(micros: u64) -> String {
    match micros {
        0 => "0 ms".into(),
        1..1_000 => format!("{micros} µs"),
        1_000..9_950 => format!("{:.1} ms", micros as f64 / 1e3),
        9_950..999_500 => format!("{:.0} ms", micros as f64 / 1e3),
        _ => format!("{:.2} s", micros as f64 / 1e6),
    }
}

/// Such as `1.5 MB`.
pub fn size(bytes: u64) -> String {
    format!("{}{}", if_overflowed(bytes, "over "), ByteSize(bytes).display().si())
}

/// A count stops at the greatest number, and so may really be any greater one.
fn if_overflowed(count: u64, mark: &str) -> &str {
    if count == u64::MAX { mark } else { "" }
}

/// Such as `1 node` or `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `7.45 G`.
pub fn magnitude(count: u64) -> String {
    let power = (count.max(1).ilog10() / 3).min(6);
    if power == 0 {
        count.to_string()
    } else {
        let (value, unit) = (count as f64 / 1000f64.powi(power as i32), &"kMGTPE"[power as usize - 1..][..1]);
        format!("{}{value:.2} {unit}", if_overflowed(count, "over "))
    }
}

/// In five columns at most, such as `371 M` or `6.9 k`.
pub fn short_magnitude(count: u64) -> String {
    let (mut value, mut power) = (count as f64, 0);
    while value >= 999.5 {
        (value, power) = (value / 1000.0, power + 1);
    }
    let decimals = usize::from(power > 0 && value < 9.95);
    format!("{}{value:.decimals$} {}", if_overflowed(count, ">"), ["", "k", "M", "G", "T", "P", "E"][power])
}

/// In six columns at most, such as `2.1 ms`.
pub fn short_time(nanos: u64) -> String {
    let (mut value, mut unit) = (nanos as f64, 0);
    while value >= 999.5 && unit < 3 {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = usize::from(unit > 0 && value < 9.95);
    format!("{value:.decimals$} {}", ["ns", "µs", "ms", "s"][unit])
}

/// Such as `44 MB`.
pub fn short_size(bytes: u64) -> String {
    short_magnitude(bytes) + "B"
}

/// Cuts the middle out of `text` if it is too wide, since names differ most at their two ends.
pub fn elide(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let (start, _) = text.unicode_truncate(width / 2);
    let (end, _) = text.unicode_truncate_start(width.saturating_sub(1) / 2);
    format!("{start}…{end}").into()
}

/// Cuts the end off code that is too wide, since that is known by how it begins.
pub fn beginning(code: &str, width: usize) -> String {
    match code.unicode_truncate(width) {
        (whole, _) if whole.len() == code.len() => whole.into(),
        _ => format!("{}…", code.unicode_truncate(width.saturating_sub(1)).0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}é"), r"a\u{1b}[2J\n\u{9b}é");
    }

    #[test]
    fn durations_keep_three_digits() {
        assert_eq!(
            [999, 1_440, 9_960, 999_499, 999_500].map(duration),
            ["999 µs", "1.4 ms", "10 ms", "999 ms", "1.00 s"]
        );
    }

    #[test]
    fn short_figures_round_into_the_next_unit() {
        assert_eq!(
            [12, 6_930, 9_960, 999_600, u64::MAX - 1, u64::MAX].map(short_size),
            ["12 B", "6.9 kB", "10 kB", "1.0 MB", "18 EB", ">18 EB"]
        );
    }

    #[test]
    fn text_is_fitted_by_its_width_on_screen() {
        assert_eq!(elide("__inference_call_123", 9), "__in…_123");
        assert_eq!(elide("模型模型模型", 7), "模…型");
    }
}
