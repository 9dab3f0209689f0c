//! The user's XLA flags, as XLA itself would read them.

use std::sync::LazyLock;
use std::{env, fs};

use regex_lite::Regex;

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

/// A flag has a value in quotes, or else it ends at a space.
static FLAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*(-[\w-]*=(?:"(?:\\.|[^"\\])*"|'[^']*')|-\S*)"#).expect("a test uses the pattern")
});

#[derive(Clone, Debug, Default)]
pub struct Flags(Vec<String>);

impl Flags {
    /// Like XLA, this stops at the first word that is no flag.
    pub fn parse(mut text: &str) -> Self {
        let mut flags = Vec::new();
        while let Some(found) = FLAG.find(text) {
            let flag = found.as_str().trim_start();
            // An open quote would swallow the flags that tfx puts after it.
            let value = flag.split_once('=').map_or("", |(_, value)| value);
            let open = value.chars().next().filter(|&quote| "\"'".contains(quote) && !value[1..].ends_with(quote));
            flags.push(flag.chars().chain(open).collect());
            text = &text[found.end()..];
        }
        Self(flags)
    }

    /// XLA takes a value of `XLA_FLAGS` that does not start with a flag as the name of a file of flags.
    pub fn from_environment() -> Self {
        let value = env::var("XLA_FLAGS").unwrap_or_default();
        if value.trim_start().starts_with('-') {
            return Self::parse(&value);
        }
        Self::parse(&fs::read_to_string(value).unwrap_or_default())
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

    /// For a worker, whose dump tfx must find.
    pub fn for_a_worker(self) -> Self {
        self.without(&HIDES_THE_DUMP)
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
        assert_eq!(Flags::parse("--x='open").text(), "--x='open'");
    }
}
