//! The value of a constant.

use itertools::Itertools;
use tfx_proto::xla::{LiteralProto, ShapeProto};

/// XLA's text leaves out the elements of a longer constant.
const ELEMENTS: usize = 10;

/// Each axis copies the text once more, and a damaged proto can have any number.
const MOST_AXES: usize = 254;

pub fn literal(literal: &LiteralProto) -> String {
    fn words<T: std::fmt::Debug>(values: impl IntoIterator<Item = T>) -> Vec<String> {
        // Such as `1`, `1e38` and `nan`.
        let word = |value: T| format!("{value:?}").trim_end_matches(".0").to_lowercase();
        values.into_iter().take(ELEMENTS + 1).map(word).collect()
    }
    fn complex<T: std::fmt::Debug>(parts: &[T]) -> Vec<String> {
        parts.chunks(2).take(ELEMENTS + 1).map(|pair| format!("({})", words(pair).join(", "))).collect()
    }
    let halves = |bytes: &[u8]| {
        bytes.as_chunks().0.iter().take(ELEMENTS + 1).map(|&pair| u16::from_le_bytes(pair)).collect_vec()
    };
    let elements = [
        words(&literal.preds),
        words(&literal.s32s),
        words(&literal.s64s),
        words(&literal.u8s),
        words(literal.s8s.iter().map(|&byte| byte as i8)),
        words(halves(&literal.s16s).into_iter().map(u16::cast_signed)),
        words(halves(&literal.u16s)),
        words(&literal.u32s),
        words(&literal.u64s),
        words(&literal.f32s),
        words(&literal.f64s),
        complex(&literal.c64s),
        complex(&literal.c128s),
        words(halves(&literal.bf16s).into_iter().map(half::bf16::from_bits)),
        words(halves(&literal.f16s).into_iter().map(half::f16::from_bits)),
    ];
    let elements = elements.concat();
    let shape = literal.shape.as_ref().filter(|_| (1..=ELEMENTS).contains(&elements.len()));
    shape.and_then(|shape| nested(&elements, shape)).unwrap_or("{...}".into())
}

/// A proto holds the elements in the order of the shape's layout, and the text has braces for each axis.
fn nested(elements: &[String], shape: &ShapeProto) -> Option<String> {
    let dims: Vec<usize> = shape.dimensions.iter().map(|&size| size.try_into().ok()).collect::<Option<_>>()?;
    let count = dims.iter().try_fold(1, |count: usize, &size| count.checked_mul(size))?;
    (count == elements.len() && dims.len() <= MOST_AXES).then_some(())?;
    let order = shape.layout.iter().flat_map(|layout| &layout.minor_to_major).map(|&axis| axis as usize).collect_vec();
    let is_order = order.iter().copied().sorted().eq(0..dims.len());
    let (mut strides, mut stride) = (vec![0; dims.len()], 1);
    for axis in if is_order { order } else { (0..dims.len()).rev().collect() } {
        strides[axis] = stride;
        stride *= dims[axis];
    }
    let places = dims.iter().zip(strides).fold(vec![0], |places, (&size, stride)| {
        places.into_iter().flat_map(|place| (0..size).map(move |index| place + index * stride)).collect()
    });
    let parts = places.into_iter().map(|place| elements[place].clone()).collect_vec();
    let gap = if dims.len() > 1 { " " } else { "" };
    let enclose =
        |parts: Vec<String>, &size| parts.chunks(size).map(|row| format!("{{{gap}{}{gap}}}", row.join(", "))).collect();
    dims.iter().rev().fold(parts, enclose).pop()
}
