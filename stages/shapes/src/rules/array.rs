//! Ops that make tensors, read their shapes, or rearrange them whole.

use itertools::Itertools;
use tfx_model::Value;

use super::op::{
    Known, Op, Outcome, Stop, axis, broadcast, clash, common, divide, equal, equal_dims, one, rearranged, stretched,
    unknown,
};
use super::{Patterns, Rules};
use crate::tensor_info::{Content, Dims, MAX_ELEMENTS};
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    (
        "Empty ParameterizedTruncatedNormal RandomStandardNormal RandomUniform RandomUniformInt StatelessParameterizedTruncatedNormal
        StatelessRandomBinomial StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomNormal StatelessRandomNormalV2
        StatelessRandomPoisson StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2
        StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessTruncatedNormal
        StatelessTruncatedNormalV2 TruncatedNormal",
        "{*s} -> [*s]",
    ),
    ("StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt StatefulUniformInt", "_ _ {*s} -> [*s]"),
    ("RandomGamma RandomPoisson RandomPoissonV2", "{*s} [*p] -> [*s,*p]"),
    ("Multinomial StatelessMultinomial", "[b,?] {n} -> [b,n]"),
    ("RandomShuffle Reverse ReverseSequence Roll StatelessShuffle", "[*s] -> [*s]"),
    ("StatelessRandomGetKeyCounter", "-> [1] [2]"),
    ("StatelessRandomGetKeyCounterAlg", "-> [1] [2] []"),
    ("StatelessRandomGetAlg Timestamp", "-> []"),
    ("RngReadAndSkip", "-> [3]"),
    ("LinSpace", "_ _ {n} -> [n]"),
    ("Diag", "[*s] -> [*s,*s]"),
    ("UnravelIndex", "[*i] [r] -> [r,*i]"),
    ("QuantizedReshape", "_ {*s} -> [*s] [] []"),
];

pub const RULES: Rules = &[
    ("Const HostConst", constant),
    ("Shape ShapeN", |op| Ok(op.inputs.iter().map(|input| shape_of(input)).collect())),
    ("Size", |op| Ok(vec![TensorInfo::number(op.shape(0).map_or(Dim::UNKNOWN, |dims| dims.iter().product()))])),
    ("Rank", |op| Ok(vec![TensorInfo::number(op.shape(0).map_or(Dim::UNKNOWN, |dims| (dims.len() as i64).into()))])),
    ("EnsureShape", |op| {
        let shape = common(op.stated("shape").iter().chain([op.info(0)]))?;
        Ok(vec![TensorInfo { shape, ..op.info(0).clone() }])
    }),
    ("Fill", |op| Ok(vec![stretched(op.info(1), op.sizes(0)?)])),
    ("Range", range),
    ("Reshape", reshape),
    ("ExpandDims", |op| {
        let mut dims = op.dims(0)?;
        let Some(axis) = op.axis(1, dims.len() + 1)? else { return one(unknown(dims.len() + 1)) };
        dims.insert(axis, 1.into());
        same_elements(op, dims)
    }),
    ("Squeeze", squeeze),
    ("ConjugateTranspose Transpose", transpose),
    ("ReverseV2", |op| {
        let dims = op.dims(0)?;
        let flipped: Option<Vec<usize>> =
            op.numbers(1).map(|axes| axes.into_iter().map(|each| axis(each, dims.len())).try_collect()).transpose()?;
        Ok(vec![rearranged(op.info(0), dims.clone(), |index| {
            let mut index = index.to_vec();
            for &axis in flipped.as_ref()? {
                index[axis] = dims[axis].number()? - 1 - index[axis];
            }
            Some(index)
        })])
    }),
    ("BroadcastTo", |op| {
        let dims = op.sizes(1)?;
        let widened = broadcast(&dims, op.shape(0).unwrap_or_default())?;
        let dims = widened.iter().zip(&dims).map(|(widened, dim)| if dim.is_known() { dim } else { widened }.clone());
        Ok(vec![stretched(op.info(0), dims.collect())])
    }),
    ("BroadcastArgs", |op| match (op.sizes(0), op.sizes(1)) {
        (Ok(a), Ok(b)) => Ok(vec![TensorInfo::vector(broadcast(&a, &b)?)]),
        _ => one(unknown(1)),
    }),
    ("BroadcastGradientArgs", gradient_axes),
    ("Tile", |op| {
        let multiples = op.sizes(1).or_else(|_| op.dims(0).map(|dims| unknown(dims.len())))?;
        let dims = op.with_rank(0, multiples.len())?;
        let tiled = dims.iter().zip(multiples).map(|(dim, multiple)| dim * multiple).collect();
        Ok(vec![rearranged(op.info(0), tiled, |index| {
            index.iter().zip(&dims).map(|(at, dim)| at.checked_rem(dim.number()?)).collect()
        })])
    }),
    ("MirrorPad MirrorPadGrad Pad PadV2", |op| {
        let padding = op.values(1).or_else(|_| op.dims(0).map(|dims| unknown(2 * dims.len())))?;
        let sign = if op.name() == "MirrorPadGrad" { -1 } else { 1 };
        let dims = op.with_rank(0, padding.len() / 2)?;
        one(dims.iter().zip(padding.iter().tuples()).map(|(dim, (before, after))| dim + (before + after) * sign))
    }),
    ("Pack ParallelConcat", pack),
    ("Concat ConcatV2", concat),
    ("ConcatOffset", |op| {
        let shapes = op.inputs.get(1..).unwrap_or_default();
        let offsets = || {
            let rank = op.values(1).ok()?.len();
            let along = op.axis(0, rank).ok()??;
            let sizes: Dims =
                shapes.iter().map(|shape| shape.integers()?.get(along).cloned()).collect::<Option<_>>()?;
            let starts = sizes.iter().scan(Dim::from(0), |start, size| Some(std::mem::replace(start, &*start + size)));
            Some(
                starts
                    .map(|start| {
                        TensorInfo::vector((0..rank).map(|each| if each == along { start.clone() } else { 0.into() }))
                    })
                    .collect(),
            )
        };
        Ok(offsets().unwrap_or_else(|| shapes.iter().map(|shape| shape.like()).collect()))
    }),
    ("InvertPermutation", |op| {
        let inverse = op
            .numbers(0)
            .map(|order| TensorInfo::vector((0..order.len()).sorted_by_key(|&at| order[at]).map(|at| at as i64)));
        Ok(vec![inverse.unwrap_or(TensorInfo::of(op.ranked::<1>(0)?))])
    }),
    ("OneHot", |op| {
        let mut dims = op.dims(0)?;
        dims.insert(axis(op.int("axis")?, dims.len() + 1)?, op.value(1));
        one(dims)
    }),
    ("Bitcast", |op| {
        let mut dims = op.dims(0)?;
        let bytes = |attr| op.node.attrs().dtype(attr).and_then(|dtype| dtype.size()).known();
        let from = bytes("T")? as i64;
        let to = bytes("type")? as i64;
        if from > to {
            dims.push((from / to).into());
        } else if from < to {
            equal(&dims.pop().known()?, &(to / from).into())?;
        }
        one(dims)
    }),
    ("DiagPart", |op| {
        let dims = op.dims(0)?;
        let (first, second) = dims.split_at(dims.len() / 2);
        one(equal_dims(first, second)?)
    }),
];

