//! A checkpoint's index, which is a table in LevelDB's format.

use std::collections::BTreeMap;

use prost::encoding::decode_varint;

use crate::foreign::INDEX_MAGIC;

const FOOTER_BYTES: usize = 48;

/// Blocks can be packed and repeated, and keys share their starts, so what is read is counted against the file's length.
const MOST_PER_BYTE: usize = 64;

type Pair = (Vec<u8>, Vec<u8>);

pub fn read(file: &[u8]) -> Option<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut footer = file.last_chunk::<FOOTER_BYTES>()?.strip_suffix(&INDEX_MAGIC)?;
    let _metadata = (number(&mut footer)?, number(&mut footer)?);
    let mut pairs = BTreeMap::new();
    let left = &mut file.len().saturating_mul(MOST_PER_BYTE);
    for (_, handle) in block(file, footer, left)? {
        pairs.extend(block(file, &handle, left)?);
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
fn block(file: &[u8], mut handle: &[u8], left: &mut usize) -> Option<Vec<Pair>> {
    let mut charge = |bytes| left.checked_sub(bytes).map(|rest| *left = rest);
    let offset = number(&mut handle)?;
    let length = number(&mut handle)?;
    let (checked, trailer) = file.get(offset..)?.split_at_checked(length.checked_add(1)?)?;
    charge(length)?;
    let contents = match checked.split_last()? {
        _ if *trailer.first_chunk()? != masked_checksum(checked).to_le_bytes() => return None,
        (0, plain) => plain.to_vec(),
        (_, packed) => {
            charge(snap::raw::decompress_len(packed).ok()?)?;
            snap::raw::Decoder::new().decompress_vec(packed).ok()?
        }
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
        charge(key.len())?;
        pairs.push((key.clone(), rest.split_off(..value_length)?.to_vec()));
    }
    Some(pairs)
}

#[cfg(test)]
mod tests {
    use prost::encoding::encode_varint;

    use super::*;

    fn numbers<const COUNT: usize>(numbers: [usize; COUNT]) -> Vec<u8> {
        let mut bytes = Vec::new();
        numbers.into_iter().for_each(|number| encode_varint(number as u64, &mut bytes));
        bytes
    }

    /// A table whose index names one plain block `uses` times.
    fn table(pairs: &[u8], uses: usize) -> Vec<u8> {
        let mut file = Vec::new();
        let mut append = |pairs: &[u8]| {
            let (handle, block) = (numbers([file.len(), pairs.len() + 4]), [pairs, &[0; 5]].concat());
            file.extend([&block[..], &masked_checksum(&block).to_le_bytes()].concat());
            handle
        };
        let data = append(pairs);
        let mut footer = [vec![0, 0], append(&[numbers([0, 0, data.len()]), data].concat().repeat(uses))].concat();
        footer.resize(FOOTER_BYTES - INDEX_MAGIC.len(), 0);
        [file, footer, INDEX_MAGIC.into()].concat()
    }

    #[test]
    fn a_small_table_cannot_stand_for_a_vast_one() {
        let long = [numbers([0, 5000, 0]), vec![b'k'; 5000]].concat();
        assert_eq!(read(&table(&long, 2)).unwrap().len(), 1);
        assert_eq!(read(&table(&long, 1000)), None);
        assert_eq!(read(&table(&[long, numbers([5000, 0, 0]).repeat(1000)].concat(), 1)), None);
    }
}
