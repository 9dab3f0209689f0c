//! What went wrong, and what to do about it.

use std::fmt;

/// A message for the user, with the next step kept apart so that each front end can word it in its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<Hint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Something is wrong with the user's program. Asking again gives the same answer.
    Finding,
    /// Something is wrong with what the user typed or opened.
    BadInput,
    /// tfx could not do the job, and a second try may succeed.
    Failure,
    /// The open file has been rewritten, and must be read again first.
    FileChanged,
    Cancelled,
}

/// A sentence of advice that names things to type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hint {
    template: String,
    suggestions: Vec<Suggestion>,
}

/// Something to type, which has one form on the command line and another inside a session.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Suggestion {
    /// An option's name and its argument: `--dim batch=8`, or `:dim batch=8`.
    Option(&'static str, String),
    /// A subcommand's name: `tfx check`, or `:check`.
    Subcommand(&'static str),
    /// Options that go together. As flags, they can be pasted at once.
    All(Vec<Suggestion>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wording {
    /// For the command line.
    Flags,
    /// For the terminal UI and the REPL.
    Commands,
}

impl Diagnostic {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn cancelled() -> Self {
        Self::new(Kind::Cancelled, "it was cancelled")
    }

    pub fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub fn worded(&self, wording: Wording) -> String {
        match &self.hint {
            Some(hint) => format!("{}. {}", self.message, hint.worded(wording)),
            None => self.message.clone(),
        }
    }
}

impl Hint {
    /// Each `{}` in the template stands for the next suggestion, so names from a file belong in those, not in it.
    pub fn new(template: impl Into<String>, suggestions: impl IntoIterator<Item = Suggestion>) -> Self {
        Self { template: template.into(), suggestions: suggestions.into_iter().collect() }
    }

    pub fn worded(&self, wording: Wording) -> String {
        let mut parts = self.template.splitn(self.suggestions.len() + 1, "{}");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for (suggestion, part) in self.suggestions.iter().zip(parts) {
            text += &suggestion.worded(wording);
            text += part;
        }
        text
    }
}

impl Suggestion {
    /// An empty argument names the option alone.
    pub fn option(name: &'static str, argument: impl Into<String>) -> Self {
        Self::Option(name, argument.into())
    }

    pub fn worded(&self, wording: Wording) -> String {
        self.typed(wording).iter().map(|line| format!("`{}`", line.trim_end())).collect::<Vec<_>>().join(" and ")
    }

    /// Flags share a line, while each command has its own.
    fn typed(&self, wording: Wording) -> Vec<String> {
        let line = match (self, wording) {
            (Self::Option(name, argument), Wording::Flags) => format!("--{name} {argument}"),
            (Self::Option(name, argument), Wording::Commands) => format!(":{name} {argument}"),
            (Self::All(each), _) => {
                let lines: Vec<String> = each.iter().flat_map(|option| option.typed(wording)).collect();
                return if wording == Wording::Flags { vec![lines.join(" ")] } else { lines };
            }
            (Self::Subcommand(name), Wording::Flags) => format!("tfx {name}"),
            (Self::Subcommand(name), Wording::Commands) => format!(":{name}"),
        };
        vec![line]
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        Self::new(text, [])
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self::new(Kind::BadInput, message)
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Self {
        Self::new(Kind::BadInput, message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.worded(Wording::Flags))
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_suggestions_are_reworded() {
        let hint =
            Hint::new("Type {}, or see {}", [Suggestion::option("value", "{}=8"), Suggestion::Subcommand("check")]);
        let diagnostic = Diagnostic::from("there is no node `--input`").with_hint(hint);
        assert_eq!(diagnostic.to_string(), "there is no node `--input`. Type `--value {}=8`, or see `tfx check`");
        assert_eq!(
            diagnostic.worded(Wording::Commands),
            "there is no node `--input`. Type `:value {}=8`, or see `:check`"
        );
    }
}
