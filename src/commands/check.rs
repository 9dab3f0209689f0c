//! `:check`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde_json::json;
use tfx_check::{Blocker, Fault, Findings, Kernels, Source};
use tfx_compile::Compiler;
use tfx_model::{Node, Tensor};
use tfx_shapes::Place;
use tfx_views::text::count;
use tfx_views::theme;

use super::Call;
use crate::report::{Link, Page, Reply, Report};
use crate::session::Session;

/// Of a longer chain, the page has only the two ends.
const CHAIN_SHOWN: usize = 6;

const CUT: &str = "Move it out of the compiled function, or compile around it with `--input` or `--output`";

pub fn check(session: &mut Session, _: &Call) -> Result<Reply> {
    then(session, |session, findings| report(session, findings))
}

/// Checks the current function, and goes on with what is found.
pub fn then(
    session: &mut Session,
    next: impl Fn(&mut Session, &Findings) -> Result<Report> + 'static,
) -> Result<Reply> {
    session.cut()?;
    let reply = session.inquire("reading the engine's kernels", Compiler::kernels, move |session, list| {
        let findings = tfx_check::check(
            &session.model,
            session.function_index(),
            session.cut()?,
            session.inference(),
            &Kernels::new(list),
        );
        next(session, &findings)
    });
    // This goes on while the engine starts.
    session.inference();
    Ok(reply)
}

fn report(session: &Session, findings: &Findings) -> Result<Report> {
    let (model, name) = (&session.model, &session.function().name);
    let blockers = findings.blockers.iter().map(|blocker| (explain(session, blocker), blocker)).collect_vec();

    let mut page = Page { is_finding: !blockers.is_empty(), ..Page::new("Check") };
    let groups = blockers.iter().into_group_map_by(|(explanation, _)| explanation);
    for explanation @ [reason, next_step] in blockers.iter().map(|(explanation, _)| explanation).unique() {
        let mut lines = groups[explanation].iter().flat_map(|(_, blocker)| lines(session, blocker)).collect_vec();
        lines.push((Line::styled(format!("  {}.", session.phrase(next_step)), theme::ACCENT), None));
        page.linked_section(reason, lines);
    }
    let mismatches = session.mismatches().len();
    let scope = session.scope().into_iter().map(|index| &model.functions[index].name).collect_vec();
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
    page.close(notes.into_iter().flatten().join(" "));

    let each = blockers.iter().map(|([reason, next_step], blocker)| {
        let node = node(session, blocker);
        let mut json = json!({
            "function": model.functions[blocker.function].name, "node": node.name(), "op": node.op(),
            "reason": reason, "next_step": next_step,
        });
        if let Fault::Argument(_) = blocker.fault {
            json["input"] = input_name(session, Place { function: blocker.function, tensor: Tensor { node: blocker.node, port: 0 } }).into();
        }
        if let Fault::NotConstant { operand, chain, source } = &blocker.fault {
            let steps = chain.iter().map(|Place { function, tensor }| {
                let function = &model.functions[*function];
                json!({ "function": function.name, "node": function.graph[tensor.node].name(), "op": function.graph[tensor.node].op() })
            });
            (json["operand"], json["source"], json["chain"]) = (json!(operand), json!(source), steps.collect());
        }
        json
    });
    let json = json!({ "function": name, "blockers": each.collect_vec(), "complete": findings.is_complete });
    Ok(Report::page(page, json))
}

fn node<'s>(session: &'s Session, blocker: &Blocker) -> &'s Node {
    &session.model.functions[blocker.function].graph[blocker.node]
}

