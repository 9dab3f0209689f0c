//! What a real run needs, and what it measures.

use std::sync::Arc;

use tfx_ir::text::elide;
use tfx_model::{Checkpoint, DType, Function, Model, Value};
use tfx_shapes::Subgraph;

use crate::{Argument, Error, Latencies, LitePlan, ModulePlan, Plan};

/// A plan with a value for each argument.
pub struct Trial<Program> {
    pub plan: Program,
    /// The arguments that got random values.
    pub random: Vec<Argument>,
    /// Whether plain TensorFlow runs a function too.
    pub with_plain: bool,
    /// Whether it is one of many runs, and so has fewer calls, and none without XLA.
    pub is_brief: bool,
    pub(crate) contents: Vec<Vec<u8>>,
}

pub struct Measured {
    pub latencies: Latencies,
    /// Each result's name, and its value from the optimized calls and from the reference.
    pub results: Vec<(String, Value, Option<Value>)>,
    /// Why the reference gave no results.
    pub without_plain: Option<String>,
}

impl<Program> Trial<Program> {
    /// `known` gives the value of an argument, by its place, where there is one.
    fn filled(
        plan: Program,
        arguments: &[Argument],
        known: impl Fn(&Program, usize) -> Result<Option<Value>, Error>,
    ) -> Result<Self, Error> {
        let bytes = arguments.iter().map(|argument| argument.bytes().unwrap_or(u64::MAX)).fold(0, u64::saturating_add);
        if bytes > tfx_proto::MAX_MESSAGE_BYTES {
            return Err(Error::BadInput(
                format!("its arguments take {bytes} bytes, past the limit of 2 GiB for a run").into(),
            ));
        }
        let mut generator = fastrand::Rng::with_seed(0);
        let mut random = Vec::new();
        let mut contents = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            contents.push(
                match known(&plan, index)?
                    .filter(|value| (value.dtype, &value.dims) == (argument.dtype, &argument.shape))
                {
                    Some(value) => value.bytes,
                    None => {
                        random.push(argument.clone());
                        random_content(argument, &mut generator)?
                    }
                },
            );
        }
        Ok(Self { plan, random, with_plain: true, is_brief: false, contents })
    }
}

impl Trial<ModulePlan> {
    pub fn of_module(plan: ModulePlan) -> Result<Self, Error> {
        if let Some(odd) =
            plan.source.interface()?.parameters.iter().find(|parameter| parameter.dtype == DType::UNKNOWN)
        {
            let message = format!("tfx cannot make a value for `{}`, which is {}", odd.name, elide(&odd.written, 80));
            return Err(Error::BadInput(message.into()));
        }
        if plan.source.interface()?.has_odd_result {
            let message = "tfx cannot read a result that is a token, or a tuple in a tuple. Return only the arrays";
            return Err(Error::BadInput(message.into()));
        }
        let arguments = plan.whole_signature().arguments;
        Self::filled(plan, &arguments, |plan, index| Ok(plan.arguments[index].1.clone()))
    }
}

impl Trial<LitePlan> {
    pub fn of_lite(plan: LitePlan) -> Result<Self, Error> {
        plan.ensure_runnable()?;
        let arguments: Vec<Argument> = plan.inputs.iter().map(|input| input.argument.clone()).collect();
        let given = |_: &_, index: usize| Ok(arguments[index].value.as_deref().cloned());
        let mut trial = Self::filled(plan, &arguments, given)?;
        // A quantized number is no index, and 0 and 1 would be almost the same value.
        let mut generator = fastrand::Rng::with_seed(0);
        for (input, content) in trial.plan.inputs.iter().zip(&mut trial.contents) {
            if input.is_quantized && input.argument.value.is_none() {
                generator.fill(content);
            }
        }
        Ok(trial)
    }
}

impl Trial<Plan> {
    pub fn new(plan: Plan, function: &Function, subgraph: &Subgraph) -> Result<Self, Error> {
        let checkpoint = Checkpoint::of(&plan.model, function);
        let arguments = plan.signature.arguments.clone();
        Self::filled(plan, &arguments, |plan, index| {
            let argument = &arguments[index];
            let input = subgraph.inputs.iter().find(|input| input.name == argument.name);
            let given = argument.value.clone().or_else(|| input?.value.clone()).map(Arc::unwrap_or_clone);
            match input {
                Some(input) if input.is_variable => Ok(given.or_else(|| checkpoint.as_ref()?.value(input.tensor.node))),
                Some(_) => Ok(given),
                None => captured(&plan.model, function, &argument.name),
            }
        })
    }
}

fn captured(model: &Model, function: &Function, name: &str) -> Result<Option<Value>, Error> {
    let graph = &function.graph;
    let stored = graph.find_tensor(name).and_then(|tensor| graph[tensor.node].attrs().tensor("value"));
    let tensor = stored.map(|tensor| model.tensor(tensor)).transpose()?;
    Ok(tensor.and_then(|tensor| Value::from_proto(&tensor, usize::MAX)))
}

/// Floats lie in 0 to 1. Integers are 0 or 1, so that they can serve as indices.
fn random_content(argument: &Argument, generator: &mut fastrand::Rng) -> Result<Vec<u8>, Error> {
    let words: Vec<String> = match argument.dtype {
        DType::BOOL => vec!["false".into(), "true".into()],
        dtype if dtype.is_integer() => vec!["0".into(), "1".into()],
        _ => (0..1024).map(|step| (f64::from(step) / 1024.0).to_string()).collect(),
    };
    let (part, _) = argument.dtype.parts();
    let choices = Value::parse(part, Vec::new(), words.iter().map(String::as_str)).map_err(|_| {
        Error::BadInput(format!("tfx has no random values of type {} for `{}`", argument.dtype, argument.name).into())
    })?;
    let choices: Vec<&[u8]> = choices.bytes.chunks(choices.bytes.len() / words.len()).collect();
    let elements = argument.bytes().unwrap_or_default() as usize / choices[0].len();
    Ok((0..elements).flat_map(|_| choices[generator.usize(..choices.len())]).copied().collect())
}
