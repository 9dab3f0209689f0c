//! The ops of all subgraphs, as a page about one of them names them and links to them.

use tfx_session::{SubgraphRef, subgraph_names};
use tfx_tflite::Tensor;
use tfx_views::Link;

use crate::commands::selection::link_to_op;

/// A subgraph's index, and that of an op in it.
pub type Place = (usize, usize);

pub struct Places<'a> {
    shown: &'a SubgraphRef,
    names: Vec<String>,
}

impl<'a> Places<'a> {
    pub fn around(shown: &'a SubgraphRef) -> Self {
        Self { shown, names: subgraph_names(&shown.model) }
    }

    pub fn subgraph(&self, index: usize) -> &str {
        &self.names[index]
    }

    /// Such as `add.3`, or `while_body/add.3` in another subgraph.
    pub fn name(&self, (subgraph, op): Place) -> String {
        let name = self.shown.model.subgraphs[subgraph].op_name(op);
        if subgraph == self.shown.index { name } else { format!("{}/{name}", self.names[subgraph]) }
    }

    pub fn link(&self, (index, op): Place) -> Link {
        link_to_op(&SubgraphRef { index, name: self.names[index].clone(), ..self.shown.clone() }, op)
    }

    pub fn result(&self, (subgraph, op): Place) -> Option<&'a Tensor> {
        let subgraph = &self.shown.model.subgraphs[subgraph];
        subgraph.output_of(&subgraph.ops[op], 0)
    }

    /// The converter names a result after all the TensorFlow ops that it has fused into it. This is the first.
    pub fn origin(&self, place: Place) -> Option<&'a str> {
        self.result(place)?.name.split(';').find(|name| !name.is_empty())
    }
}