/// The node, and below it the way back to its cause.
fn lines(session: &Session, blocker: &Blocker) -> Vec<(Line<'static>, Option<Link>)> {
    let line = |lead: &str, function: usize, id| {
        let owner = &session.model.functions[function];
        let node: &Node = &owner.graph[id];
        let within = match input_name(session, Place { function, tensor: Tensor { node: id, port: 0 } }) {
            _ if function != session.function_index() => format!(" in {}", owner.name),
            input if input != node.name() => format!(", input `{input}`"),
            _ => String::new(),
        };
        let parts = [
            Span::raw(format!("{lead}{}", node.name())),
            Span::styled(format!("  {}{within}", node.op()), theme::FAINT),
        ];
        (Line::from_iter(parts), Some(Link::node(&session.model, function, id)))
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
fn explain(session: &Session, blocker: &Blocker) -> [String; 2] {
    let op = node(session, blocker).op();
    match &blocker.fault {
        Fault::UnknownOp => [
            format!("TensorFlow has no op {op}"),
            "Load its library with `--load-op-library FILE`, or compile around it with `--input` or `--output`".into(),
        ],
        Fault::NoKernel => [format!("XLA has no kernel for {op}"), advice(op).into()],
        Fault::Type { attr, dtype } => [
            format!("XLA's kernel for {op} does not take {attr}={}", dtype.python_name()),
            if dtype.size().is_some() { "Cast to a type that it takes, such as float32 or int32" } else { CUT }.into(),
        ],
        Fault::Argument(dtype) => [
            format!("XLA takes no argument of type {}", dtype.python_name()),
            "Turn it into numbers before the compiled function, or cut the graph at the node that does, with `--input NODE=SHAPE`"
                .into(),
        ],
        Fault::Result(dtype) => [
            format!("XLA returns no value of type {}", dtype.python_name()),
            "Make it after the compiled function, or choose another result with `--output`".into(),
        ],
        Fault::UnboundedList => [
            "XLA needs a limit on the length of a tensor list".into(),
            "Pass `maximum_iterations` to the `tf.while_loop` whose gradient is taken".into(),
        ],
        Fault::MissingFunction(name) => {
            [format!("The file has no function `{name}`"), "Export the model again, with its library".into()]
        }
        Fault::Recursion(name) => {
            [format!("`{name}` calls itself, or calls nest too deeply"), "Write the recursion as a loop".into()]
        }
        Fault::NotConstant { operand, chain, source } => {
            let [cause, next_step] = cause(session, chain.last(), *source);
            [format!("{op} needs `{operand}` at compile time, and it depends on {cause}"), next_step]
        }
    }
}

/// The name by which `--input` and `--value` know a tensor.
fn input_name(session: &Session, Place { function, tensor }: Place) -> &str {
    let inputs =
        session.cut().ok().filter(|_| function == session.function_index()).into_iter().flat_map(|cut| &cut.inputs);
    let mut named = inputs.filter(|input| input.tensor == tensor).map(|input| input.name.as_str());
    named.next().unwrap_or(session.model.functions[function].graph[tensor.node].name())
}

fn cause(session: &Session, place: Option<&Place>, source: Source) -> [String; 2] {
    let name = place.map_or("", |&place| input_name(session, place));
    match source {
        Source::Input => [
            format!("input `{name}`"),
            format!(
                "Use a fixed size or a mask, or fix the input with `--value {name}=…`. TensorFlow compiles again for each value"
            ),
        ],
        Source::Variable => {
            [format!("variable `{name}`"), format!("No checkpoint has its value. Give one with `--value {name}=…`")]
        }
        Source::State => [
            format!("the random or stateful `{name}`"),
            "Compute it before the compiled function, or use a fixed size and a mask".into(),
        ],
        Source::Loop => [
            format!("what loop `{name}` changes"),
            "Use a size that holds for all turns and a mask, or unroll the loop".into(),
        ],
        Source::DynamicSize => [
            format!("a size that only a run tells, `{name}`"),
            "Pad the tensor to a fixed size, or use `tf.where(mask, a, b)` in place of selecting".into(),
        ],
    }
}

fn advice(op: &str) -> &'static str {
    match op {
        "PrintV2" | "Print" | "StringFormat" => "Remove `tf.print` from the compiled function",
        "EagerPyFunc" | "PyFunc" | "PyFuncStateless" => {
            "Write the Python function with TensorFlow's ops, or call it outside the compiled function"
        }
        _ if op.contains("Summary") => "Return the value, and write the summary outside the compiled function",
        _ if ["Dataset", "Iterator", "Queue"].iter().any(|word| op.contains(word)) => {
            "Pass the batch in as an argument, or cut the graph after it with `--input NODE=SHAPE`"
        }
        _ if op.starts_with("Sparse") || op.starts_with("Ragged") => {
            "Use padded dense tensors, or compile around it with `--input` or `--output`"
        }
        _ => CUT,
    }
}
