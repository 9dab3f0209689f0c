//! `recording.json`, which tells what was run, and holds what would be lost when the folder is copied.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};
use tfx_ir::text::duration;
use tfx_model::read_small_file;

pub const MANIFEST: &str = "recording.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    pub command: Vec<String>,
    /// `None` while the program runs, or if tfx itself was killed.
    pub ending: Option<Ending>,
    /// By the path that the HLO names.
    pub sources: BTreeMap<String, SourceCopy>,
    /// From the times of each module's files, by the path of its first file within the recording.
    pub estimated_micros: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceCopy {
    /// Within the folder of sources.
    pub file: String,
    /// It was saved after the program started, so the program may have read another version.
    pub was_edited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// As a shell gives it, so a signal is 128 and its number.
    pub status: i32,
    /// Whether the user stopped it from tfx.
    pub was_stopped: bool,
    pub micros: u64,
}

impl Manifest {
    pub fn new(command: Vec<String>) -> Self {
        Self { version: VERSION, command, ..Self::default() }
    }

    /// The error is the rest of a sentence that begins with the folder.
    pub fn read(folder: &Path) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes = read_small_file(folder.join(MANIFEST))
            .map_err(|error| format!("has a {MANIFEST} that cannot be read: {error}"))?;
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
        let damaged =
            |error| format!("has a damaged {MANIFEST}: {error}. Each of its `process_` folders still opens as a dump");
        match serde_json::from_slice(bytes).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_slice(bytes).map_err(damaged),
            Versioned { version } => Err(format!("is a recording of version {version}. It needs a later tfx")),
        }
    }

    /// A reader sees the old file or the new one, and never a part.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        file.persist(folder.join(MANIFEST)).map(drop).map_err(Into::into)
    }
}

impl Ending {
    pub fn status_of(exit: ExitStatus) -> i32 {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&exit) {
            return 128 + signal;
        }
        exit.code().unwrap_or(1)
    }

    pub fn has_failed(self) -> bool {
        self.status != 0 && !self.was_stopped
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let took = duration(self.micros);
        match self.status {
            _ if self.was_stopped => write!(f, "was stopped after {took}"),
            0 => write!(f, "ended after {took}"),
            status => write!(f, "failed with status {status} after {took}"),
        }
    }
}
