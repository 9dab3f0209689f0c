//! TensorFlow ends its process at a tensor whose elements it cannot count. This finds that tensor afterwards.

use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{Shape, Tensor};
use tfx_shapes::{Inference, Place};

use crate::{Error, Plan};

impl Plan {
    /// For a compile or a run that ended with no reply.
    pub(crate) fn crashed(&self, error: Error) -> Error {
        let Some((node, shape)) = matches!(error, Error::Crashed(_)).then(|| self.uncountable()).flatten() else {
            return error;
        };
        let message = format!("node `{node}` gives {shape}, which is past the limit of 2^63 elements");
        let hint = Hint::new("{} lists the shapes that lead to it", [Suggestion::Subcommand("shapes")]);
        Error::BadInput(Diagnostic::from(message).with_hint(hint))
    }

    fn uncountable(&self) -> Option<(&str, Shape)> {
        let (entry, subgraph) = &self.within;
        let inference = Inference::new(&self.model, *entry, subgraph.compiled_infos());
        subgraph.compiled_nodes(&self.model, *entry).into_iter().find_map(|(function, id)| {
            let node = &self.model.functions[function].graph[id];
            let sizes = |port| inference.info(Place { function, tensor: Tensor { node: id, port } }).sizes();
            let mut shapes = (0..node.outputs.len()).filter_map(sizes).map(|sizes| Shape::of(&sizes));
            let shape = shapes.find(|shape| shape.elements().is_none_or(|count| count > i64::MAX as u64))?;
            Some((node.name(), shape))
        })
    }
}
