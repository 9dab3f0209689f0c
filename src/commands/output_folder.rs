//! A folder that the user has named for a result.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, anyhow, ensure};

use crate::commands::context::Context;

pub struct OutputFolder {
    /// As the user has named it.
    pub shown: String,
    folder: PathBuf,
}

impl OutputFolder {
    /// Fails before any work is done, unless the folder is new or empty.
    pub fn new(context: &Context, path: &Path) -> Result<Self> {
        let new = Self { shown: path.display().to_string(), folder: path.into() };
        new.ensure_free()?;
        context.if_outdated(format!("{} was not written, since you changed what is compiled", new.shown));
        Ok(new)
    }

    fn ensure_free(&self) -> Result<()> {
        let (shown, folder) = (&self.shown, &self.folder);
        ensure!(folder.is_dir() || folder.symlink_metadata().is_err(), "{shown} is a file. Name a new folder");
        let has_files = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
        ensure!(!has_files, "{shown} is not empty. Name a new folder");
        Ok(())
    }

    /// `fill` gets an empty folder, whose files then appear all together or not at all.
    pub fn write(&self, context: &Context, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        context.task.check()?;
        self.ensure_free()?;
        write(&self.folder, fill)
            .map_err(|error| anyhow!("cannot write {}: {}. Name another folder", self.shown, error.kind()))
    }
}

fn write(folder: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    // One that exists may be a mount point or a shell's own, so it is filled and not replaced.
    let (exists, folder) = (folder.exists(), std::path::absolute(folder)?);
    let near = folder.parent().filter(|_| !exists).unwrap_or(&folder);
    fs::create_dir_all(near)?;
    let staging = tempfile::tempdir_in(near)?;
    let whole = staging.path().join("whole");
    fs::create_dir(&whole)?;
    fill(&whole)?;
    if !exists {
        return fs::rename(whole, folder.components().as_path());
    }
    let names: Vec<_> = fs::read_dir(&whole)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    for (moved, name) in names.iter().enumerate() {
        if let Err(error) = fs::rename(whole.join(name), folder.join(name)) {
            for name in &names[..moved] {
                let _ = fs::rename(folder.join(name), whole.join(name));
            }
            return Err(error);
        }
    }
    Ok(())
}
