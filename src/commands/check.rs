//! `:check`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_check::{Blocker, Fault, Findings, Source};
use tfx_ir::text::count;
use tfx_ir::{Hint, Suggestion, Wording};
use tfx_model::{Node, NodeId, Tensor};
use tfx_session::{Analysis, AnalysisOf, BlockersOf};
use tfx_shapes::Place;
use tfx_views::{Link, Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_node;

/// Of a longer chain, the page has only the two ends.
const CHAIN_SHOWN: usize = 6;

const MOVE_OUT: &str = "Move it out of the compiled function, or compile around it with {} or {}";

#[derive(Serialize)]
struct CheckJson<'a> {
    function: &'a str,
    blockers: Vec<BlockerJson<'a>>,
    complete: bool,
}

#[derive(Serialize)]
struct BlockerJson<'a> {
    #[serde(flatten)]
    node: NodeJson<'a>,
    reason: String,
    next_step: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a str>,
    #[serde(flatten)]
    not_constant: Option<NotConstantJson<'a>>,
}

#[derive(Serialize)]
struct NotConstantJson<'a> {
    operand: &'a str,
    source: Source,
    chain: Vec<NodeJson<'a>>,
}

#[derive(Serialize)]
struct NodeJson<'a> {
    function: &'a str,
    node: &'a str,
    op: &'a str,
}

pub fn check(context: &mut Context, call: &Call) -> Result<Report> {
    let function = context.function(call.name)?;
    context.if_outdated("the check stopped, since you changed what is compiled");
    let findings = context.task.need(&BlockersOf { function: function.clone(), engine: context.engine().clone() })?;
    let analysis = context.task.need(&AnalysisOf(function))?;
    let report = context.report(|| page(&analysis, &findings, context.wording()), || as_json(&analysis, &findings));
    Ok(report?.finding_if(!findings.blockers.is_empty()))
}

fn page(analysis: &Analysis, findings: &Findings, wording: Wording) -> Page {
    let (model, name) = (&analysis.model, &analysis.function().name);
    let blockers = findings.blockers.iter().map(|blocker| (explain(analysis, blocker), blocker)).collect_vec();

    let mut page = Page::new("Check");
    let groups = blockers.iter().into_group_map_by(|(explanation, _)| explanation);
    for explanation @ (reason, next_step) in blockers.iter().map(|(explanation, _)| explanation).unique() {
        let mut lines = groups[explanation].iter().flat_map(|(_, blocker)| lines(analysis, blocker)).collect_vec();
        lines.push((Line::styled(format!("  {}.", next_step.worded(wording)), theme::ACCENT), None));
        page.linked_section(reason, lines);
    }
    let mismatches = analysis.mismatches().len();
    let scope = analysis.scope.iter().map(|&index| &model.functions[index].name).collect_vec();
    let problems =
        model.problems.iter().filter(|problem| problem.function.iter().any(|name| scope.contains(&name))).count();
    let notes = [
        Some(match blockers.len() {
            0 => {
                format!(
                    "`{name}` has no blockers: XLA has a kernel for each op, and gets each constant that it needs. Only a compile tells whether it takes the shapes."
                )
            }
            found => format!("`{name}` has {}.", count(found, "blocker")),
        }),
        (mismatches > 0).then(|| format!("Its shapes clash at {}, which `:shapes` lists.", count(mismatches, "node"))),
        (problems > 0).then(|| format!("The file has {} in it, which `:info` lists.", count(problems, "problem"))),
        (!findings.is_complete).then(|| "Calls nest too many times to follow them all.".into()),
    ];
    page.remark(notes.into_iter().flatten().join(" "));

    page
}

