//! A profile of XProf, whose modules open as those of a dump do, each with its times.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tfx_hlo::{Dump, DumpedModule};
use tfx_model::Source;
use tfx_profile::Profile;

use crate::input::hlo::HloInput;

const SUFFIX: &str = ".xplane.pb";

pub(super) fn is_one(source: &Source) -> bool {
    source.read_at(0, Profile::HEAD_BYTES.min(source.length)).is_ok_and(|head| Profile::begins(&head))
        || source.length < Profile::HEAD_BYTES && is_named_as_one(&source.path)
}

fn is_named_as_one(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(SUFFIX.as_bytes())
}

/// The error is the rest of a sentence that begins with the file.
pub(super) fn read(source: &Source) -> Result<HloInput, String> {
    let profile = Profile::read(&source.file).map_err(|error| error.to_string())?;
    if profile.modules.is_empty() {
        return Err(format!(
            "is a profile with no XLA in it. {}",
            if profile.tensorflow_ops.is_empty() {
                "Trace while a compiled function runs, and wait for its result before the trace stops"
            } else {
                "It has only TensorFlow's own ops: compile the function with `jit_compile=True`, and trace again"
            }
        ));
    }
    let modules =
        profile.modules.into_iter().map(|each| DumpedModule::profiled(&each.name, each.hlo_proto, each.times));
    let mut input = HloInput::new(Dump::of(modules.collect(), false));
    input.profile = Some(source.path.clone());
    Ok(input)
}

/// `None` if it is no log folder, nor a part of one. Of several sessions it reads the latest, and of its hosts the first.
pub(super) fn in_folder(folder: &Path) -> Option<Result<HloInput, String>> {
    let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    // Keras has a folder such as `train` above `plugins`.
    let logs = inside(folder).chain([folder.into()]).map(|log| log.join("plugins").join("profile"));
    let parents = logs.chain([folder.join("profile"), folder.into()]);
    let sessions = parents.flat_map(|parent| inside(&parent)).chain([PathBuf::from(folder)]);
    // A session's folder is named after its date and time.
    let mut latest_first = sessions.sorted_by(|a, b| b.file_name().cmp(&a.file_name()));
    let file = latest_first.find_map(|session| inside(&session).filter(|file| is_named_as_one(file)).min())?;
    let input = Source::open(&file).map_err(|error| error.to_string()).and_then(|source| read(&source));
    Some(input.map_err(|why| format!("has {}, which {why}", file.strip_prefix(folder).unwrap_or(&file).display())))
}
