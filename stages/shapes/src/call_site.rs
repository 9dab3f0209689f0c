//! What a library function is called with.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tfx_model::{Kind, Model};

use crate::{Inference, Settings, Subgraph, TensorInfo};

/// The arguments of the first call of `function`, in terms of the inputs of the function that leads to it.
///
/// That is the default function if it can be, else a signature, `main`, or a library function that nothing calls.
pub fn call_site(model: &Model, function: usize, settings_of: impl Fn(usize) -> Settings) -> Vec<TensorInfo> {
    if model.functions[function].kind != Kind::Library {
        return Vec::new();
    }
    let mut callers: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for (index, caller) in model.functions.iter().enumerate() {
        let callees = caller.iter().flat_map(|(_, node)| node.callees()).filter_map(|name| model.library_index(name));
        for callee in callees {
            callers.entry(callee).or_default().push(index);
        }
    }
    let mut ancestors = FxHashSet::default();
    let mut pending = vec![function];
    while let Some(callee) = pending.pop() {
        pending.extend(callers.get(&callee).into_iter().flatten().filter(|&&caller| ancestors.insert(caller)));
    }
    let default = model.default_function();
    let roots = ancestors.into_iter().filter(|ancestor| !callers.contains_key(ancestor));
    let root = roots.min_by_key(|&root| (root != default, model.functions[root].kind != Kind::Signature, root));
    let arguments = root.and_then(|root| {
        let subgraph = Subgraph::new(model, &model.functions[root], &settings_of(root), &BTreeMap::new(), &[]).ok()?;
        Some(Inference::new(model, root, subgraph.input_infos()).arguments(function)?.to_vec())
    });
    arguments.unwrap_or_default()
}
