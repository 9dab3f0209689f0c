//! Reads the folder that a recorded run leaves.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use tfx_hlo::{Artifact, Dump, DumpedModule, Recorded, SourceFile};

use crate::environment::SHARED_DUMP;
use crate::events::{self, Event, common_name};
use crate::manifest::{Ending, MANIFEST, Manifest};
use crate::traces::{self, Traces};

pub(crate) const SOURCES: &str = "sources";

#[derive(Clone, Debug)]
pub struct Recording {
    pub folder: PathBuf,
    pub(crate) manifest: Manifest,
    /// While it is being made, the modules whose source files have been copied. The others are not shown yet.
    pub(crate) taken_in: Option<Arc<HashSet<String>>>,
    pub(crate) traces: Arc<Traces>,
}

/// The folders that XLA dumps into, each with its process if it has only one.
pub(crate) fn dump_folders(recording: &Path) -> Vec<(Option<u32>, PathBuf)> {
    let own = fs::read_dir(recording).into_iter().flatten().flatten().filter_map(|entry| {
        let process = entry.file_name().to_str()?.strip_prefix("process_")?.parse().ok()?;
        Some((Some(process), entry.path()))
    });
    own.sorted().chain([(None, recording.join(SHARED_DUMP))]).collect()
}

/// The name of a module in the manifest.
pub(crate) fn key_of(recording: &Path, module: &DumpedModule) -> Option<String> {
    Some(module.file(Artifact::Text)?.strip_prefix(recording).ok()?.display().to_string())
}

impl Recording {
    /// What to tell the user of a program that compiled nothing.
    pub const IF_EMPTY: &str = "XLA compiles JAX's functions, and TensorFlow's or Keras's with `jit_compile=True`";

    pub fn is_at(folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    /// The error is the rest of a sentence that begins with the folder.
    pub fn open(folder: &Path) -> Result<Self, String> {
        Ok(Self { folder: folder.into(), manifest: Manifest::read(folder)?, taken_in: None, traces: Arc::default() })
    }

    /// As it would be typed.
    pub fn command(&self) -> String {
        crate::recorder::as_typed(&self.manifest.command)
    }

    pub fn ending(&self) -> Option<Ending> {
        self.manifest.ending
    }

    /// The modules of all processes. While the program runs, a file that XLA may still be writing is left out.
    pub fn dump(&self) -> Dump {
        let copies = self.manifest.sources.iter().filter_map(|(path, copy)| {
            // The manifest may come from a stranger, and is to name no file outside the recording.
            let file = self.folder.join(SOURCES).join(Path::new(&copy.file).file_name()?);
            Some((path.clone(), SourceFile { file, was_edited: copy.was_edited }))
        });
        let sources = Arc::new(copies.collect());
        let mut all = Vec::new();
        for (process, folder) in dump_folders(&self.folder) {
            let (mut compiles, mut traces) = compiles_and_traces(&folder);
            let timed = self.traces.of_process(&folder);
            for mut module in DumpedModule::all(&folder) {
                module.times = traces::times_of(&timed, &module);
                let module = if self.ending().is_some() { module } else { module.without_unfinished_files() };
                let is_early =
                    |keys: &Arc<HashSet<String>>| key_of(&self.folder, &module).is_none_or(|key| !keys.contains(&key));
                if !module.has_hlo() || self.ending().is_none() && self.taken_in.as_ref().is_some_and(is_early) {
                    continue;
                }
                let compile = compiles.get_mut(&common_name(module.function())).and_then(VecDeque::pop_front);
                let estimate = key_of(&self.folder, &module).and_then(|key| self.manifest.estimated_micros.get(&key));
                let mut recorded = Recorded {
                    compile_micros: compile.as_ref().map(|compile| compile.compile_micros),
                    estimated_micros: estimate.copied(),
                    trace_micros: compile.as_ref().and_then(|compile| compile.trace_micros),
                    defined_at: compile.as_ref().and_then(events::Compile::defined_at),
                    explanation: compile.as_ref().and_then(|compile| compile.explanation.clone()),
                    call: compile.and_then(|compile| compile.call).map(Arc::new),
                    sources: Arc::clone(&sources),
                };
                if let Some(trace) = module.trace_number().and_then(|number| traces.get_mut(&number)) {
                    // Only the first compile of a trace had to wait for it.
                    recorded.trace_micros = trace.trace_micros.take();
                    recorded.defined_at.clone_from(&trace.defined_at);
                    recorded.call = Some(Arc::new(trace.call.clone()));
                }
                all.push(module.with_recorded(process, recorded));
            }
        }
        Dump::of(all, true)
    }

    /// Whether any process has left a trace of its run.
    pub fn has_traces(&self) -> bool {
        dump_folders(&self.folder).iter().any(|(_, folder)| !traces::files(folder).is_empty())
    }

    pub(crate) fn is_saving_trace(&self) -> bool {
        dump_folders(&self.folder).iter().any(|(_, folder)| traces::is_saving(folder))
    }

    /// The user's Python files that the program has loaded, where they were when it ran.
    pub(crate) fn loaded_files(&self) -> Vec<PathBuf> {
        let events = dump_folders(&self.folder).into_iter().flat_map(|(_, folder)| events::read(&folder));
        let imported = events.flat_map(|event| if let Event::Files { files } = event { files } else { Vec::new() });
        imported.chain(self.manifest.sources.keys().map(PathBuf::from)).collect()
    }

    /// `folder` is new or empty. It is a recording only once the copy is whole, since the manifest comes last.
    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        let entries: Vec<_> = walkdir::WalkDir::new(&self.folder).into_iter().flatten().collect();
        for entry in entries.iter().filter(|entry| entry.path() != self.folder.join(MANIFEST)) {
            let copy = folder.join(entry.path().strip_prefix(&self.folder).map_err(io::Error::other)?);
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy)?;
            } else if entry.file_type().is_file() && !entry.file_name().as_encoded_bytes().starts_with(b".tmp") {
                fs::copy(entry.path(), copy)?;
            }
        }
        self.manifest.write(folder)
    }
}

/// JAX's compiles of each function, which are in the order of that function's modules, and TensorFlow's traces by number.
fn compiles_and_traces(
    process_folder: &Path,
) -> (HashMap<String, VecDeque<events::Compile>>, HashMap<u64, events::Trace>) {
    let (mut compiles, mut traces) = (HashMap::<_, VecDeque<_>>::new(), HashMap::new());
    for event in events::read(process_folder) {
        match event {
            Event::Compile(compile) => compiles.entry(common_name(&compile.name)).or_default().push_back(compile),
            Event::Trace(trace) => drop(traces.insert(trace.number, trace)),
            _ => {}
        }
    }
    (compiles, traces)
}
