//! Runs the user's own program, and keeps what XLA compiles for it.
//!
//! A [`Recorder`] sets up one run, which leaves a folder that is read as a [`Recording`]. [`Live`] runs a program on a
//! terminal of its own, as often as the user asks.

mod environment;
mod events;
mod live;
mod manifest;
mod output;
mod processes;
mod recorder;
mod recording;
mod run;
mod traces;

pub use live::Live;
pub use manifest::Ending;
pub use output::Output;
pub use recorder::{Program, Recorder};
pub use recording::Recording;
pub use run::Run;

/// What a recording holds besides each module's HLO.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    /// The HLO after each of XLA's passes.
    pub passes: bool,
    /// A trace of the run, with the time of each instruction.
    pub profile: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is no program that can be run. Name its interpreter too, as in `-- python {0}`")]
    NotExecutable(String),
    #[error("there is no program `{0}`. Check its name, and that its environment is active")]
    NoProgram(String),
    #[error("cannot start `{0}`: {1}")]
    Start(String, String),
    #[error("cannot write the recording: {0}")]
    Write(#[from] std::io::Error),
    #[error("{0}")]
    Flags(String),
}
