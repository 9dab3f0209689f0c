//! The files that `--xla_dump_to` leaves. Their names are no stable API, so only this file knows them.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use tfx_proto::xla::HloModuleMetadataProto;

use crate::open::read_text;
use crate::scan::{split, unbraced};
use crate::{Memory, Module, proto};

/// Enough for the header of a module with thousands of arguments.
const HEAD_BYTES: u64 = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Artifact {
    Text,
    Proto,
    Dot,
    OptimizedText,
    OptimizedProto,
    OptimizedDot,
    BufferAssignment,
    LiveRange,
    LlvmIr,
    Ptx,
    StableHlo,
}

impl Artifact {
    fn suffix(self) -> &'static str {
        match self {
            Self::Text => ".before_optimizations.txt",
            Self::Proto => ".before_optimizations.hlo.pb",
            Self::Dot => ".before_optimizations.dot",
            Self::OptimizedText => "after_optimizations.txt",
            Self::OptimizedProto => "after_optimizations.hlo.pb",
            Self::OptimizedDot => "after_optimizations.dot",
            Self::BufferAssignment => "after_optimizations-buffer-assignment.txt",
            Self::LiveRange => "after_optimizations-live-range.txt",
            Self::LlvmIr => "ir-with-opt.ll",
            Self::Ptx => ".ptx",
            Self::StableHlo => ".mlir",
        }
    }
}

/// One module: its files in a dump folder, or what a single file held.
#[derive(Clone, Debug, Default)]
pub struct DumpedModule {
    /// Such as `module_0002.jit_f`.
    pub name: String,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) held_text: Option<(Artifact, Arc<String>)>,
    pub(crate) held_proto: Option<(Artifact, Arc<Vec<u8>>)>,
    /// The lines of its file that come before it.
    pub first_line: usize,
}

pub(crate) struct PassFile {
    pub path: PathBuf,
    pub pipeline: String,
    pub pass: String,
}

impl PassFile {
    pub fn name(&self) -> impl fmt::Display {
        self.path.file_name().unwrap_or_default().display()
    }

    /// The inner error says how the file is damaged. Each names the file.
    pub fn read(&self) -> io::Result<Result<Module, String>> {
        let name = self.name();
        let bytes = fs::read(&self.path).map_err(|error| io::Error::new(error.kind(), format!("{name}: {error}")))?;
        if bytes.is_empty() {
            return Ok(Err(format!("{name}: the file is empty")));
        }
        let is_proto = self.path.extension().is_some_and(|extension| extension == "pb");
        let module = match if is_proto { proto::as_text(&bytes) } else { read_text(bytes) } {
            Ok(text) => Module::parse(text),
            Err(error) => return Ok(Err(format!("{name}: {error}"))),
        };
        if let Some(problem) = module.problems.first() {
            return Ok(Err(format!("line {} of {name}: {}", problem.line, problem.message)));
        }
        // A text that stops between two computations parses. XLA writes the entry last.
        if !module.text.lines().rev().any(|line| line.trim_start().starts_with("ENTRY ")) {
            return Ok(Err(format!("{name}: the text ends before the entry computation")));
        }
        Ok(Ok(module))
    }
}

/// In the order of preference, where a dump has both.
const PASS_SUFFIXES: [&str; 2] = [".txt", ".hlo.pb"];

/// From a name such as `module_0000.f.0008.simplification.after_algsimp.before_dce.txt`, its number, pipeline and pass.
fn pass_of<'p>(path: &'p Path, suffix: &str) -> Option<(u64, &'p str, &'p str)> {
    let (head, passes) = path.file_name()?.to_str()?.strip_suffix(suffix)?.split_once(".after_")?;
    let (head, pipeline) = head.rsplit_once('.')?;
    let number = head.rsplit('.').next().filter(|number| number.len() >= 4)?.parse().ok()?;
    // A pass can dump stages of its own work, which have no `before`.
    let (pass, _) = passes.split_once(".before_")?;
    Some((number, pipeline, pass))
}

/// Looks at the file's own name, since the user names the folders above it.
pub(crate) fn name_contains(path: &Path, part: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(part))
}

/// From `1649.module_0002.jit_f.5.0001.rest`, the module's number and what follows it.
fn numbered(path: &Path) -> Option<(u64, &str)> {
    let (before, rest) = path.file_name()?.to_str()?.split_once("module_")?;
    let (number, rest) = rest.split_once('.').filter(|_| before.is_empty() || before.ends_with('.'))?;
    Some((number.parse().ok()?, rest))
}

