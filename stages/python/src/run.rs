//! Gets a script's result from the cache, or else from the first Python that suits it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tfx_compile::{Cache, Scratch};
use tfx_model::Source;

use crate::process::{self, Answer, RUNNER};
use crate::{Call, Error, Script, Search, Watcher};

/// In a cache entry, beside the script's own files.
const RECEIPT: &str = "receipt.json";

#[derive(Clone, Debug, Default)]
pub struct Python {
    pub search: Search,
    pub cache: Option<Cache>,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    value: Value,
    /// The code that made the result, and its stamps. So an upgrade is noticed without starting Python.
    files: Vec<PathBuf>,
    stamps: String,
}

impl Python {
    /// Gives what `read` makes of the script's files and its value. The files can go at any time afterwards.
    pub fn run<T>(
        &self,
        call: &Call,
        watcher: Watcher,
        read: impl Fn(&Path, Value) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let programs = self.search.programs();
        let cache =
            self.cache.as_ref().map(|cache| key(call, &programs, watcher).map(|key| (cache, key))).transpose()?;
        let cached = |entry: &Path| {
            let receipt: Receipt = serde_json::from_slice(&fs::read(entry.join(RECEIPT)).ok()?).ok()?;
            (receipt.stamps == stamps(&receipt.files)).then(|| read(entry, receipt.value).ok())?
        };
        if let Some(found) = cache.and_then(|(cache, key)| cache.find(&key, cached)) {
            return Ok(found);
        }

        let scratch = cache.and_then(|(cache, _)| cache.scratch().ok()).map_or_else(Scratch::temporary, Ok)?;
        let output = scratch.dump();
        let folder = scratch.path();
        process::prepare(folder, &output, call)?;
        for (name, source) in call.files {
            copy(source, &mut File::create(folder.join(name))?, watcher)?;
        }
        let receipt = self.ask_each(&programs, folder, call.script, watcher)?;
        let result = read(&output, receipt.value.clone())?;
        // The result stands even if it cannot be kept.
        if let (Some((cache, key)), Ok(json)) = (cache, serde_json::to_vec(&receipt)) {
            let _ = fs::write(output.join(RECEIPT), json).and_then(|()| cache.insert(&key, &output));
        }
        Ok(result)
    }

    fn ask_each(
        &self,
        programs: &[PathBuf],
        folder: &Path,
        script: &Script,
        watcher: Watcher,
    ) -> Result<Receipt, Error> {
        let (mut all_files, mut unsuitable) = (Vec::new(), Vec::new());
        for program in programs {
            let python = program.display().to_string();
            match process::run(program, folder, watcher)? {
                Answer::Done { value, files } => {
                    all_files.extend(files);
                    return Ok(Receipt { value, stamps: stamps(&all_files), files: all_files });
                }
                Answer::Unsuitable { lacks, files } => {
                    all_files.extend(files);
                    unsuitable.push((python, lacks.join(" and ")));
                }
                Answer::Refused(reason) => return Err(Error::Refused(reason)),
                Answer::Failed(cause) => return Err(Error::Failed { python, what: format!("fails with: {cause}") }),
            }
        }
        Err(self.none_suits(script, unsuitable.first()))
    }

    /// Advises on the Python that would be preferred.
    fn none_suits(&self, script: &Script, first: Option<&(String, String)>) -> Error {
        let install = |python: &str| format!("`{python} -m pip install {}`", script.requirements());
        let advice = match (first, &self.search.given) {
            (Some((python, lacks)), _) => {
                format!("{python} has {lacks}. Run {}, or name another Python with `--python`", install(python))
            }
            (None, Some(given)) => {
                format!(
                    "There is none at {}, where `--python`, TFX_PYTHON or the settings file points",
                    given.display()
                )
            }
            (None, None) => {
                format!("None is on PATH. Install one and run {}, or name one with `--python`", install("python3"))
            }
        };
        Error::NoPython(format!("{}. {advice}", script.reason))
    }
}

fn key(call: &Call, programs: &[PathBuf], watcher: Watcher) -> Result<Hash, Error> {
    let mut hasher = Hasher::new();
    let setup = (RUNNER, call.script.modules, call.arguments.to_string(), programs, process::search_variables());
    write!(hasher, "{setup:?}")?;
    for (name, source) in call.files {
        write!(hasher, "{name} {}", source.length)?;
        copy(source, &mut hasher, watcher)?;
    }
    for source in call.sources {
        write!(hasher, "{:?}", fs::read(source).ok().map(|text| blake3::hash(&text)))?;
    }
    Ok(hasher.finalize())
}

fn copy(source: &Source, to: &mut impl Write, watcher: Watcher) -> Result<(), Error> {
    source.pieces(0).try_for_each(|piece| watcher.check().and_then(|()| Ok(to.write_all(&piece?)?)))
}

fn stamps(files: &[PathBuf]) -> String {
    let stamp = |file| fs::metadata(file).ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
    blake3::hash(format!("{:?}", files.iter().map(stamp).collect_vec()).as_bytes()).to_string()
}
