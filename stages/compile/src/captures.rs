//! The tensors that a `tf.function` captured. A SavedModel holds each as a `Const` that its signature passes on, while
//! `jit_compile=True` takes it as an argument.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_model::{Function, Kind, Model, Tensor};
use tfx_shapes::{Settings, Subgraph, constant_inputs};

use crate::{Argument, Role};

/// Adds those whose value XLA does not need to `arguments`, each in its place. The others stay constants.
pub fn add(
    model: &Model,
    function: &Function,
    subgraph: &Subgraph,
    arguments: &mut Vec<(Tensor, Argument)>,
) -> Option<()> {
    let graph = &function.graph;
    let (constants, others): (Vec<_>, Vec<_>) = subgraph.nodes.iter().partition(|&&id| graph[id].op() == "Const");
    let call = &graph[others.into_iter().copied().exactly_one().ok()?];
    if function.kind != Kind::Signature || !call.op().ends_with("PartitionedCall") || constants.is_empty() {
        return None;
    }
    let callee = model.library_function(call.callees().next()?)?;
    let whole = Subgraph::new(model, callee, &Settings::default(), &BTreeMap::new(), &[]).ok()?;
    let operands = || call.inputs.iter().flatten().copied();
    let needs = operands().zip(constant_inputs(model, callee, &whole));
    let needed = needs.filter_map(|(tensor, (need, _))| need.map(|_| tensor)).collect_vec();

    let captures = operands().unique().filter(|tensor| constants.contains(&&tensor.node) && !needed.contains(tensor));
    arguments.extend(captures.filter_map(|tensor| {
        let dtype = Some(graph.dtype(tensor)).filter(|dtype| dtype.size().is_some())?;
        let shape = graph[tensor.node].declared_shape().sizes()?;
        let argument = Argument { name: graph.tensor_name(tensor), role: Role::Parameter, dtype, shape, value: None };
        argument.bytes().map(|_| (tensor, argument))
    }));
    let places: FxHashMap<Tensor, usize> = operands().unique().zip(0..).collect();
    arguments.sort_by_key(|(tensor, _)| places.get(tensor));
    Some(())
}
