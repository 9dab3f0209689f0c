//! Copies a binary model out of its file without the contents of its large tensors.
//!
//! Such a tensor keeps its dtype and shape, and gains `stored_offset` and `stored_length`: where
//! the whole `TensorProto` lies in the file.

use std::io::{self, BufReader, Read, Seek};

use prost::encoding::{WireType, encode_key, encode_varint, uint64};

/// Messages up to this size are copied whole.
const SMALL_BYTES: u64 = 4096;

const RESERVED_BYTES: u64 = 2 << 20;

/// A message's length is known only once it is copied. A varint may be longer than it has to, so this many are kept for it.
const LENGTH_BYTES: usize = 5;

/// The messages on the way from a file's root to its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    SavedModel,
    MetaGraph,
    Graph,
    Library,
    Function,
    Node,
    AttrEntry,
    AttrValue,
    Tensor,
}

impl Layout {
    fn child(self, field: u32) -> Option<Self> {
        match (self, field) {
            (Self::SavedModel, 2) => Some(Self::MetaGraph),
            (Self::MetaGraph, 2) => Some(Self::Graph),
            (Self::Graph, 1) | (Self::Function, 3) => Some(Self::Node),
            (Self::Graph, 2) => Some(Self::Library),
            (Self::Library, 1) => Some(Self::Function),
            (Self::Node, 5) => Some(Self::AttrEntry),
            (Self::AttrEntry, 2) => Some(Self::AttrValue),
            (Self::AttrValue, 8) => Some(Self::Tensor),
            _ => None,
        }
    }

