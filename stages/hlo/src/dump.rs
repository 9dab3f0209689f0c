//! The files that `--xla_dump_to` leaves. Their names are no stable API, so only this module knows them.

mod device;
mod listing;
mod names;
mod pass_files;
mod recorded;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use tfx_proto::bytecode::Bytecode;

pub use self::names::function_of;
use self::names::{FileName, file_name};
pub(crate) use self::pass_files::{PassFile, START};
pub use self::recorded::{CompileTime, Recorded, SourceFile};
use crate::open::read_text;
use crate::scan::{split, unbraced};
use crate::{Dump, Memory, Module, OpenError, proto};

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
    ObjectCode,
    StableHlo,
    FusionLog,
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
    /// The id of the process that compiled it, where the dump tells.
    pub process: Option<u32>,
    pub recorded: Option<Recorded>,
    /// From a profile that came with it.
    pub times: Option<Arc<crate::Times>>,
    /// Whether its file has it as a string, whose lines are not the file's.
    pub(crate) is_quoted: bool,
    /// StableHLO that only an engine can turn into text.
    pub bytecode: Option<Arc<Bytecode>>,
}

/// Looks at the file's own name, since the user names the folders above it.
pub(crate) fn name_contains(path: &Path, part: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(part))
}

/// An error that begins with the file's name.
fn named(path: &Path, error: io::Error) -> io::Error {
    let name = file_name(path);
    let message =
        if error.kind() == io::ErrorKind::NotFound { format!("{name} is gone") } else { format!("{name}: {error}") };
    io::Error::new(error.kind(), message)
}

/// Refuses a file that is too large, or a pipe, which could keep it waiting.
fn open_file(path: &Path) -> io::Result<File> {
    let metadata = path.metadata().map_err(|error| named(path, error))?;
    let refuse = |why: String| Err(io::Error::other(format!("{} {why}", file_name(path))));
    match metadata.len() {
        _ if !metadata.is_file() => refuse("is no plain file".into()),
        length if length > Dump::MAX_BYTES => refuse(OpenError::TooLarge(length).to_string()),
        _ => File::open(path).map_err(|error| named(path, error)),
    }
}

/// Each file of a dump is read here.
pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_file(path)?.read_to_end(&mut bytes).map_err(|error| named(path, error))?;
    Ok(bytes)
}

/// What gzip holds, as `--xla_dump_compress_protos` writes it. Other bytes stay as they are.
pub(crate) fn unpacked(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut whole = Vec::new();
    let mut reader = flate2::read::MultiGzDecoder::new(bytes.as_slice()).take(tfx_proto::MAX_MESSAGE_BYTES);
    reader.read_to_end(&mut whole)?;
    if reader.limit() == 0 { Err(io::Error::other("it unpacks to more than 2 GiB")) } else { Ok(whole) }
}

/// An `HloProto`, from a file that holds one or a snapshot.
fn read_proto(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = unpacked(read_file(path)?).map_err(|error| named(path, error))?;
    if !FileName::of(file_name(path)).is_some_and(|name| name.is_snapshot()) {
        return Ok(bytes);
    }
    let from_text = || proto::unwrap_text(str::from_utf8(&bytes).ok()?).ok()?;
    proto::unwrap_binary(&bytes).or_else(from_text).ok_or_else(|| named(path, io::Error::other("it holds no module")))
}

impl DumpedModule {
    /// Lists the folder, and reads no file.
    pub fn all(folder: &Path) -> Vec<Self> {
        listing::modules(folder)
    }

    /// The module that was dumped last. It has no files if the folder has none, or is not there.
    pub fn latest(folder: &Path) -> Self {
        Self::all(folder).into_iter().rfind(|module| module.has(Artifact::Text)).unwrap_or_default()
    }

    /// One that is in no file.
    pub fn of_text(artifact: Artifact, text: &str) -> Self {
        Self { held_text: Some((artifact, Arc::new(text.into()))), ..Self::default() }
    }

    /// One of a profile, which need not have its HLO.
    pub fn profiled(name: &str, hlo_proto: Option<Vec<u8>>, times: Option<crate::Times>) -> Self {
        let held_proto = hlo_proto.map(|proto| (Artifact::OptimizedProto, Arc::new(proto)));
        Self { name: name.into(), held_proto, times: times.map(Arc::new), ..Self::default() }
    }

    /// XLA's number for it within its process, which a profile calls its program id.
    pub fn number(&self) -> Option<u64> {
        FileName::of(file_name(self.files.iter().find(|file| FileName::of(file_name(file)).is_some())?))?.number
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
        let run = || self.matching(".pb").find(|file| FileName::of(file_name(file)).is_some_and(|name| name.is_run()));
        let by_suffix = artifact.suffixes().iter().find_map(|suffix| self.matching(suffix).next());
        by_suffix.or_else(|| (artifact == Artifact::OptimizedProto).then(run)?)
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
            || artifact == Artifact::StableHlo && self.bytecode.is_some()
            || source_proto(artifact).is_some_and(|proto| self.has(proto))
    }

