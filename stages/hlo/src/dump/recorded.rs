//! What is known of a module besides its HLO: who compiled it, how long that took, and whether it is the user's own.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Artifact, DumpedModule, name_contains, open_file};
use crate::open::read_text;
use crate::{Call, Module};

/// JAX's module for one op is smaller than this, though a random number takes hundreds of instructions.
const ONE_OP_BYTES: u64 = 128 << 10;

/// The same where a module has no stack frames, so that its size is all there is to go by.
const FEW_INSTRUCTIONS_BYTES: usize = 2 << 10;

/// Outside `jit`, each of these is one op too, but it holds a function of the user's.
const CONTROL_FLOW: [&str; 3] = ["scan", "while", "cond"];

/// What a recording adds to a module's files.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    /// XLA's compile, as JAX measured it.
    pub compile_micros: Option<u64>,
    /// The same from the times of its files, which a copy of the folder loses.
    pub estimated_micros: Option<u64>,
    /// JAX's tracing and lowering, or TensorFlow's tracing.
    pub trace_micros: Option<u64>,
    /// JAX's own words on why it traced the function.
    pub explanation: Option<String>,
    /// The file and line of the Python function.
    pub defined_at: Option<String>,
    /// The Python call that led to it.
    pub call: Option<Arc<Call>>,
    /// By the path that the HLO names.
    pub sources: Arc<BTreeMap<String, SourceFile>>,
}

/// Where the text of one of the user's files is to be had.
#[derive(Clone, Debug)]
pub struct SourceFile {
    pub file: PathBuf,
    /// It was saved after the program started, so its lines may have moved.
    pub was_edited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompileTime {
    pub micros: u64,
    /// It comes from the times of the dump's files.
    pub is_estimate: bool,
}

impl SourceFile {
    pub const MAX_BYTES: u64 = 8 << 20;

    pub fn text(&self) -> Option<String> {
        let mut bytes = Vec::new();
        open_file(&self.file).ok()?.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes).ok()?;
        read_text(Some(bytes).filter(|bytes| bytes.len() as u64 <= Self::MAX_BYTES)?).ok()
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

impl DumpedModule {
    pub fn with_recorded(self, process: Option<u32>, recorded: Recorded) -> Self {
        Self { process: process.or(self.process), recorded: Some(recorded), ..self }
    }

    /// Such as `one_step_on_data` or `jit_step`.
    pub fn short_name(&self) -> &str {
        Some(self.function()).filter(|name| !name.is_empty()).unwrap_or(&self.name)
    }

    /// TensorFlow's number for the trace that it was compiled from.
    pub fn trace_number(&self) -> Option<u64> {
        let (_, traced) = self.name.split_once("_inference_")?;
        traced.split("__Xla").next()?.rsplit('_').next()?.parse().ok()
    }

    pub fn has_hlo(&self) -> bool {
        self.has(Artifact::Text) || self.has(Artifact::OptimizedText) || self.has_passes()
    }

    /// For a recording that is under way. XLA writes a text before its proto, so the proto tells that the text is whole.
    pub fn without_unfinished_files(mut self) -> Self {
        if self.file(Artifact::Proto).is_none() {
            self.files.clear();
        } else if self.file(Artifact::OptimizedProto).is_none() {
            self.files.retain(|file| name_contains(file, ".before_optimizations.") || file.ends_with("module.mlir"));
        }
        self
    }

    pub fn compile_time(&self) -> Option<CompileTime> {
        let estimate = |micros| CompileTime { micros, is_estimate: true };
        match &self.recorded {
            Some(Recorded { compile_micros: Some(micros), .. }) => {
                Some(CompileTime { micros: *micros, is_estimate: false })
            }
            Some(recorded) => recorded.estimated_micros.map(estimate),
            None => self.micros_between_files().map(estimate),
        }
    }

    /// From its first HLO to the last file of its compile. `None` where the times cannot be those at which XLA wrote
    /// them, as in a copy: no compile takes under a millisecond.
    pub fn micros_between_files(&self) -> Option<u64> {
        let written = |artifacts: [Artifact; 2]| modified(artifacts.into_iter().find_map(|each| self.file(each))?);
        let start = written([Artifact::Text, Artifact::Proto])?;
        let optimized = written([Artifact::OptimizedText, Artifact::OptimizedProto])?;
        let is_code =
            |file: &&PathBuf| file.extension().is_some_and(|kind| kind == "o" || kind == "ll" || kind == "ptx");
        let end = self.files.iter().filter(is_code).filter_map(|file| modified(file)).fold(optimized, SystemTime::max);
        optimized.duration_since(start).ok().filter(|passes| passes.as_millis() >= 1)?;
        end.duration_since(start).ok()?.as_micros().try_into().ok()
    }

    /// Whether JAX compiled it for a loop or a branch that ran outside `jit`.
    pub fn is_control_flow(&self) -> bool {
        self.function().strip_prefix("jit_").is_some_and(|name| CONTROL_FLOW.contains(&name))
    }

    /// Whether JAX would give its name to a Python function, such as `Model.apply`. A lambda becomes `jit__lambda`.
    pub(crate) fn is_named_after(&self, python_function: &str) -> bool {
        let sanitized = |name: &str| {
            let last = name.rsplit('.').next().unwrap_or(name);
            last.replace(|c: char| !c.is_ascii_alphanumeric(), "_").trim_end_matches('_').to_owned()
        };
        self.function().split_once('_').is_some_and(|(_, name)| {
            sanitized(if name == "_unnamed_function" { "__call__" } else { name }) == sanitized(python_function)
        })
    }

    /// Whether JAX compiled it for one op that ran outside `jit`. This reads its file, unless that is large.
    pub fn is_small(&self) -> bool {
        if !self.function().starts_with("jit_") || self.is_control_flow() {
            return false;
        }
        // JAX explains only the functions that are defined outside itself.
        let is_users = self.recorded.as_ref().is_some_and(|recorded| recorded.defined_at.is_some());
        let file = self.file(Artifact::Text).or(self.file(Artifact::Proto));
        if is_users || file.and_then(|file| file.metadata().ok()).is_none_or(|file| file.len() > ONE_OP_BYTES) {
            return false;
        }
        let Ok(Some(text)) = self.text(Artifact::Text) else { return false };
        // The tables of stack frames come before the first computation, and have no frame of JAX's own.
        let head = Module::parse(text.split_once(" {\n").map_or(&**text, |(head, _)| head).to_owned());
        let mut names = head.function_names().peekable();
        match names.peek() {
            Some(_) => !names.any(|name| self.is_named_after(name)),
            None => text.len() <= FEW_INSTRUCTIONS_BYTES,
        }
    }

    /// A recording has its own copy. For any other dump it is the file itself, as it is now.
    pub fn source_file(&self, path: &str) -> Option<SourceFile> {
        if let Some(recorded) = &self.recorded {
            return recorded.sources.get(path).cloned();
        }
        let dumped = self.files.iter().take(1).find_map(|file| modified(file));
        let saved = modified(Path::new(path))?;
        Some(SourceFile { file: path.into(), was_edited: dumped.is_some_and(|dumped| saved > dumped) })
    }
}
