//! Trims TensorFlow's errors, which run to pages, down to their cause.

mod way_around;

use itertools::Itertools;
use regex_lite::Regex;
use tfx_check::{Blocker, Fault};
use tfx_ir::{Hint, Suggestion};
use tfx_model::Shape;
use tfx_shapes::{Assumed, BATCH};

use self::way_around::{after_parser, way_around};
use crate::{Argument, Error, Plan};

const LONGEST_CAUSE: usize = 600;

pub fn explain(error: &str, plan: &Plan) -> Error {
    if error.starts_with(tfx_proto::worker::NO_ROOM) {
        return Error::Io(error.into());
    }
    // Inlining puts the calls that led to a node before its name.
    let calls = Regex::new(r"\b(?:Stateful)?PartitionedCall(?:_\d+)?/");
    let error = &*calls.map_or(error.into(), |calls| calls.replace_all(error, ""));
    if let Some([op, node]) =
        captures(r"(?s)Detected unsupported operations.*?on XLA_\w+: (\w+) \(.*?\{\{node ([^}]+)\}\}", error)
    {
        let dtypes = if error.contains("but attributes didn't match") { " at these types" } else { "" };
        let result =
            captures(r"^result_(\d+)", node).and_then(|[index]| plan.results.get(index.parse::<usize>().ok()?));
        let node = result.filter(|_| op == "_Retval").map_or_else(|| own_name(plan, node), String::as_str);
        let check = Hint::new("{} lists all blockers, and what to do about each", [Suggestion::Subcommand("check")]);
        let (message, hint) = match op {
            "_Arg" => {
                let dtype = captures(r"T=DT_(\w+)", error).map(|[dtype]| format!(" ({})", dtype.to_lowercase()));
                (
                    format!("XLA takes no argument of the type of `{node}`{}", dtype.unwrap_or_default()),
                    after_parser(plan).unwrap_or(check),
                )
            }
            "_Retval" => (
                format!("XLA returns no value of the type of `{node}`"),
                Hint::new("Choose another result with {}", [Suggestion::option("output", "")]),
            ),
            _ => (
                format!("XLA refuses node `{node}`: it has no CPU kernel for {op}{dtypes}"),
                way_around(plan, node).unwrap_or(check),
            ),
        };
        return Error::refused(message, Some(hint), Some(node));
    }
    if let Some([node, op]) = captures(r"to node `([^`]+)` with op (\w+) must be a compile-time constant", error) {
        return needs_constant(node, op, plan);
    }
    let node =
        captures(r"\{\{node ([^}]+)\}\}", error).or_else(|| captures(r"[Nn]ode '([^']+)'", error)).map(|[node]| node);
    let message = match node {
        Some(node) => format!("XLA refuses node `{node}`: {}", cause(error)),
        None => format!("XLA refuses `{}`: {}", plan.signature.function, cause(error)),
    };
    Error::refused(message, Some(after_refusal(plan)), node)
}

/// The update of a TF1 variable is compiled as a node that the file does not have.
fn own_name<'a>(plan: &'a Plan, node: &'a str) -> &'a str {
    let graph = &plan.model.functions[plan.within.0].graph;
    let updates =
        graph.iter().map(|(_, each)| each).filter(|each| each.updates_variable() && graph.find(node).is_none());
    let is_meant =
        |name: &&str| node.strip_suffix("_update") == Some(&name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    updates.map(|each| each.name()).find(is_meant).unwrap_or(node)
}

/// What tfx has assumed is the first suspect, and the batch the last of that.
fn after_refusal(plan: &Plan) -> Hint {
    let (_, subgraph) = &plan.within;
    let shape = subgraph.inputs.iter().find(|input| input.assumed == Some(Assumed::Shape));
    let sizes = subgraph.bindings.iter().filter(|(_, binding)| binding.assumed);
    let (what, option) = match (shape, sizes.map(|(name, _)| name).min_by_key(|name| *name == BATCH)) {
        (Some(input), _) => ("shape", Suggestion::option("input", format!("{}=SHAPE", input.name))),
        (None, Some(name)) => ("size", Suggestion::option("dim", format!("{name}=SIZE"))),
        (None, None) => {
            let cuts = [Suggestion::option("input", ""), Suggestion::option("output", "")];
            return Hint::new("Change the model there, or compile around it with {} or {}", cuts);
        }
    };
    // A name from the file must not pass for the place of a suggestion.
    let assumed = plan.assumed.join(", ").replace("{}", "{ }");
    Hint::new(
        format!("tfx assumed {assumed}. If that is the cause, {{}} gives a {what}, and {{}} tells whether it is"),
        [option, Suggestion::Subcommand("check")],
    )
}

pub(crate) fn captures<'t, const GROUPS: usize>(pattern: &str, text: &'t str) -> Option<[&'t str; GROUPS]> {
    Some(Regex::new(pattern).ok()?.captures(text)?.extract().1)
}

