//! A command line as it is typed: running it, completing it, and hinting at its rest.

use anyhow::{Context as _, Result, bail, ensure};
use tfx_session::{Handle, Stage, Store, subgraph_of};
use tfx_views::Link;

use crate::commands::command::{Call, Command, OnTflite};
use crate::commands::context::{Context, Output, State};
use crate::commands::job::Job;
use crate::commands::report::{Body, Report};
use crate::commands::table::COMMANDS;

/// What the last word of a line could become.
#[derive(Clone, Default)]
pub struct Completions {
    /// Where that word starts.
    pub start: usize,
    pub candidates: Vec<String>,
}

/// Text to show faintly after a line.
pub struct Hint {
    pub text: String,
    /// Whether it completes the line, and is not only the form of the arguments.
    pub is_acceptable: bool,
}

/// A blank line or a comment gives `None`.
pub fn parse(line: &str) -> Result<Option<Job>> {
    let words = shlex::split(line.trim().trim_start_matches(':')).context("a quote is not closed")?;
    words.split_first().map(|(name, arguments)| job(name, arguments.into())).transpose()
}

pub fn job(name: &str, arguments: Vec<String>) -> Result<Job> {
    let (command, name) = (Command::find(COMMANDS, name)?, name.to_owned());
    let job = Job::new(format!("running :{}", command.name), command.order, move |context| {
        if command.is_view && context.output == Output::Screen && !name.ends_with('!') {
            command.check_arguments(&arguments)?;
            return Ok(Body::View(Link { command: command.name, arguments: arguments.clone() }).into());
        }
        call(context, &name, &arguments)
    });
    Ok(Job { writes: command.writes, ..job })
}

/// Runs a command within the current task.
pub fn call(context: &mut Context, name: &str, arguments: &[String]) -> Result<Report> {
    let command = Command::find(COMMANDS, name)?;
    let forced = name.ends_with('!');
    ensure!(!forced || command.forced.is_some(), "`:{}` takes no `!`", command.name);
    command.check_arguments(arguments)?;
    let (call, target) = (&Call { name: command.name, arguments, forced, commands: COMMANDS }, context.target());
    match (command.on_tflite, target.subgraph()) {
        (OnTflite::Own(run), Some(subgraph)) => run(context, call, subgraph),
        (OnTflite::Own(run), None) if context.stage().base_stage() == Stage::TFLITE => {
            let converted = subgraph_of(context.task, &target)?;
            run(context, call, &converted.ok_or_else(|| Stage::TFLITE.missing_from(&target))?)
        }
        (OnTflite::Nothing, Some(_)) => bail!(
            "`:{}` is not for a TensorFlow Lite model. Open the model that {} was converted from",
            command.name,
            context.choices.opened.name
        ),
        _ => (command.run)(context, call),
    }
}

/// It is a task, since a graph can have a million names.
pub fn complete(store: &Store, state: State, line: &str) -> Handle<Completions> {
    let line = line.to_owned();
    store.spawn("completing", move |task| Ok(completions(&Context::detached(task, state, Output::Text), &line)))
}

fn completions(context: &Context, line: &str) -> Completions {
    let command_start = line.len() - line.trim_start().trim_start_matches(':').len();
    let start = line.rfind(' ').map_or(0, |space| space + 1).max(command_start);
    let typed = &line[start..];
    let all = match line[command_start..start].split_whitespace().next() {
        None => COMMANDS.iter().map(|command| command.name.into()).collect(),
        Some(name) => {
            Command::find(COMMANDS, name).map(|command| (command.complete)(context, typed)).unwrap_or_default()
        }
    };
    let fitting =
        all.into_iter().filter(|candidate| candidate.contains(typed) && !candidate.contains(char::is_control));
    let (prefixed, others): (Vec<_>, Vec<_>) = fitting.partition(|candidate| candidate.starts_with(typed));
    Completions { start, candidates: if prefixed.is_empty() { others } else { prefixed } }
}

pub fn hint(line: &str, completions: &Completions) -> Option<Hint> {
    match completions.candidates.as_slice() {
        _ if line.ends_with(' ') => {
            Some(Hint { text: Command::find(COMMANDS, line.trim()).ok()?.usage(), is_acceptable: false })
        }
        [only] => Some(Hint { text: only.strip_prefix(line.get(completions.start..)?)?.into(), is_acceptable: true }),
        _ => None,
    }
}
