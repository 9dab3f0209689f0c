//! Takes layouts out of optimized HLO, and keeps what it computes.

use itertools::Itertools;

use crate::scan::{past_comment, past_piece};
use crate::{Array, arrays, shape};

/// One instruction that reads the one before it: its shape, its opcode and its attributes.
pub(super) type Link = (String, &'static str, String);

pub(super) fn without_layouts(shape: &str) -> String {
    shape::without_layouts(&without_comments(shape))
}

pub(super) fn without_comments(text: &str) -> String {
    let (bytes, mut kept, mut at) = (text.as_bytes(), Vec::new(), 0);
    while let Some(&byte) = bytes.get(at) {
        if let Some(end) = past_comment(bytes, at) {
            at = end;
            continue;
        }
        let end = if byte == b'"' { past_piece(bytes, at).unwrap_or(bytes.len()) } else { at + 1 };
        kept.extend(&bytes[at..end]);
        at = end;
    }
    String::from_utf8_lossy(&kept).into()
}

pub(super) fn is_row_major(shape: &str) -> bool {
    arrays(shape).all(|array| array.order().into_iter().eq((0..array.dims.len()).rev()) && !array.layout.contains(':'))
}

/// A bitcast reads its operand in the order of memory, and fills its result in that order. `None` for tiles, and for
/// elements of two widths.
pub(super) fn bitcast(from: &str, to: &str) -> Option<Vec<Link>> {
    let (from, to) = (arrays(from).exactly_one().ok()?, arrays(to).exactly_one().ok()?);
    let is_plain = |array: &Array| {
        !array.is_dynamic
            && array.padded_bytes() == array.bytes()
            && array.marked('T').is_none_or(|tile| tile.len() < 2)
            && array.order().into_iter().sorted().eq(0..array.dims.len())
    };
    (is_plain(&from) && is_plain(&to) && from.elements() == to.elements()).then_some(())?;
    let major_first = |array: &Array| array.order().into_iter().rev().collect_vec();
    let shape = |element: &str, array: &Array, axes: &[usize]| {
        format!("{element}[{}]", axes.iter().map(|&axis| array.dims[axis]).join(","))
    };
    let transpose = |shape, axes: &[usize]| {
        (!axes.is_sorted()).then(|| (shape, "transpose", format!(", dimensions={{{}}}", axes.iter().join(","))))
    };
    let (read, filled) = (major_first(&from), major_first(&to));
    let back = (0..filled.len()).sorted_by_key(|&place| filled[place]).collect_vec();
    let links = [
        transpose(shape(from.element, &from, &read), &read),
        Some((shape(from.element, &to, &filled), "reshape", String::new())),
        (from.element != to.element).then(|| (shape(to.element, &to, &filled), "bitcast-convert", String::new())),
        transpose(shape(to.element, &to, &(0..filled.len()).collect_vec()), &back),
    ];
    Some(links.into_iter().flatten().collect())
}
