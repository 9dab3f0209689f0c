//! The boxes into which a checkpoint cuts a partitioned or a large tensor.

use std::ops::Range;

use itertools::Itertools;
use tfx_proto::tensorflow::TensorSliceProto;
use tfx_proto::tensorflow::tensor_slice_proto::Extent;
use tfx_proto::tensorflow::tensor_slice_proto::extent::HasLengthHack;

/// The length that stands for a whole dimension.
const FULL: i64 = -1;

/// A range for each dimension, within the tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice(Vec<Range<i64>>);

impl Slice {
    pub fn whole(dims: &[i64]) -> Self {
        Self(dims.iter().map(|&size| 0..size).collect())
    }

    pub fn from_proto(proto: &TensorSliceProto, dims: &[i64]) -> Option<Self> {
        Self::within(proto.extent.iter().map(|extent| (extent.start, length(extent))).collect(), dims)
    }

    /// The tensor's sizes, then each dimension's start and length or a dash: `64 8 32,32:-`. No text means the whole.
    pub fn parse(text: &str, dims: &[i64]) -> Option<Self> {
        let Some((sizes, extents)) = text.rsplit_once(' ') else { return text.is_empty().then(|| Self::whole(dims)) };
        if !sizes.split_whitespace().map(|size| size.parse().ok()).eq(dims.iter().copied().map(Some)) {
            return None;
        }
        let extents = extents.split(':').map(|extent| match extent.split_once(',') {
            Some((start, length)) => start.parse().ok().zip(length.parse().ok()),
            None => (extent == "-").then_some((0, FULL)),
        });
        Self::within(extents.collect::<Option<_>>()?, dims)
    }

    fn within(extents: Vec<(i64, i64)>, dims: &[i64]) -> Option<Self> {
        let ranges = extents.iter().zip(dims).map(|(&(start, length), &size)| {
            let end = if length == FULL { size } else { start.checked_add(length)? };
            (0 <= start && start <= end && end <= size).then_some(start..end)
        });
        ranges.collect::<Option<_>>().filter(|_| extents.len() == dims.len()).map(Self)
    }

    pub fn sizes(&self) -> Vec<i64> {
        self.0.iter().map(|range| (range.end - range.start).max(0)).collect()
    }

    pub fn elements(&self) -> u64 {
        self.sizes().into_iter().fold(1, |product, size| product.saturating_mul(size as u64))
    }

    pub fn overlap(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect())
    }

    /// Its elements, each of `size` bytes, if `pieces` hold each of them once.
    pub fn assemble(&self, pieces: &[(Self, Vec<u8>)], size: usize) -> Option<Vec<u8>> {
        let overlaps = pieces.iter().map(|(slice, _)| self.overlap(slice)).collect_vec();
        if overlaps.iter().map(Self::elements).sum::<u64>() != self.elements()
            || overlaps.iter().tuple_combinations().any(|(a, b)| a.overlap(b).elements() > 0)
        {
            return None;
        }
        let mut bytes = vec![0; self.elements() as usize * size];
        for ((slice, piece), overlap) in pieces.iter().zip(overlaps).filter(|(_, overlap)| overlap.elements() > 0) {
            let (row, outer) = overlap.0.split_last().unwrap_or((&(0..1), &[]));
            let length = (row.end - row.start) as usize * size;
            for mut first in outer.iter().cloned().multi_cartesian_product() {
                first.push(row.start);
                let [from, to] = [slice, self].map(|slice| slice.position(&first) * size);
                bytes[to..to + length].copy_from_slice(piece.get(from..from + length)?);
            }
        }
        Some(bytes)
    }

    /// Where the tensor's element `index` comes among those of the slice.
    fn position(&self, index: &[i64]) -> usize {
        let axes = self.0.iter().zip(index);
        axes.fold(0, |before, (range, at)| before * (range.end - range.start) + (at - range.start)) as usize
    }
}

fn length(extent: &Extent) -> i64 {
    extent.has_length_hack.map_or(FULL, |HasLengthHack::Length(length)| length)
}

/// The index's key for a slice of the tensor `name`: a zero, the name, the rank, then each start and length. All are
/// in TensorFlow's ordered code, whose bytes sort as the values do.
pub fn key(name: &[u8], slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = unsigned(0);
    for &byte in name {
        key.push(byte);
        key.extend(matches!(byte, 0 | 0xff).then_some(!byte));
    }
    key.extend([0, 1]);
    key.extend(unsigned(slice.extent.len() as u64));
    key.extend(slice.extent.iter().flat_map(|extent| [extent.start, length(extent)]).flat_map(signed));
    key
}

/// The count of its bytes, then those.
fn unsigned(number: u64) -> Vec<u8> {
    let bytes = &number.to_be_bytes()[number.leading_zeros() as usize / 8..];
    [&[bytes.len() as u8], bytes].concat()
}

/// Two's complement in as few bytes as leave one leading bit for each byte, with those bits flipped.
fn signed(number: i64) -> Vec<u8> {
    let bits = 64 - (if number < 0 { !number } else { number }).leading_zeros() as usize;
    let count = bits / 7 + 1;
    let header = ((1i128 << count) - 1) << (7 * count);
    (i128::from(number) ^ header).to_be_bytes()[16 - count..].to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signed_codes_sort_as_their_numbers_do() {
        assert_eq!([-1, 0, 63, 64].map(signed), [vec![0x7f], vec![0x80], vec![0xbf], vec![0xc0, 0x40]]);
        let edges = (0..63).flat_map(|bit| [(1i64 << bit) - 1, 1 << bit]).flat_map(|number| [number, !number]);
        assert!(edges.sorted().dedup().map(signed).tuple_windows().all(|(a, b)| a < b));
    }

    #[test]
    fn a_part_is_put_together_from_pieces_that_are_cut_another_way() {
        let slice = |extents: &str| Slice::parse(&format!("2 3 {extents}"), &[2, 3]).unwrap();
        let [left, right] = [(slice("-:0,2"), vec![0, 1, 3, 4]), (slice("-:2,1"), vec![2, 5])];
        let both = [left.clone(), right.clone()];
        assert_eq!(slice("-:-").assemble(&both, 1), Some(vec![0, 1, 2, 3, 4, 5]));
        assert_eq!(slice("1,1:1,2").assemble(&both, 1), Some(vec![4, 5]));
        assert_eq!(slice("-:-").assemble(&[left], 1), None);
        assert_eq!(slice("-:1,2").assemble(&[right.clone(), right], 1), None);
        for text in ["2 3 -", "2 4 -:-", "2 3 -:2,2", "2 3 -1,1:-", "2 3 -:9223372036854775807,1", "x"] {
            assert_eq!(Slice::parse(text, &[2, 3]), None, "{text}");
        }
    }
}
