//! Totals over a whole model.

use std::collections::BTreeMap;

use crate::{DType, Function, Kind, Model, Node, Shape};

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Tally {
    pub tensors: usize,
    /// Strings, and tensors of open shape, add nothing to these two.
    pub elements: u64,
    pub bytes: u64,
}

#[derive(Debug, Default)]
pub struct Census<'m> {
    pub variables: Tally,
    pub constants: Tally,
    pub ops: BTreeMap<&'m str, usize>,
}

impl Tally {
    fn add(&mut self, dtype: DType, shape: &Shape) {
        let (elements, size) = shape.elements().zip(dtype.size()).unwrap_or_default();
        self.tensors += 1;
        self.elements = self.elements.saturating_add(elements);
        self.bytes = self.bytes.saturating_add(elements.saturating_mul(size as u64));
    }

    pub fn variables_of(function: &Function) -> Self {
        let mut tally = Self::default();
        let variables =
            function.iter().filter(|(_, node)| node.is_variable()).filter_map(|(_, node)| node.variable_type());
        for (dtype, shape) in variables {
            tally.add(dtype, &shape);
        }
        tally
    }
}

impl<'m> Census<'m> {
    pub fn of(model: &'m Model) -> Self {
        let mut census = Self { variables: Tally::variables_of(model.main()), ..Self::default() };
        // A signature's nodes are those of `main`.
        for function in model.functions.iter().filter(|function| function.kind != Kind::Signature) {
            let arguments = function.nodes.len() - function.node_count();
            for (_, node) in function.iter().filter(|(id, _)| id.index() >= arguments) {
                census.count(node);
            }
        }
        census
    }

    fn count(&mut self, node: &'m Node) {
        *self.ops.entry(node.op()).or_default() += 1;
        if let ("Const", [dtype]) = (node.op(), node.outputs.as_slice()) {
            self.constants.add(*dtype, &node.declared_shape());
        }
    }
}
