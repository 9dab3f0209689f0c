//! `tfx record`: runs the user's command on tfx's own terminal and streams, and keeps what it compiles.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tfx_ir::text::count;
use tfx_record::{Ending, Extras, Program, Recorder, Recording};

use crate::console::print;
use crate::signals;

const DEFAULT_FOLDER: &str = "tfx-recording";

/// How often the dump is looked at, to copy the files that new modules name.
const POLL: Duration = Duration::from_millis(500);

/// A look is followed by a rest of this many times its length, so that a large dump takes little from the program.
const RESTS: u32 = 100;

/// Ends tfx with the program's status. The program has spoken for itself.
#[derive(Debug, thiserror::Error)]
#[error("the program failed with status {0}")]
pub struct Failed(pub u8);

pub fn run(words: &[OsString], folder: Option<PathBuf>, extras: Extras) -> Result<()> {
    let program = Program::new(words, extras)?;
    let folder = folder.unwrap_or_else(unused_name);
    let shown = folder.display().to_string();
    ensure!(is_free(&folder), "{shown} is not empty. Name a new folder, so that nothing is lost");
    let mut recorder = Recorder::start(&program, &folder).with_context(|| shown.clone())?;
    program.caveat().inspect(|caveat| print::note(caveat));
    let child = signals::start_sharing_signals(&mut recorder.command(&program))
        .with_context(|| format!("cannot start `{}`", program.short_name()))?;
    let status = wait(child, &mut recorder)?;
    recorder.finish(status, false).with_context(|| format!("cannot write {shown}"))?;
    print::note(&match recorder.module_count() {
        0 if recorder.process_count() > 0 => format!(
            "tfx: the command has left its work running in the background. {shown} will get the modules, but not the \
             source files. Let the command wait for its work"
        ),
        0 => format!("tfx: the program compiled nothing. {}", Recording::IF_EMPTY),
        modules => {
            let typed = shlex::try_quote(&shown).unwrap_or_default();
            format!(
                "tfx: recorded {}. Open {} with `tfx explore {typed}`",
                count(modules, "module"),
                if modules == 1 { "it" } else { "them" }
            )
        }
    });
    if extras.profile && recorder.module_count() > 0 && !recorder.recording().has_traces() {
        print::note(
            "tfx: the program left no trace, so there are no times. It has to run JAX or TensorFlow in Python, and not \
             be killed",
        );
    }
    if status == 0 { Ok(()) } else { Err(Failed(status as u8).into()) }
}

fn is_free(folder: &Path) -> bool {
    !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

fn unused_name() -> PathBuf {
    let names =
        (1..).map(|number| if number == 1 { DEFAULT_FOLDER.into() } else { format!("{DEFAULT_FOLDER}-{number}") });
    names.map(PathBuf::from).find(|name| is_free(name)).unwrap_or_default()
}

fn wait(mut child: Child, recorder: &mut Recorder) -> Result<i32> {
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));
    let mut pause = POLL;
    loop {
        match ended.recv_timeout(pause) {
            Err(RecvTimeoutError::Timeout) => {
                let started = Instant::now();
                // A fault that lasts is reported at the end, and is no reason to leave the program alone now.
                let _ = recorder.catch_up();
                pause = POLL.max(started.elapsed() * RESTS);
            }
            exit => return Ok(Ending::status_of(exit??)),
        }
    }
}
