//! The reason for each kind of blocker, and what to do about it. tests/e2e/advice.rs follows the advice.

use itertools::Itertools;
use tfx_check::{Blocker, Fault, Source};
use tfx_ir::{Hint, Suggestion};
use tfx_model::Node;
use tfx_session::Analysis;
use tfx_shapes::{Assumed, Place};

const MOVE_OUT: &str = "Move it out of the compiled function, or compile around it with {} or {}";

fn node<'a>(analysis: &'a Analysis, blocker: &Blocker) -> &'a Node {
    &analysis.model.functions[blocker.function].graph[blocker.node]
}

/// The reason, and the next step.
pub fn explain(analysis: &Analysis, blocker: &Blocker) -> (String, Hint) {
    let op = node(analysis, blocker).op();
    match &blocker.fault {
        Fault::UnknownOp => (
            format!("TensorFlow has no op {op}"),
            cutting("Load its library with `--load-op-library FILE`, or compile around it with {} or {}"),
        ),
        Fault::NoKernel => (format!("XLA has no kernel for {op}"), advice(op)),
        Fault::Type { attr, dtype } => (
            format!("XLA's kernel for {op} does not take {attr}={}", dtype.python_name()),
            if dtype.size().is_some() {
                "Cast to a type that it takes, such as float32 or int32".into()
            } else {
                cutting(MOVE_OUT)
            },
        ),
        Fault::Argument(dtype) => (
            format!("XLA takes no argument of type {}", dtype.python_name()),
            Hint::new(
                "Turn it into numbers before the compiled function, or cut the graph at the node that does, with {}",
                [Suggestion::option("input", "NODE=SHAPE")],
            ),
        ),
        Fault::Result(dtype) => (
            format!("XLA returns no value of type {}", dtype.python_name()),
            Hint::new(
                "Make it after the compiled function, or choose another result with {}",
                [Suggestion::option("output", "")],
            ),
        ),
        Fault::UnboundedList => (
            "XLA needs a limit on the length of a tensor list".into(),
            "Pass `maximum_iterations` to the `tf.while_loop` whose gradient is taken".into(),
        ),
        Fault::MissingFunction(name) => {
            (format!("The file has no function `{name}`"), "Export the model again, with its library".into())
        }
        Fault::Recursion(name) => {
            (format!("`{name}` calls itself, or calls nest too deeply"), "Write the recursion as a loop".into())
        }
        Fault::NotConstant { operand, chain, source, values } => {
            let cause = source.describe(chain.last().map_or("", |&place| input_name(analysis, place)));
            let next_step = if values.is_empty() { source.remedy() } else { give_values(analysis, *source, values) };
            (format!("{op} needs `{operand}` at compile time, and it depends on {cause}"), next_step)
        }
        Fault::Cycle(other) => {
            let other = analysis.model.functions[blocker.function].graph[*other].name();
            let cut = Suggestion::option("input", format!("{other}=SHAPE"));
            let next_step = match blocker.function == analysis.index {
                true => Hint::new("Write it as a loop, or cut the cycle with {}", [cut]),
                false => "Write it as a loop".into(),
            };
            (format!("It is on a cycle with `{other}`"), next_step)
        }
        Fault::MissingInput(name) => (
            format!("Its input `{name}` does not exist"),
            cutting("Export the model again, or compile around it with {} or {}"),
        ),
        Fault::Clash => {
            let mismatch = analysis.inference.mismatch(blocker.function, blocker.node);
            (
                format!(
                    "The shapes at {op} clash: {}",
                    mismatch.map(|each| analysis.explain(each)).unwrap_or_default()
                ),
                cutting("Change the shapes that lead there, or compile around it with {} or {}"),
            )
        }
        Fault::Refused(message) => (message.clone(), after_refusal(analysis, blocker)),
    }
}

/// Advice that names the two options which cut a graph.
fn cutting(template: &str) -> Hint {
    Hint::new(template, [Suggestion::option("input", ""), Suggestion::option("output", "")])
}

/// The name by which `--input` and `--value` know a tensor.
pub fn input_name(analysis: &Analysis, Place { function, tensor }: Place) -> &str {
    let inputs = analysis
        .subgraph
        .as_ref()
        .ok()
        .filter(|_| function == analysis.index)
        .into_iter()
        .flat_map(|subgraph| &subgraph.inputs);
    let mut named = inputs.filter(|input| input.tensor == tensor).map(|input| input.name.as_str());
    named.next().unwrap_or(analysis.model.functions[function].graph[tensor.node].name())
}

fn give_values(analysis: &Analysis, source: Source, inputs: &[Place]) -> Hint {
    let places = vec!["{}"; inputs.len()].join(" and ");
    let template = match source {
        Source::Variable => format!("No checkpoint has its value. Give one with {places}"),
        _ => format!(
            "Use a fixed size or a mask, or fix the input with {places}. TensorFlow compiles again for each value"
        ),
    };
    Hint::new(
        template,
        inputs.iter().map(|&input| Suggestion::option("value", format!("{}=…", input_name(analysis, input)))),
    )
}

/// For a node that only the compiler refuses. A size that tfx assumed is to blame only if the node's operands have it.
fn after_refusal(analysis: &Analysis, blocker: &Blocker) -> Hint {
    let mut inputs = analysis.subgraph.iter().flat_map(|subgraph| &subgraph.inputs);
    if let Some(input) = inputs.find(|input| input.assumed == Some(Assumed::Shape)) {
        let options = [("input", format!("{}=SHAPE", input.name)), ("output", String::new())];
        return Hint::new(
            "tfx assumed the shape of an input. Give another with {}, or compile around it with {}",
            options.map(|(name, argument)| Suggestion::option(name, argument)),
        );
    }
    let operands =
        node(analysis, blocker).inputs.iter().flatten().map(|&tensor| analysis.info(blocker.function, tensor));
    let assumed = operands.flat_map(|info| analysis.subgraph.iter().flat_map(|subgraph| subgraph.assumed_in(info)));
    let sizes = assumed.unique().map(|name| Suggestion::option("dim", format!("{name}=SIZE"))).collect_vec();
    if sizes.is_empty() {
        return around_refusal();
    }
    let places = vec!["{}"; sizes.len()].join(" and ");
    Hint::new(
        format!(
            "Its operands have sizes that tfx assumed. Give others with {places}, or compile around it with {{}} or {{}}"
        ),
        sizes.into_iter().chain([Suggestion::option("input", ""), Suggestion::option("output", "")]),
    )
}

pub fn around_refusal() -> Hint {
    cutting("Change the model there, or compile around it with {} or {}")
}

fn advice(op: &str) -> Hint {
    match op {
        "PrintV2" | "Print" | "StringFormat" => "Remove `tf.print` from the compiled function".into(),
        "EagerPyFunc" | "PyFunc" | "PyFuncStateless" => {
            "Write the Python function with TensorFlow's ops, or call it outside the compiled function".into()
        }
        _ if op.contains("Summary") => "Return the value, and write the summary outside the compiled function".into(),
        _ if ["Dataset", "Iterator", "Queue"].iter().any(|word| op.contains(word)) => Hint::new(
            "Pass the batch in as an argument, or cut the graph after it with {}",
            [Suggestion::option("input", "NODE=SHAPE")],
        ),
        _ if op.starts_with("Sparse") || op.starts_with("Ragged") => {
            cutting("Use padded dense tensors, or compile around it with {} or {}")
        }
        _ => cutting(MOVE_OUT),
    }
}
