//! Trims XLA's errors about a module down to their cause, and leads them to the line of the user's own file.

use tfx_hlo::{Artifact, Module};
use tfx_ir::text::elide;
use tfx_ir::{Hint, Suggestion};

use super::{Form, Source};
use crate::Error;
use crate::refusal::captures;

const LONGEST_CAUSE: usize = 400;
const LONGEST_QUOTE: usize = 60;

const OPTIMIZED: &str = "XLA's passes are not made for HLO that is optimized already. Open the module from before optimization, \
    which a dump with `--xla_dump_hlo_as_text` has";

impl Source {
    /// For an error of XLA's parser of HLO text.
    pub(crate) fn unparsed(&self, error: &str) -> Error {
        let first = captures(r"(?s)was parsing (\d+):(\d+): error: (.*?)\n([^\n]*)\n *\^", error);
        let located = first.and_then(|[line, column, cause, text]| {
            let (line, column) = (line.parse::<usize>().ok()?, column.parse::<usize>().ok()?);
            let (before, rest) = text.split_at_checked(column.saturating_sub(1)).unwrap_or((text, ""));
            let loose = "several instructions need a computation around them, such as `ENTRY e { … }`";
            let cause = if cause.contains("eof after parsing single instruction") { loose } else { cause };
            let earlier = before.trim().is_empty().then(|| self.line_just_read(line, cause)).flatten();
            let place = self.dump.place_of(self.artifact, earlier.unwrap_or(line))?;
            let rest = Some(rest.trim()).filter(|rest| !rest.is_empty() && earlier.is_none());
            let quote = rest.map(|rest| format!(", at `{}`", elide(rest, LONGEST_QUOTE))).unwrap_or_default();
            Some(format!("XLA cannot parse {place}{quote}: {}", trimmed(cause)))
        });
        let is_damaged = matches!(&self.form, Form::Hlo(module) if !module.problems.is_empty());
        let hint = is_damaged.then(|| Hint::new("{} lists all that the text lacks", [Suggestion::Subcommand("info")]));
        Error::refused(located.unwrap_or_else(|| format!("XLA cannot parse it: {}", trimmed(error))), hint, None)
    }

    /// XLA checks an instruction once it has read all of it, and then points at the start of the next line.
    fn line_just_read(&self, line: usize, cause: &str) -> Option<usize> {
        let Form::Hlo(module) = &self.form else { return None };
        let is_about_next = ["already exists", "one ROOT", "around them"].iter().any(|words| cause.contains(words))
            || module.problems.iter().any(|problem| problem.line == line);
        let computation = module.around_line(line.checked_sub(1)?).filter(|_| !is_about_next)?;
        computation.instructions().map(|each| each.line() + 1).filter(|&start| start < line).max()
    }

    /// For a compile that ended with no reply.
    pub(crate) fn crashed(&self, error: Error) -> Error {
        match error {
            Error::Crashed(message) if self.is_optimized() => Error::Crashed(format!("{message}. {OPTIMIZED}")),
            other => other,
        }
    }

    /// For an error of a plugin's compile.
    pub(crate) fn refused(&self, error: &str) -> Error {
        let cause = if self.stablehlo().is_some() { in_mlir(error) } else { trimmed(error) };
        if cause.contains("No FFI handler") {
            return Error::NoEngine(format!(
                "the engine lacks a custom call that the program's framework brings: {cause}"
            ));
        }
        let cause = cause.trim_start_matches("during context [hlo verifier]: ");
        let subject = self.place_of(error).unwrap_or("it".into());
        Error::refused(
            format!("the device's compiler refuses {subject}: {cause}"),
            self.is_partitioned().then(|| OPTIMIZED.into()),
            None,
        )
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
    let cause = captures(r"error: (?:loc\(.*?\): )?(.*)", error).map_or(error, |[cause]| cause);
    // JAX's assertions go on for a page.
    trimmed(cause.split(" Using the following polymorphic").next().unwrap_or(cause))
}
