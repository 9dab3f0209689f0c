//! `:export FOLDER/ baseline`: just what `tfx diff --max` reads, which is small enough to commit.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use tfx_compile::Goal;
use tfx_hlo::Artifact;
use tfx_session::{DumpedModuleRef, dump_of};

use crate::commands::context::Context;

const KEPT: [Artifact; 3] = [Artifact::OptimizedText, Artifact::BufferAssignment, Artifact::LiveRange];

/// The folder is new or empty, and appears whole or not at all.
pub fn write(context: &Context, folder: &Path) -> Result<()> {
    let modules = modules(context)?;
    for module in &modules {
        ensure!(
            KEPT[..2].iter().all(|artifact| module.file(*artifact).is_some()),
            "`{}` lacks the text of its optimized HLO or its buffers. Name a device to compile it for, as with {}",
            module.name,
            context.option("device", "cpu")
        );
    }
    let files = modules.iter().flat_map(|module| KEPT.iter().filter_map(|artifact| module.file(*artifact)));
    let files = files.collect_vec();
    let recording = context.choices.input().recording().filter(|_| !context.target().is_compiled());
    let written = || -> io::Result<()> {
        let folder = std::path::absolute(folder)?;
        let near = folder.parent().unwrap_or(&folder);
        fs::create_dir_all(near)?;
        let staging = tempfile::tempdir_in(near)?;
        let whole = staging.path().join("baseline");
        fs::create_dir(&whole)?;
        if let Some(recording) = recording {
            // It stays a recording, whose copies of the source let a diff follow each line through an edit.
            recording.copy_to(&whole)?;
            prune(&whole, &files.iter().filter_map(|file| file.file_name()).collect())?;
        } else {
            for file in &files {
                fs::copy(file, whole.join(file.file_name().unwrap_or_default()))?;
            }
        }
        fs::rename(whole, folder.components().as_path())
    };
    context.task.check()?;
    written().map_err(|error| anyhow!("cannot write {}: {}", folder.display(), error.kind()))
}

/// Those that a diff would compare: the chosen or compiled one, or else all but JAX's modules for single ops.
fn modules(context: &Context) -> Result<Vec<DumpedModuleRef>> {
    let (choices, target) = (&context.choices, context.target());
    let own = choices.input().units().iter().positions(|unit| !unit.is_small).map(|unit| choices.target_of(unit));
    let mut targets = own.filter(|_| !target.is_compiled() && !choices.has_chosen_unit()).collect_vec();
    if targets.is_empty() {
        targets.push(target);
    }
    Ok(targets.iter().map(|target| dump_of(context.task, target, Goal::Compiled)).try_collect()?)
}

/// Removes all that a recording has of its processes, but for these files.
fn prune(recording: &Path, kept: &HashSet<&OsStr>) -> io::Result<()> {
    for process in fs::read_dir(recording)? {
        let process = process?;
        if !process.file_type()?.is_dir() || process.file_name() == "sources" {
            continue;
        }
        for entry in fs::read_dir(process.path())? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if !kept.contains(&*entry.file_name()) {
                fs::remove_file(entry.path())?;
            }
        }
    }
    Ok(())
}
