//! Protobuf's wire format, from a file and from memory. prost decodes only whole messages, and an XSpace is one message.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use tfx_proto::MAX_MESSAGE_BYTES;

use crate::Error;

const BUFFER_BYTES: usize = 1 << 16;

/// Any number of events can refer to one name, and each may copy it, so the rest of a longer one is dropped.
const LONGEST_NAME: usize = 4096;

/// The value of a field. `B` stands for the bytes of a string or a message.
pub enum Value<B> {
    Number(u64),
    Bytes(B),
    /// A float, which nothing here needs.
    Fixed,
}

/// Its number and its value.
pub type Field<B> = (u64, Value<B>);

/// The fields of a message in memory.
pub struct Fields<'b>(pub &'b [u8]);

pub fn varint(bytes: &mut &[u8]) -> Result<u64, Error> {
    prost::encoding::decode_varint(bytes).map_err(|_| Error::Damaged)
}

impl<'b> Fields<'b> {
    pub fn next(&mut self) -> Result<Option<Field<&'b [u8]>>, Error> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = varint(&mut self.0)?;
        let value = match key & 7 {
            0 => Value::Number(varint(&mut self.0)?),
            1 => self.take(8).map(|_| Value::Fixed)?,
            2 => varint(&mut self.0).and_then(|length| self.take(length)).map(Value::Bytes)?,
            5 => self.take(4).map(|_| Value::Fixed)?,
            _ => return Err(Error::Damaged),
        };
        Ok(Some((key >> 3, value)))
    }

    fn take(&mut self, length: u64) -> Result<&'b [u8], Error> {
        usize::try_from(length).ok().and_then(|length| self.0.split_off(..length)).ok_or(Error::Damaged)
    }
}

/// A file of nested messages, each of which is a range of its bytes.
pub struct Stream<'f> {
    file: BufReader<&'f mut dyn File>,
    position: u64,
    pub length: u64,
    buffer: Vec<u8>,
}

pub trait File: Read + Seek {}

impl<F: Read + Seek> File for F {}

impl<'f> Stream<'f> {
    pub fn new(file: &'f mut dyn File) -> Result<Self, Error> {
        let length = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        Ok(Self { file: BufReader::with_capacity(BUFFER_BYTES, file), position: 0, length, buffer: Vec::new() })
    }

    /// Takes the first field off `message`.
    pub fn next(&mut self, message: &mut Range<u64>) -> Result<Option<Field<Range<u64>>>, Error> {
        if message.is_empty() {
            return Ok(None);
        }
        self.go_to(message.start)?;
        let key = self.varint()?;
        let (length, value) = match key & 7 {
            0 => (0, Value::Number(self.varint()?)),
            1 => (8, Value::Fixed),
            2 => {
                let length = self.varint()?;
                (length, Value::Bytes(self.position..self.position.saturating_add(length)))
            }
            5 => (4, Value::Fixed),
            _ => return Err(Error::Damaged),
        };
        message.start = self.position.saturating_add(length);
        match message.start > message.end {
            true if message.end == self.length => Err(Error::CutShort),
            true => Err(Error::Damaged),
            false => Ok(Some((key >> 3, value))),
        }
    }

    pub fn bytes(&mut self, range: Range<u64>) -> Result<&[u8], Error> {
        let length = Some(range.end - range.start).filter(|&length| length <= MAX_MESSAGE_BYTES);
        self.buffer.resize(length.ok_or(Error::TooLarge)? as usize, 0);
        self.go_to(range.start)?;
        self.file.read_exact(&mut self.buffer)?;
        self.position = range.end;
        Ok(&self.buffer)
    }

    pub fn name(&mut self, range: Range<u64>) -> Result<String, Error> {
        self.bytes(range).map(as_name)
    }

    fn go_to(&mut self, position: u64) -> Result<(), Error> {
        if position != self.position {
            self.file.seek_relative(position.wrapping_sub(self.position).cast_signed())?;
            self.position = position;
        }
        Ok(())
    }

    fn varint(&mut self) -> Result<u64, Error> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let mut byte = [0];
            self.file.read_exact(&mut byte)?;
            self.position += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::Damaged)
    }
}

pub fn as_name(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_NAME)]).into_owned()
}
