//! A private folder. It is locked while in use, so that what a killed tfx left can be told apart.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "tfx-scratch-";
const LOCK: &str = "lock";

/// A younger one may be about to be locked.
const SETTLED: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Scratch {
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn within(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::with_prefix_in(PREFIX, parent)?;
        let lock = File::create(folder.path().join(LOCK))?;
        // Where a file system has no locks, nothing is cleared either.
        let _ = lock.try_lock();
        Ok(Self { _lock: lock, folder })
    }

    pub fn dump(&self) -> PathBuf {
        self.folder.path().join("dump")
    }

    pub fn graphs(&self) -> PathBuf {
        self.folder.path().join("graphs")
    }

    pub fn clear_abandoned(parent: &Path) {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
            let is_held = File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err());
            if age > Some(SETTLED) && !is_held {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}
