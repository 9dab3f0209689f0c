//! The `tfx` binary: reads the command line, and starts a front end.

use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tfx::cli::{Cli, Command, TargetOptions};
use tfx::commands::fit::{FitOptions, cut_first_run_short};
use tfx::commands::job::Job;
use tfx::commands::subcommands::{self, named};
use tfx::commands::tflite::convert;
use tfx::console::driver::{Console, Finding};
use tfx::console::{print, repl, script};
use tfx::signals::{self, Signalled};
use tfx::startup::{Startup, Subject};
use tfx::tui::main_loop;
use tfx::{allocator, engines, manual, preferences, record};
use tfx_ir::{Diagnostic, Kind};
use tfx_record::Extras;
use tfx_session::{Origin, RunMode};

fn main() -> ExitCode {
    allocator::configure();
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
    if let Some(record::Failed(status)) = error.downcast_ref() {
        return ExitCode::from(*status);
    }
    if error.is::<Finding>() {
        return ExitCode::from(1);
    }
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    print::error(&format!("{error:#}"));
    let is_finding = error.downcast_ref::<Diagnostic>().is_some_and(|error| error.kind == Kind::Finding);
    ExitCode::from(if is_finding { 1 } else { 2 })
}

fn run(command: Command) -> Result<()> {
    if !matches!(command, Command::Completions { .. } | Command::Man) {
        preferences::load()?;
    }
    match command {
        Command::Explore { target, repl, watch, commands, passes, profile, program } => {
            let subject = Subject::of(target.path.as_deref(), &program, Extras { passes, profile })?;
            explore(&target, subject, repl, watch, &commands)
        }
        Command::Record { output_folder, passes, profile, program } => {
            record::run(&program, output_folder, Extras { passes, profile })
        }
        Command::Source { target } => once(&target, named("source")),
        Command::Info { target } => once(&target, named("info")),
        Command::Shapes { target } => once(&target, named("shapes")),
        Command::Check { target } => once(&target, named("check")),
        Command::Clusters { target } => once(&target, named("clusters")),
        Command::Compile { target } => once(&target, named("compile")),
        Command::Profile { target } => once(&target, named("profile")),
        Command::Advise { target } => once(&target, named("advise")),
        Command::Run { target } => once(&target, named("run")),
        Command::Recompiles { target, function } => once(&target, subcommands::recompiles(function)),
        Command::Ir { target, stage, output_file } => once(&target, subcommands::ir(stage, output_file)),
        Command::Diff { target, other, stage, split, all, max } => {
            once(&target, subcommands::diff(other, stage, split, all, max))
        }
        Command::Fit { target, options } => fit(&target, options),
        Command::Bisect { target, options } => once(&target, options.job()),
        Command::Tune { target, options } => once(&target, options.job()),
        Command::Extract { target, options } => once(&target, options.job()),
        Command::Convert { mut target, output_file } => {
            target.quantize.get_or_insert_default();
            once(&target, convert::job(output_file))
        }
        Command::Engine { action } => engines::run(&action),
        Command::Completions { shell } => Ok(manual::completions(shell)?),
        Command::Man => Ok(manual::page()?),
    }
}

fn once(target: &TargetOptions, job: Job) -> Result<()> {
    let startup = start(target, Subject::of(target.path.as_deref(), &[], Extras::default())?, RunMode::OneShot, false)?;
    finish(&startup, job)
}

fn fit(target: &TargetOptions, options: FitOptions) -> Result<()> {
    let Some(program) = options.first_program()? else { return once(target, options.job()) };
    let startup = start(target, Subject::Program(program), RunMode::OneShot, false)?;
    cut_first_run_short(&startup.origin, target.function.clone());
    let outcome = finish(&startup, options.clone().job());
    drop(startup);
    options.latest_run.close();
    outcome
}

fn finish(startup: &Startup, job: Job) -> Result<()> {
    let mut console = open(startup)?;
    console.run(job)?;
    console.verdict()
}

fn explore(target: &TargetOptions, subject: Subject, wants_repl: bool, watch: bool, lines: &[String]) -> Result<()> {
    let model_is_piped = matches!(subject, Subject::Origin(Origin::Stdin));
    let typed = io::stdin().is_terminal();
    let interactive = lines.is_empty()
        && (typed && wants_repl || io::stdout().is_terminal() && (typed || model_is_piped && !wants_repl));
    let startup = start(target, subject, if interactive { RunMode::Interactive } else { RunMode::Script }, watch)?;
    if interactive && !wants_repl {
        return main_loop::run(&startup);
    }
    let mut console = open(&startup)?;
    match lines {
        _ if interactive => return repl::run(&mut console),
        [] if typed || model_is_piped => console.run(named("info"))?,
        [] => script::run_piped(&mut console)?,
        _ => script::run(&mut console, lines)?,
    }
    console.verdict()
}

fn start(target: &TargetOptions, subject: Subject, mode: RunMode, watch: bool) -> Result<Startup> {
    let startup = Startup::new(target, subject, mode, watch)?;
    signals::forward(&startup.events, mode != RunMode::Interactive)?;
    Ok(startup)
}

/// The process ends sooner than a large model could be freed.
fn open(startup: &Startup) -> Result<ManuallyDrop<Console<'_>>> {
    Console::open(startup).map(ManuallyDrop::new)
}