/// From a module's name, the one that all compiles of its function share.
pub fn function_of(module: &str) -> &str {
    let name = module.strip_prefix("module_").and_then(|rest| rest.split_once('.')).map_or(module, |(_, name)| name);
    let name = name.split(['.', '#']).next().and_then(|name| name.split("__Xla").next()).unwrap_or(name);
    // TensorFlow numbers each trace.
    let traced = ["__inference_", "a_inference_"].iter().find_map(|prefix| name.strip_prefix(prefix));
    traced.and_then(|traced| traced.trim_end_matches('_').rsplit_once('_')).map_or(name, |(function, _)| function)
}

impl DumpedModule {
    /// Lists the folder, and reads no file. Two programs that dump into one folder use the same numbers.
    pub fn all(folder: &Path) -> Vec<Self> {
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut modules: BTreeMap<(u64, String), Vec<PathBuf>> = BTreeMap::new();
        for file in files.sorted() {
            let Some((number, rest)) = numbered(&file) else { continue };
            let key = (number, rest.split('.').next().unwrap_or_default().to_owned());
            // JAX keeps a module's StableHLO in a folder of the module's name.
            let inner = (key.1 == rest).then(|| file.join("module.mlir")).filter(|inner| inner.is_file());
            modules.entry(key).or_default().push(inner.unwrap_or(file));
        }
        let each = modules.into_iter().map(|((number, name), files)| Self {
            name: format!("module_{number:04}.{name}"),
            files,
            ..Self::default()
        });
        each.collect()
    }

    /// The module that was dumped last. It has no files if the folder has none, or is not there.
    pub fn latest(folder: &Path) -> Self {
        Self::all(folder).into_iter().rfind(|module| module.has(Artifact::Text)).unwrap_or_default()
    }

    pub fn function(&self) -> &str {
        function_of(&self.name)
    }

