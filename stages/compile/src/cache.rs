//! Finished compiles on disk, each a dump folder named by its key. Any of them may go at any time.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::{Hash, Hasher};
use itertools::Itertools;

use crate::scratch::Scratch;

const ENTRIES: &str = "compiles";

/// In each entry, the hash of its other files.
const CHECKSUM: &str = "checksum";

#[derive(Clone, Debug)]
pub struct Cache {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

impl Cache {
    fn entries(&self) -> PathBuf {
        self.folder.join(ENTRIES)
    }

    /// A private folder on the cache's file system, from which a dump can be renamed in.
    pub fn scratch(&self) -> io::Result<Scratch> {
        fs::create_dir_all(self.entries())?;
        Scratch::within(&self.entries())
    }

    /// What `read` makes of the entry's folder, which is marked as used. One that is damaged, or that it rejects,
    /// makes room for a new one.
    pub fn find<T>(&self, key: &Hash, read: impl FnOnce(&Path) -> Option<T>) -> Option<T> {
        let folder = self.entries().join(key.to_string());
        let _ = File::open(&folder).ok()?.set_modified(SystemTime::now());
        let is_whole = checksum(&folder)
            .ok()
            .is_some_and(|sum| fs::read(folder.join(CHECKSUM)).is_ok_and(|kept| kept == sum.as_bytes()));
        let found = is_whole.then(|| read(&folder)).flatten();
        if found.is_none() {
            self.discard(&folder);
        }
        found
    }

    pub fn insert(&self, key: &Hash, dump: &Path) -> io::Result<PathBuf> {
        let folder = self.entries().join(key.to_string());
        // Fails with the cause, where a rename from another file system would hide it.
        self.scratch()?;
        fs::write(dump.join(CHECKSUM), checksum(dump)?.as_bytes())?;
        match fs::rename(dump, &folder) {
            // Another tfx has just made the same compile, and may be reading it.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => fs::remove_dir_all(dump)?,
            outcome => outcome?,
        }
        self.trim(&folder);
        Ok(folder)
    }

    /// For an entry of one file, which can be made again if this fails.
    pub(crate) fn insert_file(&self, key: &Hash, name: &str, bytes: &[u8]) {
        let _ = self.scratch().and_then(|scratch| {
            fs::create_dir(scratch.dump())?;
            fs::write(scratch.dump().join(name), bytes)?;
            self.insert(key, &scratch.dump())
        });
    }

    /// Replaces a file beside the entries, in which a long search leaves what it has found so far.
    pub fn keep_report(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let scratch = self.scratch()?;
        let draft = scratch.dump().with_file_name(name);
        fs::write(&draft, bytes)?;
        fs::rename(draft, self.folder.join(name))
    }

    pub(crate) fn remove(&self, key: &Hash) {
        self.discard(&self.entries().join(key.to_string()));
    }

    /// Renames first, so that no reader finds half an entry.
    fn discard(&self, entry: &Path) {
        if let Ok(scratch) = self.scratch() {
            let _ = fs::rename(entry, scratch.dump());
        }
    }

    /// Drops the least recently used entries until the rest fit. `newest` stays, whatever its size.
    fn trim(&self, newest: &Path) {
        Scratch::clear_abandoned(&self.entries());
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.entries()).into_iter().flatten().flatten() {
            let Ok(used) = entry.metadata().and_then(|metadata| metadata.modified()) else { continue };
            let name = entry.file_name().to_string_lossy().into_owned();
            if Hash::from_hex(&name).is_ok() && entry.path() != newest {
                entries.push((used, entry.path()));
            }
        }
        entries.sort();
        let mut total = size(newest);
        for (_, entry) in entries.iter().rev() {
            total += size(entry);
            if total > self.max_bytes {
                self.discard(entry);
            }
        }
    }
}

fn checksum(folder: &Path) -> io::Result<Hash> {
    let paths: Vec<PathBuf> = fs::read_dir(folder)?.map_ok(|entry| entry.path()).try_collect()?;
    let mut whole = Hasher::new();
    for path in paths.into_iter().filter(|path| !path.ends_with(CHECKSUM)).sorted() {
        let own =
            if path.is_dir() { checksum(&path)? } else { Hasher::new().update_reader(File::open(&path)?)?.finalize() };
        whole.update(path.file_name().unwrap_or_default().as_encoded_bytes()).update(own.as_bytes());
    }
    Ok(whole.finalize())
}

fn size(entry: &Path) -> u64 {
    fs::read_dir(entry)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|file| file.metadata().ok())
        .map(|metadata| metadata.len())
        .sum()
}
