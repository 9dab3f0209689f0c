//! Ops that take parts of a tensor, or put parts into one.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::op::{Known, Op, Outcome, Stop, axis, clash, divide, equal, equal_dims, offset, one, rearranged, unknown};
use super::{Patterns, Rules};
use crate::tensor_info::{Dims, MAX_ELEMENTS};
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    (
        "InplaceAdd InplaceSub InplaceUpdate ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterMax TensorScatterMin
        TensorScatterSub TensorScatterUpdate TensorStridedSliceUpdate XlaDynamicUpdateSlice",
        "[*s] -> [*s]",
    ),
    ("StridedSliceGrad", "{*s} -> [*s]"),
    ("ScatterNd XlaDynamicSlice", "_ _ {*s} -> [*s]"),
];

pub const RULES: Rules = &[
    ("StridedSlice", strided_slice),
    ("Slice", slice),
    ("Gather GatherV2", |op| gather(op, op.info(0))),
    ("GatherNd", |op| gather_nd(op, op.info(0))),
    ("Unpack", |op| {
        let mut dims = op.dims(0)?;
        let axis = axis(op.int("axis")?, dims.len())?;
        equal(&dims.remove(axis), &op.int("num")?.into())?;
        let part = |part: usize| {
            rearranged(op.info(0), dims.clone(), |index| {
                Some([&index[..axis], &[part as i64], &index[axis..]].concat())
            })
        };
        Ok((0..op.node.outputs.len()).map(part).collect())
    }),
    ("Split", |op| {
        let dims = op.dims(1)?;
        let Some(axis) = op.axis(0, dims.len())? else { return one(unknown(dims.len())) };
        let size = divide(&dims[axis], op.int("num_split")?)?;
        Ok(split(op.info(1), &dims, axis, vec![size; op.node.outputs.len()]))
    }),
    ("SplitV", |op| {
        let dims = op.dims(0)?;
        let Some(axis) = op.axis(2, dims.len())? else { return one(unknown(dims.len())) };
        let mut sizes = op.sizes(1).unwrap_or_else(|_| vec![Dim::UNKNOWN; op.node.outputs.len()]);
        let given: Dim = sizes.iter().filter(|size| **size != Dim::UNKNOWN).sum();
        match sizes.iter().positions(|size| *size == Dim::UNKNOWN).at_most_one() {
            Ok(None) => {
                equal(&dims[axis], &given)?;
            }
            Ok(Some(open)) => sizes[open] = &dims[axis] - given,
            Err(_) => {}
        }
        Ok(split(op.info(0), &dims, axis, sizes))
    }),
    ("DynamicPartition", |op| {
        let dims = op.dims(0)?;
        let rank = op.dims(1)?.len();
        one([&unknown(1), dims.get(rank..).known()?].concat())
    }),
    ("DynamicStitch ParallelDynamicStitch", stitch),
    ("Where", |op| one([Dim::UNKNOWN, op.shape(0).map_or(Dim::UNKNOWN, |dims| (dims.len() as i64).into())])),
    ("ListDiff", |op| {
        let Some((all, left_out)) = op.numbers(0).zip(op.numbers(1)) else { return one([op.run_time("kept")]) };
        let (positions, kept): (Vec<i64>, Vec<i64>) =
            (0..).zip(all).filter(|(_, value)| !left_out.contains(value)).unzip();
        Ok(vec![TensorInfo::vector(kept), TensorInfo::vector(positions)])
    }),
];

/// One axis of a strided slice's source: where it starts, its stride, and its axis in the result.
type Span = (Dim, Dim, Option<usize>);

fn strided_slice(op: &Op) -> Outcome {
    let source = op.dims(0)?;
    let count = [1, 2, 3].into_iter().find_map(|index| op.values(index).ok()).known()?.len();
    let [begins, ends, strides] = [1, 2, 3]
        .map(|index| op.values(index).ok().filter(|values| values.len() == count).unwrap_or(vec![Dim::UNKNOWN; count]));
    let has = |mask: &str, entry: usize| entry < 64 && op.int(mask).is_ok_and(|bits| bits >> entry & 1 == 1);
    let consuming = (0..count).filter(|&entry| !has("ellipsis_mask", entry) && !has("new_axis_mask", entry)).count();
    let Some(mut spare) = source.len().checked_sub(consuming) else {
        return clash(format!("it has {consuming} indices for a tensor of rank {}", source.len()));
    };

    let mut dims: Dims = Vec::new();
    let mut spans: Vec<Span> = Vec::new();
    // With no ellipsis, there is one after the last entry.
    for entry in 0..=count {
        if entry == count || has("ellipsis_mask", entry) {
            for _ in 0..std::mem::take(&mut spare) {
                dims.push(source[spans.len()].clone());
                spans.push((0.into(), 1.into(), Some(dims.len() - 1)));
            }
        } else if has("new_axis_mask", entry) {
            dims.push(1.into());
        } else if has("shrink_axis_mask", entry) {
            let size = &source[spans.len()];
            let at = &begins[entry];
            let start = if has("begin_mask", entry) { Dim::UNKNOWN } else { from_start(at, size) };
            if size.number().zip(start.number()).is_some_and(|(size, start)| !(0..size).contains(&start)) {
                return Err(Stop::Clash(
                    format!("index {at} is out of range for the size {size}"),
                    vec![at.clone(), size.clone()],
                ));
            }
            spans.push((start, 1.into(), None));
        } else {
            let bound = |mask, bounds: &Dims| (!has(mask, entry)).then(|| bounds[entry].clone());
            let (start, length) =
                span(&source[spans.len()], bound("begin_mask", &begins), bound("end_mask", &ends), &strides[entry]);
            spans.push((start, strides[entry].clone(), Some(dims.len())));
            dims.push(length);
        }
    }
    let locate = |index: &[i64]| {
        spans
            .iter()
            .map(|(start, stride, axis)| (start + stride * axis.map_or(0, |axis| index[axis])).number())
            .collect()
    };
    Ok(vec![rearranged(op.info(0), dims, locate)])
}

