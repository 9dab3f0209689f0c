//! Sets up the folder and the environment of one run, and adds to the folder what XLA does not write itself.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use tempfile::TempDir;
use tfx_hlo::{Artifact, DumpedModule, SourceFile};

use crate::events::EVENTS;
use crate::manifest::{Ending, Manifest, SourceCopy};
use crate::recording::{Recording, SOURCES, dump_folders, key_of};
use crate::{Error, Extras, environment};

const REST: Duration = Duration::from_millis(150);

/// The user's command.
#[derive(Clone, Debug)]
pub struct Program {
    /// There is at least one.
    pub(crate) words: Vec<OsString>,
    pub extras: Extras,
}

pub struct Recorder {
    recording: Recording,
    variables: Vec<(&'static str, OsString)>,
    started: (Instant, SystemTime),
    stamp: u64,
    _hook: TempDir,
}

pub(crate) fn as_typed(words: &[String]) -> String {
    // The crate also quotes a word such as `--steps=3`, which no user does.
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=.,:/@%".contains(c));
    let quoted = |word: &String| shlex::try_quote(word).ok().filter(|_| !is_plain(word)).map(Into::into);
    words.iter().map(|word| quoted(word).unwrap_or_else(|| word.clone())).join(" ")
}

impl Program {
    pub fn new(words: &[OsString], extras: Extras) -> Result<Self, Error> {
        let first = words.first().cloned().unwrap_or_default();
        match which::which(&first) {
            Ok(_) => Ok(Self { words: words.into(), extras }),
            Err(_) if Path::new(&first).is_file() => Err(Error::NotExecutable(first.display().to_string())),
            Err(_) => Err(Error::NoProgram(first.display().to_string())),
        }
    }

    fn texts(&self) -> Vec<String> {
        self.words.iter().map(|word| word.display().to_string()).collect()
    }

    /// Such as `python train.py`, with no folder before the program.
    pub fn short_name(&self) -> String {
        let mut words = self.texts();
        words[0] = Path::new(&words[0]).file_name().unwrap_or_default().display().to_string();
        as_typed(&words)
    }

    /// What the user should know before it runs.
    pub fn caveat(&self) -> Option<String> {
        environment::caveat()
    }
}

impl Recorder {
    /// `folder` is new or empty.
    pub fn start(program: &Program, folder: &Path) -> Result<Self, Error> {
        let (folder, hook) = (std::path::absolute(folder)?, TempDir::with_prefix("tfx-hook-")?);
        let variables = environment::variables(&folder, hook.path(), program.extras)?;
        fs::create_dir_all(&folder)?;
        let manifest = Manifest::new(program.texts());
        manifest.write(&folder)?;
        Ok(Self {
            recording: Recording { folder, manifest, taken_in: Some(Arc::default()), traces: Arc::default() },
            variables,
            started: (Instant::now(), SystemTime::now()),
            stamp: 0,
            _hook: hook,
        })
    }

    /// What the program's environment gets.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &OsString)> {
        self.variables.iter().map(|(name, value)| (*name, value))
    }

    /// The command, with the terminal and the streams of tfx itself.
    pub fn command(&self, program: &Program) -> std::process::Command {
        let mut command = std::process::Command::new(&program.words[0]);
        command.args(&program.words[1..]).envs(self.variables());
        command
    }

    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// How many of the program's processes are running.
    pub fn process_count(&self) -> usize {
        crate::processes::of_recording(&self.recording.folder).len()
    }

    pub fn module_count(&self) -> usize {
        self.recording.taken_in.as_ref().map_or(0, |keys| keys.len())
    }

    /// To be called now and then while the program runs, so that its files are copied before the user edits them.
    /// Tells whether the dump has changed.
    pub fn catch_up(&mut self) -> io::Result<bool> {
        let stamp = stamp(&self.recording.folder);
        let has_changed = std::mem::replace(&mut self.stamp, stamp) != stamp;
        if has_changed && self.take_in_modules() {
            self.recording.manifest.write(&self.recording.folder)?;
        }
        Ok(has_changed)
    }

    pub fn finish(&mut self, status: i32, was_stopped: bool) -> io::Result<()> {
        let micros = self.started.0.elapsed().as_micros() as u64;
        self.recording.manifest.ending = Some(Ending { status, was_stopped, micros });
        self.take_in_modules();
        self.recording.manifest.write(&self.recording.folder)
    }

    /// Tells whether the manifest has changed.
    fn take_in_modules(&mut self) -> bool {
        let (folder, mut has_changed) = (self.recording.folder.clone(), false);
        for module in dump_folders(&folder).into_iter().flat_map(|(_, folder)| DumpedModule::all(&folder)) {
            let module = if self.recording.ending().is_some() { module } else { module.without_unfinished_files() };
            let Some(key) = key_of(&folder, &module) else { continue };
            if Arc::make_mut(self.recording.taken_in.get_or_insert_default()).insert(key.clone()) {
                let text = module.text(Artifact::Text).ok().flatten().unwrap_or_default();
                for path in tfx_hlo::users_files(&text) {
                    has_changed |= self.copy_source(path).is_some();
                }
            }
            if let Some(micros) = module.micros_between_files() {
                has_changed |= self.recording.manifest.estimated_micros.insert(key, micros) != Some(micros);
            }
        }
        has_changed
    }

    /// `None` if it has been copied already, or cannot be.
    fn copy_source(&mut self, path: String) -> Option<()> {
        let sources = &mut self.recording.manifest.sources;
        let original = PathBuf::from(&path);
        let metadata = original.metadata().ok().filter(|_| !sources.contains_key(&path))?;
        if !metadata.is_file() || metadata.len() > SourceFile::MAX_BYTES {
            return None;
        }
        let name = original.file_name()?.display().to_string();
        let mut names = (1..).map(|number| if number == 1 { name.clone() } else { format!("{number}-{name}") });
        let file = names.find(|name| sources.values().all(|copy| copy.file != *name))?;
        let folder = self.recording.folder.join(SOURCES);
        fs::create_dir_all(&folder).and_then(|()| fs::copy(&original, folder.join(&file))).ok()?;
        let was_edited = metadata.modified().is_ok_and(|saved| saved > self.started.1 && saved <= SystemTime::now());
        sources.insert(path, SourceCopy { file, was_edited });
        Some(())
    }
}

/// Changes when a file is added to a dump folder, or an event is noted. It lists no dump folder, so it is quick.
fn stamp(recording: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (_, folder) in dump_folders(recording) {
        for metadata in [folder.metadata(), folder.join(EVENTS).metadata()].into_iter().flatten() {
            // The newest file may not be whole yet, so there is one more look when the folder has come to rest.
            let modified = metadata.modified().ok();
            let is_at_rest = modified.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > REST);
            (metadata.len(), modified, is_at_rest).hash(&mut hasher);
        }
    }
    hasher.finish()
}
