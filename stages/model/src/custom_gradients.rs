//! The `tf.custom_gradient` rules that a SavedModel holds as functions.

use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::MetaGraphDef;
use tfx_proto::tensorflow::saved_object::Kind as Object;
use tfx_proto::tensorflow::structured_value::Kind as Structure;

/// A function that takes the gradient of each of a node's results, and then its captures.
#[derive(Clone, Debug)]
pub struct CustomGradient {
    pub function: String,
    /// Each is a function, and a tensor in it.
    pub captures: Vec<(String, String)>,
    /// For each of the node's operands, whether the function returns its gradient.
    pub returns: Vec<bool>,
}

/// By the `_gradient_op_type` of the nodes that they are for.
pub(crate) fn of(meta_graph: &MetaGraphDef) -> Option<FxHashMap<String, CustomGradient>> {
    let objects = meta_graph.object_graph_def.as_ref()?;
    let capture = |&id: &i32| match objects.nodes.get(id as usize)?.kind.as_ref()? {
        Object::CapturedTensor(tensor) => Some((tensor.concrete_function.clone(), tensor.name.clone())),
        _ => None,
    };
    let registered = meta_graph.graph_def.as_ref()?.library.as_ref()?.registered_gradients.iter();
    let rules = registered.filter_map(|rule| {
        let saved = objects.concrete_functions.get(&rule.gradient_func)?;
        let Structure::ListValue(results) = saved.output_signature.as_ref()?.kind.as_ref()? else { return None };
        let returns = results.values.iter().map(|value| !matches!(value.kind, Some(Structure::NoneValue(_)))).collect();
        let captures = saved.bound_inputs.iter().map(capture).collect::<Option<_>>()?;
        Some((
            rule.registered_op_type.clone(),
            CustomGradient { function: rule.gradient_func.clone(), captures, returns },
        ))
    });
    Some(rules.collect())
}
