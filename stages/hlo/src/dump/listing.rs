//! Sorts the files of a dump into modules, by their names alone.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::DumpedModule;
use super::names::{FileName, file_name};

struct Entry {
    path: PathBuf,
    is_folder: bool,
    /// Its process, under `--xla_dump_hlo_to_subfolder`.
    process: Option<(u64, String)>,
}

/// Two programs that dump into one folder use the same numbers, so a number alone does not tell a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Identity<'e> {
    time: Option<u64>,
    process: Option<&'e (u64, String)>,
    number: Option<u64>,
    name: &'e str,
}

/// With `--xla_dump_hlo_to_subfolder`, the files lie in `MODULE/HOST_PID/`.
fn list(folder: &Path, depth: usize, process: Option<&(u64, String)>, entries: &mut Vec<Entry>) {
    let is_folder = |entry: &DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && entry.path().is_dir())
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, is_folder) = (entry.path(), is_folder(&entry));
        let name = file_name(&path);
        if FileName::of(name).is_some() {
            if depth == 0 || process.is_some() {
                entries.push(Entry { path, is_folder, process: process.cloned() });
            }
        } else if is_folder && depth < 2 {
            let process = name.rsplit_once('_').and_then(|(host, pid)| Some((pid.parse().ok()?, host.to_owned())));
            if depth == 0 || process.is_some() {
                list(&path, depth + 1, process.as_ref(), entries);
            }
        }
    }
}

pub fn modules(folder: &Path) -> Vec<DumpedModule> {
    let mut entries = Vec::new();
    list(folder, 0, None, &mut entries);
    entries.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    let named = entries.iter().filter_map(|entry| {
        let name = FileName::of(file_name(&entry.path))?;
        let module = if entry.is_folder { None } else { name.module() };
        Some((entry, name, module))
    });
    let named = named.collect_vec();

    let mut by_number: BTreeMap<Option<u64>, Vec<Identity>> = BTreeMap::new();
    let mut files: BTreeMap<Identity, Vec<PathBuf>> = BTreeMap::new();
    // The files that surely begin a module come first, so that the others can join them.
    let rank = |name: &FileName, module: Option<&str>| match module {
        Some(_) if name.is_snapshot() => 3,
        Some("") if !name.rest.starts_with("before_optimizations.") => 2,
        Some(_) if name.rest.contains("after_optimizations.") => 1,
        Some(_) => 0,
        None => 4,
    };
    for (entry, name, module) in named.iter().sorted_by_cached_key(|(_, name, module)| rank(name, *module)) {
        let own = Identity { time: name.time, process: entry.process.as_ref(), number: name.number, name: "" };
        let known = by_number.entry(name.number).or_default();
        let joined = if rank(name, *module) == 0 { None } else { owner(known, own, name, *module) };
        let first_word = || name.rest.split('.').next().unwrap_or_default();
        let guess = || module.unwrap_or_else(|| if entry.is_folder { name.rest } else { first_word() });
        let identity = joined.unwrap_or_else(|| Identity { name: guess(), ..own });
        if !files.contains_key(&identity) && module.is_some() {
            known.push(identity);
        }
        // JAX keeps a module's StableHLO in a folder of the module's name.
        let inner = entry.is_folder.then(|| entry.path.join("module.mlir")).filter(|inner| inner.is_file());
        files.entry(identity).or_default().push(inner.unwrap_or_else(|| entry.path.clone()));
    }
    let each = files.into_iter().map(|(Identity { number, name, process, .. }, mut files)| {
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        let parts = [number.map(|number| format!("module_{number:04}")), Some(name.into())];
        let name = parts.into_iter().flatten().filter(|part: &String| !part.is_empty()).join(".");
        let process = process.and_then(|(id, _)| (*id).try_into().ok());
        DumpedModule { name, files, process, ..DumpedModule::default() }
    });
    each.collect()
}

/// The module that a file joins, of those with its number. Where runs overwrite a file, it is the last one's.
fn owner<'e>(known: &[Identity<'e>], own: Identity, file: &FileName, module: Option<&str>) -> Option<Identity<'e>> {
    let same_run = known.iter().copied().filter(|other| {
        // A snapshot has a time even where the other files have none.
        let has_time = own.time.is_none() || own.time == other.time || other.time.is_none() && file.is_snapshot();
        has_time && (own.process.is_none() || own.process == other.process)
    });
    let begins_with =
        |name: &str| file.rest.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    match module {
        Some("") => same_run.max_by_key(|other| (other.name.is_empty(), other.name.len(), *other)),
        Some(name) if file.is_snapshot() => same_run.filter(|other| other.name == name).max(),
        // A back end names its optimized module as it likes, dots and all.
        Some(_) => {
            let named = same_run.filter(|other| other.time == own.time && begins_with(other.name));
            named.filter(|other| other.process == own.process).max_by_key(|other| other.name.len())
        }
        // This one never has a name, so it cannot be told which of two programs wrote it.
        None if file.rest == "metadata.textproto" => {
            same_run.clone().max().filter(|_| same_run.map(|other| other.name).all_equal())
        }
        None => {
            let named = same_run.clone().filter(|other| begins_with(other.name));
            let lost_its_name = |other: &Identity| other.name.is_empty() || other.name.len() + file.rest.len() > 200;
            named.max_by_key(|other| (other.name.len(), *other)).or_else(|| same_run.filter(lost_its_name).max())
        }
    }
}
