//! Reductions, segments, searches and sorts.

use itertools::Itertools;

use super::op::{Known, Op, Outcome, axis, indices, one, unknown};
use super::{Patterns, Rules};
use crate::tensor_info::{Content, Dims};
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    ("Cumprod Cumsum CumulativeLogsumexp XlaSort", "[*s] -> [*s]"),
    ("L2Loss", "-> []"),
    ("TopK", "[*b,?] -> [*b,@k]"),
    ("TopKV2", "[*b,?] {k} -> [*b,k]"),
    ("NthElement", "[*b,?] -> [*b]"),
    ("InTopK InTopKV2", "[b,?] [b] -> [b]"),
    ("LowerBound UpperBound", "[b,?] [b,n] -> [b,n]"),
    ("Unique", "[n] -> [u] [n]"),
    ("UniqueWithCounts", "[n] -> [u] [n] [u]"),
    ("Bincount", "_ {n} -> [n]"),
    ("DenseBincount", "[*b,?] {n} -> [*b,n]"),
    ("HistogramFixedWidth", "_ _ {n} -> [n]"),
    (
        "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum",
        "[?,*r] -> [?,*r]",
    ),
    ("SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2", "[?,*r] _ {n} -> [n,*r]"),
    (
        "SparseSegmentMeanGrad SparseSegmentMeanWithNumSegments SparseSegmentSqrtNGrad SparseSegmentSqrtNWithNumSegments
        SparseSegmentSumGrad SparseSegmentSumWithNumSegments",
        "[?,*r] _ _ {n} -> [n,*r]",
    ),
    ("SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2", "[?,*r] -> [u,*r] [u]"),
    ("KmeansPlusPlusInitialization", "[?,d] {n} -> [n,d]"),
    ("NearestNeighbors", "[n,d] [?,d] -> [n,?]"),
];

pub const RULES: Rules = &[
    ("All Any EuclideanNorm Max Mean Min Prod ReduceJoin Sum", reduce),
    ("ArgMax ArgMin", |op| {
        let mut dims = op.dims(0)?;
        match op.axis(1, dims.len())? {
            Some(axis) => {
                dims.remove(axis);
            }
            None => dims = unknown(dims.len().saturating_sub(1)),
        }
        one(dims)
    }),
    ("UnsortedSegmentJoin UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum", |op| {
        one([&[op.value(2)], op.dims(0)?.get(op.dims(1)?.len()..).known()?].concat())
    }),
    ("UniqueV2 UniqueWithCountsV2", |op| {
        let mut dims = op.dims(0)?;
        let count = op.run_time("unique");
        let along = axis(op.numbers(1).known()?.first().copied().unwrap_or(0), dims.len())?;
        let length = std::mem::replace(&mut dims[along], count.clone());
        Ok(vec![TensorInfo::of(dims), TensorInfo::of([length]), TensorInfo::of([count])])
    }),
];

fn reduce(op: &Op) -> Outcome {
    let dims = op.dims(0)?;
    let keeps = op.flag("keep_dims");
    let Some(axes) = op.numbers(1) else {
        return match op.info(1).few() {
            _ if keeps => one(dims.iter().map(|dim| dim.join(&1.into()))),
            Some(1) => one(unknown(dims.len().saturating_sub(1))),
            _ => Ok(Vec::new()),
        };
    };
    let axes: Vec<usize> = axes.into_iter().map(|each| axis(each, dims.len())).try_collect()?;
    let kept = |axis: &usize| !axes.contains(axis);
    let result = TensorInfo::of(
        (0..dims.len())
            .filter(|axis| keeps || kept(axis))
            .map(|axis| if kept(&axis) { dims[axis].clone() } else { 1.into() }),
    );

    let elements = || {
        let row_of = |index: &Vec<i64>| (0..index.len()).filter(kept).map(|axis| index[axis]).collect_vec();
        let mut rows: Vec<Dims> = vec![Vec::new(); result.few()?];
        let values = indices(op.info(0))?.zip(op.values(0).ok()?).sorted_by_key(|(index, _)| row_of(index));
        for (row, (_, group)) in rows.iter_mut().zip(&values.chunk_by(|(index, _)| row_of(index))) {
            row.extend(group.map(|(_, value)| value));
        }
        let fold = |row: Dims| match op.name() {
            "Sum" => Some(row.iter().sum()),
            "Prod" | "All" => Some(row.iter().product()),
            "Max" | "Any" => row.into_iter().reduce(|a, b| a.max(b)),
            "Min" => row.into_iter().reduce(|a, b| a.min(b)),
            _ => None::<Dim>,
        };
        rows.into_iter().map(fold).collect::<Option<Dims>>().map(Content::Integers)
    };
    let content = (!op.info(0).dtype.is_float()).then(elements).flatten().unwrap_or_default();
    Ok(vec![result.holding(content)])
}
