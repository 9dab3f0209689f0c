//! The user's `TF_XLA_FLAGS`, as far as a worker may have them.

use std::{env, fs};

use itertools::Itertools;
use regex_lite::Regex;

/// TensorFlow's own cache of executables. A hit there leaves no dump, and a worker stops its calls with it.
const PERSISTENT_CACHE: &str = "tf_xla_persistent_cache";

/// In a form to which more flags can be added.
pub fn of_user() -> String {
    let setting = env::var("TF_XLA_FLAGS").unwrap_or_default();
    // What does not start as a flag names a file of flags.
    let is_file = !setting.trim_start().starts_with('-');
    allowed(&if is_file { fs::read_to_string(&setting).unwrap_or_default() } else { setting })
}

/// TensorFlow reads up to the first word that is no flag, and lets the end of the text close a quote.
fn allowed(text: &str) -> String {
    let Ok(word) = Regex::new(r#"(?s)([\w-]+)=(?:"((?:\\.|[^"])*)"?|'([^']*)'?)|\S+"#) else { return String::new() };
    let words = word.captures_iter(text).map(|word| match (word.get(2), word.get(3)) {
        (Some(escaped), _) => {
            let backslashes = escaped.as_str().chars().rev().take_while(|&c| c == '\\').count();
            format!("{}=\"{}{}\"", &word[1], escaped.as_str(), "\\".repeat(backslashes % 2))
        }
        (_, Some(literal)) => format!("{}='{}'", &word[1], literal.as_str()),
        _ => word[0].into(),
    });
    let flags = words.take_while(|word| word.starts_with('-'));
    flags.filter(|flag| !flag.trim_start_matches('-').starts_with(PERSISTENT_CACHE)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_left_that_could_undo_or_swallow_a_later_flag() {
        for (text, expected) in [
            ("  --a=1\n--b ", "--a=1 --b"),
            ("--tf_xla_persistent_cache_read_only --a", "--a"),
            (r#"--tf_xla_persistent_cache_directory="x \" --y" --a"#, "--a"),
            ("--a='x y'--tf_xla_persistent_cache_read_only=true", "--a='x y'"),
            ("--a stray --b", "--a"),
            ("--a='open", "--a='open'"),
            (r#"--a="open\"#, r#"--a="open\\""#),
        ] {
            assert_eq!(allowed(text), expected);
        }
    }
}
