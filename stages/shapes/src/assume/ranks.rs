//! Finds a shape for an input of unknown rank, by trying the ranks in turn.

use itertools::Itertools;

use super::readers::Readers;
use super::{Scope, sizes};
use crate::input::{BATCH, dim_name};
use crate::tensor_info::Dims;
use crate::{Assumed, Dim, Input, Subgraph};

/// That of a batch of volumes.
const HIGHEST_RANK: usize = 5;

/// Each input takes several inferences of the whole function.
const MOST_INPUTS: usize = 16;

/// A variable's shape is a fact of the model that the file has lost, so it is not guessed.
fn is_open(input: &Input) -> bool {
    input.dims.is_none() && !input.is_variable && input.dtype.size().is_some()
}

pub(super) fn assume(scope: Scope, given: &Subgraph) -> Option<Subgraph> {
    let open = given.inputs.iter().positions(is_open).collect_vec();
    if open.is_empty() || open.len() > MOST_INPUTS {
        return None;
    }
    let mut found: Option<Subgraph> = None;
    let mut shape_each = |settings_only| {
        let mut has_shaped = false;
        for &index in &open {
            let subgraph = found.as_ref().unwrap_or(given);
            if subgraph.inputs[index].dims.is_none()
                && let Some(shaped) = shape_input(scope, subgraph, index, settings_only)
            {
                (found, has_shaped) = (Some(shaped), true);
            }
        }
        has_shaped
    };
    // Settings come first, as an unknown one hides the shapes after it. Labels may have to wait for the data.
    shape_each(true);
    if shape_each(false) {
        shape_each(false);
    }
    found
}

fn shape_input(scope: Scope, subgraph: &Subgraph, index: usize, settings_only: bool) -> Option<Subgraph> {
    let input = &subgraph.inputs[index];
    let readers = Readers::of(scope, subgraph, &scope.infer(subgraph), input);
    let attempt = |dims: Dims| {
        let mut trial = subgraph.clone();
        trial.inputs[index].dims = Some(dims);
        trial.inputs[index].assumed.get_or_insert(Assumed::Shape);
        trial.bind();
        sizes::fit(scope, trial)
    };
    if settings_only {
        return readers.is_setting.then(|| attempt(Vec::new()))?;
    }
    let partner = readers.partner.as_deref();
    if partner.is_none_or(<[Dim]>::is_empty)
        && let Some(scalar) = attempt(Vec::new())
    {
        let is_only_shape = || (1..=2).all(|rank| attempt(vec![2.into(); rank]).is_none());
        return (partner.is_some() && !readers.is_demanding || is_only_shape()).then_some(scalar);
    }

    let partner = partner.unwrap_or_default();
    let shape = |(rank, has_batch): (usize, bool)| {
        let each = (0..rank).map(|axis| match (axis + partner.len()).checked_sub(rank).map(|axis| &partner[axis]) {
            Some(dim) if dim.is_known() && !dim.is(1) => dim.substitute(&|_| None),
            _ if axis == 0 && has_batch => Dim::symbol(BATCH),
            _ => Dim::symbol(&dim_name(scope.function(), &input.name, axis)),
        });
        each.collect::<Dims>()
    };
    // A vector of 784 elements fits wherever a batch of them does, and is less likely.
    let forms = [(1, true)].into_iter().chain((2..=HIGHEST_RANK).cartesian_product([true, false])).chain([(1, false)]);
    forms.filter(|(rank, _)| *rank >= partner.len()).map(shape).dedup().find_map(attempt)
}
