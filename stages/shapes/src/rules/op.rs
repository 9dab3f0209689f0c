//! What a rule sees of its node, and the checks that rules share.

use itertools::{EitherOrBoth, Itertools};
use tfx_model::{Node, NodeId};

use crate::tensor_info::{Content, Dims};
use crate::walk::identity;
use crate::{Dim, MAX_RANK, TensorInfo};

pub struct Op<'a> {
    pub node: &'a Node,
    pub inputs: &'a [&'a TensorInfo],
    pub id: NodeId,
    /// The identity of the call that the node is in.
    pub call: u64,
}

/// Why a rule gives no results.
#[derive(Debug)]
pub enum Stop {
    Unknown,
    /// A message, and the sizes that it speaks of.
    Clash(String, Dims),
}

pub type Result<T> = std::result::Result<T, Stop>;
pub type Outcome = Result<Vec<TensorInfo>>;

pub trait Known<T> {
    /// Ends the rule, with unknown results, if there is no value.
    fn known(self) -> Result<T>;
}

impl<T> Known<T> for Option<T> {
    fn known(self) -> Result<T> {
        self.ok_or(Stop::Unknown)
    }
}

impl<'a> Op<'a> {
    pub fn name(&self) -> &'a str {
        self.node.op()
    }

    pub fn info(&self, index: usize) -> &'a TensorInfo {
        static MISSING: TensorInfo = TensorInfo::UNKNOWN;
        self.inputs.get(index).copied().unwrap_or(&MISSING)
    }

    pub fn shape(&self, index: usize) -> Option<&'a [Dim]> {
        self.info(index).shape.as_deref()
    }

    pub fn dims(&self, index: usize) -> Result<Dims> {
        self.info(index).shape.clone().known()
    }

    /// The sizes of an operand that must have this rank, even if its rank is unknown.
    pub fn with_rank(&self, index: usize, rank: usize) -> Result<Dims> {
        match self.shape(index) {
            None => Ok(unknown(rank)),
            Some(dims) if dims.len() == rank => Ok(dims.to_vec()),
            Some(dims) => clash(format!("operand {index} has rank {}, and must have rank {rank}", dims.len())),
        }
    }

    pub fn ranked<const RANK: usize>(&self, index: usize) -> Result<[Dim; RANK]> {
        self.with_rank(index, RANK)?.try_into().ok().known()
    }

    /// An operand's leading sizes, and its last `RANK`.
    pub fn ending<const RANK: usize>(&self, index: usize) -> Result<(&'a [Dim], &'a [Dim; RANK])> {
        let dims = self.shape(index).known()?;
        let misfit = || clash(format!("operand {index} has rank {}, and must have at least {RANK}", dims.len()));
        dims.split_last_chunk().map_or_else(misfit, Ok)
    }

    /// One of an operand's sizes, where nothing depends on its rank being right.
    pub fn dim(&self, index: usize, axis: usize) -> Dim {
        self.shape(index).and_then(|dims| dims.get(axis)).cloned().unwrap_or_default()
    }

    /// An operand's elements, known or not.
    pub fn values(&self, index: usize) -> Result<Dims> {
        self.info(index).integers().known()
    }

    /// An operand's only element.
    pub fn value(&self, index: usize) -> Dim {
        self.info(index).integers().and_then(|values| values.into_iter().exactly_one().ok()).unwrap_or_default()
    }

    /// An operand's elements, as a shape.
    pub fn sizes(&self, index: usize) -> Result<Dims> {
        let sizes =
            self.values(index)?.into_iter().map(|size| if size.is_at_most(-1) { size.forgotten() } else { size });
        Ok(sizes.collect())
    }

    pub fn numbers(&self, index: usize) -> Option<Vec<i64>> {
        self.info(index).integers()?.iter().map(Dim::number).collect()
    }

    pub fn floats(&self, index: usize) -> Option<&'a [f64]> {
        if let Content::Floats(values) = &self.info(index).content { Some(values) } else { None }
    }

    /// The axis that an operand names, if it is known.
    pub fn axis(&self, index: usize, rank: usize) -> Result<Option<usize>> {
        self.value(index).number().map(|number| axis(number, rank)).transpose()
    }

    pub fn int(&self, name: &str) -> Result<i64> {
        self.node.attrs().int(name).known()
    }

    pub fn ints(&self, name: &str) -> &'a [i64] {
        self.node.attrs().ints(name).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.node.attrs().flag(name).unwrap_or(false)
    }

    pub fn text(&self, name: &str) -> &'a str {
        self.node.attrs().text(name).unwrap_or_default()
    }

    /// What an attribute of shapes states.
    pub fn stated(&self, name: &str) -> Vec<TensorInfo> {
        let attrs = self.node.attrs();
        let shapes = attrs.shapes(name).unwrap_or_else(|| attrs.shape(name).into_iter().collect());
        shapes.iter().map(|shape| TensorInfo::stated(Default::default(), shape)).collect()
    }

    /// A size that only a run tells, and that is the same wherever this node uses `name`.
    pub fn run_time(&self, name: &str) -> Dim {
        Dim::opaque(identity((self.call, self.id, name)))
    }
}

pub fn one(dims: impl IntoIterator<Item = impl Into<Dim>>) -> Outcome {
    Ok(vec![TensorInfo::of(dims)])
}

pub fn unknown(rank: usize) -> Dims {
    vec![Dim::UNKNOWN; rank.min(MAX_RANK + 1)]
}

