//! One of tfx's Python scripts, and a call of it.

use std::path::PathBuf;

use itertools::Itertools;
use tfx_model::Source;

/// Its name and its text.
pub type Module = (&'static str, &'static str);

pub struct Script {
    /// In groups, which scripts can share. The first module has a function `run(output, **arguments)`, whose result is JSON.
    pub modules: &'static [&'static [Module]],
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

impl Need {
    pub const TENSORFLOW: Self = Self { package: "tensorflow", oldest: &[2, 16] };
}

impl Script {
    pub(crate) fn all_modules(&self) -> impl Iterator<Item = &'static Module> {
        self.modules.iter().copied().flatten()
    }

    /// The arguments for `pip install`.
    pub(crate) fn requirements(&self) -> String {
        self.needs.iter().map(|need| format!("'{}>={}'", need.package, need.oldest.iter().format("."))).join(" ")
    }
}
