//! The file behind a model, kept open for the tensors that stay in it.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use positioned_io::ReadAt;
use tfx_proto::MAX_MESSAGE_BYTES;

use crate::{OpenError, ReadError, foreign};

const SAVED_MODEL_FILES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    pub file: File,
    pub length: u64,
    pub stamp: Stamp,
}

/// Tells one version of a file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    /// That of the file which opening `path` would read now, or of all the files in a folder that holds no model.
    pub fn at(path: &Path) -> Option<Self> {
        let Ok(file) = locate(path) else {
            let stamps = fs::read_dir(path)
                .ok()?
                .flatten()
                .filter_map(|entry| entry.metadata().ok())
                .map(|metadata| Self::of(&metadata));
            return stamps.reduce(|a, b| Self {
                inode: a.inode ^ b.inode,
                length: a.length.wrapping_add(b.length),
                modified: a.modified.max(b.modified),
            });
        };
        Some(Self::of(&file.metadata().ok()?))
    }

    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { inode, length: metadata.len(), modified: metadata.modified().ok() }
    }
}

impl Source {
    /// `path` is a file, a SavedModel's folder, a folder of numbered versions, or `-` for standard input.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        if path == Path::new("-") {
            return Self::spool(path, io::stdin());
        }
        let path = &locate(path)?;
        let file = File::open(path).map_err(|error| foreign::by_name(path).unwrap_or(error.into()))?;
        if file.metadata()?.is_file() { Self::of(path, file) } else { Self::spool(path, file) }
    }

    /// For what tfx has made itself.
    pub fn of_bytes(bytes: &[u8]) -> Result<Self, OpenError> {
        Self::spool(Path::new(""), bytes)
    }

    /// A pipe cannot be read twice, so its bytes go to a nameless file.
    fn spool(path: &Path, pipe: impl Read) -> Result<Self, OpenError> {
        let mut file = tempfile::tempfile()?;
        if io::copy(&mut pipe.take(MAX_MESSAGE_BYTES + 1), &mut file)? > MAX_MESSAGE_BYTES {
            let (what, advice) = ("past the limit of 2 GiB for a pipe", "Save it as a file, and name that");
            return Err(OpenError::Foreign { what, advice });
        }
        file.rewind()?;
        Self::of(path, file)
    }

    fn of(path: &Path, file: File) -> Result<Self, OpenError> {
        let stamp = Stamp::of(&file.metadata()?);
        Ok(Self { path: path.into(), file, length: stamp.length, stamp })
    }

    pub fn read_at(&self, offset: u64, length: u64) -> Result<Vec<u8>, ReadError> {
        if offset.saturating_add(length) > self.length {
            return Err(ReadError::Damaged);
        }
        let mut bytes = vec![0; length as usize];
        let outcome = self.file.read_exact_at(offset, &mut bytes);
        // Checked afterwards, so that a write during the read is noticed too.
        if Stamp::of(&self.file.metadata()?) != self.stamp {
            return Err(ReadError::Changed);
        }
        Ok(outcome.map(|()| bytes)?)
    }

    /// The whole file, a piece at a time. Each piece runs `overlap` bytes into the next.
    pub fn pieces(&self, overlap: u64) -> impl Iterator<Item = Result<Vec<u8>, ReadError>> {
        const PIECE: u64 = 1 << 20;
        let offsets = (0..self.length).step_by(PIECE as usize);
        offsets.map(move |offset| self.read_at(offset, (PIECE + overlap).min(self.length - offset)))
    }
}

fn locate(path: &Path) -> Result<PathBuf, OpenError> {
    if path.is_dir() { model_in(path) } else { Ok(path.into()) }
}

fn model_in(folder: &Path) -> Result<PathBuf, OpenError> {
    let direct = |folder: &Path| SAVED_MODEL_FILES.iter().map(|name| folder.join(name)).find(|file| file.exists());
    if let Some(file) = direct(folder) {
        return Ok(file);
    }
    let versions = fs::read_dir(folder)?.flatten().filter_map(|entry| {
        let version: u64 = entry.file_name().to_str()?.parse().ok()?;
        Some((version, direct(&entry.path())?))
    });
    versions.max().map(|(_, file)| file).ok_or_else(|| foreign::by_name(folder).unwrap_or(OpenError::NoModelInFolder))
}
