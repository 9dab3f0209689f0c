//! A model as it is held. Each index in it has been checked.

use std::sync::Arc;

use tfx_model::{ReadError, Source};

use crate::{Options, Stored, Tensor};

#[derive(Debug)]
pub struct Model {
    pub source: Arc<Source>,
    pub description: String,
    /// There is at least one, and the first is the main one.
    pub subgraphs: Vec<Subgraph>,
    pub signatures: Vec<Signature>,
    pub metadata: Vec<Metadata>,
}

#[derive(Debug)]
pub struct Subgraph {
    /// It can be empty, and can repeat.
    pub name: String,
    pub tensors: Vec<Tensor>,
    /// In the order in which they run.
    pub ops: Vec<Op>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

#[derive(Debug)]
pub struct Op {
    /// Such as `CONV_2D`, or a custom op's own code, such as `FlexErf`.
    pub code: Arc<str>,
    pub is_custom: bool,
    pub version: i64,
    /// An optional one that is left out is `None`.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub options: Options,
    /// Mostly a FlexBuffer. It is empty for a built-in op.
    pub custom_options: Stored,
    pub callees: Vec<Callee>,
}

#[derive(Debug)]
pub struct Callee {
    /// Such as `body` or `then`.
    pub role: &'static str,
    pub subgraph: usize,
}

#[derive(Debug)]
pub struct Signature {
    pub key: String,
    pub subgraph: usize,
    /// Each name, with its tensor.
    pub inputs: Vec<(String, usize)>,
    pub outputs: Vec<(String, usize)>,
}

#[derive(Debug)]
pub struct Metadata {
    pub name: String,
    pub data: Stored,
}

impl Model {
    /// This fails if the file has changed since it was opened.
    pub fn bytes(&self, stored: Stored) -> Result<Vec<u8>, ReadError> {
        self.source.read_at(stored.offset, stored.bytes)
    }

    /// The first `most` elements of a constant of `INT32` or `INT64`.
    pub fn integers(&self, tensor: &Tensor, most: u64) -> Option<Vec<i64>> {
        let kind = match tensor.dtype.0 {
            "INT32" => crate::schema::Kind::Int32,
            "INT64" => crate::schema::Kind::Int64,
            _ => return None,
        };
        let data = tensor.data.filter(|_| !tensor.is_sparse)?;
        let bytes = self.bytes(Stored { bytes: data.bytes.min(most.saturating_mul(kind.bytes())), ..data }).ok()?;
        Some(bytes.chunks_exact(kind.bytes() as usize).map(|bytes| kind.integer(bytes)).collect())
    }
}

impl Subgraph {
    /// Such as `conv_2d.3`. The file gives an op no name, so this has its place in the order of the run.
    pub fn op_name(&self, op: usize) -> String {
        format!("{}.{op}", self.ops.get(op).map(|op| op.code.to_lowercase()).unwrap_or_default())
    }

    /// By tensor, the op that writes it.
    pub fn writers(&self) -> Vec<Option<usize>> {
        let mut writers = vec![None; self.tensors.len()];
        for (index, op) in self.ops.iter().enumerate().rev() {
            op.outputs.iter().for_each(|&tensor| writers[tensor] = Some(index));
        }
        writers
    }

    /// By tensor, the ops that read it.
    pub fn readers(&self) -> Vec<Vec<usize>> {
        let mut readers = vec![Vec::new(); self.tensors.len()];
        for (index, op) in self.ops.iter().enumerate() {
            op.inputs.iter().flatten().for_each(|&tensor| readers[tensor].push(index));
        }
        readers.iter_mut().for_each(Vec::dedup);
        readers
    }

    pub fn input_of(&self, op: &Op, index: usize) -> Option<&Tensor> {
        self.tensors.get((*op.inputs.get(index)?)?)
    }

    pub fn output_of(&self, op: &Op, index: usize) -> Option<&Tensor> {
        self.tensors.get(*op.outputs.get(index)?)
    }
}

impl Op {
    /// The TensorFlow op that it stands for, if it needs the Flex delegate.
    pub fn flex_op(&self) -> Option<&str> {
        self.code.strip_prefix("Flex").filter(|_| self.is_custom)
    }
}
