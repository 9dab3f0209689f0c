//! Works out from its content whether a file or a folder holds HLO.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use itertools::Itertools;
use tfx_proto::bytecode::Bytecode;

use crate::dump::{name_contains, read_file, unpacked};
use crate::paste::{self, Found, Language};
use crate::{Artifact, DumpedModule, Module, proto};

/// A model can be packed too, and a large one would take long to unpack.
const PACKED: [&str; 4] = [".hlo.pb.gz", ".hlo.gz", ".txt.gz", ".mlir.gz"];
/// Parts the modules of one of XLA's own test files.
const TEST_SEPARATOR: &str = "\n// -----";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("holds no HLO")]
    NotHlo,
    #[error("is a dump with drawings, but no HLO as text or as a proto. Dump with `--xla_dump_hlo_as_text` too")]
    OnlyDrawings,
    #[error("is {0} bytes long, past the limit of 4 GiB for HLO text")]
    TooLarge(u64),
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
}

#[derive(Debug, Default)]
pub struct Dump {
    pub is_folder: bool,
    pub modules: Vec<DumpedModule>,
}

pub(crate) fn read_text(bytes: Vec<u8>) -> io::Result<String> {
    let decoded = match encoding_rs::UTF_8.decode(&bytes).0 {
        std::borrow::Cow::Borrowed(text) if text.len() == bytes.len() => None,
        text => Some(text.into_owned()),
    };
    let text = decoded.map_or_else(|| String::from_utf8(bytes).map_err(io::Error::other), Ok)?;
    Ok(if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    })
}

impl Dump {
    pub const MAX_BYTES: u64 = u32::MAX as u64;

    /// A dump, or else a folder of TensorFlow's persistent cache entries.
    pub fn folder(path: &Path) -> Result<Self, OpenError> {
        let (mut modules, others): (Vec<_>, Vec<_>) =
            DumpedModule::all(path).into_iter().partition(DumpedModule::has_hlo);
        let files = fs::read_dir(path)?.flatten().map(|entry| entry.path());
        for file in files.filter(|file| name_contains(file, "xla_compile_cache") && file.is_file()).sorted() {
            let unread = |_| OpenError::Damaged(format!("{} is no cache entry", file.display()));
            modules.extend(Self::file(&file, read_file(&file)?).map_err(unread)?.modules);
        }
        let is_drawing =
            |file: &PathBuf| file.extension().is_some_and(|kind| kind == "dot" || kind == "html" || kind == "url");
        match modules.is_empty() {
            true if others.iter().flat_map(DumpedModule::files).any(is_drawing) => Err(OpenError::OnlyDrawings),
            true => Err(OpenError::NotHlo),
            false => Ok(Self::of(modules, true)),
        }
    }

    pub fn file(path: &Path, bytes: Vec<u8>) -> Result<Self, OpenError> {
        let is_packed = PACKED.iter().any(|suffix| name_contains(path, suffix));
        let bytes = if is_packed { unpacked(bytes)? } else { bytes };
        let cut_short = |_| OpenError::Damaged("it is an export of JAX that is cut short".into());
        if let Some(bytecode) = Bytecode::read(&bytes).map_err(cut_short)? {
            let name = bytecode.export.as_ref().map_or("main", |export| &export.function).into();
            let module = DumpedModule { name, bytecode: Some(Arc::new(bytecode)), ..DumpedModule::default() };
            return Ok(Self::of(vec![module], false));
        }
        let is_named_optimized = name_contains(path, "after_optimizations");
        let from_proto = |bytes: Vec<u8>| {
            let (name, is_scheduled) = proto::describe(&bytes);
            // TensorFlow appends the function's attributes.
            let name = name.split('[').next().unwrap_or_default().into();
            let artifact = if is_scheduled || is_named_optimized { Artifact::OptimizedProto } else { Artifact::Proto };
            DumpedModule { name, held_proto: Some((artifact, Arc::new(bytes))), ..DumpedModule::default() }
        };
        if let Some(hlo_proto) = proto::unwrap_binary(&bytes) {
            return Ok(Self::of(vec![from_proto(hlo_proto)], false));
        }
        let text = read_text(bytes)?;
        if proto::is_text(paste::head(&text)) {
            let protos: Result<Option<Vec<_>>, _> = text.split(TEST_SEPARATOR).map(proto::unwrap_text).collect();
            if let Some(protos) = protos.map_err(OpenError::Damaged)? {
                return Ok(Self::of(protos.into_iter().map(from_proto).collect(), false));
            }
        }
        let modules = paste::modules(text).into_iter().map(|found| from_text(found, is_named_optimized)).collect_vec();
        if modules.is_empty() { Err(OpenError::NotHlo) } else { Ok(Self::of(modules, false)) }
    }

    /// Modules that share a name get a number after it.
    pub fn of(mut modules: Vec<DumpedModule>, is_folder: bool) -> Self {
        let mut seen = rustc_hash::FxHashMap::<String, usize>::default();
        for module in &mut modules {
            let count = seen.entry(module.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                module.name += &format!("#{count}");
            }
        }
        Self { is_folder, modules }
    }
}

fn from_text(Found { language, text, first_line, is_quoted }: Found, is_named_optimized: bool) -> DumpedModule {
    let (name, artifact) = match language {
        Language::StableHlo => {
            let name = paste::head(&text).split_once("module @").and_then(|(_, rest)| rest.split_whitespace().next());
            (name.unwrap_or("main").trim_matches('"').to_owned(), Artifact::StableHlo)
        }
        Language::Hlo => {
            let header = paste::head(&text).lines().find(|line| line.trim_start().starts_with("HloModule"));
            let header = Module::parse(header.unwrap_or_default().to_owned());
            let name = Some(header.name()).filter(|name| !name.is_empty()).unwrap_or("module").to_owned();
            (name, if header.is_scheduled() || is_named_optimized { Artifact::OptimizedText } else { Artifact::Text })
        }
    };
    DumpedModule { name, held_text: Some((artifact, text)), first_line, is_quoted, ..DumpedModule::default() }
}
