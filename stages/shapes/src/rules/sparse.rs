//! Sparse and ragged tensors, each of which is several dense ones.

use super::op::{Known, Op, Outcome, axis, one, unknown};
use super::{Patterns, Rules};
use crate::tensor_info::Content;
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    ("SparseToDense", "_ {*s} -> [*s]"),
    ("SparseReorder", "[n,r] [n] -> [n,r] [n]"),
    ("SparseFillEmptyRows", "[n,r] [n] -> [m,r] [m] [?] [n]"),
    ("SparseFillEmptyRowsGrad", "[n] -> [n] []"),
    ("SparseAdd", "[?,r] -> [n,r] [n] [r]"),
    ("SparseSlice", "[?,r] -> [n,r] [n] [r]"),
    ("SparseSparseMaximum SparseSparseMinimum", "[?,r] -> [n,r] [n]"),
    ("SparseAddGrad", "_ [a,?] [b,?] -> [a] [b]"),
    ("SparseSliceGrad", "_ [n,?] -> [n]"),
    ("SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul SparseSoftmax", "[n,?] [n] -> [n]"),
    ("SparseTensorDenseAdd", "_ _ _ [*s] -> [*s]"),
    ("SparseCross SparseCrossHashed SparseCrossV2", "-> [n,2] [n] [2]"),
    (
        "DenseToSparseSetOperation DeserializeManySparse DeserializeSparse RaggedTensorToSparse SparseReduceMaxSparse
        SparseReduceSumSparse SparseToSparseSetOperation TakeManySparseFromTensorsMap",
        "-> [n,r] [n] [r]",
    ),
    ("SerializeSparse", "-> [3]"),
    ("SerializeManySparse", "-> [?,3]"),
    ("AddManySparseToTensorsMap RaggedCross", "-> [?]"),
    ("AddSparseToTensorsMap", "-> []"),
    ("RaggedBincount", "_ _ {n} -> [?,n]"),
];

pub const RULES: Rules = &[
    ("SparseConcat", |op| stored_elements(op, op.dim(0, 1))),
    ("DenseToDenseSetOperation", |op| {
        stored_elements(op, op.shape(0).map_or(Dim::UNKNOWN, |dims| (dims.len() as i64).into()))
    }),
    ("SparseReshape", |op| {
        let [count, _] = op.ranked(0)?;
        let [rank] = op.ranked(2)?;
        Ok(vec![
            TensorInfo::of([count, rank.clone()]),
            TensorInfo::of([rank]).holding(op.sizes(2).map_or(Content::Unknown, Content::Integers)),
        ])
    }),
    ("SparseTensorDenseMatMul", |op| {
        let rows = op.sizes(2).ok().and_then(|sizes| sizes.get(usize::from(op.flag("adjoint_a"))).cloned());
        one([rows.unwrap_or_default(), op.ranked::<2>(3)?[usize::from(!op.flag("adjoint_b"))].clone()])
    }),
    ("SparseReduceMax SparseReduceSum", |op| {
        let sizes = op.sizes(2)?;
        let axes = op.numbers(3).known()?;
        let axes: Vec<usize> = axes.into_iter().map(|each| axis(each, sizes.len())).collect::<Result<_, _>>()?;
        let reduced = op.flag("keep_dims").then(|| Dim::from(1));
        one(sizes
            .into_iter()
            .enumerate()
            .filter_map(|(axis, size)| if axes.contains(&axis) { reduced.clone() } else { Some(size) }))
    }),
    ("RaggedRange", |op| {
        let rows = (0..3).find_map(|index| op.shape(index)?.first().cloned());
        let are_scalars = (0..3).all(|index| op.shape(index).is_some_and(<[_]>::is_empty));
        Ok(vec![
            TensorInfo::of([if are_scalars { 2.into() } else { rows.unwrap_or_default() + 1 }]),
            TensorInfo::of(unknown(1)),
        ])
    }),
    ("RaggedGather", |op| {
        let inner = op.shape(op.inputs.len().wrapping_sub(2)).and_then(|dims| dims.get(1..));
        let values = TensorInfo::shaped(inner.map(|inner| [&unknown(1), inner].concat()));
        Ok([vec![TensorInfo::of(unknown(1)); op.node.outputs.len().saturating_sub(1)], vec![values]].concat())
    }),
    ("RaggedTensorToTensor", |op| {
        let inner = op.dims(1)?.get(1..).known()?.to_vec();
        let partitions =
            op.node.attrs().list("row_partition_types").known()?.s.iter().filter(|kind| *kind != b"FIRST_DIM_SIZE");
        let mut result = TensorInfo::of([unknown(partitions.count() + 1), inner].concat());
        if op.shape(0).is_some_and(|dims| dims.len() == 1) {
            result.refine(&TensorInfo::shaped(op.sizes(0).ok()));
        }
        Ok(vec![result])
    }),
];

/// The indices, values and shape of a sparse tensor.
fn stored_elements(op: &Op, rank: Dim) -> Outcome {
    let count = op.run_time("elements");
    Ok(vec![TensorInfo::of([&count, &rank]), TensorInfo::of([count]), TensorInfo::of([rank])])
}
