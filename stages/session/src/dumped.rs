//! Reads the files of one module of a dump. A user's dump and a compile of tfx's own are read alike.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tfx_hlo::{Artifact, DumpedModule, Module, Pipeline};
use tfx_ir::{Diagnostic, Grammar, Kind, Version, Versioned};
use tfx_shapes::Settings;

use crate::content::Content;
use crate::store::{Fingerprint, Key, Result, Task};

/// What a compile of a dumped module reads. Only one that has none of them starts from a later file.
const SOURCES: [Artifact; 3] = [Artifact::StableHlo, Artifact::Proto, Artifact::Text];

/// A module as part of a key. It hashes by the state of its files, so a reload that leaves them alone keeps its results.
#[derive(Clone)]
pub struct DumpedModuleRef {
    module: Arc<DumpedModule>,
    files: Fingerprint,
    sources: Fingerprint,
    pub(crate) given: Given,
}

/// What the user has said of a module's inputs.
#[derive(Clone, Default, PartialEq, Hash)]
pub(crate) struct Given {
    /// The sizes of named dimensions.
    pub dims: BTreeMap<String, i64>,
    pub settings: Option<Versioned<Settings>>,
}

impl DumpedModuleRef {
    pub(crate) fn new(module: &DumpedModule) -> Self {
        let (files, sources) = if module.files().is_empty() {
            let held_in_memory = Fingerprint::of(&Version::fresh());
            (held_in_memory, held_in_memory)
        } else {
            let sources = SOURCES.into_iter().chain(module.source()).filter_map(|artifact| module.file(artifact));
            // The copy of a source file can come after the module that names it.
            let copies = module.recorded.as_ref().map(|recorded| recorded.sources.len());
            // Its times grow while the program runs.
            let nanos = module.times.as_ref().map(|times| times.total_nanos());
            let files = fingerprint(module.files().iter().map(PathBuf::as_path));
            (Fingerprint::of(&(files, copies, nanos)), fingerprint(sources))
        };
        Self { module: Arc::new(module.clone()), files, sources, given: Given::default() }
    }

    /// For a key that depends only on the files that a compile reads.
    pub(crate) fn as_source(&self) -> Self {
        Self { files: self.sources, ..self.clone() }
    }

    pub(crate) fn with(&self, given: Given) -> Self {
        Self { given, ..self.clone() }
    }

    pub fn settings(&self) -> Settings {
        self.given.settings.as_deref().cloned().unwrap_or_default()
    }

    /// What its results depend on. Only StableHLO can have a size that is left open.
    fn identity(&self) -> (Fingerprint, Option<&Given>) {
        (self.files, Some(&self.given).filter(|given| **given != Given::default() && self.has(Artifact::StableHlo)))
    }

    /// For a compile, which is to depend on nothing that its key leaves out.
    pub(crate) fn as_keyed(&self) -> Self {
        self.with(self.identity().1.cloned().unwrap_or_default())
    }

    /// Whether it holds a program from before optimization.
    pub(crate) fn has_source(&self) -> bool {
        SOURCES.into_iter().any(|artifact| self.has(artifact))
    }
}

fn fingerprint<'p>(files: impl Iterator<Item = &'p Path>) -> Fingerprint {
    let state = |file: &Path| {
        let metadata = file.metadata().ok();
        (file.to_owned(), metadata.map(|metadata| (metadata.len(), metadata.modified().ok())))
    };
    Fingerprint::of(&files.map(state).collect::<Vec<_>>())
}

impl Deref for DumpedModuleRef {
    type Target = DumpedModule;

    fn deref(&self) -> &DumpedModule {
        &self.module
    }
}

impl PartialEq for DumpedModuleRef {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Hash for DumpedModuleRef {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

pub(crate) fn unreadable(error: io::Error) -> Diagnostic {
    Diagnostic::new(Kind::Failure, format!("cannot read XLA's dump: {error}"))
}

/// One text of a module, or `None` if the dump lacks it. This is the one place where a dump's HLO is parsed.
#[derive(Clone, Hash)]
pub(crate) struct DumpedText {
    pub dump: DumpedModuleRef,
    pub artifact: Artifact,
    pub grammar: Grammar,
}

impl Key for DumpedText {
    type Value = Option<Versioned<Content>>;

    fn label(&self) -> String {
        format!("reading {}", self.dump.name)
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let Some(text) = self.dump.text(self.artifact).map_err(unreadable)? else { return Ok(None) };
        task.check()?;
        Ok(Some(Versioned::new(match self.artifact {
            Artifact::Text | Artifact::OptimizedText => Content::hlo(text),
            Artifact::StableHlo => Content::mlir(text),
            _ => Content::text(self.grammar, text),
        })))
    }
}

/// The HLO from before or after optimization, or `None` if the dump lacks it.
pub fn dumped_module(task: &Task, dump: &DumpedModuleRef, artifact: Artifact) -> Result<Option<Arc<Module>>> {
    let content = task.need(&DumpedText { dump: dump.clone(), artifact, grammar: Grammar::Hlo })?;
    Ok(content.and_then(|content| content.module().cloned()))
}

#[derive(Clone, Hash)]
struct PipelineOf(DumpedModuleRef);

impl Key for PipelineOf {
    type Value = Arc<Pipeline>;

    fn label(&self) -> String {
        "reading the passes".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        Pipeline::of(&self.0, task.cancelled()).map(Arc::new).map_err(unreadable)
    }
}

/// The passes that a dump has files for. It has no steps if there are none.
pub fn pipeline_of(task: &Task, dump: &DumpedModuleRef) -> Result<Arc<Pipeline>> {
    task.need(&PipelineOf(dump.clone()))
}
