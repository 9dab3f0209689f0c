//! Runs a command of the table on a session.

mod check;
mod clusters;
mod compile;
mod complete;
mod devices;
mod draw;
mod export;
mod find;
mod graphviz;
mod help;
mod hlo;
mod info;
mod inspect;
mod navigate;
mod run;
mod settings;
mod shapes;
mod signature;
mod table;
mod why;

use anyhow::{Result, anyhow, ensure};
use tfx_model::did_you_mean;

pub use self::compile::{bars, history_row};
pub use self::complete::{Names, complete, hint};
pub use self::draw::{DEFAULT_DEPTH, between, page as drawing_page};
pub use self::export::export_to;
pub use self::help::overview;
pub use self::inspect::inspect;
pub use self::navigate::stage_report;
pub use self::run::progress as run_progress;
pub use self::settings::inputs_line;
pub use self::shapes::explain_mismatch;
pub use self::table::COMMANDS;
use crate::report::Reply;
use crate::session::Session;
use crate::stage::Stage;

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// How its arguments are written. One that ends in `...` may be repeated.
    pub usage: &'static str,
    pub summary: &'static str,
    /// What `!` after its name does, if anything.
    pub forced: Option<&'static str>,
    needs: Needs,
    complete: fn(&Names, &str) -> Vec<String>,
    run: fn(&mut Session, &Call) -> Result<Reply>,
}

#[derive(PartialEq)]
enum Needs {
    Nothing,
    /// A TensorFlow model, and not HLO.
    Model,
    /// The nodes or instructions of the current stage, which can take a compile.
    Subject,
}

pub struct Call<'a> {
    arguments: &'a [String],
    forced: bool,
}

/// Runs a line as it is typed. A blank line or a comment gives `None`.
pub fn execute(session: &mut Session, line: &str) -> Result<Option<Reply>> {
    let words = shlex::split(line.trim().trim_start_matches(':')).ok_or_else(|| anyhow!("a quote is not closed"))?;
    words.split_first().map(|(name, arguments)| call(session, name, arguments)).transpose()
}

pub fn call(session: &mut Session, name: &str, arguments: &[String]) -> Result<Reply> {
    let command = find(name)?;
    let forced = name.ends_with('!');
    ensure!(!forced || command.forced.is_some(), "`:{}` takes no `!`", command.name);
    let takes_them = command.usage.ends_with("...") || arguments.len() <= command.usage.split_whitespace().count();
    ensure!(takes_them, "too many arguments. Write `{}`", command.synopsis());
    ensure!(
        command.needs != Needs::Model || session.dump.is_none(),
        "`:{}` is for a TensorFlow model, and {} is HLO",
        command.name,
        session.name()
    );
    if command.needs == Needs::Subject && session.stage.drawn() != Stage::Graph {
        let arguments = arguments.to_vec();
        return Ok(Reply::once(
            session,
            |session| Ok(session.module()?),
            move |session, _| (command.run)(session, &Call { arguments: &arguments, forced }),
        ));
    }
    (command.run)(session, &Call { arguments, forced })
}

fn find(name: &str) -> Result<&'static Command> {
    let name = name.trim_start_matches(':').trim_end_matches('!');
    COMMANDS.iter().find(|command| command.name == name || command.aliases.contains(&name)).ok_or_else(|| {
        let advice = match did_you_mean(name, COMMANDS.iter().map(|command| command.name)) {
            _ if name.parse::<Stage>().is_ok() => format!("Did you mean `:stage {name}`?"),
            advice if advice.ends_with('?') => advice.replacen('`', "`:", 1),
            _ => "`:help` lists the commands.".into(),
        };
        anyhow!("there is no command `:{name}`. {advice}")
    })
}

impl Command {
    pub fn synopsis(&self) -> String {
        format!(":{} {}", self.name, self.usage).trim_end().into()
    }
}

impl Call<'_> {
    fn first(&self) -> Option<&str> {
        self.arguments.first().map(String::as_str)
    }
}