fn constant(op: &Op) -> Outcome {
    let tensor = op.node.attrs().tensor("value").known()?;
    let info = TensorInfo::stated(
        Default::default(),
        &tensor.tensor_shape.as_ref().map_or(tfx_model::Shape::of(&[]), tfx_model::Shape::from_proto),
    );
    let value = info.few().and_then(|count| Value::from_proto(tensor, count));
    Ok(vec![info.holding(value.as_ref().map(Content::of).unwrap_or_default())])
}

pub fn shape_of(info: &TensorInfo) -> TensorInfo {
    info.shape.as_ref().map_or(TensorInfo::of(unknown(1)), TensorInfo::vector)
}

fn same_elements(op: &Op, dims: Dims) -> Outcome {
    Ok(vec![TensorInfo::of(dims).holding(op.info(0).content.clone())])
}

fn range(op: &Op) -> Outcome {
    if let [Some(&[start]), Some(&[limit]), Some(&[delta])] = [0, 1, 2].map(|index| op.floats(index)) {
        // TensorFlow rounds in the tensor's own type, so a near tie is left open.
        let steps = ((limit - start) / delta).abs();
        let is_clear = steps < 1e6 && (steps.fract() == 0.0 || (steps - steps.round()).abs() > steps * 1e-6);
        return one([if is_clear { Dim::from(steps.ceil() as i64) } else { Dim::UNKNOWN }]);
    }
    let [start, limit, delta] = [0, 1, 2].map(|index| op.value(index));
    let length = match delta.number() {
        Some(..0) => (&start - limit).ceil_div(&delta * -1),
        _ if delta.is_at_least(1) => (limit - &start).ceil_div(&delta),
        _ => Dim::UNKNOWN,
    };
    Ok(vec![match length.number() {
        Some(..0) => return clash("its start is past its limit"),
        Some(count) if count as usize <= MAX_ELEMENTS => {
            TensorInfo::of([length]).holding(Content::Integers((0..count).map(|step| &start + &delta * step).collect()))
        }
        _ => TensorInfo::of([length]),
    }])
}