    /// Whether tfx prints this text itself, from a proto.
    pub fn prints(&self, artifact: Artifact) -> bool {
        self.held(artifact).is_none() && self.file(artifact).is_none() && self.has(artifact)
    }

    /// What a compile starts from: the earliest form that it has, and of that the one with whole constants.
    pub fn source(&self) -> Option<Artifact> {
        let forms =
            [Artifact::StableHlo, Artifact::Proto, Artifact::Text, Artifact::OptimizedProto, Artifact::OptimizedText];
        forms.into_iter().find(|&artifact| self.has(artifact))
    }

    /// Why a device's compiler cannot take it, and what to do instead.
    pub fn why_not_compilable(&self) -> Option<String> {
        self.source().is_none().then(|| {
            if self.files.is_empty() {
                return format!("the profile has no HLO for `{}`. Take it with `enable_hlo_proto` on", self.name);
            }
            format!(
                "the dump has only single passes of `{}`. Open one of their files, or dump with `--xla_dump_hlo_as_text` too",
                self.name
            )
        })
    }

    /// Where the user finds a line of one of its texts, which counts from 1. `None` if no file has that text.
    pub fn place_of(&self, artifact: Artifact, line: usize) -> Option<String> {
        match self.file(artifact) {
            Some(file) => Some(format!("line {line} of {}", file_name(file))),
            None if self.held(artifact).is_none() => None,
            None if self.is_quoted => Some(format!("line {line} of the string on line {}", self.first_line + 1)),
            None => Some(format!("line {}", self.first_line.saturating_add(line))),
        }
    }

    /// `None` if the dump has no such file. Text is made from a proto where there is only that.
    pub fn read(&self, artifact: Artifact) -> io::Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.held(artifact) {
            return Ok(Some(bytes.to_vec()));
        }
        if matches!(artifact, Artifact::LlvmIr | Artifact::Ptx) {
            // Each kernel can have a file.
            let comment = if artifact == Artifact::Ptx { "//" } else { ";" };
            let titled = |(name, bytes)| [format!("{comment} {name}\n").into_bytes(), bytes].concat();
            let parts: Vec<Vec<u8>> = self.read_each(artifact).map_ok(titled).try_collect()?;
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
            (Some(file), _) if matches!(artifact, Artifact::Proto | Artifact::OptimizedProto) => {
                read_proto(file).map(Some)
            }
            (Some(file), _) => read_file(file).map(Some),
            (None, Some(proto)) => Ok(self.read(proto)?.map(printed).transpose()?.flatten().map(String::into_bytes)),
            (None, None) => Ok(None),
        }
    }

    /// The name and the bytes of each file, for an artifact that can have one for each kernel.
    pub fn read_each(&self, artifact: Artifact) -> impl Iterator<Item = io::Result<(&str, Vec<u8>)>> {
        let files = artifact.suffixes().iter().flat_map(|suffix| self.matching(suffix));
        files.map(|file| Ok((file_name(file), read_file(file)?)))
    }

    pub fn text(&self, artifact: Artifact) -> io::Result<Option<Arc<String>>> {
        match &self.held_text {
            Some((held, text)) if *held == artifact => Ok(Some(text.clone())),
            _ => self.read(artifact)?.map(|bytes| read_text(bytes).map(Arc::new)).transpose(),
        }
    }

    pub fn memory(&self) -> io::Result<Option<Memory>> {
        let Some(buffers) = self.text(Artifact::BufferAssignment)? else { return Ok(None) };
        let ranges = self.text(Artifact::LiveRange)?.unwrap_or_default();
        let memory = Memory::parse(&format!("{buffers}\n{ranges}"));
        Ok(Some(memory).filter(|memory| !memory.allocated.is_empty() || memory.host_bytes > 0))
    }

    /// All that XLA allocates on the device for one run: arguments, results, constants and scratch space.
    pub fn peak_bytes(&self) -> Option<u64> {
        Some(Memory::parse(&self.text(Artifact::BufferAssignment).ok()??).total())
    }

    /// The shapes of the entry's arguments, from the head of a file where that has them.
    pub fn arguments(&self) -> Option<Vec<String>> {
        let artifact = [Artifact::Text, Artifact::OptimizedText].into_iter().find(|&artifact| self.has(artifact))?;
        let from_head = || {
            let mut head = Vec::new();
            io::BufRead::read_until(
                &mut io::BufReader::new(open_file(self.file(artifact)?).ok()?.take(HEAD_BYTES)),
                b'\n',
                &mut head,
            )
            .ok()?;
            let module = Module::parse(read_text(head).ok()?);
            let layout = unbraced(module.header_field("entry_computation_layout")?);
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

    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut files = self.files.iter().filter(|file| FileName::of(file_name(file)).is_some() && !file.is_dir());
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
