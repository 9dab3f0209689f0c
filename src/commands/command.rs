//! A row of the command table, and one call of it.

use anyhow::{Result, anyhow, bail};
use clap::Arg;
use clap::error::ErrorKind;
use itertools::Itertools;
use tfx_model::did_you_mean;
use tfx_session::{Stage, SubgraphRef};

use crate::commands::context::Context;
use crate::commands::job::Order;
use crate::commands::report::Report;

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub arguments: &'static [Argument],
    pub summary: &'static str,
    /// What `!` after its name does, if anything.
    pub forced: Option<&'static str>,
    pub order: Order,
    /// Whether the terminal UI keeps its page in the stage pane. Such a command changes nothing, and runs no program.
    pub is_view: bool,
    /// Whether it writes a file for the user, so that quitting is to wait for it.
    pub writes: bool,
    /// What the word that is being typed could become.
    pub complete: fn(&Context, &str) -> Vec<String>,
    pub run: fn(&mut Context, &Call) -> Result<Report>,
    pub on_tflite: OnTflite,
}

/// What a command does for TensorFlow Lite: for such a file, or while the stage `tflite` of a function is shown.
#[derive(Clone, Copy)]
pub enum OnTflite {
    Same,
    Own(fn(&mut Context, &Call, &SubgraphRef) -> Result<Report>),
    /// It is about XLA or TensorFlow's graph, so it refuses a file.
    Nothing,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Required(&'static str),
    Optional(&'static str),
    OneOrMore(&'static str),
    AnyNumber(&'static str),
}

pub struct Call<'a> {
    /// The name of the command, in full.
    pub name: &'static str,
    /// There are as many as its row allows.
    pub arguments: &'a [String],
    pub forced: bool,
    /// The whole table, for the command that explains it.
    pub commands: &'static [Command],
}

impl Command {
    pub fn find(commands: &'static [Self], name: &str) -> Result<&'static Self> {
        let name = name.trim_start_matches(':').trim_end_matches('!');
        commands.iter().find(|command| command.name == name || command.aliases.contains(&name)).ok_or_else(|| {
            let advice = match did_you_mean(name, commands.iter().map(|command| command.name)) {
                _ if name.parse::<Stage>().is_ok() => format!("Did you mean `:stage {name}`?"),
                advice if advice.ends_with('?') => advice.replacen('`', "`:", 1),
                _ => "`:help` lists the commands.".into(),
            };
            anyhow!("there is no command `:{name}`. {advice}")
        })
    }

    /// Such as `NAME [FUNCTION] [STAGE]`.
    pub fn usage(&self) -> String {
        let written = |argument: &Argument| match argument {
            Argument::Required(name) => (*name).into(),
            Argument::Optional(name) => format!("[{name}]"),
            Argument::OneOrMore(name) => format!("{name}..."),
            Argument::AnyNumber(name) => format!("[{name}]..."),
        };
        self.arguments.iter().map(written).join(" ")
    }

    pub fn synopsis(&self) -> String {
        format!(":{} {}", self.name, self.usage()).trim_end().into()
    }

    pub fn check_arguments(&self, arguments: &[String]) -> Result<()> {
        let expected = self.arguments.iter().map(|argument| match *argument {
            Argument::Required(name) => Arg::new(name).required(true),
            Argument::Optional(name) => Arg::new(name),
            Argument::OneOrMore(name) => Arg::new(name).required(true).num_args(1..),
            Argument::AnyNumber(name) => Arg::new(name).num_args(0..),
        });
        let parser = clap::Command::new(self.name).no_binary_name(true).disable_help_flag(true).args(expected);
        // After `--`, a word such as `--xla_dump_to=x` is an argument too.
        let words = ["--"].into_iter().chain(arguments.iter().map(String::as_str));
        match parser.try_get_matches_from(words).map_err(|error| error.kind()) {
            Ok(_) => Ok(()),
            Err(ErrorKind::MissingRequiredArgument) => bail!("an argument is missing. Write `{}`", self.synopsis()),
            Err(_) => bail!("too many arguments. Write `{}`", self.synopsis()),
        }
    }
}

impl Call<'_> {
    pub fn get(&self, index: usize) -> Option<&str> {
        self.arguments.get(index).map(String::as_str)
    }

    /// What `on` or `off` asks for. With neither, it is the opposite of what holds now.
    pub fn switch(&self, is_on: bool) -> Result<bool> {
        match self.get(0) {
            None => Ok(!is_on),
            Some("on") => Ok(true),
            Some("off") => Ok(false),
            Some(other) => bail!("`:{}` takes `on` or `off`, not `{other}`", self.name),
        }
    }

    /// The first argument, of a command that requires one.
    pub fn required(&self) -> &str {
        self.get(0).unwrap_or_default()
    }
}
