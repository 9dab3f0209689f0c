//! Where Python is looked for, and in which order.

use std::env;
use std::path::{Path, PathBuf};

use itertools::Itertools;

const IN_ENVIRONMENT: [&str; 3] = ["bin/python", "Scripts/python.exe", "python.exe"];
const COMMANDS: [&str; 2] = ["python3", "python"];

#[derive(Clone, Debug, Default)]
pub struct Search {
    /// A program, a command on `PATH`, or an environment. With one, no other is tried.
    pub given: Option<PathBuf>,
    /// The active environments, then the one that tfx is installed in.
    pub environments: Vec<PathBuf>,
}

impl Search {
    /// The most preferred first. Links are not followed, since a virtual environment's Python is one.
    pub(crate) fn programs(&self) -> Vec<PathBuf> {
        let found = match &self.given {
            Some(given) if given.is_dir() => Vec::from_iter(in_environment(given)),
            // As in a shell, a bare name is never a file in the current folder.
            Some(given) if given.components().count() == 1 => Vec::from_iter(on_path(given)),
            Some(given) => Vec::from_iter(given.is_file().then(|| given.clone())),
            None => {
                let commands = COMMANDS.iter().filter_map(|command| on_path(Path::new(command)));
                self.environments.iter().filter_map(|prefix| in_environment(prefix)).chain(commands).collect()
            }
        };
        let absolute = found.into_iter().filter_map(|program| std::path::absolute(program).ok());
        absolute.unique_by(|program| (program.parent().map(Path::to_owned), program.canonicalize().ok())).collect()
    }
}

fn in_environment(prefix: &Path) -> Option<PathBuf> {
    IN_ENVIRONMENT.iter().map(|program| prefix.join(program)).find(|program| program.is_file())
}

/// A relative folder on `PATH` would run a file that came with the model.
fn on_path(command: &Path) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut programs = folders.map(|folder| folder.join(command).with_added_extension(env::consts::EXE_EXTENSION));
    programs.find(|program| program.is_file())
}
