//! Keras files. They hold layers and weights but no graph, so a model is read from what Python has traced.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::{Format, Kind, Model, OpenError, OpenOptions, Problem, Source};

const HDF5_MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";
const HEAD_BYTES: u64 = 4096;

/// The attribute in which an .h5 file describes its layers.
const H5_CONFIG: &[u8] = b"model_config";

const CUT: OpenError = OpenError::Foreign {
    what: "a Keras file that is truncated, or is still being written",
    advice: "Copy or save it again",
};

const WEIGHTS_ONLY: OpenError = OpenError::Foreign {
    what: "an HDF5 file with no Keras model in it, such as the weights alone that `save_weights` writes",
    advice: "Save the whole model with `model.save(\"model.keras\")`, and open that",
};

pub struct KerasFile {
    pub format: Format,
    pub source: Arc<Source>,
}

/// What Python says of its work.
#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
pub struct Tracing {
    /// Versions of Keras.
    pub saved_by: Option<String>,
    pub loaded_by: String,
    /// What was assumed, or left out.
    pub notes: Vec<String>,
    #[serde(skip_serializing)]
    problems: Vec<String>,
}

/// What a model has beside its graph, if it came from a Keras file.
#[derive(Debug)]
pub struct Traced {
    pub tracing: Tracing,
    pub(crate) path: PathBuf,
    pub(crate) length: u64,
    /// The checkpoint's index and data. They are held open, since the cache can drop them at any time.
    pub(crate) checkpoint: Option<[Arc<Source>; 2]>,
}

impl Tracing {
    /// Why a function that Keras files can have is missing.
    pub fn why_no(&self, function: &str) -> Option<String> {
        let start = format!("there is no {function},");
        self.problems.iter().chain(&self.notes).find(|message| message.starts_with(&start)).cloned()
    }
}

impl KerasFile {
    /// Goes by the content. It is an error if the file is plainly one that Keras could not load.
    pub fn recognise(source: &Arc<Source>) -> Result<Option<Self>, OpenError> {
        let Ok(head) = source.read_at(0, source.length.min(HEAD_BYTES)) else { return Ok(None) };
        let format = if head.starts_with(HDF5_MAGIC) {
            check_h5(source, &head)?;
            Format::KerasH5
        } else if head.starts_with(b"PK\x03\x04") && is_archive(source, &head)? {
            Format::Keras
        } else {
            return Ok(None);
        };
        Ok(Some(Self { format, source: source.clone() }))
    }

    /// `prefix` is that of a MetaGraphDef and its checkpoint.
    pub fn model(&self, prefix: &Path, tracing: Tracing, options: &OpenOptions) -> Result<Model, OpenError> {
        let mut model = Model::open(&prefix.with_extension("meta"), options)?;
        // A signature's ports come sorted by name. With the model's own order, XLA's parameters are numbered as in Keras.
        for signature in model.functions.iter_mut().filter(|function| function.kind == Kind::Signature) {
            signature.inputs.sort_by_key(|port| port.tensor.node);
            signature.outputs.sort_by_key(|port| port.tensor.port);
        }
        let problem = |message: &String| Problem { function: None, node: None, message: message.clone() };
        model.problems.extend(tracing.problems.iter().map(problem));
        let open = |extension| Source::open(&prefix.with_extension(extension)).ok().map(Arc::new);
        let checkpoint = ["index", "data-00000-of-00001"].into_iter().filter_map(open).collect_array();
        let Source { path, length, .. } = &*self.source;
        model.traced = Some(Arc::new(Traced { tracing, path: path.clone(), length: *length, checkpoint }));
        model.format = self.format;
        Ok(model)
    }
}

fn is_archive(source: &Source, head: &[u8]) -> Result<bool, OpenError> {
    const MEMBERS: [&str; 2] = ["metadata.json", "config.json"];
    match zip::ZipArchive::new(&source.file) {
        Ok(archive) => Ok(MEMBERS.iter().all(|name| archive.index_for_name(name).is_some())),
        // The list of members comes last, and the first member's name is at this place.
        Err(_) if MEMBERS.iter().any(|name| head.get(30..).is_some_and(|rest| rest.starts_with(name.as_bytes()))) => {
            Err(CUT)
        }
        Err(_) => Ok(false),
    }
}

fn check_h5(source: &Source, head: &[u8]) -> Result<(), OpenError> {
    // By the superblock's version: where it has the size of an address, and the address of the file's end.
    let (size_at, end_at) = match head.get(HDF5_MAGIC.len()) {
        Some(0) => (13, 40),
        Some(1) => (13, 44),
        _ => (9, 28),
    };
    let end = head.get(end_at..).and_then(<[u8]>::first_chunk).ok_or(CUT)?;
    if head[size_at] == 8 && u64::from_le_bytes(*end) > source.length {
        return Err(CUT);
    }
    for piece in source.pieces(H5_CONFIG.len() as u64) {
        if memchr::memmem::find(&piece.map_err(|_| CUT)?, H5_CONFIG).is_some() {
            return Ok(());
        }
    }
    Err(WEIGHTS_ONLY)
}