/// The first paragraph, less the tags that are meant for Python's traceback.
pub fn cause(error: &str) -> String {
    let tags = [
        r"\{\{function_node [^}]*\}\} ?",
        r" for '\{\{node [^}]*\}\} = .*\)'",
        r"\{\{node [^}]*\}\}",
        r" in binary running on .*",
        r" Local lookup failed with: .*",
    ];
    let is_trailer = |line: &str| {
        line.is_empty()
            || ["[[", "Stack trace", "The op is created", "tf2xla conversion"].iter().any(|mark| line.starts_with(mark))
    };
    let paragraph = error.trim().lines().map(str::trim).take_while(|line| !is_trailer(line)).join(" ");
    let plain = tags
        .iter()
        .filter_map(|tag| Regex::new(tag).ok())
        .fold(paragraph, |text, tag| tag.replace_all(&text, "").into_owned());
    match plain.char_indices().nth(LONGEST_CAUSE) {
        Some((end, _)) => format!("{}…", &plain[..end]),
        None => plain.trim().trim_end_matches('.').into(),
    }
}

/// Advises values only if they are all that is missing. TensorFlow wants many that would change nothing.
fn needs_constant(node: &str, op: &str, plan: &Plan) -> Error {
    let refused = |message, hint| Error::refused(message, Some(hint), Some(node));
    let mut wanted = Vec::new();
    let (index, subgraph) = &plan.within;
    let node_at = |function: usize, id| &plan.model.functions[function].graph[id];
    let mut blockers = tfx_check::missing_constants(&plan.model, *index, subgraph);
    blockers.sort_by_key(|blocker| !node.ends_with(node_at(blocker.function, blocker.node).name()));
    for Blocker { function, node: id, fault } in blockers {
        let Fault::NotConstant { operand, chain, source, values } = fault else { continue };
        if let Some(end) = chain.last().filter(|_| values.is_empty()) {
            let cause = source.describe(node_at(end.function, end.tensor.node).name());
            let (node, op) = (node_at(function, id).name(), node_at(function, id).op());
            let message =
                format!("XLA refuses node `{node}`: {op} needs `{operand}` at compile time, and it depends on {cause}");
            return Error::refused(message, Some(source.remedy()), Some(node));
        }
        let inputs = subgraph.inputs.iter().filter(|input| values.iter().any(|place| place.tensor == input.tensor));
        wanted.extend(inputs.map(|input| &input.name));
    }
    let inputs = plan.unmet.iter().map(|(input, _)| input).filter(|input| wanted.contains(&&input.name)).collect_vec();
    if inputs.is_empty() {
        let message = format!(
            "XLA refuses node `{node}`: {op} needs a compile-time constant, and gets a value that only a run gives"
        );
        return refused(message, Hint::new("{} tells what to do", [Suggestion::Subcommand("check")]));
    }
    let names = inputs.iter().map(|input| format!("`{}`", input.name)).join(" and ");
    let template = format!("Type your own in the form {}", vec!["{}"; inputs.len()].join(" and "));
    let values = inputs.iter().map(|input| Suggestion::option("value", format!("{}={}", input.name, example(input))));
    refused(format!("XLA needs the value of {names} to compile node `{node}` ({op})"), Hint::new(template, values))
}

fn example(argument: &Argument) -> String {
    let element = if argument.dtype == tfx_model::DType::BOOL { "true" } else { "8" };
    match Shape::of(&argument.shape).elements() {
        Some(count @ ..=8) => std::iter::repeat_n(element, count as usize).join(","),
        _ => "@file.npy".into(),
    }
}