    fn keeps(self, field: u32) -> bool {
        match self {
            Self::Tensor => matches!(field, 1 | 2),
            // Field 5 is stack traces, which can outweigh the graph.
            Self::Graph => field != 5,
            _ => true,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it ends {missing} bytes early")]
    Truncated { missing: u64 },
    #[error("it is not a protobuf from byte {0} on")]
    Malformed(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Reads the `length` bytes of `file`, which hold one `root` message.
pub fn read(mut file: impl Read + Seek, length: u64, root: Layout) -> Result<Vec<u8>, Error> {
    file.rewind()?;
    let mut walker = Walker { file: BufReader::with_capacity(1 << 14, file), position: 0, length };
    // A buffer that grows would leave its earlier copies behind, and touching memory is much of the time to open a model.
    let mut out = Vec::with_capacity((length + length / 256).min(RESERVED_BYTES) as usize);
    walker.message(root, length, &mut out)?;
    Ok(out)
}

struct Walker<R> {
    file: BufReader<R>,
    position: u64,
    length: u64,
}

impl<R: Read + Seek> Walker<R> {
    fn message(&mut self, layout: Layout, end: u64, out: &mut Vec<u8>) -> Result<(), Error> {
        let start = self.position;
        while self.position < end {
            let before = out.len();
            let field = self.field(layout, end, out)?;
            if !layout.keeps(field) {
                out.truncate(before);
            }
        }
        if layout == Layout::Tensor {
            uint64::encode(1000, &start, out);
            uint64::encode(1001, &(end - start), out);
        }
        Ok(())
    }

    fn message_with_length(&mut self, layout: Layout, end: u64, out: &mut Vec<u8>) -> Result<(), Error> {
        let start = out.len() + LENGTH_BYTES;
        out.resize(start, 0);
        self.message(layout, end, out)?;
        let length = (out.len() - start) as u64;
        for (place, byte) in out[start - LENGTH_BYTES..start].iter_mut().enumerate() {
            let continues = if place + 1 < LENGTH_BYTES { 0x80 } else { 0 };
            *byte = (length >> (7 * place)) as u8 & 0x7f | continues;
        }
        Ok(())
    }

    fn field(&mut self, layout: Layout, end: u64, out: &mut Vec<u8>) -> Result<u32, Error> {
        let at = self.position;
        let key = self.varint(end)?;
        let field = u32::try_from(key >> 3).ok().filter(|field| (1..1 << 29).contains(field));
        let (Some(field), Ok(wire_type)) = (field, WireType::try_from(key & 7)) else {
            return Err(Error::Malformed(at));
        };
        encode_key(field, wire_type, out);
        match wire_type {
            WireType::Varint => encode_varint(self.varint(end)?, out),
            WireType::ThirtyTwoBit => self.copy(4, end, out)?,
            WireType::SixtyFourBit => self.copy(8, end, out)?,
            WireType::StartGroup | WireType::EndGroup => return Err(Error::Malformed(at)),
            WireType::LengthDelimited => {
                let size = self.varint(end)?;
                let field_end = self.reach(size, end)?;
                if !layout.keeps(field) {
                    self.file.seek_relative(size as i64)?;
                    self.position = field_end;
                } else if let Some(child) = layout.child(field).filter(|_| size > SMALL_BYTES) {
                    self.message_with_length(child, field_end, out)?;
                } else {
                    encode_varint(size, out);
                    self.copy(size, end, out)?;
                }
            }
        }
        Ok(field)
    }

    /// The position `size` bytes on, if that is within the enclosing message.
    fn reach(&self, size: u64, end: u64) -> Result<u64, Error> {
        match self.position.saturating_add(size) {
            target if target <= end => Ok(target),
            target if end == self.length && target <= crate::MAX_MESSAGE_BYTES => {
                Err(Error::Truncated { missing: target - end })
            }
            _ => Err(Error::Malformed(self.position)),
        }
    }

    fn copy(&mut self, size: u64, end: u64, out: &mut Vec<u8>) -> Result<(), Error> {
        self.position = self.reach(size, end)?;
        let from = out.len();
        out.resize(from + size as usize, 0);
        Ok(self.file.read_exact(&mut out[from..])?)
    }

    fn varint(&mut self, end: u64) -> Result<u64, Error> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            self.position = self.reach(1, end)?;
            let mut byte = [0];
            self.file.read_exact(&mut byte)?;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::Malformed(self.position))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use prost::Message;

    use super::*;
    use crate::tensorflow::attr_value::Value;
    use crate::tensorflow::{AttrValue, GraphDef, NodeDef, TensorProto};

    fn graph_with(tensor: &TensorProto) -> Vec<u8> {
        let value = AttrValue { value: Some(Value::Tensor(Box::new(tensor.clone()))) };
        let node = NodeDef { attr: [("value".into(), value)].into(), ..Default::default() };
        GraphDef { node: vec![node], ..Default::default() }.encode_to_vec()
    }

    fn slim(bytes: &[u8]) -> Result<Vec<u8>, Error> {
        read(Cursor::new(bytes), bytes.len() as u64, Layout::Graph)
    }

    #[test]
    fn a_large_tensor_stays_behind_and_can_be_found_again() {
        let tensor = TensorProto { dtype: 1, float_val: vec![0.5; 5000], ..Default::default() };
        let file = graph_with(&tensor);
        let graph = GraphDef::decode(slim(&file).unwrap().as_slice()).unwrap();
        let Some(Value::Tensor(left)) = &graph.node[0].attr["value"].value else { panic!() };
        assert_eq!((left.dtype, left.float_val.len()), (1, 0));
        let stored = &file[left.stored_offset as usize..][..left.stored_length as usize];
        assert_eq!(TensorProto::decode(stored).unwrap(), tensor);
    }

    #[test]
    fn a_small_graph_is_copied_unchanged() {
        let file = graph_with(&TensorProto { float_val: vec![0.5; 5], ..Default::default() });
        assert_eq!(slim(&file).unwrap(), file);
    }

    #[test]
    fn a_cut_file_says_how_much_is_missing() {
        let file = graph_with(&TensorProto { float_val: vec![0.5; 5000], ..Default::default() });
        assert!(matches!(slim(&file[..file.len() - 7]), Err(Error::Truncated { missing: 7 })));
    }
}