    /// Empty for a module that is held in memory.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub fn folder(&self) -> Option<&Path> {
        self.files.last()?.parent()
    }

    fn matching(&self, suffix: &str) -> impl Iterator<Item = &Path> {
        self.files
            .iter()
            .map(PathBuf::as_path)
            .filter(move |file| file.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes()))
    }

    pub fn file(&self, artifact: Artifact) -> Option<&Path> {
        self.matching(artifact.suffix()).next()
    }

    fn held(&self, artifact: Artifact) -> Option<&[u8]> {
        match (&self.held_text, &self.held_proto) {
            (Some((held, text)), _) if *held == artifact => Some(text.as_bytes()),
            (_, Some((held, bytes))) if *held == artifact => Some(bytes),
            _ => None,
        }
    }

    pub fn has(&self, artifact: Artifact) -> bool {
        self.held(artifact).is_some()
            || self.file(artifact).is_some()
            || source_proto(artifact).is_some_and(|proto| self.has(proto))
    }

    /// `None` if the dump has no such file. Text is made from a proto where there is only that.
    pub fn read(&self, artifact: Artifact) -> io::Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.held(artifact) {
            return Ok(Some(bytes.to_vec()));
        }
        if matches!(artifact, Artifact::LlvmIr | Artifact::Ptx) {
            // Each kernel can have a file.
            let comment = if artifact == Artifact::Ptx { "//" } else { ";" };
            let titled = |file: &Path| {
                Ok([
                    format!("{comment} {}\n", file.file_name().unwrap_or_default().display()).into_bytes(),
                    fs::read(file)?,
                ]
                .concat())
            };
            let parts: Vec<Vec<u8>> = self.matching(artifact.suffix()).map(titled).collect::<io::Result<_>>()?;
            return Ok((!parts.is_empty()).then(|| parts.join(&b'\n')));
        }
        let printed = |bytes: Vec<u8>| {
            if artifact == Artifact::BufferAssignment {
                proto::buffers_as_text(&bytes)
            } else {
                proto::as_text(&bytes).map(Some)
            }
        };
        match (self.file(artifact), source_proto(artifact)) {
            (Some(file), _) => fs::read(file).map(Some),
            (None, Some(proto)) => Ok(self.read(proto)?.map(printed).transpose()?.flatten().map(String::into_bytes)),
            (None, None) => Ok(None),
        }
    }

    pub fn text(&self, artifact: Artifact) -> io::Result<Option<Arc<String>>> {
        match &self.held_text {
            Some((held, text)) if *held == artifact => Ok(Some(text.clone())),
            _ => self.read(artifact)?.map(|bytes| read_text(bytes).map(Arc::new)).transpose(),
        }
    }

    pub fn memory(&self) -> Option<Memory> {
        let [buffers, ranges] =
            [Artifact::BufferAssignment, Artifact::LiveRange].map(|artifact| self.text(artifact).ok().flatten());
        Some(Memory::parse(&format!("{}\n{}", buffers?, ranges.unwrap_or_default())))
            .filter(|memory| !memory.allocated.is_empty())
    }

    /// All that XLA allocates for one run: arguments, results, constants and scratch space.
    pub fn peak_bytes(&self) -> Option<u64> {
        Some(Memory::parse(&self.text(Artifact::BufferAssignment).ok()??).total())
    }

    /// The shapes of the entry's arguments, from the head of a file where that has them.
    pub fn arguments(&self) -> Option<Vec<String>> {
        let artifact = [Artifact::Text, Artifact::OptimizedText].into_iter().find(|&artifact| self.has(artifact))?;
        let from_head = || {
            let mut head = Vec::new();
            io::BufRead::read_until(
                &mut io::BufReader::new(File::open(self.file(artifact)?).ok()?.take(HEAD_BYTES)),
                b'\n',
                &mut head,
            )
            .ok()?;
            let module = Module::parse(read_text(head).ok()?);
            let layout = unbraced(module.header().find(|(key, _)| *key == "entry_computation_layout")?.1);
            Some(split(layout.split_once(")->")?.0.strip_prefix('(')?, b',').map(String::from).collect())
        };
        from_head().or_else(|| {
            let module = Module::parse(self.text(artifact).ok()??);
            Some(
                module
                    .entry()?
                    .parameters()
                    .sorted_by_key(|(number, _)| *number)
                    .map(|(_, parameter)| parameter.shape().into())
                    .collect(),
            )
        })
    }

    /// In the order of the passes.
    pub(crate) fn pass_files(&self) -> Vec<PassFile> {
        let Some(suffix) = self.pass_suffix() else { return Vec::new() };
        let each = self.files.iter().filter_map(|path| {
            let (number, pipeline, pass) = pass_of(path, suffix)?;
            Some((number, PassFile { path: path.clone(), pipeline: pipeline.into(), pass: pass.into() }))
        });
        each.sorted_by_key(|(number, _)| *number).map(|(_, file)| file).collect()
    }

    fn pass_suffix(&self) -> Option<&'static str> {
        PASS_SUFFIXES.into_iter().find(|suffix| self.files.iter().any(|path| pass_of(path, suffix).is_some()))
    }

    pub fn has_passes(&self) -> bool {
        self.files.iter().any(|path| PASS_SUFFIXES.iter().any(|suffix| pass_of(path, suffix).is_some()))
    }

    /// The passes that changed the module and their microseconds, where `--xla_dump_module_metadata` left them.
    pub(crate) fn pass_times(&self) -> Vec<(String, u64)> {
        let passes = self.metadata().into_iter().filter(|pass| pass.module_changed);
        passes
            .map(|pass| {
                (
                    pass.pass_name.replace([' ', '/'], "_"),
                    pass.end_timestamp_usec.saturating_sub(pass.start_timestamp_usec).max(0) as u64,
                )
            })
            .collect()
    }

    pub fn metadata(&self) -> Vec<tfx_proto::xla::HloPassMetadata> {
        let text = self.matching("metadata.textproto").next().and_then(|file| fs::read_to_string(file).ok());
        let parsed = text.and_then(|text| {
            tfx_proto::text::parse::<HloModuleMetadataProto>("xla.HloModuleMetadataProto", &text).ok()
        });
        parsed.map(|parsed| parsed.message.pass_metadata).unwrap_or_default()
    }

    pub(crate) fn mentions_pass(&self, pass: &str) -> bool {
        let marks = [format!(".after_{pass}."), format!(".before_{pass}.")];
        self.files.iter().any(|file| marks.iter().any(|mark| name_contains(file, mark)))
    }

    /// Whether its flags turn a pass or a pipeline off.
    pub(crate) fn disables(&self, name: &str) -> bool {
        let options =
            self.matching(".debug_options").filter_map(|file| fs::read_to_string(file).ok()).collect::<String>();
        options.lines().any(|line| {
            line.starts_with("xla_disable_hlo_passes") && line.replace(' ', "_").contains(&format!("\"{name}\""))
        })
    }

    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut files = self.files.iter().filter(|file| numbered(file).is_some() && !file.is_dir());
        files.try_for_each(|file| fs::copy(file, folder.join(file.file_name().unwrap_or_default())).map(drop))
    }
}

/// The proto that a text can be made from.
fn source_proto(artifact: Artifact) -> Option<Artifact> {
    match artifact {
        Artifact::Text => Some(Artifact::Proto),
        Artifact::OptimizedText | Artifact::BufferAssignment => Some(Artifact::OptimizedProto),
        _ => None,
    }
}
