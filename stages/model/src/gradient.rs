//! A gradient that has been added to a model's functions.

use std::sync::Arc;

use tfx_proto::tensorflow::GraphDef;

use crate::{Kind, Model, Port};

#[derive(Clone, Debug, serde::Serialize)]
pub struct Gradient {
    /// The function that it was made from.
    #[serde(skip)]
    pub source: usize,
    /// Its own place among the functions. Those after it are its loops and branches.
    #[serde(skip)]
    pub index: usize,
    /// The outputs whose elements are summed.
    pub of: Vec<String>,
    pub with_respect_to: Vec<String>,
    /// What those are, such as `trainable variable`.
    #[serde(skip)]
    pub noun: &'static str,
    pub notes: Vec<String>,
}

impl Model {
    /// `inputs` and `outputs` have the name of each port, and that of its tensor in `graph`.
    pub fn with_gradient(
        &self,
        gradient: Gradient,
        graph: GraphDef,
        [inputs, outputs]: [&[(String, String)]; 2],
    ) -> Self {
        let source = &self.functions[gradient.source];
        let stem = source.stable_name();
        let (mut model, index) = self.with_graph(format!("grad({stem})"), graph, |_| None);
        let function = &mut model.functions[index];
        let graph = function.graph.clone();
        let port = |(name, tensor): &(String, String)| Some(Port::of(&graph, name.clone(), graph.find_tensor(tensor)?));
        function.kind = Kind::Signature;
        function.inputs = inputs.iter().filter_map(port).collect();
        function.outputs = outputs.iter().filter_map(port).collect();
        let ports = function.inputs.iter().chain(&function.outputs);
        function.nodes = graph.needed(ports.map(|port| port.tensor.node), |_| false);
        model.gradient = Some(Arc::new(Gradient { index, ..gradient }));
        model
    }

    /// The model as its file has it.
    pub fn without_gradient(&self) -> Self {
        let mut model = self.clone();
        if let Some(gradient) = model.gradient.take() {
            model.functions.truncate(gradient.index);
            model.library.retain(|_, index| *index < gradient.index);
        }
        model
    }
}