pub fn clash<T>(message: impl Into<String>) -> Result<T> {
    Err(Stop::Clash(message.into(), Vec::new()))
}

/// Counts from the end if it is negative.
pub fn axis(number: i64, rank: usize) -> Result<usize> {
    let from_start = if number < 0 { number + rank as i64 } else { number };
    match usize::try_from(from_start) {
        Ok(axis) if axis < rank => Ok(axis),
        _ => clash(format!("axis {number} is out of range for rank {rank}")),
    }
}

pub fn equal(a: &Dim, b: &Dim) -> Result<Dim> {
    a.meet(b).ok_or_else(|| Stop::Clash(format!("the sizes {a} and {b} must be equal"), vec![a.clone(), b.clone()]))
}

pub fn equal_dims(a: &[Dim], b: &[Dim]) -> Result<Dims> {
    if a.len() != b.len() {
        return clash(format!("the ranks {} and {} must be equal", a.len(), b.len()));
    }
    a.iter().zip(b).map(|(a, b)| equal(a, b)).collect()
}

/// The shape that all of `infos` must have.
pub fn common<'f>(infos: impl IntoIterator<Item = &'f TensorInfo>) -> Result<Option<Dims>> {
    let mut shapes = infos.into_iter().filter_map(|info| info.shape.as_ref());
    shapes.next().map(|first| shapes.try_fold(first.clone(), |so_far, dims| equal_dims(&so_far, dims))).transpose()
}

/// `size / parts`, where nothing may be left over.
pub fn divide(size: &Dim, parts: impl Into<Dim>) -> Result<Dim> {
    let parts = parts.into();
    match size.floor_mod(&parts).number() {
        Some(rest) if rest != 0 => {
            Err(Stop::Clash(format!("{size} is no multiple of {parts}"), vec![size.clone(), parts]))
        }
        _ => Ok(size.floor_div(parts)),
    }
}

pub fn broadcast(a: &[Dim], b: &[Dim]) -> Result<Dims> {
    let each = a.iter().rev().zip_longest(b.iter().rev()).map(|pair| match pair {
        EitherOrBoth::Both(one, other) | EitherOrBoth::Both(other, one) if one.is(1) => Ok(other.clone()),
        EitherOrBoth::Both(a, b) => match (a.number(), b.number()) {
            _ if a.equals(b) => Ok(a.clone()),
            (Some(_), Some(_)) => {
                Err(Stop::Clash(format!("the sizes {a} and {b} do not broadcast"), vec![a.clone(), b.clone()]))
            }
            (Some(_), None) => Ok(a.clone()),
            (None, Some(_)) => Ok(b.clone()),
            // Either may be 1, which is the lesser unless the other is 0.
            (None, None) if [a, b].iter().all(|size| size.is_known() && size.is_at_least(1)) => Ok(a.max(b)),
            (None, None) => Ok(a.join(b)),
        },
        EitherOrBoth::Left(only) | EitherOrBoth::Right(only) => Ok(only.clone()),
    });
    let mut dims: Dims = each.try_collect()?;
    dims.reverse();
    Ok(dims)
}

/// Each index into a small tensor, in row-major order.
pub fn indices(info: &TensorInfo) -> Option<impl Iterator<Item = Vec<i64>> + use<>> {
    info.few()?;
    Some(info.sizes()?.into_iter().map(|size| 0..size).multi_cartesian_product())
}

/// Where `index` lies in row-major order.
pub fn offset(index: &[i64], sizes: &[i64]) -> Option<usize> {
    let mut axes = index.iter().zip(sizes);
    let offset = axes.try_fold(0i64, |offset, (&at, &size)| {
        (0..size).contains(&at).then(|| offset.checked_mul(size)?.checked_add(at))?
    });
    usize::try_from(offset?).ok().filter(|_| index.len() == sizes.len())
}

/// A tensor of `dims` whose elements are those of `source`, at the indices that `locate` gives.
pub fn rearranged(source: &TensorInfo, dims: Dims, locate: impl Fn(&[i64]) -> Option<Vec<i64>>) -> TensorInfo {
    fn pick<T: Clone>(values: &[T], offsets: Option<Vec<usize>>) -> Option<Vec<T>> {
        offsets?.into_iter().map(|offset| values.get(offset).cloned()).collect()
    }
    let result = TensorInfo::of(dims);
    let offsets = || {
        let sizes = source.sizes()?;
        indices(&result)?.map(|index| offset(&locate(&index)?, &sizes)).collect()
    };
    let content = match &source.content {
        Content::Integers(values) => pick(values, offsets()).map(Content::Integers),
        Content::Floats(values) => pick(values, offsets()).map(Content::Floats),
        _ => None,
    };
    result.holding(content.unwrap_or_default())
}

/// `source` at a shape that it broadcasts to.
pub fn stretched(source: &TensorInfo, dims: Dims) -> TensorInfo {
    if matches!(source.content, Content::Floats(_)) && source.shape.as_ref() == Some(&dims) {
        return TensorInfo::of(dims).holding(source.content.clone());
    }
    rearranged(source, dims, |index| {
        let sizes = source.sizes()?;
        let last = index.get(index.len().checked_sub(sizes.len())?..)?;
        Some(last.iter().zip(sizes).map(|(&at, size)| if size == 1 { 0 } else { at }).collect())
    })
}
