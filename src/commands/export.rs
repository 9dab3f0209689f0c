//! `:export`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use tfx_compile::{Compilation, Goal};
use tfx_ir::text::size;
use tfx_session::{RunMode, Stage, compiled, dump_of};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::graphviz;
use crate::commands::report::Report;
use crate::places::expand_home;

const PICTURES: [&str; 3] = ["svg", "png", "pdf"];

#[derive(Serialize)]
struct FolderJson<'a> {
    path: &'a str,
}

#[derive(Serialize)]
struct FileJson<'a> {
    path: &'a str,
    stage: Stage,
    bytes: usize,
}

pub fn export(context: &mut Context, call: &Call) -> Result<Report> {
    let name = call.required();
    let path = expand_home(name);
    if name.ends_with('/') {
        return export_dump(context, &path);
    }
    let stage = call.get(1).map_or(Ok(context.stage()), str::parse)?;
    let may_replace = call.forced || context.engine().mode != RunMode::Interactive;
    ensure!(may_replace || !path.is_file(), "{name} exists. `:export! {name}` replaces it");
    export_stage(context, stage, &path)
}

/// The files are those of the compile that dumps each pass, and the times those of the one that does not.
fn export_dump(context: &Context, folder: &Path) -> Result<Report> {
    let (shown, target) = (folder.display().to_string(), context.target());
    let has_files = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(!has_files, "{shown} is not empty. Name a new folder");
    let name = &context.choices.opened.name;
    let cannot_write = |error: io::Error| anyhow!("cannot write {shown}: {}", error.kind());
    if let Some(recording) = context.choices.input().recording().filter(|_| !target.is_compiled()) {
        recording.copy_to(folder).map_err(cannot_write)?;
        return context.note(format!("wrote the recording to {shown}"), FolderJson { path: &shown });
    }
    ensure!(
        target.is_compiled(),
        "{name} is shown as it was dumped, so there is no compile to write. Name a file, to write one stage"
    );
    context.if_outdated(format!("{shown} was not written, since you changed what is compiled"));
    let timed = compiled(context.task, &target, Goal::Compiled)?.compilation;
    let dump = dump_of(context.task, &target, Goal::Passes)?;
    let whole = Compilation { dump: tfx_hlo::DumpedModule::clone(&dump), ..timed };
    whole.export(folder).map_err(cannot_write)?;
    context.note(format!("wrote the dump to {shown}"), FolderJson { path: &shown })
}

pub fn export_stage(context: &Context, stage: Stage, path: &Path) -> Result<Report> {
    // Through a symlink, to the file that it names.
    let file = fs::canonicalize(path).ok().filter(|_| !is_descriptor(path)).unwrap_or_else(|| path.into());
    let shown = path.display().to_string();
    ensure!(!file.is_dir(), "{shown} is a folder. Name a file in it, or end a new folder's name with `/`");
    let mut open_files = [context.choices.opened.origin.path()].into_iter().chain(context.choices.input().inner_file());
    let is_open = open_files.any(|open| fs::canonicalize(open).is_ok_and(|open| open == file));
    ensure!(!is_open, "{shown} is the model itself. Name another file");
    ensure!(folder_of(&file).is_dir(), "cannot write {shown}: its folder does not exist");
    context.if_outdated(format!("{shown} was not written, since you changed what is compiled"));
    let format = path
        .extension()
        .and_then(|extension| PICTURES.into_iter().find(|format| extension.eq_ignore_ascii_case(format)));
    let stage = if format.is_some() { stage.dot_stage() } else { stage };
    let content = context.view.whole_text(context.task, &context.target(), stage)?;
    let picture = format.map(|format| graphviz::render(context.task, content.bytes(), format)).transpose()?;
    let bytes = picture.as_deref().unwrap_or(content.bytes());
    context.task.check()?;
    write(&file, bytes).map_err(|error| anyhow!("cannot write {shown}: {}", error.kind()))?;
    let message = format!("wrote {stage} to {shown} ({})", size(bytes.len() as u64));
    context.note(message, FileJson { path: &shown, stage, bytes: bytes.len() })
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
