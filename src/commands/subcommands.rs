//! The jobs behind tfx's subcommands.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use tfx_session::Stage;

use crate::commands::job::{Job, Order};
use crate::commands::report::{Body, Report};
use crate::commands::{export, line, stage};

/// A subcommand that is the command of the same name.
pub fn named(name: &'static str) -> Job {
    Job::new(format!("running {name}"), Order::Blocking, move |context| line::call(context, name, &[]))
}

/// Unlike `:stage`, this gives a pipe the stage's exact bytes.
pub fn ir(stage: Option<Stage>, file: Option<PathBuf>) -> Job {
    Job::new("running ir", Order::Blocking, move |context| {
        let has_hlo = Stage::tabs(&context.target()).contains(&Stage::HLO);
        let stage = stage.unwrap_or(if has_hlo { Stage::HLO } else { context.stage() });
        if let Some(file) = file.as_deref().filter(|file| *file != Path::new("-")) {
            return export::export_stage(context, stage, file);
        }
        context.choose_stage(stage);
        Ok(match stage::show(context)? {
            Report { body: Body::Text(content), json: None, .. } if !io::stdout().is_terminal() => {
                Body::Bytes(content).into()
            }
            report => report,
        })
    })
}

pub fn recompiles(function: Option<String>) -> Job {
    Job::new("running recompiles", Order::Blocking, move |context| {
        line::call(context, "recompiles", function.as_slice())
    })
}

pub fn diff(other: String, stage: Option<Stage>, split: bool, all: bool, max: Vec<String>) -> Job {
    // A file called `hlo` is no stage.
    let other = if other.parse::<Stage>().is_ok() { format!("./{other}") } else { other };
    let budgets = max.into_iter().map(|budget| format!("--max={budget}"));
    let arguments: Vec<String> =
        [other].into_iter().chain(stage.map(|stage| stage.name.into())).chain(budgets).collect();
    Job::new("running diff", Order::Blocking, move |context| {
        if split {
            line::call(context, "split", &[])?;
        }
        line::call(context, if all { "diff!" } else { "diff" }, &arguments)
    })
}
