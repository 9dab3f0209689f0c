//! Follows the flow again with the inputs that it blames given, so that advice to give values is whole and true.

use std::mem::discriminant;

use itertools::Itertools;
use tfx_model::{Model, Tensor};
use tfx_shapes::{Inference, Place, Subgraph};

use crate::flow::follow;
use crate::{Blocker, Doubt, Fault, Findings, Kernels};

/// Each round finds one more of the inputs that an operand is made from.
const MAX_ROUNDS: usize = 16;

pub fn check(model: &Model, index: usize, subgraph: &Subgraph, inference: &Inference, kernels: &Kernels) -> Findings {
    let mut findings = in_rounds(|given| follow(model, index, subgraph, inference, Some(kernels), given));
    let clashes_at_assumed_sizes = || {
        subgraph.bindings.values().any(|binding| binding.assumed)
            && Inference::new(model, index, subgraph.compiled_infos()).mismatches().next().is_some()
    };
    if findings.doubt == Doubt::None
        && (!findings.blockers.is_empty() || !findings.is_complete || clashes_at_assumed_sizes())
    {
        findings.doubt = Doubt::Lowering;
    }
    findings
}

/// Only the operands that are to be constants and are not, which takes no engine.
pub fn missing_constants(model: &Model, index: usize, subgraph: &Subgraph) -> Vec<Blocker> {
    let inference = Inference::new(model, index, subgraph.input_infos());
    let mut blockers = in_rounds(|given| follow(model, index, subgraph, &inference, None, given)).blockers;
    blockers.retain(|blocker| matches!(blocker.fault, Fault::NotConstant { .. }));
    blockers
}

fn in_rounds(follow: impl Fn(&[Tensor]) -> Findings) -> Findings {
    let key = |blocker: &Blocker| (blocker.function, blocker.node, discriminant(&blocker.fault));
    let mut findings = follow(&[]);
    let mut given = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let blamed = findings.blockers.iter().flat_map(|blocker| values(&blocker.fault));
        let blamed = blamed.map(|place| place.tensor).unique().collect_vec();
        if blamed.iter().all(|input| given.contains(input)) {
            break;
        }
        given.extend(blamed);
        let mut left = follow(&given).blockers.into_iter().into_group_map_by(key);
        for blocker in &mut findings.blockers {
            let Some(still) = left.get_mut(&key(blocker)).and_then(Vec::pop) else { continue };
            match (&mut blocker.fault, values(&still.fault)) {
                (Fault::NotConstant { values, .. }, more @ [_, ..]) => values.extend(more),
                (Fault::NotConstant { .. }, []) => *blocker = still,
                _ => {}
            }
        }
    }
    findings
}

fn values(fault: &Fault) -> &[Place] {
    match fault {
        Fault::NotConstant { values, .. } => values,
        _ => &[],
    }
}