fn as_json<'a>(analysis: &'a Analysis, findings: &'a Findings) -> CheckJson<'a> {
    let node = |function: usize, id: NodeId| {
        let function = &analysis.model.functions[function];
        NodeJson { function: &function.name, node: function.graph[id].name(), op: function.graph[id].op() }
    };
    let blockers = findings.blockers.iter().map(|blocker| {
        let (reason, next_step) = explain(analysis, blocker);
        let place = Place { function: blocker.function, tensor: Tensor { node: blocker.node, port: 0 } };
        BlockerJson {
            node: node(blocker.function, blocker.node),
            reason,
            next_step: next_step.worded(Wording::Flags),
            input: matches!(blocker.fault, Fault::Argument(_)).then(|| input_name(analysis, place)),
            not_constant: match &blocker.fault {
                Fault::NotConstant { operand, chain, source } => Some(NotConstantJson {
                    operand,
                    source: *source,
                    chain: chain.iter().map(|place| node(place.function, place.tensor.node)).collect(),
                }),
                _ => None,
            },
        }
    });
    CheckJson { function: &analysis.function().name, blockers: blockers.collect(), complete: findings.is_complete }
}

fn node<'a>(analysis: &'a Analysis, blocker: &Blocker) -> &'a Node {
    &analysis.model.functions[blocker.function].graph[blocker.node]
}

/// The node, and below it the way back to its cause.
fn lines(analysis: &Analysis, blocker: &Blocker) -> Vec<(Line<'static>, Option<Link>)> {
    let line = |lead: &str, function: usize, id| {
        let owner = &analysis.model.functions[function];
        let node: &Node = &owner.graph[id];
        let within = match input_name(analysis, Place { function, tensor: Tensor { node: id, port: 0 } }) {
            _ if function != analysis.index => format!(" in {}", owner.name),
            input if input != node.name() => format!(", input `{input}`"),
            _ => String::new(),
        };
        let parts = [
            Span::raw(format!("{lead}{}", node.name())),
            Span::styled(format!("  {}{within}", node.op()), theme::FAINT),
        ];
        (Line::from_iter(parts), Some(link_to_node(&analysis.model, function, id)))
    };
    let mut lines = vec![line("  ", blocker.function, blocker.node)];
    if let Fault::NotConstant { chain, .. } = &blocker.fault {
        let mut steps = chain.iter().map(|place| line("    ← ", place.function, place.tensor.node)).collect_vec();
        if steps.len() > CHAIN_SHOWN + 1 {
            let gap = Line::styled(format!("    ← {} more", steps.len() - CHAIN_SHOWN), theme::FAINT);
            steps.splice(CHAIN_SHOWN / 2..chain.len() - CHAIN_SHOWN / 2, [(gap, None)]);
        }
        lines.extend(steps);
    }
    lines
}

/// The reason, and the next step.
fn explain(analysis: &Analysis, blocker: &Blocker) -> (String, Hint) {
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
        Fault::NotConstant { operand, chain, source } => {
            let (cause, next_step) = cause(chain.last().map_or("", |&place| input_name(analysis, place)), *source);
            (format!("{op} needs `{operand}` at compile time, and it depends on {cause}"), next_step)
        }
    }
}

/// Advice that names the two options which cut a graph.
fn cutting(template: &str) -> Hint {
    Hint::new(template, [Suggestion::option("input", ""), Suggestion::option("output", "")])
}

/// The name by which `--input` and `--value` know a tensor.
fn input_name(analysis: &Analysis, Place { function, tensor }: Place) -> &str {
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

fn cause(name: &str, source: Source) -> (String, Hint) {
    let with_value = |template| Hint::new(template, [Suggestion::option("value", format!("{name}=…"))]);
    match source {
        Source::Input => (
            format!("input `{name}`"),
            with_value(
                "Use a fixed size or a mask, or fix the input with {}. TensorFlow compiles again for each value",
            ),
        ),
        Source::Variable => (format!("variable `{name}`"), with_value("No checkpoint has its value. Give one with {}")),
        Source::State => (
            format!("the random or stateful `{name}`"),
            "Compute it before the compiled function, or use a fixed size and a mask".into(),
        ),
        Source::Loop => (
            format!("what loop `{name}` changes"),
            "Use a size that holds for all turns and a mask, or unroll the loop".into(),
        ),
        Source::DynamicSize => (
            format!("a size that only a run tells, `{name}`"),
            "Pad the tensor to a fixed size, or use `tf.where(mask, a, b)` in place of selecting".into(),
        ),
    }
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