fn reshape(op: &Op) -> Outcome {
    let mut dims = op.sizes(1)?;
    let Some(input) = op.shape(0) else { return one(dims) };
    let open = dims.iter().positions(|dim| *dim == Dim::UNKNOWN).collect_vec();
    // Equal sizes cancel first, which spares dividing one long expression by another.
    let mut left = input.to_vec();
    let mut taken = Vec::new();
    for dim in dims.iter().filter(|dim| **dim != Dim::UNKNOWN) {
        match left.iter().position(|other| other.equals(dim) && !dim.is(0)) {
            Some(at) => {
                left.remove(at);
            }
            None => taken.push(dim),
        }
    }
    let left: Dim = left.iter().product();
    let taken: Dim = taken.into_iter().product();
    let fitted = match open[..] {
        [] => equal(&left, &taken).map(drop),
        [open] => divide(&left, taken).map(|size| dims[open] = size),
        _ => Ok(()),
    };
    if let Err(Stop::Clash(_, sizes)) = fitted {
        let count = input.iter().product::<Dim>();
        let wanted = op.values(1)?;
        return Err(Stop::Clash(
            format!("{count} elements do not fill the shape [{}]", wanted.iter().format(",")),
            sizes,
        ));
    }
    same_elements(op, dims)
}

fn squeeze(op: &Op) -> Outcome {
    let dims = op.dims(0)?;
    let axes: Vec<usize> = match op.ints("squeeze_dims") {
        [] => op.info(0).sizes().known()?.into_iter().positions(|size| size == 1).collect(),
        axes => axes.iter().map(|&each| axis(each, dims.len())).try_collect()?,
    };
    axes.iter().try_for_each(|&axis| equal(&dims[axis], &1.into()).map(drop))?;
    same_elements(
        op,
        dims.into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, dim)| dim).collect(),
    )
}

fn transpose(op: &Op) -> Outcome {
    let order = op.values(1).or_else(|_| op.dims(0).map(|dims| unknown(dims.len())))?;
    let dims = op.with_rank(0, order.len())?;
    let order: Vec<Option<usize>> =
        order.iter().map(|from| from.number().map(|from| axis(from, dims.len())).transpose()).try_collect()?;
    let permuted = order.iter().map(|from| from.map_or(Dim::UNKNOWN, |from| dims[from].clone())).collect();
    let locate = |index: &[i64]| {
        (0..index.len()).map(|from| Some(index[order.iter().position(|&each| each == Some(from))?])).collect()
    };
    Ok(vec![rearranged(op.info(0), permuted, locate)])
}

/// The axes along which each of two shapes was broadcast. They hang on whether an open size is 1.
fn gradient_axes(op: &Op) -> Outcome {
    let (Ok(a), Ok(b)) = (op.values(0), op.values(1)) else { return one(unknown(1)) };
    if a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.equals(b)) {
        return Ok(vec![TensorInfo::vector(unknown(0))]);
    }
    let rank = a.len().max(b.len());
    let axes = |sizes: Vec<i64>| {
        let padded = std::iter::repeat_n(1, rank - sizes.len()).chain(sizes);
        TensorInfo::vector(padded.positions(|size| size == 1).map(|axis| axis as i64))
    };
    Ok(op.numbers(0).zip(op.numbers(1)).map_or(vec![TensorInfo::of(unknown(1))], |(a, b)| vec![axes(a), axes(b)]))
}

/// The elements of `parts`, joined along an axis.
fn interleave(parts: &[&TensorInfo], result: TensorInfo, axis: usize) -> TensorInfo {
    let elements = || {
        result
            .few()
            .filter(|&count| count > 0 && parts.iter().any(|part| matches!(part.content, Content::Integers(_))))?;
        let rows = result.sizes()?[..axis].iter().product::<i64>() as usize;
        let parts: Vec<Dims> = parts.iter().map(|part| part.integers()).collect::<Option<_>>()?;
        let row = |row: usize| {
            parts.iter().flat_map(move |part| part.iter().skip(part.len() / rows * row).take(part.len() / rows))
        };
        Some(Content::Integers((0..rows).flat_map(row).cloned().collect()))
    };
    let content = elements().unwrap_or_default();
    result.holding(content)
}

fn pack(op: &Op) -> Outcome {
    if op.name() == "ParallelConcat" {
        return Ok(op.stated("shape"));
    }
    let mut dims = common(op.inputs.iter().copied())?.known()?;
    let axis = axis(op.int("axis")?, dims.len() + 1)?;
    let each = TensorInfo::of(&dims);
    // A part of unknown rank has the shape of the others.
    let parts = op.inputs.iter().map(|&part| if part.shape.is_some() { part } else { &each }).collect_vec();
    dims.insert(axis, (parts.len() as i64).into());
    Ok(vec![interleave(&parts, TensorInfo::of(dims), axis)])
}

fn concat(op: &Op) -> Outcome {
    let last = op.inputs.len().checked_sub(1).known()?;
    let (axis_at, parts) = if op.name() == "Concat" { (0, 1..last + 1) } else { (last, 0..last) };
    let rank = parts.clone().find_map(|index| op.shape(index)).known()?.len();
    let Some(axis) = op.axis(axis_at, rank)? else { return one(unknown(rank)) };
    let mut dims = unknown(rank);
    let mut total = Dim::from(0);
    for index in parts.clone() {
        let mut part = op.with_rank(index, rank)?;
        total = total + std::mem::take(&mut part[axis]);
        dims = equal_dims(&dims, &part)?;
    }
    dims[axis] = total;
    Ok(vec![interleave(&op.inputs[parts], TensorInfo::of(dims), axis)])
}