/// A negative position counts from the end.
fn from_start(position: &Dim, size: &Dim) -> Dim {
    match position {
        _ if position.is_at_least(0) => position.clone(),
        _ if position.is_at_most(-1) => size + position,
        _ => position.forgotten(),
    }
}

/// The start and the length of `begin:end:stride`.
fn span(size: &Dim, begin: Option<Dim>, end: Option<Dim>, stride: &Dim) -> (Dim, Dim) {
    let is_whole = begin.as_ref().is_none_or(|begin| begin.is(0) && stride.is_at_least(1)) && end.is_none();
    let [begin, end] = [begin, end].map(|bound| bound.map(|bound| from_start(&bound, size)));
    let (start, distance, step) = if stride.is_at_least(1) {
        let start = begin.map_or(0.into(), |begin| begin.max(0));
        (start.clone(), end.map_or(size.clone(), |end| end.min(size)) - start, stride.clone())
    } else if stride.is_at_most(-1) {
        let start = begin.map_or(size - 1, |begin| begin.min(size - 1));
        (start.clone(), start - end.map_or((-1).into(), |end| end.max(-1)), stride * -1)
    } else {
        return (Dim::UNKNOWN, stride.forgotten());
    };
    (start, if is_whole { distance } else { distance.max(0) }.ceil_div(step))
}

fn slice(op: &Op) -> Outcome {
    let rank = op.values(2).or_else(|_| op.values(1)).or_else(|_| op.dims(0))?.len();
    let [begins, sizes] =
        [1, 2].map(|index| op.values(index).ok().filter(|values| values.len() == rank).unwrap_or(unknown(rank)));
    let each = itertools::izip!(op.with_rank(0, rank)?, &begins, sizes).map(|(dim, begin, size)| {
        match (&dim - begin - &size).number() {
            _ if size.is(-1) => Ok(dim - begin),
            Some(..0) => {
                Err(Stop::Clash(format!("{size} elements from {begin} on do not fit the size {dim}"), vec![size, dim]))
            }
            _ => Ok(size),
        }
    });
    let locate = |index: &[i64]| begins.iter().zip(index).map(|(begin, &at)| (begin + at).number()).collect();
    Ok(vec![rearranged(op.info(0), each.try_collect()?, locate)])
}

fn split(source: &TensorInfo, dims: &Dims, axis: usize, sizes: Dims) -> Vec<TensorInfo> {
    let mut start = Dim::from(0);
    let part = |size: Dim| {
        let mut dims = dims.clone();
        let from = start.clone();
        start = &start + &size;
        dims[axis] = size;
        rearranged(source, dims, |index| {
            Some([&index[..axis], &[(&from + index[axis]).number()?], &index[axis + 1..]].concat())
        })
    };
    sizes.into_iter().map(part).collect()
}

/// Operand 1 holds indices into `source`.
pub fn gather(op: &Op, source: &TensorInfo) -> Outcome {
    let dims = source.shape.as_ref().known()?;
    let indices = op.dims(1)?;
    let batch = match op.int("batch_dims").unwrap_or(0) {
        count @ 0.. => axis(count, indices.len() + 1)?,
        count => axis(count, indices.len())?,
    };
    let along = if op.name() == "GatherV2" { op.axis(2, dims.len())? } else { Some(axis(batch as i64, dims.len())?) };
    let Some(along) = along else { return one(unknown((dims.len() + indices.len()).checked_sub(batch + 1).known()?)) };
    if along < batch {
        return clash(format!("axis {along} is among the {batch} batch axes"));
    }
    let shared = equal_dims(&dims[..batch], &indices[..batch])?;
    let result = [&shared, &dims[batch..along], &indices[batch..], &dims[along + 1..]].concat();
    Ok(vec![rearranged(source, result, |index| {
        let (picked, after) = index[along..].split_at(indices.len() - batch);
        let at = *op.numbers(1)?.get(offset(&[&index[..batch], picked].concat(), &op.info(1).sizes()?)?)?;
        Some([&index[..along], &[at], after].concat())
    })])
}

pub fn gather_nd(op: &Op, source: &TensorInfo) -> Outcome {
    let (outer, [depth]) = op.ending(1)?;
    match source.shape.as_ref().known()?.get(depth.number().known()? as usize..) {
        Some(inner) => one([outer, inner].concat()),
        None => clash(format!("its indices have {depth} parts, which is more than the tensor's rank")),
    }
}

fn stitch(op: &Op) -> Outcome {
    let count = op.inputs.len() / 2;
    let inner = (0..count).find_map(|part| op.shape(count + part)?.get(op.shape(part)?.len()..)).known()?;
    let positions: Option<Vec<Vec<i64>>> = (0..count).map(|part| op.numbers(part)).collect();
    let length =
        positions.as_ref().map_or(Dim::UNKNOWN, |all| Dim::from(all.iter().flatten().copied().max().unwrap_or(-1)) + 1);
    let elements = || {
        let length = length.number().filter(|&length| inner.is_empty() && length as usize <= MAX_ELEMENTS)?;
        let mut placed = BTreeMap::new();
        for (part, positions) in positions?.into_iter().enumerate() {
            placed.extend(positions.into_iter().zip(op.values(count + part).ok()?));
        }
        Some(TensorInfo::vector((0..length).map(|position| placed.remove(&position).unwrap_or_default())))
    };
    Ok(vec![elements().unwrap_or_else(|| TensorInfo::of([&length].into_iter().chain(inner)))])
}
