//! Shapes such as `bf16[8,<=128]{1,0:T(8,128)(2,1)S(1)}`.

use crate::scan::{is_elided, is_name, numbers, past_piece, past_space, split, trim};

/// One array of a shape.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Array<'t> {
    pub element: &'t str,
    /// A dynamic size counts as its bound, and `?`, which has none, as 0.
    pub dims: Vec<u64>,
    pub is_dynamic: bool,
    /// A size is `?`, or something else that is no number.
    pub is_unbounded: bool,
    /// What is between its braces.
    pub layout: &'t str,
}

/// The arrays of a shape, however its tuples nest.
pub fn arrays(shape: &str) -> impl Iterator<Item = Array<'_>> {
    let bytes = shape.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut element = "";
        loop {
            at = past_space(bytes, at);
            if *bytes.get(at)? == b'[' {
                break;
            }
            let length = bytes[at..].iter().take_while(|&&byte| is_name(byte)).count();
            element = shape.get(at..at + length)?;
            at += shape[at..].chars().next()?.len_utf8().max(length);
        }
        let mut enclosed = |opening: u8| {
            let start = past_space(bytes, at);
            at = past_piece(bytes, Some(start).filter(|&start| bytes.get(start) == Some(&opening))?)?;
            Some(&shape[start + 1..at - 1])
        };
        let dims = enclosed(b'[')?;
        let mut array = Array { element, layout: enclosed(b'{').unwrap_or_default(), ..Array::default() };
        for dim in split(dims, b',') {
            let size = trim(dim.trim_start_matches("<=")).parse().ok();
            array.is_unbounded |= size.is_none();
            array.is_dynamic |= size.is_none() || dim.starts_with('<');
            array.dims.push(size.unwrap_or(0));
        }
        Some(array)
    })
}

/// The shapes that a tuple consists of. `None` for any other shape.
pub(crate) fn tuple_elements(shape: &str) -> Option<impl Iterator<Item = &str>> {
    Some(split(shape.strip_prefix('(')?.strip_suffix(')')?, b','))
}

/// Whether the text gives every size of it.
pub fn is_known(shape: &str) -> bool {
    !shape.is_empty() && !is_elided(shape) && arrays(shape).all(|array| !array.is_unbounded && array.width().is_some())
}

/// The bytes of a shape, less padding.
pub fn size_of(shape: &str) -> u64 {
    arrays(shape).map(|array| array.bytes()).fold(0, u64::saturating_add)
}

pub(crate) fn product(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(1, u64::saturating_mul)
}

impl Array<'_> {
    pub fn elements(&self) -> u64 {
        product(self.dims.iter().copied())
    }

    /// The numbers in a part of the layout such as `T(8,128)`.
    pub fn marked(&self, letter: char) -> Option<Vec<u64>> {
        let (_, rest) = self.layout.split_once(':')?.1.split_once(&format!("{letter}("))?;
        Some(rest.split_once(')')?.0.split(',').map(|number| trim(number).parse().unwrap_or(1)).collect())
    }

    /// The bits of one element.
    fn width(&self) -> Option<u64> {
        match self.element {
            "token" => Some(0),
            "pred" => Some(8),
            "opaque" => Some(64),
            element => element.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()),
        }
    }

    fn bytes_of(&self, elements: u64) -> u64 {
        let unpacked = self.width().unwrap_or(0).min(1024).next_multiple_of(8);
        let bits = u128::from(elements) * u128::from(self.marked('E').map_or(unpacked, |bits| bits[0]));
        bits.div_ceil(8).try_into().unwrap_or(u64::MAX)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes_of(self.elements())
    }

    pub fn minor_to_major(&self) -> Vec<usize> {
        numbers(self.layout.split(':').next().unwrap_or_default())
    }

    /// Row-major, where the text gives no layout.
    pub(crate) fn order(&self) -> Vec<usize> {
        let written = self.minor_to_major();
        if written.is_empty() { (0..self.dims.len()).rev().collect() } else { written }
    }

    /// With its minor sizes rounded up to whole tiles.
    pub fn padded_bytes(&self) -> u64 {
        let Some(tile) = self.marked('T') else { return self.bytes() };
        let sizes: Vec<u64> =
            self.minor_to_major().into_iter().filter_map(|axis| self.dims.get(axis).copied()).collect();
        let padded = (0..sizes.len().max(tile.len())).map(|minor| {
            let unit = tile.iter().rev().nth(minor).map_or(1, |&unit| unit.max(1));
            sizes.get(minor).map_or(1, |&size| size).div_ceil(unit).saturating_mul(unit)
        });
        self.bytes_of(product(padded))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_types_bounds_and_tiles() {
        assert_eq!(size_of("(bf16[8,<=4]{1,0}, /*index=1*/(pred[3], token[]), s4[6]{0:E(4)}, c64[])"), 64 + 3 + 3 + 8);
        let padded = |shape| arrays(shape).next().unwrap().padded_bytes();
        // The first two are as a TPU's buffer assignment has them.
        assert_eq!(
            ["s32[9]{0:T(128)}", "f32[]{:T(128)}", "f32[3,130]{0,1:T(8,128)}"].map(padded),
            [512, 512, 136 * 128 * 4]
        );
    }
}
