//! Trims XLA's errors about a module down to their cause, and leads them to the line of the user's own file.

use tfx_hlo::{Artifact, Module};
use tfx_ir::text::elide;
use tfx_ir::{Hint, Suggestion};

use super::{Form, Source};
use crate::Error;
use crate::refusal::captures;

const LONGEST_CAUSE: usize = 400;
const LONGEST_QUOTE: usize = 60;

impl Source {
    /// For an error of XLA's parser of HLO text.
    pub(crate) fn unparsed(&self, error: &str) -> Error {
        let first = captures(r"was parsing (\d+):(\d+): error: (.*)\n(.*)", error);
        let located = first.and_then(|[line, column, cause, text]| {
            let place = self.dump.place_of(self.artifact, line.parse().ok()?)?;
            let rest = text.get(column.parse::<usize>().ok()?.saturating_sub(1)..).unwrap_or_default().trim();
            let quote = if rest.is_empty() { String::new() } else { format!(", at `{}`", elide(rest, LONGEST_QUOTE)) };
            Some(format!("XLA cannot parse {place}{quote}: {}", trimmed(cause)))
        });
        let is_damaged = matches!(&self.form, Form::Hlo(module) if !module.problems.is_empty());
        let hint = is_damaged.then(|| Hint::new("{} lists all that the text lacks", [Suggestion::Subcommand("info")]));
        Error::refused(located.unwrap_or_else(|| format!("XLA cannot parse it: {}", trimmed(error))), hint, None)
    }

    /// For an error of a plugin's compile.
    pub(crate) fn refused(&self, error: &str) -> Error {
        let cause = if self.stablehlo().is_some() { in_mlir(error) } else { trimmed(error) };
        if cause.contains("No FFI handler") {
            return Error::NoEngine(format!(
                "the engine lacks a custom call that the program's framework brings: {cause}"
            ));
        }
        let subject = self.place_of(error).unwrap_or("it".into());
        Error::refused(format!("the device's compiler refuses {subject}: {cause}"), None, None)
    }

    fn place_of(&self, error: &str) -> Option<String> {
        let line = match &self.form {
            Form::StableHlo { .. } => {
                captures(r#"(?:^|[ (])"?-"?:(\d+):\d+"#, error).and_then(|[line]| line.parse().ok())
            }
            Form::Hlo(module) => instruction_line(module, error),
        };
        let is_text =
            !matches!(self.artifact, Artifact::Proto | Artifact::OptimizedProto) && self.dump.bytecode.is_none();
        self.dump.place_of(self.artifact, line.filter(|&line| is_text && line > 0)?)
    }

    /// For bytecode that the engine does not read.
    pub(crate) fn unreadable(error: &str) -> Error {
        let message = format!(
            "the engine cannot read its StableHLO bytecode: {}. The file is damaged, or newer than the engine. If it is newer, save the module as text",
            in_mlir(error)
        );
        Error::BadInput(message.into())
    }
}

fn instruction_line(module: &Module, error: &str) -> Option<usize> {
    let [name] = captures(r"%([\w.-]+) = ", error).or_else(|| captures(r"instruction:? %?([\w.-]*\w)", error))?;
    Some(module.find(name)?.line() + 1)
}

fn trimmed(error: &str) -> String {
    elide(error.lines().next().unwrap_or_default().trim().trim_end_matches(['.', ':']), LONGEST_CAUSE).into()
}

/// MLIR's first error, less its place, which is in no file of the user's.
pub fn in_mlir(error: &str) -> String {
    trimmed(captures(r"error: (?:loc\(.*?\): )?(.*)", error).map_or(error, |[cause]| cause))
}

/// From the message of one of JAX's assertions.
pub fn broken_constraint(error: &str) -> Option<String> {
    let stated =
        captures(r"symbolic shape constraint (.*?)\. Expected", error).map(|[rule]| format!("it needs {rule}"));
    stated.or_else(|| captures(r"shapes specification\. (.*?)\. Using", error).map(|[cause]| cause.into()))
}

/// Whether the cause in a message has this word.
pub fn names(message: &str, name: &str) -> bool {
    let cause = message.split_once(": ").map_or(message, |(_, cause)| cause);
    cause.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
}
