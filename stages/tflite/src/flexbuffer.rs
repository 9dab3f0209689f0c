//! Reads a FlexBuffer, which holds the options that the schema does not describe. Google's crate for it panics on
//! damaged bytes.

use std::fmt;

use itertools::Itertools;

const DEEPEST: usize = 32;

/// Many offsets can lead to one value, so what is read is counted against the buffer's length.
const MOST_PER_BYTE: usize = 16;

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const KEY: u8 = 4;
const STRING: u8 = 5;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const BLOB: u8 = 25;
const BOOL: u8 = 26;
const VECTOR_OF_BOOLS: u8 = 36;

#[derive(Debug)]
pub enum Flexible<'b> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// It need not be UTF-8.
    Text(&'b [u8]),
    Blob(&'b [u8]),
    List(Vec<Self>),
    Map(Vec<(Self, Self)>),
}

/// `None` for bytes that are no FlexBuffer.
pub fn read(bytes: &[u8]) -> Option<Flexible<'_>> {
    let [.., packed, width] = *bytes else { return None };
    let at = bytes.len().checked_sub(2 + usize::from(width))?;
    Reader { bytes, left: bytes.len() * MOST_PER_BYTE }.value(at, width.into(), packed, 0)
}

struct Reader<'b> {
    bytes: &'b [u8],
    left: usize,
}

impl<'b> Reader<'b> {
    fn slice(&self, at: usize, length: usize) -> Option<&'b [u8]> {
        self.bytes.get(at..)?.get(..length)
    }

    fn unsigned(&self, at: usize, width: usize) -> Option<u64> {
        let bytes = self.slice(at, width).filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Offsets lead backwards.
    fn follow(&self, at: usize, width: usize) -> Option<usize> {
        at.checked_sub(self.unsigned(at, width)?.try_into().ok()?)
    }

    /// A length stands before what it counts.
    fn length(&self, start: usize, width: usize) -> Option<usize> {
        usize::try_from(self.unsigned(start.checked_sub(width)?, width)?).ok().filter(|&all| all <= self.bytes.len())
    }

    fn counted(&mut self, at: usize, length: usize) -> Option<&'b [u8]> {
        self.left = self.left.checked_sub(length)?;
        self.slice(at, length)
    }

    /// `packed` has its type, and the width of what an offset leads to.
    fn value(&mut self, at: usize, width: usize, packed: u8, depth: usize) -> Option<Flexible<'b>> {
        self.left = self.left.checked_sub(4).filter(|_| depth < DEEPEST)?;
        let bits = self.unsigned(at, width)?;
        Some(match (packed >> 2, width) {
            (0, _) => Flexible::Null,
            (INT, _) => Flexible::Integer(((bits << (64 - 8 * width)) as i64 >> (64 - 8 * width)).into()),
            (UINT, _) => Flexible::Integer(bits.into()),
            (FLOAT, 4) => Flexible::Float(f32::from_bits(bits as u32).into()),
            (FLOAT, 8) => Flexible::Float(f64::from_bits(bits)),
            (FLOAT, _) => return None,
            (BOOL, _) => Flexible::Bool(bits != 0),
            (kind, _) => self.behind(self.follow(at, width)?, 1 << (packed & 3), kind, depth + 1)?,
        })
    }

    fn behind(&mut self, start: usize, width: usize, kind: u8, depth: usize) -> Option<Flexible<'b>> {
        Some(match kind {
            KEY => Flexible::Text(self.counted(start, self.bytes.get(start..)?.iter().position(|&byte| byte == 0)?)?),
            STRING => Flexible::Text(self.counted(start, self.length(start, width)?)?),
            BLOB => Flexible::Blob(self.counted(start, self.length(start, width)?)?),
            // A number that is held apart.
            6..=8 => self.value(start, width, (kind - 5) << 2, depth)?,
            MAP => {
                let (count, keys_at) = (self.length(start, width)?, start.checked_sub(3 * width)?);
                let keys_width = self.unsigned(keys_at + width, width)?.min(9) as usize;
                let keys = self.list(self.follow(keys_at, width)?, keys_width, count, Some(KEY), depth)?;
                Flexible::Map(keys.into_iter().zip(self.list(start, width, count, None, depth)?).collect())
            }
            _ => {
                let (count, each) = match kind {
                    VECTOR => (self.length(start, width)?, None),
                    // Of one type. Strings are read as keys there, since their width is not stored.
                    11..=15 => (self.length(start, width)?, Some(KEY.min(kind - VECTOR))),
                    // Of two, three or four numbers.
                    16..=24 => (usize::from(kind - 16) / 3 + 2, Some((kind - 16) % 3 + INT)),
                    VECTOR_OF_BOOLS => (self.length(start, width)?, Some(BOOL)),
                    _ => return None,
                };
                Flexible::List(self.list(start, width, count, each, depth)?)
            }
        })
    }

    /// Without a type for all, the type of each comes after the values.
    fn list(
        &mut self,
        start: usize,
        width: usize,
        count: usize,
        kind: Option<u8>,
        depth: usize,
    ) -> Option<Vec<Flexible<'b>>> {
        let element = |index| {
            let packed = kind.map(|kind| kind << 2).or(self.bytes.get(start + count * width + index).copied())?;
            self.value(start + index * width, width, packed, depth)
        };
        (0..count).map(element).collect()
    }
}

impl fmt::Display for Flexible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) if f64::from(*number as f32) == *number => write!(f, "{:?}", *number as f32),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => text.fmt(f),
            Self::Text(bytes) | Self::Blob(bytes) => write!(f, "({} bytes)", bytes.len()),
            Self::List(values) => write!(f, "[{}]", values.iter().format(",")),
            Self::Map(pairs) => {
                write!(f, "{{{}}}", pairs.iter().map(|(key, value)| format!("{key}={value}")).format(","))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_holds_itself_is_refused() {
        // Its one element is an offset of 0.
        assert!(read(&[1, 0, VECTOR << 2, 2, VECTOR << 2, 1]).is_none());
        assert_eq!(read(&[1, 0xff, INT << 2, 2, VECTOR << 2, 1]).unwrap().to_string(), "[-1]");
    }
}
