//! The user's flags for XLA and for TensorFlow, as those would read them.

use std::path::Path;
use std::{env, io};

use regex_lite::Regex;
use tfx_model::read_small_file;

use crate::error::Error;

/// These move, rename, pack or leave out the files that tfx reads.
const HIDES_THE_DUMP: [&str; 8] = [
    "--xla_dump_to",
    "--xla_dump_hlo_to_subfolder",
    "--xla_dump_include_timestamp",
    "--xla_dump_compress_protos",
    "--xla_dump_max_hlo_modules",
    "--xla_dump_hlo_module_re",
    "--xla_dump_hlo_pipeline_re",
    "--xla_dump_hlo_as_url",
];

/// TensorFlow's own cache of executables. A hit there leaves no dump, and a worker stops its calls with it.
const PERSISTENT_CACHE: &str = "tf_xla_persistent_cache";

#[derive(Clone, Debug, Default)]
pub struct Flags(Vec<String>);

/// Like XLA, this lets the end of the text close a quote. An open one would swallow the flags that tfx adds.
fn words(text: &str) -> Vec<String> {
    let Ok(word) = Regex::new(r#"(?s)([\w-]+)=(?:"((?:\\.|[^"])*)"?|'([^']*)'?)|\S+"#) else { return Vec::new() };
    let words = word.captures_iter(text).map(|word| match (word.get(2), word.get(3)) {
        (Some(escaped), _) => {
            let backslashes = escaped.as_str().chars().rev().take_while(|&c| c == '\\').count();
            format!("{}=\"{}{}\"", &word[1], escaped.as_str(), "\\".repeat(backslashes % 2))
        }
        (_, Some(literal)) => format!("{}='{}'", &word[1], literal.as_str()),
        _ => word[0].into(),
    });
    words.collect()
}

/// A path as the value of a flag. Between double quotes, XLA takes the character after a backslash as it is.
pub fn quoted_path(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

/// The first word that is no flag. XLA would ignore it, and all that follows it.
pub fn stray_word(flags: &str) -> Option<String> {
    words(flags).into_iter().find(|word| !word.starts_with('-'))
}

/// A value that does not start as a flag names a file of flags.
fn read_variable(name: &str) -> Result<String, Error> {
    let value = env::var(name).unwrap_or_default();
    if value.trim().is_empty() || value.trim_start().starts_with('-') {
        return Ok(value);
    }
    read_small_file(&value).map(|bytes| String::from_utf8_lossy(&bytes).into()).map_err(|error| {
        let cause = if error.kind() == io::ErrorKind::FileTooLarge { error } else { error.kind().into() };
        Error::BadInput(
            format!("{name} is `{value}`, which is no flag and no file of flags ({cause}). Start each flag with `--`")
                .into(),
        )
    })
}

/// XLA itself would end at such a value.
pub fn check_environment() -> Result<(), Error> {
    read_variable("XLA_FLAGS").and(read_variable("TF_XLA_FLAGS")).map(drop)
}

/// The user's `TF_XLA_FLAGS`, as far as a worker may have them.
pub fn for_tensorflow() -> String {
    Flags::parse(&read_variable("TF_XLA_FLAGS").unwrap_or_default()).for_a_worker().text()
}

impl Flags {
    /// Like XLA, this stops at the first word that is no flag.
    pub fn parse(text: &str) -> Self {
        Self(words(text).into_iter().take_while(|word| word.starts_with('-')).collect())
    }

    /// Those of `XLA_FLAGS`.
    pub fn from_environment() -> Self {
        Self::parse(&read_variable("XLA_FLAGS").unwrap_or_default())
    }

    /// The value of each use of a flag, without its quotes.
    pub fn values<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a str> {
        let values = self.0.iter().filter_map(move |flag| flag.strip_prefix(name)?.strip_prefix('='));
        values.map(|value| value.trim_matches(['"', '\'']))
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|flag| !names.contains(&flag.split('=').next().unwrap_or_default()));
        self
    }

    /// For a worker, whose dump tfx must find, and whose calls must not run.
    pub fn for_a_worker(mut self) -> Self {
        self.0.retain(|flag| !flag.trim_start_matches('-').starts_with(PERSISTENT_CACHE));
        self.without(&HIDES_THE_DUMP)
    }

    pub fn each(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn text(&self) -> String {
        self.0.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_split_as_xla_splits_them() {
        let flags = Flags::parse(
            " --xla_dump_to=\"a \\\" b\"\r\n--x='1 --xla_dump_to=2' --xla_dump_compress_protos --y=3 stray --z",
        );
        assert_eq!(flags.values("--x").collect::<Vec<_>>(), ["1 --xla_dump_to=2"]);
        assert_eq!(flags.for_a_worker().text(), "--x='1 --xla_dump_to=2' --y=3");
    }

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
            assert_eq!(Flags::parse(text).for_a_worker().text(), expected);
        }
    }
}
