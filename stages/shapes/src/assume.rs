//! Fills in what a compile needs, where neither the file nor the user has said it and the graph does.

mod pipeline;
mod ranks;
mod readers;
mod sizes;

use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{DType, Function, Kind, Model, NodeId, some_of};

use crate::{Assumed, BATCH, Inference, Settings, Subgraph, assumed_sizes};

/// The parts of a function that XLA can never compile, and that the model proper does not need.
#[derive(Clone, Debug, Default)]
pub struct LeftOut {
    /// The ops of the input pipeline.
    pub pipeline: Vec<String>,
    /// The names of the results that are strings.
    pub results: Vec<String>,
}

/// The function that is being fitted.
#[derive(Clone, Copy)]
struct Scope<'m> {
    model: &'m Model,
    index: usize,
}

impl<'m> Scope<'m> {
    fn function(self) -> &'m Function {
        &self.model.functions[self.index]
    }

    fn infer(self, subgraph: &Subgraph) -> Inference {
        Inference::new(self.model, self.index, subgraph.input_infos())
    }

    fn nodes(self, subgraph: &Subgraph) -> Vec<(usize, NodeId)> {
        subgraph.compiled_nodes(self.model, self.index)
    }

    /// At the sizes at which it would be compiled.
    fn clashes(self, subgraph: &Subgraph) -> bool {
        let inference = Inference::new(self.model, self.index, subgraph.compiled_infos());
        inference.mismatches().next().is_some()
            && self.nodes(subgraph).into_iter().any(|(function, id)| inference.mismatch(function, id).is_some())
    }
}

/// `given` is what `settings` make of the function. There is no result if it compiles as it is, or if nothing helps.
pub fn assume(
    model: &Model,
    index: usize,
    settings: &Settings,
    dims: &BTreeMap<String, i64>,
    given: &Subgraph,
) -> Option<Subgraph> {
    let scope = Scope { model, index };
    let trimmed = trim(scope, settings, dims, given);
    let shaped = ranks::assume(scope, trimmed.as_ref().unwrap_or(given)).or(trimmed);
    sizes::assume(scope, shaped.as_ref().unwrap_or(given)).or(shaped)
}

/// A library function is left whole, since its callers need all of it.
fn trim(scope: Scope, settings: &Settings, dims: &BTreeMap<String, i64>, given: &Subgraph) -> Option<Subgraph> {
    let function = Some(scope.function()).filter(|function| function.kind != Kind::Library)?;
    let is_named = |name: &String| settings.inputs.contains_key(name) || settings.values.contains_key(name);
    let remake = |settings: &Settings| {
        let made = Subgraph::new(scope.model, function, settings, dims, &[]).ok()?;
        let mut named = given.inputs.iter().filter(|input| is_named(&input.name));
        named.all(|input| made.inputs.iter().any(|kept| kept.tensor == input.tensor)).then_some(made)
    };

    let mut settings = settings.clone();
    let mut trimmed = None;
    let (strings, numbers): (Vec<_>, Vec<_>) = given.outputs.iter().partition(|output| output.dtype == DType::STRING);
    if settings.outputs.is_empty() && !strings.is_empty() && !numbers.is_empty() {
        let effects = given.effects.iter().map(|&id| function.graph[id].name().to_owned());
        let outputs = numbers.iter().map(|output| output.name.clone()).chain(effects).collect();
        let fewer = Settings { outputs, ..settings.clone() };
        if let Some(mut made) = remake(&fewer) {
            made.left_out.results = strings.iter().map(|output| output.name.clone()).collect();
            (settings, trimmed) = (fewer, Some(made));
        }
    }
    pipeline::cut(scope, trimmed.as_ref().unwrap_or(given), |cuts| remake(&Settings { cuts, ..settings })).or(trimmed)
}

impl LeftOut {
    pub fn is_empty(&self) -> bool {
        self.pipeline.is_empty() && self.results.is_empty()
    }

    /// Such as `input pipeline and string results`.
    pub fn parts(&self) -> Option<String> {
        let parts = [(&self.pipeline, "input pipeline"), (&self.results, "string results")];
        let named: Vec<&str> = parts.iter().filter(|(names, _)| !names.is_empty()).map(|&(_, part)| part).collect();
        (!self.is_empty()).then(|| named.join(" and "))
    }
}

impl Subgraph {
    /// All that the user has not said, such as `x=f32[batch,784]` and `batch=1`.
    pub fn assumed(&self) -> Vec<String> {
        let inputs = self.inputs.iter().filter_map(|input| {
            let remark = if input.assumed? == Assumed::Cut { " (input pipeline left out)" } else { "" };
            Some(format!("{}={}{remark}", input.name, input.info()))
        });
        let outputs = (!self.left_out.results.is_empty()).then(|| {
            format!("output={} (string results left out)", self.outputs.iter().map(|output| &output.name).join(","))
        });
        inputs.chain(assumed_sizes(&self.bindings)).chain(outputs).collect()
    }

    /// Whether tfx has done more than to take each open size as 1.
    pub fn has_guesses(&self) -> bool {
        !self.left_out.is_empty()
            || self.inputs.iter().any(|input| input.assumed.is_some())
            || self.bindings.iter().any(|(name, binding)| binding.assumed && binding.size > 1 && name != BATCH)
    }

    /// A sentence on each part that was left out.
    pub fn omissions(&self) -> Vec<Diagnostic> {
        let LeftOut { pipeline, results } = &self.left_out;
        let note = |message: String, hint| Diagnostic::new(tfx_ir::Kind::Finding, message).with_hint(hint);
        let pipeline = (!pipeline.is_empty()).then(|| {
            let cuts = self.inputs.iter().filter(|input| input.assumed == Some(Assumed::Cut));
            let (ops, cuts) = (pipeline.join(", "), some_of(cuts.map(|input| &input.name)));
            note(
                format!("tfx left out the input pipeline ({ops}), which XLA cannot compile, and starts at {cuts}"),
                Hint::new("{} starts elsewhere", [Suggestion::option("input", "NODE=SHAPE")]),
            )
        });
        let results = (!results.is_empty()).then(|| {
            note(
                format!("tfx left out {}, since XLA returns no strings", some_of(results)),
                Hint::new("{} chooses the results", [Suggestion::option("output", "NODE")]),
            )
        });
        pipeline.into_iter().chain(results).collect()
    }
}
