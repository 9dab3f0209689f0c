//! One of tfx's Python scripts, and a call of it.

use std::path::PathBuf;

use itertools::Itertools;
use tfx_model::Source;

pub struct Script {
    /// Modules, by name and text. The first has a function `run(output, **arguments)`, whose result is JSON.
    pub modules: &'static [(&'static str, &'static str)],
    pub needs: &'static [Need],
    /// Why Python is needed, as the rest of a sentence that begins with the user's file.
    pub reason: &'static str,
}

/// A package that a script imports.
pub struct Need {
    pub package: &'static str,
    pub oldest: &'static [u32],
}

/// All that a result depends on, apart from the Python and the code that it loads.
pub struct Call<'a> {
    pub script: &'a Script,
    pub arguments: serde_json::Value,
    /// Copied into the private folder, under these names.
    pub files: &'a [(&'a str, &'a Source)],
    /// The user's Python files, which the script reads where they are.
    pub sources: &'a [PathBuf],
}

impl Script {
    /// The arguments for `pip install`.
    pub(crate) fn requirements(&self) -> String {
        self.needs.iter().map(|need| format!("'{}>={}'", need.package, need.oldest.iter().format("."))).join(" ")
    }
}
