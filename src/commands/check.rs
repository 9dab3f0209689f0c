//! `:check`.

mod advice;

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_check::{Blocker, Fault, Findings, Source, Verdict};
use tfx_ir::text::count;
use tfx_ir::{Diagnostic, Hint, Suggestion, Wording};
use tfx_model::{Node, NodeId, Tensor};
use tfx_session::{Analysis, BlockersOf, CheckedAnalysisOf, SubgraphOf};
use tfx_shapes::Place;
use tfx_views::{Link, Page, theme};

use self::advice::{around_refusal, explain, input_name};
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_node;

/// Of a longer chain, the page has only the two ends.
const CHAIN_SHOWN: usize = 6;

#[derive(Serialize)]
struct CheckJson<'a> {
    function: &'a str,
    blockers: Vec<BlockerJson<'a>>,
    complete: bool,
    compiler: &'static str,
    assumed: Vec<String>,
    /// Why the compiler gave no answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct BlockerJson<'a> {
    function: &'a str,
    node: Option<&'a str>,
    op: Option<&'a str>,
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
    let analysis = context.task.need(&CheckedAnalysisOf(function.clone()))?;
    let left_out = context.task.need(&SubgraphOf(function))?.left_out.parts();
    let report =
        context.report(|| page(&analysis, &findings, left_out, context.wording()), || as_json(&analysis, &findings));
    Ok(report?.finding_if(blocker_count(&findings) > 0))
}

fn blocker_count(findings: &Findings) -> usize {
    findings.blockers.len() + usize::from(findings.unplaced_refusal().is_some())
}

/// A compile's own advice can be to run `check`.
fn unplaced_next_step(refusal: &Diagnostic) -> Hint {
    let check = Suggestion::Subcommand("check").worded(Wording::Flags);
    refusal.hint.clone().filter(|hint| !hint.worded(Wording::Flags).contains(&check)).unwrap_or_else(around_refusal)
}

fn page(analysis: &Analysis, findings: &Findings, left_out: Option<String>, wording: Wording) -> Page {
    let (model, name) = (&analysis.model, &analysis.function().name);
    let blockers = findings.blockers.iter().map(|blocker| (explain(analysis, blocker), blocker)).collect_vec();

    let mut page = Page::new("Check");
    let groups = blockers.iter().into_group_map_by(|(explanation, _)| explanation);
    for explanation @ (reason, next_step) in blockers.iter().map(|(explanation, _)| explanation).unique() {
        let mut lines = groups[explanation].iter().flat_map(|(_, blocker)| lines(analysis, blocker)).collect_vec();
        lines.push((Line::styled(format!("  {}.", next_step.worded(wording)), theme::ACCENT), None));
        page.linked_section(reason, lines);
    }
    if let Some(refusal) = findings.unplaced_refusal() {
        let next_step = format!("  {}.", unplaced_next_step(refusal).worded(wording));
        page.section(&refusal.message, vec![Line::styled(next_step, theme::ACCENT)]);
    }
    let scope = analysis.scope.iter().map(|&index| &model.functions[index].name).collect_vec();
    let problems =
        model.problems.iter().filter(|problem| problem.function.iter().any(|name| scope.contains(&name))).count();
    let notes = [
        Some(match (blocker_count(findings), &findings.verdict) {
            (0, Verdict::Unknown(error)) => format!(
                "`{name}` has no blockers that show without the compiler, which gave no answer: {}.",
                error.worded(wording)
            ),
            (0, _) => format!(
                "`{name}` has no blockers: XLA has a kernel for each op, gets each constant that it needs, and takes the shapes."
            ),
            (found, _) => format!("`{name}` has {}.", count(found, "blocker")),
        }),
        (problems > 0).then(|| format!("The file has {} in it, which `:info` lists.", count(problems, "problem"))),
        (!findings.is_complete).then(|| "Calls nest too many times to follow them all.".into()),
    ];
    page.remark(notes.into_iter().flatten().join(" "));
    if let Ok(subgraph) = &analysis.subgraph
        && subgraph.has_guesses()
    {
        page.remark(format!("tfx assumed {}.", subgraph.assumed().join(", ")));
    }
    if let Some(parts) = left_out {
        let hint = Hint::new("{} leaves out", [Suggestion::Subcommand("compile")]);
        page.remark(format!("{} the {parts}, and tries the rest.", hint.worded(wording)));
    }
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
        let NodeJson { function, node: name, op } = node(blocker.function, blocker.node);
        BlockerJson {
            function,
            node: Some(name),
            op: Some(op),
            reason,
            next_step: next_step.worded(Wording::Flags),
            input: matches!(blocker.fault, Fault::Argument(_)).then(|| input_name(analysis, place)),
            not_constant: match &blocker.fault {
                Fault::NotConstant { operand, chain, source, .. } => Some(NotConstantJson {
                    operand,
                    source: *source,
                    chain: chain.iter().map(|place| node(place.function, place.tensor.node)).collect(),
                }),
                _ => None,
            },
        }
    });
    let function = &analysis.function().name;
    let unplaced = findings.unplaced_refusal().map(|refusal| BlockerJson {
        function,
        node: None,
        op: None,
        reason: refusal.message.clone(),
        next_step: unplaced_next_step(refusal).worded(Wording::Flags),
        input: None,
        not_constant: None,
    });
    let (compiler, error) = match &findings.verdict {
        Verdict::NotAsked => ("not_asked", None),
        Verdict::Accepted => ("accepted", None),
        Verdict::Refused(_) => ("refused", None),
        Verdict::Unknown(error) => ("no_answer", Some(error.to_string())),
    };
    CheckJson {
        function,
        blockers: blockers.chain(unplaced).collect(),
        complete: findings.is_complete,
        compiler,
        assumed: analysis.subgraph.iter().flat_map(|subgraph| subgraph.assumed()).collect(),
        error,
    }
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
