//! A file that the user has named for a result.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use tfx_session::RunMode;

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::places::expand_home;

pub struct OutputFile {
    /// As the user has named it.
    pub shown: String,
    file: PathBuf,
}

impl OutputFile {
    /// The path that a command names. A person is asked for a `!` before a file is replaced.
    pub fn path_in(context: &Context, call: &Call) -> Result<PathBuf> {
        let (name, path) = (call.required(), expand_home(call.required()));
        let may_replace = call.forced || context.engine().mode != RunMode::Interactive;
        ensure!(may_replace || !path.is_file(), "{name} exists. `:{}! {name}` replaces it", call.name);
        Ok(path)
    }

    /// Fails before any work is done, where it is plain that the file cannot or must not be written.
    pub fn new(context: &Context, path: &Path) -> Result<Self> {
        // Through a symlink, to the file that it names.
        let file = fs::canonicalize(path).ok().filter(|_| !is_descriptor(path)).unwrap_or_else(|| path.into());
        let shown = path.display().to_string();
        ensure!(!file.is_dir(), "{shown} is a folder. Name a file in it");
        let mut open_files =
            [context.choices.opened.origin.path()].into_iter().chain(context.choices.input().inner_file());
        let is_open = open_files.any(|open| fs::canonicalize(open).is_ok_and(|open| open == file));
        ensure!(!is_open && !is_checkpoint(context, &file), "{shown} is the model itself. Name another file");
        ensure!(folder_of(&file).is_dir(), "cannot write {shown}: its folder does not exist");
        context.if_outdated(format!("{shown} was not written, since you changed what is compiled"));
        Ok(Self { shown, file })
    }

    pub fn write(&self, context: &Context, bytes: &[u8]) -> Result<()> {
        context.task.check()?;
        write(&self.file, bytes).map_err(|error| anyhow!("cannot write {}: {}", self.shown, error.kind()))
    }
}

/// Whether it is one of the files that hold the open model's weights.
fn is_checkpoint(context: &Context, file: &Path) -> bool {
    let Some(model) = context.choices.input().inner_file().and_then(|model| model.canonicalize().ok()) else {
        return false;
    };
    let is_part = file.extension().is_some_and(|kind| kind == "index" || kind.to_string_lossy().starts_with("data-"));
    is_part
        && [model.with_file_name("variables/variables"), model.with_extension("")].contains(&file.with_extension(""))
}

/// Such a name stands for a stream that is open already, even where a file lies behind it.
fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file is replaced whole or not at all. A pipe or a device is simply written to.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file() || is_descriptor(path)) {
        return File::options().append(true).open(path)?.write_all(bytes);
    }
    // Made as any file is, so that the umask holds.
    let mut file = tempfile::Builder::new().make_in(folder_of(path), |path| File::create_new(path))?;
    old.map(|old| file.as_file().set_permissions(old.permissions())).transpose()?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(Into::into)
}
