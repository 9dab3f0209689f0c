//! A checkpoint's index, which is a table in LevelDB's format.

use std::collections::BTreeMap;

use prost::encoding::decode_varint;

use crate::foreign::INDEX_MAGIC;

const FOOTER_BYTES: usize = 48;

type Pair = (Vec<u8>, Vec<u8>);

pub fn read(file: &[u8]) -> Option<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut footer = file.last_chunk::<FOOTER_BYTES>()?.strip_suffix(&INDEX_MAGIC)?;
    let _metadata = (number(&mut footer)?, number(&mut footer)?);
    let mut pairs = BTreeMap::new();
    for (_, handle) in block(file, footer)? {
        pairs.extend(block(file, &handle)?);
    }
    Some(pairs)
}

pub fn masked_checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn number(bytes: &mut &[u8]) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

/// The pairs of the block whose offset and length `handle` holds. Each key shares a prefix with the one before.
fn block(file: &[u8], mut handle: &[u8]) -> Option<Vec<Pair>> {
    let offset = number(&mut handle)?;
    let length = number(&mut handle)?;
    let (checked, trailer) = file.get(offset..)?.split_at_checked(length.checked_add(1)?)?;
    let contents = match checked.split_last()? {
        _ if *trailer.first_chunk()? != masked_checksum(checked).to_le_bytes() => return None,
        (0, plain) => plain.to_vec(),
        (_, packed) => snap::raw::Decoder::new().decompress_vec(packed).ok()?,
    };
    let (rest, restarts) = contents.split_last_chunk()?;
    let mut rest = rest.get(..rest.len().checked_sub(4 * u32::from_le_bytes(*restarts) as usize)?)?;
    let mut pairs = Vec::new();
    let mut key = Vec::new();
    while !rest.is_empty() {
        let shared = number(&mut rest)?;
        let own = number(&mut rest)?;
        let value_length = number(&mut rest)?;
        key.truncate(shared);
        key.extend(rest.split_off(..own)?);
        pairs.push((key.clone(), rest.split_off(..value_length)?.to_vec()));
    }
    Some(pairs)
}
