//! `tfx completions` and `tfx man`, both made from the tables that tfx itself runs on.

use std::io::{self, Write};

use clap::builder::PossibleValuesParser;
use clap::{Arg, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use itertools::Itertools;
use tfx_compile::Device;
use tfx_compile::engine::PACKAGES;
use tfx_session::Stage;

use crate::cli::{Cli, EXIT_STATUS};
use crate::commands::table::COMMANDS;
use crate::tui::keymap::KEYMAP;

const FILES: [(&str, &str); 4] = [
    ("~/.config/tfx/settings.toml", "Sets theme, device, engine and cache_size. TFX_SETTINGS moves it"),
    ("~/.cache/tfx", "Finished compiles, which can be deleted at any time. TFX_CACHE_DIR moves them"),
    ("~/.local/share/tfx/engines", "The engines that tfx installed. TFX_ENGINE_DIR moves them"),
    ("~/.local/state/tfx/history", "The commands that were typed"),
];

const ENVIRONMENT: [(&str, &str); 4] = [
    ("TFX_ENGINE, TFX_CACHE_SIZE", "Stand for --engine and --cache-size"),
    ("VIRTUAL_ENV, CONDA_PREFIX", "Where an engine is looked for"),
    ("XLA_FLAGS, TF_XLA_FLAGS", "Are passed on to the engine"),
    ("NO_COLOR", "Turns colour off"),
];

pub fn completions(shell: Shell) -> io::Result<()> {
    // The generator panics if its pipe closes.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut with_choices(Cli::command()), "tfx", &mut script);
    io::stdout().write_all(&script)
}

/// These values have parsers of their own, which clap cannot list.
fn with_choices(command: clap::Command) -> clap::Command {
    command.mut_subcommands(with_choices).mut_args(|argument| {
        let choices: Vec<&str> = match argument.get_id().as_str() {
            "stage" => Stage::all().map(|stage| stage.name).collect(),
            "device" => Device::names().collect(),
            "kind" => PACKAGES.map(|package| package.name).into(),
            _ => return argument,
        };
        argument.value_parser(PossibleValuesParser::new(choices))
    })
}

/// One page, since most subcommands share their options.
pub fn page() -> io::Result<()> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let (man, mut out, mut roff) = (Man::new(cli.clone()), io::stdout().lock(), Roff::new());
    man.render_title(&mut out)?;
    man.render_name_section(&mut out)?;
    roff.control("SH", ["SYNOPSIS"]).text([bold("tfx"), roman(" SUBCOMMAND [OPTIONS] [PATH]...")]);

    let shared = cli.find_subcommand("info").into_iter().flat_map(arguments).collect_vec();
    roff.control("SH", ["SUBCOMMANDS"]);
    for command in cli.get_subcommands() {
        let leaves = if command.has_subcommands() { command.get_subcommands().collect() } else { vec![command] };
        for leaf in leaves {
            let name = [command.get_name(), leaf.get_name()].into_iter().dedup().join(" ");
            entry(&mut roff, &format!("tfx {name}"), &leaf.get_about().unwrap_or_default().to_string());
            roff.control("RS", []);
            let own = arguments(leaf).filter(|argument| command.has_subcommands() || !shared.contains(argument));
            for (term, meaning) in own {
                entry(&mut roff, &term, &meaning);
            }
            roff.control("RE", []);
        }
    }
    section(&mut roff, "OPTIONS", shared);
    section(&mut roff, "COMMANDS", COMMANDS.iter().map(|command| (command.synopsis(), command.summary)));
    section(&mut roff, "STAGES", Stage::all().map(|stage| (stage.name, stage.summary)));
    section(&mut roff, "KEYS", KEYMAP.iter().map(|binding| (binding.key_names().join(", "), binding.help)));
    section(&mut roff, "ENVIRONMENT", ENVIRONMENT);
    section(&mut roff, "FILES", FILES);
    roff.control("SH", ["EXIT STATUS"]).text([roman(EXIT_STATUS.trim_start_matches("Exit status: "))]);
    roff.control("SH", ["LICENCE"]).text([roman(include_str!("../NOTICE").trim())]);
    roff.to_writer(&mut out)
}

fn arguments(command: &clap::Command) -> impl Iterator<Item = (String, String)> {
    let described = |argument: &Arg| {
        let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
        (format!("{short}{argument}"), argument.get_help().unwrap_or_default().to_string())
    };
    command.get_arguments().filter(|argument| argument.get_id() != "help").map(described)
}

fn section(roff: &mut Roff, title: &str, entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
    roff.control("SH", [title]);
    for (term, meaning) in entries {
        entry(roff, term.as_ref(), meaning.as_ref());
    }
}

fn entry(roff: &mut Roff, term: &str, meaning: &str) {
    roff.control("TP", []).text([bold(term)]).text([roman(meaning)]);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `UPDATE_DOCS=1 cargo test reference` rewrites the file.
    #[test]
    fn the_reference_is_current() {
        let code = |text: &str| format!("`{}`", text.replace('|', "\\|"));
        let mut text =
            String::from("# Commands, stages and keys\n\n<!-- Generated: UPDATE_DOCS=1 cargo test reference -->\n\n");
        text += "The TUI, the REPL and scripts take the same commands. The `:` may be left out, and words are quoted as in a shell.\n\n";
        text += "| Command | Short | What it does | With `!` it |\n|---|---|---|---|\n";
        for command in COMMANDS {
            let aliases = command.aliases.iter().map(|alias| code(&format!(":{alias}"))).join(" ");
            text += &format!(
                "| {} | {aliases} | {} | {} |\n",
                code(&command.synopsis()),
                command.summary,
                command.forced.unwrap_or("")
            );
        }
        text += "\n| Stage | What it shows |\n|---|---|\n";
        text.extend(Stage::all().map(|stage| format!("| `{stage}` | {} |\n", stage.summary)));
        text += "\n| Key in the TUI | What it does |\n|---|---|\n";
        text.extend(KEYMAP.iter().map(|binding| {
            format!("| {} | {} |\n", binding.key_names().map(|key| code(&key)).join(" "), binding.help)
        }));

        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == text,
            "docs/reference.md is stale: UPDATE_DOCS=1 cargo test reference"
        );
    }
}
