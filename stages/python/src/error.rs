//! Why a script gave no result.

use std::io;

use tfx_ir::{Diagnostic, Kind};
use tfx_model::ReadError;

/// Each reads as the rest of a sentence that begins with the user's file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NoPython(String),
    /// The script has a reason, and a next step.
    #[error("{0}")]
    Refused(String),
    #[error("cannot be opened: {python} {what}. `--python` names another Python")]
    Failed { python: String, what: String },
    #[error("cannot be handed to Python: {0}")]
    Read(#[from] ReadError),
    #[error("cannot be handed to Python: {0}")]
    Io(#[from] io::Error),
    #[error("was not opened")]
    Cancelled,
}

impl Error {
    pub fn about(self, file: impl std::fmt::Display) -> Diagnostic {
        let kind = match self {
            Self::Cancelled => return Diagnostic::cancelled(),
            Self::Refused(_) => Kind::BadInput,
            Self::NoPython(_) | Self::Failed { .. } | Self::Read(_) | Self::Io(_) => Kind::Failure,
        };
        Diagnostic::new(kind, format!("{file} {self}"))
    }

    /// `subject` is what the script was to make, such as "the gradient of `f`".
    pub(crate) fn in_making(self, subject: &str) -> Diagnostic {
        match self {
            Self::Failed { python, what } => {
                let message = format!("{subject} cannot be made: {python} {what}. `--python` names another Python");
                Diagnostic::new(Kind::Failure, message)
            }
            other => other.about(subject),
        }
    }
}
