//! Shapes such as `bf16[8,<=128]{1,0:T(8,128)(2,1)S(1)}`.

use crate::scan::{NAME, is_elided, numbers, past_piece, past_space, split, trim};

/// One array of a shape.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Array<'t> {
    pub element: &'t str,
    /// A dynamic size counts as its bound, and `?`, which has none, as 0.
    pub dims: Vec<u64>,
    /// What is between its brackets.
    pub written_dims: &'t str,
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
            let length = NAME.past(bytes, at) - at;
            element = shape.get(at..at + length)?;
            at += shape[at..].chars().next()?.len_utf8().max(length);
        }
        let mut enclosed = |opening: u8| {
            let start = past_space(bytes, at);
            at = past_piece(bytes, Some(start).filter(|&start| bytes.get(start) == Some(&opening))?)?;
            Some(&shape[start + 1..at - 1])
        };
        let dims = enclosed(b'[')?;
        let mut array =
            Array { element, written_dims: dims, layout: enclosed(b'{').unwrap_or_default(), ..Array::default() };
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
    let is_sized = |array: Array| !array.is_unbounded && width(array.element).is_some();
    Simple::of(shape).is_some() || !shape.is_empty() && !is_elided(shape) && arrays(shape).all(is_sized)
}

/// The bytes of a shape, less padding.
pub fn size_of(shape: &str) -> u64 {
    match Simple::of(shape) {
        Some(simple) => simple.elements.saturating_mul(simple.bytes_each),
        None => arrays(shape).map(|array| array.bytes()).fold(0, u64::saturating_add),
    }
}

/// Those of its first array.
pub(crate) fn elements(shape: &str) -> u64 {
    match Simple::of(shape) {
        Some(simple) => simple.elements,
        None => arrays(shape).next().map_or(0, |array| array.elements()),
    }
}

pub(crate) fn without_layouts(shape: &str) -> String {
    shape.split('{').map(|part| part.split_once('}').map_or(part, |(_, rest)| rest)).collect()
}

/// One array of a common type and fixed sizes, as XLA prints it. Most shapes are such, and need no `Array`.
struct Simple {
    elements: u64,
    bytes_each: u64,
}

impl Simple {
    fn of(shape: &str) -> Option<Self> {
        let (bytes_each, mut rest) = match shape.as_bytes() {
            [b'f' | b's' | b'u', b'3', b'2', b'[', rest @ ..] => (4, rest),
            [b'f' | b's' | b'u' | b'c', b'6', b'4', b'[', rest @ ..] => (8, rest),
            [b'b', b'f', b'1', b'6', b'[', rest @ ..] | [b'f' | b's' | b'u', b'1', b'6', b'[', rest @ ..] => (2, rest),
            [b'p', b'r', b'e', b'd', b'[', rest @ ..] | [b's' | b'u', b'8', b'[', rest @ ..] => (1, rest),
            _ => return None,
        };
        let (mut elements, mut size) = (1u64, None::<u64>);
        loop {
            match *rest.split_off_first()? {
                digit @ b'0'..=b'9' => {
                    size = Some(size.unwrap_or(0).checked_mul(10)?.checked_add((digit - b'0').into())?);
                }
                b',' => elements = elements.saturating_mul(size.take()?),
                b']' => break,
                _ => return None,
            }
        }
        let is_all = match rest {
            // An order, tiles and a memory space, none of which changes the size.
            [b'{', layout @ .., b'}'] => {
                layout.iter().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b':' | b'(' | b')' | b'S' | b'T'))
            }
            _ => rest.is_empty(),
        };
        is_all.then(|| Self { elements: elements.saturating_mul(size.unwrap_or(1)), bytes_each })
    }
}

/// The bits of one element.
fn width(element: &str) -> Option<u64> {
    match element {
        "token" => Some(0),
        "pred" => Some(8),
        "opaque" => Some(64),
        element => element.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()),
    }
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

    fn bytes_of(&self, elements: u64) -> u64 {
        let unpacked = width(self.element).unwrap_or(0).min(1024).next_multiple_of(8);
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

    #[test]
    fn the_short_way_gives_what_the_long_way_does() {
        let types = "f32 s32 u32 f64 s64 u64 c64 bf16 f16 s16 u16 pred s8 u8 s4 c128".split(' ');
        let sizes = ["", "0", "7", "3,5", "3,", ",3", "<=4", "?", "4294967296,4294967296", "99999999999999999999"];
        let layouts = ["", "{}", "{1,0}", "{0:T(8,128)(2,1)S(1)}", "{0:E(4)}", "{...}", "{0}, f32[2]{0}"];
        for (element, sizes, layout) in itertools::iproduct!(types, sizes, layouts) {
            let shape = format!("{element}[{sizes}]{layout}");
            let [short, long] = [&shape, &format!(" {shape}")].map(|at| (size_of(at), elements(at), is_known(at)));
            assert_eq!(short, long, "{shape}");
        }
    }
}
