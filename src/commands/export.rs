//! `:export`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use tfx_compile::Goal;
use tfx_views::text::size;

use super::Call;
use super::graphviz::Graphviz;
use crate::places::expand_home;
use crate::report::{Reply, Report};
use crate::session::{Session, Style};
use crate::stage::Stage;

const PICTURES: [&str; 3] = ["svg", "png", "pdf"];

pub fn export(session: &mut Session, call: &Call) -> Result<Reply> {
    let name = call.first().context("name a file: `:export FILE [STAGE]`")?;
    if name.ends_with('/') {
        return export_dump(session, expand_home(name));
    }
    let stage = call
        .arguments
        .get(1)
        .map_or(Ok(session.stage), |stage| stage.parse().map_err(|error: String| anyhow!(error)))?;
    let path = expand_home(name);
    ensure!(
        call.forced || session.style != Style::Interactive || !path.is_file(),
        "{name} exists. `:export! {name}` replaces it"
    );
    export_to(session, stage, path)
}

/// The files are those of the compile that dumps each pass, and the times those of the one that does not.
fn export_dump(session: &mut Session, folder: PathBuf) -> Result<Reply> {
    let shown = folder.display().to_string();
    ensure!(
        !fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()),
        "{shown} is not empty. Name a new folder"
    );
    ensure!(
        session.is_compiled_here(),
        "{} is shown as it was dumped, so there is no compile to write",
        session.name()
    );
    session.allow_retry();
    let regret = format!("{shown} was not written, since you changed what is compiled");
    Ok(Reply::while_unchanged(session, Some(regret), move |session| {
        let Some(timed) = session.compilation(Goal::Compiled)? else { return Ok(None) };
        let Some(mut whole) = session.dumped(Goal::Passes)? else { return Ok(None) };
        whole.timeline = timed.timeline;
        whole.export(&folder).map_err(|error| anyhow!("cannot write {shown}: {}", error.kind()))?;
        Ok(Some(Report::note(format!("wrote the dump to {shown}"), json!({ "path": shown }))))
    }))
}

pub fn export_to(session: &mut Session, stage: Stage, path: PathBuf) -> Result<Reply> {
    // Through a symlink, to the file that it names.
    let target = fs::canonicalize(&path).ok().filter(|_| !is_descriptor(&path)).unwrap_or_else(|| path.clone());
    let shown = path.display().to_string();
    ensure!(
        [session.model.file(), &session.path]
            .iter()
            .all(|file| target.is_dir() || fs::canonicalize(file).ok().as_ref() != Some(&target)),
        "{shown} is the model itself. Name another file"
    );
    ensure!(!target.is_dir(), "{shown} is a folder. Name a file in it, or end a new folder's name with `/`");
    ensure!(folder_of(&target).is_dir(), "cannot write {shown}: its folder does not exist");
    session.allow_retry();
    let regret = format!("{shown} was not written, since you changed what is compiled");
    let format = path
        .extension()
        .and_then(|extension| PICTURES.into_iter().find(|format| extension.eq_ignore_ascii_case(format)));
    let stage = if format.is_some() { stage.as_dot() } else { stage };
    let mut picture: Option<Graphviz> = None;
    Ok(Reply::while_unchanged(session, Some(regret), move |session| {
        let Some(content) = session.content(stage)? else { return Ok(None) };
        let rendered = match format {
            Some(format) => {
                let graphviz = picture.take().map_or_else(|| Graphviz::start(session, content.clone(), format), Ok)?;
                let Some(bytes) = picture.insert(graphviz).poll(session)? else { return Ok(None) };
                Some(bytes)
            }
            None => None,
        };
        let bytes = rendered.as_deref().unwrap_or(content.bytes());
        write(&target, bytes).map_err(|error| anyhow!("cannot write {shown}: {}", error.kind()))?;
        let message = format!("wrote {stage} to {shown} ({})", size(bytes.len() as u64));
        Ok(Some(Report::note(message, json!({ "path": shown, "stage": stage.name(), "bytes": bytes.len() }))))
    }))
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
