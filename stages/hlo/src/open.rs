//! Works out from its content whether a file or a folder holds HLO.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use itertools::Itertools;
use memchr::memmem;

use crate::dump::name_contains;
use crate::{Artifact, DumpedModule, Module, proto};

/// How much of a text is looked at to tell whether it is HLO.
const HEAD_BYTES: usize = 1 << 18;
/// Parts the modules of one of XLA's own test files.
const TEST_SEPARATOR: &str = "\n// -----";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("holds no HLO")]
    NotHlo,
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
        let mut modules = DumpedModule::all(path);
        modules
            .retain(|module| module.has(Artifact::Text) || module.has(Artifact::OptimizedText) || module.has_passes());
        let files = fs::read_dir(path)?.flatten().map(|entry| entry.path());
        for file in files.filter(|file| name_contains(file, "xla_compile_cache") && file.is_file()).sorted() {
            let unread = |_| OpenError::Damaged(format!("{} is no cache entry", file.display()));
            modules.extend(Self::file(&file, fs::read(&file)?).map_err(unread)?.modules);
        }
        if modules.is_empty() { Err(OpenError::NotHlo) } else { Ok(Self::of(modules, true)) }
    }

    pub fn file(path: &Path, bytes: Vec<u8>) -> Result<Self, OpenError> {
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
        let text = Arc::new(read_text(bytes)?);
        let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
        let mut starts = memmem::find_iter(text.as_bytes(), "HloModule")
            .filter(|&at| text[..at].trim_end_matches([' ', '\t']).bytes().next_back().is_none_or(|byte| byte == b'\n'))
            .collect_vec();
        if starts.is_empty() {
            let protos: Result<Option<Vec<_>>, _> = text.split(TEST_SEPARATOR).map(proto::unwrap_text).collect();
            if let Some(protos) = protos.map_err(OpenError::Damaged)? {
                return Ok(Self::of(protos.into_iter().map(from_proto).collect(), false));
            }
            if ["stablehlo.", "mhlo.", "func.func"].iter().any(|mark| head.contains(mark)) && !head.contains('\0') {
                let name = head
                    .split_once("module @")
                    .and_then(|(_, rest)| rest.split_whitespace().next())
                    .unwrap_or("main")
                    .trim_matches('"')
                    .into();
                return Ok(Self::of(
                    vec![DumpedModule {
                        name,
                        held_text: Some((Artifact::StableHlo, text.clone())),
                        ..DumpedModule::default()
                    }],
                    false,
                ));
            }
            let sample = Module::parse(head.to_owned());
            if sample.instructions().filter(|instruction| !instruction.shape().is_empty()).count()
                <= sample.problems.len() / 2
            {
                return Err(OpenError::NotHlo);
            }
            starts.push(0);
        }
        let headers = starts.clone();
        let mut first_line = 0;
        starts[0] = 0;
        let each = starts.into_iter().chain([text.len()]).tuple_windows().zip(headers).map(|((start, end), header)| {
            let header = Module::parse(text[header..end].lines().next().unwrap_or_default().to_owned());
            let artifact =
                if header.is_scheduled() || is_named_optimized { Artifact::OptimizedText } else { Artifact::Text };
            let name = Some(header.name()).filter(|name| !name.is_empty()).unwrap_or("module").into();
            let module = DumpedModule {
                name,
                held_text: Some((
                    artifact,
                    if end - start == text.len() { text.clone() } else { Arc::new(text[start..end].into()) },
                )),
                first_line,
                ..DumpedModule::default()
            };
            first_line += memchr::memchr_iter(b'\n', &text.as_bytes()[start..end]).count();
            module
        });
        Ok(Self::of(each.collect(), false))
    }

    fn of(mut modules: Vec<DumpedModule>, is_folder: bool) -> Self {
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
