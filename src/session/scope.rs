//! The current function and those that it calls, with what is inferred of them.

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use tfx_compile::Error;
use tfx_model::{NodeId, Tensor, did_you_mean, without_calls};
use tfx_shapes::{Inference, Mismatch, Place, Subgraph, TensorInfo};

use super::{Session, listing};

impl Session {
    /// The indices of the current function, and of all that it calls.
    pub fn scope(&self) -> Vec<usize> {
        let callees = self.model.reachable(self.function().iter().flat_map(|(_, node)| node.callees()));
        let callees = callees.into_iter().filter_map(|callee| self.model.library_index(&callee.name));
        [self.function].into_iter().chain(callees.filter(|&callee| callee != self.function)).collect()
    }

    /// Like [`Session::scope`], with each function's nodes, less what the user's inputs and outputs cut away.
    pub fn cut_scope(&self) -> Result<Vec<(usize, Vec<NodeId>)>, Error> {
        let (cut, function) = (self.cut()?, self.function());
        let inputs = cut.inputs.iter().map(|input| input.tensor.node);
        let own = if cut.is_whole {
            function.nodes.clone()
        } else {
            inputs.chain(cut.nodes.iter().copied()).unique().collect()
        };
        let callees = self.model.reachable(own.iter().flat_map(|&id| function.graph[id].callees()));
        let callees = callees
            .into_iter()
            .filter_map(|callee| Some((self.model.library_index(&callee.name)?, callee.nodes.clone())));
        Ok([(self.function, own.clone())]
            .into_iter()
            .chain(callees.filter(|(index, _)| *index != self.function))
            .collect())
    }

    /// Those that are not cut away.
    pub fn mismatches(&self) -> Vec<&Mismatch> {
        let scope = self.inference().mismatches().next().and_then(|_| self.cut_scope().ok()).unwrap_or_default();
        let nodes = scope.into_iter().flat_map(|(function, nodes)| nodes.into_iter().map(move |id| (function, id)));
        nodes.filter_map(|(function, id)| self.inference().mismatch(function, id)).collect()
    }

    /// Looks in the current function, and then in those that it calls. `within` names one of them.
    pub fn find_tensor(&self, name: &str, within: Option<&String>) -> Result<(usize, Tensor)> {
        let (functions, mut scope) = (&self.model.functions, self.scope());
        if let Some(within) = within {
            let function = self.model.find_function(within).map_err(|error| anyhow!(error))?;
            ensure!(scope.contains(&function), "`{}` does not call `{within}`", self.function().name);
            scope = vec![function];
        }
        // The layers of calls around an export's real work repeat its inputs' names.
        scope.sort_by_key(|&function| listing::only_forwards(&functions[function]));
        let found = scope.iter().find_map(|&index| {
            let (function, graph) = (&functions[index], &functions[index].graph);
            let port = function.inputs.iter().chain(&function.outputs).find(|port| port.name == name);
            let shortened = || {
                function
                    .iter()
                    .find(|(_, node)| node.name().ends_with(name) && without_calls(node.name()) == name)
                    .map(|(id, _)| id)
            };
            let inner = graph
                .find_tensor(name)
                .or_else(|| Some(Tensor { node: graph.find(name).or_else(shortened)?, port: 0 }));
            Some((
                index,
                inner.filter(|tensor| function.nodes.contains(&tensor.node)).or(port.map(|port| port.tensor))?,
            ))
        });
        found.with_context(|| {
            let names = scope.iter().flat_map(|&index| functions[index].iter()).map(|(_, node)| node.name());
            format!("there is no node `{name}`. {}", did_you_mean(name, names))
        })
    }

    pub fn inference(&self) -> &Inference {
        let inputs = || self.cut.as_ref().map(Subgraph::input_infos).unwrap_or_default();
        self.inference.get_or_init(|| Inference::new(&self.model, self.function, inputs()))
    }

    /// What is inferred of a tensor of the current function, or of one that it calls.
    pub fn fact(&self, function: usize, tensor: Tensor) -> &TensorInfo {
        self.inference().info(Place { function, tensor })
    }
}
