//! The Python call that led to a compile, as a recording has it. It tells what leaves no trace in the HLO.

use serde::Deserialize;

use super::arguments::Argument;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Call {
    /// Two calls of one process have the same number if they are calls of the same function object.
    pub(super) function: u64,
    /// JAX's arrays, with those that the function does not use, which the HLO lacks.
    pub(super) arguments: Vec<Argument>,
    /// TensorFlow's tensors, in their order, as it traced them. A size that it left open is `?`.
    pub(super) inputs: Vec<Argument>,
    pub(super) values: Vec<Value>,
}

/// A part of the framework's cache key that is no array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Value {
    pub role: Role,
    pub name: String,
    pub text: String,
    /// Tells apart two values that print alike.
    #[serde(default)]
    pub hash: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Static,
    /// An argument of a `tf.function` that is no tensor.
    Python,
    /// The containers of an argument, and their static fields.
    Structure,
    /// An argument that is passed by keyword.
    Keyword,
    /// An option of JAX's that the program has changed.
    Setting,
}
