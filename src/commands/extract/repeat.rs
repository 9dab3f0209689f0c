//! The commands that repeat an extract's run, and the page that explains its folder.

use itertools::Itertools;
use tfx_hlo::Extract;

use super::origin::Origin;

pub const PORTABLE: &str = "module.hlo";
pub const EXACT: &str = "optimized.hlo";
pub const SCRIPT: &str = "repeat.sh";

const NO_PASSES: &str = "--xla_disable_all_hlo_passes=true";

/// Each command is for a shell in the folder.
pub struct Repeat {
    /// Else it only compiles.
    pub runs: bool,
    pub command: String,
    pub exact_command: Option<String>,
    has_inputs: bool,
}

pub fn input_file(number: usize) -> String {
    format!("inputs/{number}.npy")
}

pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map(String::from).unwrap_or_default()
}

impl Repeat {
    pub fn new(origin: &Origin, extract: &Extract, has_inputs: bool, has_exact: bool) -> Self {
        let runs = has_inputs && origin.card.is_none() && !extract.is_collective;
        let command = |file: &str, flags: &str| {
            let flags = Some(flags.trim()).filter(|flags| !flags.is_empty());
            let flags = flags.map(|flags| format!(" --xla-flags={}", quoted(flags))).unwrap_or_default();
            if !runs {
                return format!(
                    "tfx compile {file} --device {}{flags}",
                    quoted(origin.card.as_deref().unwrap_or("cpu"))
                );
            }
            let values =
                (0..extract.parameters.len()).map(|number| format!(" --value {number}=@{}", input_file(number)));
            format!("tfx run {file}{}{flags}", values.format(""))
        };
        let exact_command = has_exact.then(|| command(EXACT, &format!("{} {NO_PASSES}", origin.flags)));
        Self { runs, command: command(PORTABLE, &origin.flags), exact_command, has_inputs }
    }

    pub fn script(&self) -> String {
        format!("#!/bin/sh\ncd \"$(dirname \"$0\")\" || exit 2\nexec {} \"$@\"\n", self.command)
    }

    pub fn readme(&self, origin: &Origin, extract: &Extract, notes: &[String]) -> String {
        let facts = origin.facts.iter().map(|(label, fact)| format!("- {label}: {fact}\n")).join("");
        let mut text = format!(
            "# One instruction of an XLA program\n\n{facts}\n## To repeat it\n\n\
             `{PORTABLE}` has no fusions and no layouts, so XLA optimizes it afresh. `sh {SCRIPT}` does this:\n\n    {}\n",
            self.command
        );
        if let Some(command) = &self.exact_command {
            text += &format!(
                "\n`{EXACT}` has the fusions and layouts that XLA chose. It is for the same device and a like version of \
                 XLA, with the passes off:\n\n    {command}\n"
            );
        }
        if self.has_inputs && !extract.parameters.is_empty() {
            text += "\n## Inputs\n\nThey are seeded random values, and not the program's own. Floats lie in 0 to 1, and \
                     integers are 0 or 1.\n\n";
            let rows = extract.parameters.iter().enumerate();
            text.extend(
                rows.map(|(number, each)| format!("- `{}`: `{}`, {}\n", input_file(number), each.name, each.shape)),
            );
        }
        if !notes.is_empty() {
            text += "\n## Notes\n\n";
            text.extend(notes.iter().map(|note| format!("- Note: {note}.\n")));
        }
        text
    }
}
