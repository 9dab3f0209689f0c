//! Why a model could not be read.

use std::io;

/// Each reads as the rest of a sentence that begins with the path.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("does not exist")]
    Missing,
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("is empty")]
    Empty,
    #[error("is a folder with no saved_model.pb and no XLA dump in it. Name such a folder, or a file")]
    NoModelInFolder,
    #[error("is {0} bytes long, past protobuf's limit of 2 GiB")]
    TooLarge(u64),
    #[error("is truncated: {0}. Copy or export it again")]
    Truncated(String),
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("is {what}. {advice}")]
    Foreign { what: &'static str, advice: &'static str },
    #[error(
        "is not a TensorFlow model, nor HLO: tfx reads GraphDefs, MetaGraphDefs, SavedModels and HLO, binary or text, Keras files and TensorFlow Lite"
    )]
    NotAModel,
    #[error("has no MetaGraph with the tags `{wanted}`. It has {present}")]
    NoSuchTags { wanted: String, present: String },
}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Missing } else { Self::Io(error) }
    }
}

/// A failure to read what a model left on disk.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the model's file has changed since it was opened")]
    Changed,
    #[error("the model's file cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("a tensor in the model's file is damaged")]
    Damaged,
}
