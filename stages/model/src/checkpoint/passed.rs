//! Follows the variables of `main` through calls, to the arguments of a library function.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::{Function, Model, NodeId, ops};

/// Each argument with its variable, if all calls agree on that.
pub(super) fn passed_variables(model: &Model, function: &Function) -> Vec<(NodeId, NodeId)> {
    let main = model.main();
    let own = main.iter().filter(|(_, node)| node.is_variable());
    let mut pending = own.map(|(id, _)| (main, id, id)).collect_vec();
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    while let Some((caller, holder, variable)) = pending.pop() {
        for (call, _) in caller.graph.users(holder).unique_by(|(user, _)| *user) {
            let call = &caller.graph[call];
            let operands = call.inputs.iter().skip(ops::operands_before_arguments(call.op()).unwrap_or(0));
            let places = operands.positions(|operand| operand.is_some_and(|tensor| tensor.node == holder));
            let callees = call.callees().filter_map(|name| model.library_function(name)).collect_vec();
            for (place, callee) in places.cartesian_product(callees) {
                let Some(argument) = callee.inputs.get(place).map(|port| port.tensor.node) else { continue };
                if seen.insert((&callee.name, argument, variable)) {
                    pending.push((callee, argument, variable));
                    found.extend((callee.name == function.name).then_some((argument, variable)));
                }
            }
        }
    }
    let counts = found.iter().map(|(argument, _)| *argument).counts();
    found.retain(|(argument, _)| counts[argument] == 1);
    found
}
