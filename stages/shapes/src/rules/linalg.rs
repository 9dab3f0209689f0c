//! Products and decompositions of matrices.

use itertools::Itertools;

use super::op::{Known, Op, Outcome, broadcast, clash, equal, one};
use super::{Patterns, Rules};
use crate::tensor_info::Dims;
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    ("Cholesky CholeskyGrad MatrixInverse MatrixLogarithm MatrixSquareRoot", "[*b,n,n] -> [*b,n,n]"),
    ("MatrixBandPart MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", "[*s] -> [*s]"),
    ("LogMatrixDeterminant MatrixDeterminant", "[*b,n,n] -> [*b]"),
    ("MatrixDiag", "[*b,n] -> [*b,n,n]"),
    ("Lu", "[*b,n,n] -> [*b,n,n] [*b,n]"),
    ("MatrixSolveLs", "[*b,m,n] [*b,m,k] -> [*b,n,k]"),
    ("TridiagonalSolve", "_ [*s] -> [*s]"),
];

pub const RULES: Rules = &[
    ("MatMul QuantizedMatMul SparseMatMul _FusedMatMul", |op| {
        let [a, b] = [op.ranked::<2>(0)?, op.ranked::<2>(1)?];
        let product = product(&a, &b, op.flag("transpose_a"), op.flag("transpose_b"))?;
        Ok(vec![TensorInfo::of(product), TensorInfo::scalar()])
    }),
    ("BatchMatMul BatchMatMulV2 BatchMatMulV3 _MklFusedBatchMatMulV2", |op| {
        let (these, a) = op.ending(0)?;
        let (those, b) = op.ending(1)?;
        one(broadcast(these, those)?.into_iter().chain(product(a, b, op.flag("adj_x"), op.flag("adj_y"))?))
    }),
    ("MatrixSolve MatrixTriangularSolve", |op| {
        let (these, a) = op.ending(0)?;
        let (those, b) = op.ending(1)?;
        one(broadcast(these, those)?.into_iter().chain(product(a, b, false, false)?))
    }),
    ("Einsum XlaEinsum", einsum),
    ("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", |op| {
        let (batch, [rows, columns]) = op.ending(0)?;
        let [lowest, highest] = if op.inputs.len() > 1 { band(op)? } else { [0.into(), 0.into()] };
        let length = (rows + highest.min(0)).min(columns - lowest.max(0));
        one(batch.iter().cloned().chain((lowest != highest).then(|| highest - lowest + 1)).chain([length]))
    }),
    ("MatrixDiagV2 MatrixDiagV3", |op| {
        let (outer, [length]) = op.ending(0)?;
        let [lowest, highest] = band(op)?;
        let batch = outer.get(..outer.len().wrapping_sub((lowest != highest).into())).known()?;
        let least = [length - highest.min(0), length + lowest.max(0)];
        let given = [op.value(2), op.value(3)];
        let side = |axis: usize| match given[axis].is(-1) {
            true if given[1 - axis].is(-1) => least[0].max(&least[1]),
            true if given[1 - axis].is_at_least(0) => least[axis].clone(),
            true => Dim::UNKNOWN,
            false => given[axis].clone(),
        };
        one([batch, &[side(0), side(1)]].concat())
    }),
    ("Eig SelfAdjointEigV2", |op| {
        let (batch, [rows, _]) = op.ending(0)?;
        Ok(vec![batched(batch, &[rows]), if op.flag("compute_v") { op.info(0).like() } else { TensorInfo::UNKNOWN }])
    }),
    ("Qr Svd", |op| {
        let (batch, [rows, columns]) = op.ending(0)?;
        let least = rows.min(columns);
        let [left, right] = if op.flag("full_matrices") { [rows, columns] } else { [&least, &least] };
        Ok(match op.name() {
            "Qr" => vec![batched(batch, &[rows, left]), batched(batch, &[left, columns])],
            _ if op.flag("compute_uv") => {
                vec![batched(batch, &[&least]), batched(batch, &[rows, left]), batched(batch, &[columns, right])]
            }
            _ => vec![batched(batch, &[&least]), TensorInfo::UNKNOWN],
        })
    }),
];

fn batched(batch: &[Dim], matrix: &[&Dim]) -> TensorInfo {
    TensorInfo::of(batch.iter().chain(matrix.iter().copied()))
}

/// The lowest and the highest diagonal, which operand 1 names.
fn band(op: &Op) -> super::op::Result<[Dim; 2]> {
    let diagonals = op.numbers(1).known()?;
    Ok([*diagonals.first().known()?, *diagonals.last().known()?].map(Dim::from))
}

fn product(a: &[Dim; 2], b: &[Dim; 2], flips_a: bool, flips_b: bool) -> super::op::Result<[Dim; 2]> {
    equal(&a[usize::from(!flips_a)], &b[usize::from(flips_b)])?;
    Ok([a[usize::from(flips_a)].clone(), b[usize::from(!flips_b)].clone()])
}

fn einsum(op: &Op) -> Outcome {
    let equation = op.text("equation").replace("...", ".");
    let (operands, result) = equation.split_once("->").known()?;
    let mut labelled: Vec<(char, Dim)> = Vec::new();
    let mut batch: Option<Dims> = Some(Vec::new());
    for (index, labels) in operands.split(',').enumerate() {
        let named = labels.chars().filter(|&label| label != '.').count();
        let has_ellipsis = labels.contains('.');
        if has_ellipsis && op.shape(index).is_none() {
            batch = None;
            continue;
        }
        let dims = if has_ellipsis { op.dims(index)? } else { op.with_rank(index, named)? };
        let Some(mut spare) = dims.len().checked_sub(named) else {
            return clash(format!("operand {index} has rank {}, and must have at least {named}", dims.len()));
        };
        let mut dims = dims.into_iter();
        for label in labels.chars() {
            if label == '.' {
                let these = dims.by_ref().take(std::mem::take(&mut spare)).collect_vec();
                batch = batch.map(|those| broadcast(&those, &these)).transpose()?;
                continue;
            }
            let dim = dims.next().known()?;
            match labelled.iter_mut().find(|(other, _)| *other == label) {
                Some((_, known)) => *known = equal(known, &dim)?,
                None => labelled.push((label, dim)),
            }
        }
    }
    let sizes = |label: char| match labelled.iter().find(|(other, _)| *other == label) {
        _ if label == '.' => batch.clone(),
        found => Some(vec![found.map_or(Dim::UNKNOWN, |(_, dim)| dim.clone())]),
    };
    one(result.chars().map(sizes).collect::<Option<Vec<Dims>>>().known()?.concat())
}
