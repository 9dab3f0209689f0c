//! What the Python hook notes about one process, as one line of JSON for each event.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tfx_hlo::Call;
use tfx_model::SMALL_FILE_BYTES;

pub const EVENTS: &str = "events.jsonl";

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    Compile(Compile),
    Trace(Trace),
    /// The user's own Python files that the process has imported.
    Files {
        files: Vec<PathBuf>,
    },
}

/// JAX has compiled a function.
#[derive(Deserialize)]
pub struct Compile {
    /// Such as `jit(step)`.
    pub name: String,
    pub compile_micros: u64,
    pub trace_micros: Option<u64>,
    pub explanation: Option<String>,
    defined_at: Option<String>,
    pub call: Option<Call>,
}

/// TensorFlow has traced a function that XLA is to compile, once or for several shapes.
#[derive(Deserialize)]
pub struct Trace {
    pub number: u64,
    pub trace_micros: Option<u64>,
    pub defined_at: Option<String>,
    pub call: Call,
}

/// A line that is cut short, or that is of a later kind, is passed over. One that is far too long ends the file.
pub fn read(process_folder: &Path) -> Vec<Event> {
    let path = process_folder.join(EVENTS);
    let Some(Ok(file)) = path.is_file().then(|| File::open(path)) else { return Vec::new() };
    let mut file = BufReader::new(file);
    let lines = std::iter::from_fn(|| {
        let mut line = Vec::new();
        let length = file.by_ref().take(SMALL_FILE_BYTES).read_until(b'\n', &mut line).ok()?;
        (1..SMALL_FILE_BYTES).contains(&(length as u64)).then_some(line)
    });
    lines.filter_map(|line| serde_json::from_slice(&line).ok()).collect()
}

/// What JAX's name for a function and XLA's name for its module have in common.
pub fn common_name(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

impl Compile {
    /// Such as `project/train.py:12`.
    pub fn defined_at(&self) -> Option<String> {
        let explained = || Some(self.explanation.as_ref()?.split_once(" defined at ")?.1.lines().next()?.into());
        self.defined_at.clone().or_else(explained)
    }
}
