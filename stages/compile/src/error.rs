//! Why a compile gave no result.

use std::io;
use std::time::Duration;

use tfx_ir::{Diagnostic, Hint, Kind, Suggestion};
use tfx_model::ReadError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// TensorFlow or XLA will not compile the function. Unlike the others, this is a finding.
    #[error("{diagnostic}")]
    Refused { diagnostic: Diagnostic, node: Option<String> },
    #[error("{0}")]
    BadInput(Diagnostic),
    #[error("{0}")]
    NoEngine(String),
    #[error("{0}")]
    Crashed(String),
    #[error("the compile was stopped after {0:?}. Allow more with `--timeout SECS`")]
    TimedOut(Duration),
    #[error("the compile was cancelled")]
    Cancelled,
    #[error("the model's file has changed since it was opened")]
    ModelChanged,
    #[error("{0}")]
    Io(String),
}

impl Error {
    /// For the worker's error about a C++ function that it cannot have.
    pub(crate) fn no_export(purpose: &str, error: &str) -> Self {
        Self::NoEngine(format!(
            "for {purpose}, {error}. Run `tfx engine install`, and name that engine with `--engine`"
        ))
    }

    pub(crate) fn failed_run(error: &str) -> Self {
        Self::BadInput(format!("the run failed on these inputs: {}", crate::refusal::cause(error)).into())
    }

    pub(crate) fn refused(message: String, hint: Option<Hint>, node: Option<&str>) -> Self {
        Self::Refused { diagnostic: Diagnostic { kind: Kind::Finding, message, hint }, node: node.map(String::from) }
    }

    pub(crate) fn no_results(function: &str) -> Self {
        let hint = Hint::new("Name one with {}", [Suggestion::option("output", "NODE")]);
        let message = format!("`{function}` has no results: the file names none, and no node seems to compute one");
        Self::BadInput(Diagnostic::from(message).with_hint(hint))
    }

    /// For `map_err`: says what could not be done.
    pub(crate) fn io(action: impl std::fmt::Display) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io(format!("cannot {action}: {error}"))
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused { diagnostic, .. } => Self { kind: Kind::Finding, ..diagnostic },
            Error::BadInput(diagnostic) => Self { kind: Kind::BadInput, ..diagnostic },
            Error::Cancelled => Self::new(Kind::Cancelled, error.to_string()),
            Error::ModelChanged => Self::new(Kind::FileChanged, error.to_string()),
            Error::NoEngine(_) | Error::Crashed(_) | Error::TimedOut(_) | Error::Io(_) => {
                Self::new(Kind::Failure, error.to_string())
            }
        }
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Changed => Self::ModelChanged,
            _ => Self::Io(error.to_string()),
        }
    }
}
