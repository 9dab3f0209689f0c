//! What exactly the engine is asked to compile.

use std::sync::Arc;

use tfx_ir::{Diagnostic, Hint, Kind, Suggestion};
use tfx_model::{DType, Function, Model, ops, some_of};
use tfx_proto::tensorflow::FunctionDef;
use tfx_shapes::{Input, Need, Subgraph, constant_inputs};

use crate::{Argument, Error, Role, Signature, calls, captures, entry};

#[derive(Debug)]
pub struct Plan {
    pub signature: Signature,
    /// What the user has not said, such as `batch=1`.
    pub assumed: Vec<String>,
    /// How the result may differ from what `jit_compile=True` gives.
    pub caveats: Vec<Diagnostic>,
    /// The names of what is returned.
    pub(crate) results: Vec<String>,
    pub(crate) model: Arc<Model>,
    /// Its large tensors are still in the model's file.
    pub(crate) entry: FunctionDef,
    /// Whether it is compiled as a call with `jit_compile=True`, which aliases the variables that it updates.
    pub(crate) as_call: bool,
    /// The arguments without a value that XLA may need as constants.
    pub(crate) unmet: Vec<(Argument, Need)>,
    /// The function's index and its subgraph, in which a refusal is traced to its cause.
    pub(crate) within: (usize, Subgraph),
}

impl Plan {
    pub fn new(model: &Arc<Model>, function: &Function, subgraph: &Subgraph) -> Result<Self, Error> {
        if subgraph.outputs.is_empty() && subgraph.effects.is_empty() && function.header.is_none() {
            return Err(Error::no_results(&function.name));
        }
        if let Some(name) = function.dangling.first() {
            return Err(Error::BadInput(format!("`{}` names `{name}`, which does not exist", function.name).into()));
        }
        let unknown: Vec<&Input> = subgraph
            .inputs
            .iter()
            .filter(|input| subgraph.sizes(input).is_none() || input.dtype == DType::UNKNOWN)
            .collect();
        if !unknown.is_empty() {
            return Err(no_shapes(&unknown));
        }

        let mut unmet = Vec::new();
        let mut inputs = Vec::new();
        for (input, (need, value)) in subgraph.inputs.iter().zip(constant_inputs(model, function, subgraph)) {
            let shape = subgraph.sizes(input).unwrap_or_default();
            let role = match value {
                _ if input.is_variable => Role::Resource,
                Some(_) => Role::Constant,
                None => Role::Parameter,
            };
            let argument = Argument { name: input.name.clone(), role, dtype: input.dtype, shape, value };
            if argument.bytes().is_none() {
                let reason = if input.dtype == DType::VARIANT {
                    "XLA takes no variant as an argument"
                } else {
                    "its size overflows"
                };
                return Err(Error::BadInput(
                    format!("input `{}` is {}: {reason}", input.name, subgraph.describe(input)).into(),
                ));
            }
            unmet.extend(need.filter(|_| argument.value.is_none()).map(|need| (argument.clone(), need)));
            inputs.push((input.tensor, argument));
        }
        captures::add(model, function, subgraph, &mut inputs);
        // A call takes as a constant whatever an op wants as one, so it would take zeros for a missing value.
        let as_call = subgraph.updates_variables && unmet.is_empty();
        if !as_call {
            inputs.sort_by_key(|(_, argument)| argument.role);
        }

        calls::check_limits(model, subgraph.nodes.iter().map(|&id| &function.graph[id]))?;
        let mut caveats = subgraph.omissions();
        for (Argument { name, .. }, Need { node, .. }) in &unmet {
            let message = format!("`{node}` would take `{name}` as a constant, and gets a run-time value");
            let hint = Hint::new("{} gives one", [Suggestion::option("value", format!("{name}=…"))]);
            caveats.push(Diagnostic::new(Kind::Finding, message).with_hint(hint));
        }
        if subgraph.updates_variables && !as_call {
            let message = "until each constant has a value, updated variables are not aliased, so copies and memory differ from jit_compile=True";
            caveats.push(Diagnostic::new(Kind::Finding, message));
        }

        let name = entry_name(model, function);
        let entry = entry::build(&name, function, subgraph, &inputs, as_call)?;
        let signature =
            Signature { function: name, arguments: inputs.into_iter().map(|(_, argument)| argument).collect() };
        let results = subgraph.outputs.iter().map(|output| output.name.clone()).collect();
        let index = model.functions.iter().position(|each| std::ptr::eq(each, function)).unwrap_or_default();
        Ok(Self {
            within: (index, subgraph.clone()),
            signature,
            assumed: subgraph.assumed(),
            caveats,
            results,
            model: model.clone(),
            entry,
            as_call,
            unmet,
        })
    }

    /// Whether tfx has left out a part of the function.
    pub fn is_partial(&self) -> bool {
        !self.within.1.left_out.is_empty()
    }

    pub fn has_guesses(&self) -> bool {
        self.within.1.has_guesses()
    }

    /// The library functions that the entry calls, directly or not.
    pub(crate) fn callees(&self) -> Vec<&Function> {
        self.model.reachable(self.entry.node_def.iter().flat_map(tfx_model::callees))
    }
}

/// Its advice covers several inputs at once, so that one try is enough.
fn no_shapes(inputs: &[&Input]) -> Error {
    const MOST_ADVISED: usize = 8;
    let option = |input: &Input, sizes: &str| match input.dtype {
        DType::UNKNOWN => Suggestion::option("input", format!("{}=f32[{sizes}]", input.name)),
        _ => Suggestion::option("input", format!("{}={sizes}", input.name)),
    };
    let scalars: Vec<_> = inputs.iter().take(MOST_ADVISED).map(|input| option(input, "")).collect();
    let template = match scalars.len() {
        1 => "Type it as {}, or {} for a scalar".into(),
        count => format!("Type each as {{}}, or {} for scalars", vec!["{}"; count].join(" and ")),
    };
    let hint = match inputs.iter().find(|input| input.is_variable) {
        // Any example would be a wrong one.
        Some(variable) => {
            Hint::new("tfx finds a variable's shape only in a checkpoint. Give it with {}", [option(variable, "SHAPE")])
        }
        None => Hint::new(template, [option(inputs[0], "1,8")].into_iter().chain(scalars)),
    };
    let names = some_of(inputs.iter().map(|input| &input.name));
    Error::BadInput(Diagnostic::from(format!("the file does not give the shape of {names}")).with_hint(hint))
}

/// A name that is safe in a dump's file names, the same from one export to the next, and no op's or callee's.
fn entry_name(model: &Model, function: &Function) -> String {
    const LONGEST: usize = 80;
    let stem = function.stable_name();
    let stem = model.gradient.as_ref().and(stem.strip_suffix(')')).unwrap_or(stem);
    let mut name: String =
        stem.chars().take(LONGEST).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let is_taken =
        |name: &str| ops::find(name).is_some() || name != function.name && model.library_function(name).is_some();
    while name.is_empty() || is_taken(&name) {
        name.push('_');
    }
    name
}
