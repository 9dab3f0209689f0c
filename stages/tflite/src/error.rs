//! Why a file cannot be read. Each message is the rest of a sentence that begins with the file's name.

use tfx_model::ReadError;

use crate::read::MOST_DIMENSIONS;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "is a TensorFlow Lite model that is cut short or damaged: {part} would end at byte {end}, and the file has \
         {length}. Copy or download it again"
    )]
    Outside { part: String, end: u64, length: u64 },
    #[error("is a TensorFlow Lite model that is damaged: {0}. Copy it again in binary mode, or convert it again")]
    Damaged(String),
    #[error(
        "is a TensorFlow Lite model that is damaged or too large: without its weights it would pass the limit of {0}"
    )]
    TooLarge(String),
    #[error(
        "is a TensorFlow Lite model that is damaged: a tensor has {0} dimensions, past the limit of {MOST_DIMENSIONS}"
    )]
    Rank(usize),
    #[error("{0}")]
    Read(#[from] ReadError),
}

pub type Result<T> = std::result::Result<T, Error>;
