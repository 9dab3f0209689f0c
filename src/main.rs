//! The `tfx` binary: reads the command line, and hands a session to a front end.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tfx::cli::{Cli, Command, Target};
use tfx::console::{self, Console, Finding};
use tfx::session::{Opened, Style};
use tfx::signals::Signalled;
use tfx::stage::Stage;
use tfx::{engines, manual, preferences, tui};

fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(worker) = tfx::cli::Worker::from_arguments() {
        return ExitCode::from(
            tfx_engine::serve(&worker.library, worker.plugin, &worker.op_libraries).map_or(2, |()| 0),
        );
    }
    let Err(error) = run(Cli::parse().command) else { return ExitCode::SUCCESS };
    if let Some(Signalled(signal)) = error.downcast_ref() {
        return ExitCode::from(128 + *signal as u8);
    }
    if error.is::<Finding>() {
        return ExitCode::from(1);
    }
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    console::print_error(&format!("{error:#}"));
    let is_finding = matches!(error.downcast_ref(), Some(tfx_compile::Error::Refused { .. }));
    ExitCode::from(if is_finding { 1 } else { 2 })
}

fn run(command: Command) -> Result<()> {
    if !matches!(command, Command::Completions { .. } | Command::Man) {
        preferences::load()?;
    }
    let once = |target: &Target| open(target, Style::OneShot);
    match command {
        Command::Explore { target, repl, watch, commands } => explore(&target, repl, watch, &commands),
        Command::Info { target } => once(&target)?.call("info", &[]),
        Command::Shapes { target } => once(&target)?.call("shapes", &[]),
        Command::Check { target } => once(&target)?.call("check", &[]),
        Command::Clusters { target } => once(&target)?.call("clusters", &[]),
        Command::Compile { target } => once(&target)?.call("compile", &[]),
        Command::Run { target } => once(&target)?.call("run", &[]),
        Command::Ir { target, stage, output_file } => once(&target)?.ir(stage, output_file.as_deref()),
        Command::Diff { target, other, stage, split } => {
            let mut console = once(&target)?;
            let session = &mut console.session;
            (session.stage, session.is_stage_chosen) = (stage.unwrap_or(session.stage), stage.is_some());
            split.then(|| console.set("split", &[])).transpose()?;
            // A file called `hlo` is no stage.
            console.call("diff", &[if other.parse::<Stage>().is_ok() { format!("./{other}") } else { other }])
        }
        Command::Engine { action } => engines::run(&action),
        Command::Completions { shell } => Ok(manual::completions(shell)?),
        Command::Man => Ok(manual::page()?),
    }
}

fn explore(target: &Target, repl: bool, watch: bool, script: &[String]) -> Result<()> {
    let model_is_piped = target.path == Path::new("-");
    let typed = io::stdin().is_terminal();
    let interactive =
        script.is_empty() && (typed && repl || io::stdout().is_terminal() && (typed || model_is_piped && !repl));
    if watch && std::fs::read_dir(&target.path).is_ok_and(|mut entries| entries.next().is_none()) {
        eprintln!("Waiting for a first module in {}", target.path.display());
        while Opened::read(&target.path, &target.open_options()).is_err() {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }
    let mut console = open(target, if interactive { Style::Interactive } else { Style::Script })?;
    console.session.set_watching(watch)?;
    match script {
        _ if interactive && !repl => tui::run(console.session, &console.events),
        _ if interactive => console.repl(),
        [] if typed || model_is_piped => console.call("info", &[]),
        [] => console.piped_script(),
        _ => console.script(script),
    }
}

fn open(target: &Target, style: Style) -> Result<Console> {
    let console = Console::open(target, style)?;
    tfx::signals::forward(&console.events, style != Style::Interactive)?;
    Ok(console)
}
