//! The variables that make a program dump what it compiles.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use tfx_compile::flags::{self, Flags};

use crate::{Error, Extras};

/// Names the recording's folder. Each process that the program starts inherits it.
pub const RECORDING: &str = "TFX_RECORDING";

/// Where processes dump that have not loaded the hook.
pub const SHARED_DUMP: &str = "dump";

/// The files of the Python hook, each with its name.
macro_rules! hook_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../hook/", $name)))),*] };
}
const HOOK: [(&str, &str); 7] = hook_files![
    "sitecustomize.py",
    "tfx_notes/__init__.py",
    "tfx_notes/calls.py",
    "tfx_notes/flags.py",
    "tfx_notes/jax_notes.py",
    "tfx_notes/tensorflow_notes.py",
    "tfx_notes/traces.py"
];

/// Each XLA knows these flags, which matters since an unknown one ends the program. A proto can be compiled again.
const FORMATS: &str = "--xla_dump_hlo_as_text --xla_dump_hlo_as_proto";
const PASSES: &str = "--xla_dump_hlo_pass_re=.*";

/// Writes the Python hook into `hook_folder`.
pub fn variables(recording: &Path, hook_folder: &Path, extras: Extras) -> Result<Vec<(&'static str, OsString)>, Error> {
    flags::check_environment().map_err(|error| Error::Flags(error.to_string()))?;
    fs::create_dir(hook_folder.join("tfx_notes"))?;
    HOOK.iter().try_for_each(|(name, text)| fs::write(hook_folder.join(name), text))?;
    let mut python_path = OsString::from(hook_folder);
    if let Some(own) = env::var_os("PYTHONPATH").filter(|own| !own.is_empty()) {
        python_path.push(if cfg!(windows) { ";" } else { ":" });
        python_path.push(own);
    }
    let dump_flags = if extras.passes { format!("{FORMATS} {PASSES}") } else { FORMATS.into() };
    let folder = flags::quoted_path(&recording.join(SHARED_DUMP));
    // The time in each file's name keeps the processes of a shared folder apart. The hook relies on this order.
    let xla_flags = format!(
        "{} {dump_flags} --xla_dump_to={folder} --xla_dump_include_timestamp=true",
        Flags::from_environment().text()
    );
    let mut variables = vec![
        ("XLA_FLAGS", xla_flags.trim_start().into()),
        ("PYTHONPATH", python_path),
        (RECORDING, recording.into()),
        ("TFX_RECORDING_FLAGS", dump_flags.into()),
        ("TFX_RECORDING_PROFILE", if extras.profile { "1" } else { "0" }.into()),
        // A hit in either persistent cache would compile nothing, and so dump nothing.
        ("JAX_ENABLE_COMPILATION_CACHE", "false".into()),
    ];
    variables.extend(env::var_os("TF_XLA_FLAGS").map(|_| ("TF_XLA_FLAGS", flags::for_tensorflow().into())));
    Ok(variables)
}

/// How the user's own flags and the recording get in each other's way.
pub fn caveat() -> Option<String> {
    let flags = Flags::from_environment();
    let folder = flags.values("--xla_dump_to").next_back();
    let displaced = folder
        .map(|folder| format!("XLA has only one dump folder, so it dumps into the recording and not into {folder}"));
    let filter = flags.values("--xla_dump_hlo_module_re").next_back();
    let filtered =
        filter.map(|pattern| format!("Your XLA_FLAGS let only the modules that match `{pattern}` be recorded"));
    [displaced, filtered].into_iter().flatten().reduce(|first, second| format!("{first}. {second}"))
}
