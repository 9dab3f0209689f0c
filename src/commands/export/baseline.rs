//! `:export FOLDER/ baseline`: just what `tfx diff --max` reads, which is small enough to commit.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use anyhow::{Result, ensure};
use itertools::Itertools;
use tfx_compile::Goal;
use tfx_hlo::Artifact;
use tfx_record::Recording;
use tfx_session::{DumpedModuleRef, dump_of};

use crate::commands::context::Context;
use crate::commands::output_folder::OutputFolder;

const KEPT: [Artifact; 3] = [Artifact::OptimizedText, Artifact::BufferAssignment, Artifact::LiveRange];

pub fn write(context: &Context, recording: Option<&Recording>, folder: &OutputFolder) -> Result<()> {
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
    folder.write(context, |whole| match recording {
        // It stays a recording, whose copies of the source let a diff follow each line through an edit.
        Some(recording) => {
            recording.copy_to(whole)?;
            prune(whole, &files.iter().filter_map(|file| file.file_name()).collect())
        }
        None => {
            files.iter().try_for_each(|file| fs::copy(file, whole.join(file.file_name().unwrap_or_default())).map(drop))
        }
    })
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
