//! Runs a script in one Python, from a private folder, until it answers or is cancelled.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use tfx_compile::platform;

use crate::{Call, Error};

pub const RUNNER: &str = include_str!("../scripts/runner.py");

/// How often a cancel and a new step are looked for.
const TICK: Duration = Duration::from_millis(15);

/// Variables that begin so would choose another backend, write dumps, or change what is traced.
const DROPPED: [&str; 5] = ["KERAS_", "TF_", "XLA_", "JAX_", "PYTHONSAFEPATH"];

/// The task that waits for a script.
#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    pub cancelled: &'a AtomicBool,
    /// Gets each step, such as `importing TensorFlow`.
    pub report: &'a dyn Fn(&str),
}

impl Watcher<'_> {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// In each, `files` are those whose change could change the answer.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Done {
        value: Value,
        files: Vec<PathBuf>,
    },
    /// Each lack is such as `no keras`, or a version that is too old.
    Unsuitable {
        lacks: Vec<String>,
        files: Vec<PathBuf>,
    },
    Refused(String),
    Failed(String),
}

/// Puts the script and its request into `folder`. The script is to write into `output`.
pub fn prepare(folder: &Path, output: &Path, call: &Call) -> Result<(), Error> {
    for (name, text) in call.script.all_modules().chain(&[("runner", RUNNER)]) {
        fs::write(folder.join(name).with_extension("py"), text)?;
    }
    let request = json!({
        "script": call.script.all_modules().next().map(|(name, _)| name),
        "needs": call.script.needs.iter().map(|need| (need.package, need.oldest)).collect_vec(),
        "output": output.strip_prefix(folder).unwrap_or(output).to_string_lossy(),
        "arguments": call.arguments,
    });
    fs::write(folder.join("request.json"), request.to_string())?;
    Ok(fs::create_dir(output)?)
}

pub fn run(program: &Path, folder: &Path, watcher: Watcher) -> Result<Answer, Error> {
    let folder = &std::path::absolute(folder)?;
    let [answer, step, log] = ["answer.json", "step", "log"].map(|name| folder.join(name));
    let unusable = |why: String| Answer::Unsuitable { lacks: vec![why], files: vec![program.into()] };
    let _ = fs::remove_file(&answer);
    let output = File::create(&log)?;
    // The script ends by itself once its standard input closes, so it cannot outlive tfx.
    let started = command(program, folder).stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).spawn();
    let mut child = match started {
        Ok(child) => child,
        Err(error) => return Ok(unusable(format!("failed to start: {error}"))),
    };
    let mut reported = String::new();
    let status = loop {
        match watcher.check().and_then(|()| Ok(child.try_wait()?)) {
            Ok(Some(status)) => break status,
            Ok(None) => thread::sleep(TICK),
            Err(error) => {
                stop(&mut child);
                return Err(error);
            }
        }
        if let Some(words) = fs::read_to_string(&step).ok().filter(|words| !words.is_empty() && *words != reported) {
            (watcher.report)(&words);
            reported = words;
        }
    };
    if let Some(answer) = fs::read(answer).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
        return Ok(answer);
    }
    let Ok(step) = fs::read_to_string(step) else { return Ok(unusable("failed to start as Python 3".into())) };
    let how = match platform::was_killed(status) {
        true => "was killed, perhaps for lack of memory,".into(),
        false => format!("crashed ({status})"),
    };
    Err(Error::Failed { python: program.display().to_string(), what: format!("{how} while {step}") })
}

/// The script gets a moment to remove its folder, since tfx may be about to exit.
fn stop(child: &mut Child) {
    const MOMENT: Duration = Duration::from_millis(200);
    drop(child.stdin.take());
    thread::sleep(MOMENT);
    platform::kill_group(child);
}

/// The variables that choose a Python and its packages.
pub fn search_variables() -> Vec<(OsString, OsString)> {
    let chooses = |name: &str| ["PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYENV_VERSION"].contains(&name);
    env::vars_os().filter(|(name, _)| name.to_str().is_some_and(chooses)).sorted().collect()
}

fn command(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if DROPPED.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    // Ctrl-c at the terminal is for tfx alone. With -B, nothing is written into the user's environment.
    platform::in_own_group(&mut command)
        .args(["-B", "-c", "import runner; runner.main()"])
        .current_dir(folder)
        .envs([("KERAS_HOME", folder), ("TMPDIR", folder)])
        .envs([("KERAS_BACKEND", "tensorflow"), ("CUDA_VISIBLE_DEVICES", "-1")]);
    command
}
