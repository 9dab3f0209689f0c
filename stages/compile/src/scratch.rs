//! A private folder. It is locked while in use, so that what a killed tfx left can be told apart.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use tempfile::TempDir;

const PREFIX: &str = "tfx-scratch-";
const LOCK: &str = "lock";

/// A younger folder that has no lock may be about to get one.
const SETTLED: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Scratch {
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn within(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::with_prefix_in(PREFIX, parent)?;
        let unnamed = folder.path().join("locking");
        let lock = File::create(&unnamed)?;
        // Where a file system has no locks, nothing is cleared either.
        let _ = lock.try_lock();
        // It gets its name only once it is held, so a lock that is free has been abandoned.
        fs::rename(unnamed, folder.path().join(LOCK))?;
        Ok(Self { _lock: lock, folder })
    }

    /// For when there is no cache to work in.
    pub fn temporary() -> io::Result<Self> {
        Self::clear_abandoned(&env::temp_dir());
        Self::within(&env::temp_dir())
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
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
            let lock = File::open(entry.path().join(LOCK));
            if lock.map_or(age > Some(SETTLED), |lock| lock.try_lock_shared().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}
