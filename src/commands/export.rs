//! `:export`.

mod baseline;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tfx_compile::{Compilation, Goal};
use tfx_ir::text::size;
use tfx_session::{Stage, compiled, dump_of, grappler_graph};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::graphviz;
use crate::commands::output_file::OutputFile;
use crate::commands::output_folder::OutputFolder;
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
    let is_baseline = call.get(1) == Some("baseline");
    if name.ends_with('/') || is_baseline {
        return export_folder(context, &path, is_baseline);
    }
    let stage = call.get(1).map_or(Ok(context.stage()), str::parse)?;
    export_stage(context, stage, &OutputFile::path_in(context, call)?)
}

fn export_folder(context: &Context, path: &Path, is_baseline: bool) -> Result<Report> {
    let folder = OutputFolder::new(context, path)?;
    let recording = context.choices.input().recording().filter(|_| !context.target().is_compiled());
    let what = match recording {
        _ if is_baseline => baseline::write(context, recording, &folder).map(|()| "baseline"),
        Some(recording) => folder.write(context, |whole| recording.copy_to(whole)).map(|()| "recording"),
        None => write_dump(context, &folder).map(|()| "dump"),
    }?;
    context.note(format!("wrote the {what} to {}", folder.shown), FolderJson { path: &folder.shown })
}

/// The files are those of the compile that dumps each pass, and the times those of the one that does not.
fn write_dump(context: &Context, folder: &OutputFolder) -> Result<()> {
    let (name, target) = (&context.choices.opened.name, context.target());
    ensure!(
        target.is_compiled(),
        "{name} is shown as it was dumped, so there is no compile to write. Name a file, to write one stage"
    );
    let timed = compiled(context.task, &target, Goal::Compiled)?.compilation;
    let dump = dump_of(context.task, &target, Goal::Passes)?;
    let compilation = Compilation { dump: tfx_hlo::DumpedModule::clone(&dump), ..timed };
    folder.write(context, |whole| compilation.copy_to(whole))
}

pub fn export_stage(context: &Context, stage: Stage, path: &Path) -> Result<Report> {
    let shown = path.display().to_string();
    ensure!(!path.is_dir(), "{shown} is a folder. Name a file in it, or end a new folder's name with `/`");
    let file = OutputFile::new(context, path)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_picture = PICTURES.contains(&extension.as_str());
    let stage = if is_picture { stage.dot_stage() } else { stage };
    let text = || context.view.whole_text(context.task, &context.target(), stage);
    let write = |bytes: &[u8]| {
        file.write(context, bytes)?;
        let message = format!("wrote {stage} to {shown} ({})", size(bytes.len() as u64));
        context.note(message, FileJson { path: &shown, stage, bytes: bytes.len() })
    };
    // The text of these stages is a listing, which is not what a file of such a name should hold.
    match (stage, extension.as_str()) {
        (Stage::GRAPPLER, "pb") => write(&grappler_graph(context.task, &context.target())?),
        (Stage::GRAPH | Stage::GRAPPLER | Stage::TFLITE, "pb" | "pbtxt" | "tflite") => bail!(
            "{shown} would hold a listing of `{stage}`, and not a model. Name a .txt file, or write `:export FILE.pb \
             grappler` or `:convert FILE.tflite`"
        ),
        _ if is_picture => write(&graphviz::render(context.task, text()?.bytes(), &extension)?),
        _ => write(text()?.bytes()),
    }
}
