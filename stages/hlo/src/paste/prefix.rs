//! What stands before each line of a module: a log's time and source, a quote's `>`, or a line number.

use itertools::Itertools;

/// The words of one line's prefix. Those of another line differ only in their numbers.
pub struct Prefix<'t>(Vec<&'t str>);

impl<'t> Prefix<'t> {
    /// As much of `before` as the next lines have too. A logger can mark each line, or only the first of a message.
    pub fn shared<'l>(before: &'t str, following: impl Iterator<Item = &'l str>) -> Self {
        let mut words = before.split_whitespace().collect_vec();
        for line in following.filter(|line| !line.trim().is_empty()).take(2).enumerate() {
            let (shared, _) = Self::matched(&words, line.1);
            // A fragment of two lines has no third.
            if line.0 == 0 || shared > 0 {
                words.truncate(shared);
            }
        }
        Self(words)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With the space that follows it. Zero for a line that does not have it.
    pub fn length_in(&self, line: &str) -> usize {
        match Self::matched(&self.0, line) {
            (words @ 1.., rest) if words == self.0.len() => {
                line.len() - rest.strip_prefix([' ', '\t']).unwrap_or(rest).len()
            }
            _ => 0,
        }
    }

    /// How many of the words begin the line, and what follows them.
    fn matched<'l>(words: &[&str], mut line: &'l str) -> (usize, &'l str) {
        for (index, word) in words.iter().enumerate() {
            let Some(rest) = past_word(word, line.trim_start()) else { return (index, line) };
            line = rest;
        }
        (words.len(), line)
    }
}

fn past_word<'l>(mut word: &str, mut line: &'l str) -> Option<&'l str> {
    let is_digit = |c: char| c.is_ascii_digit();
    while let Some(c) = word.chars().next() {
        (word, line) = match is_digit(c) {
            true => (word.trim_start_matches(is_digit), line.strip_prefix(is_digit)?.trim_start_matches(is_digit)),
            false => (&word[c.len_utf8()..], line.strip_prefix(c)?),
        };
        // The `E` of pytest is not the start of `ENTRY`.
        if word.is_empty() && c.is_alphanumeric() && line.starts_with(|next: char| !next.is_whitespace()) {
            return None;
        }
    }
    Some(line)
}
