//! `:check`: what a delegate takes, and what it leaves to the CPU.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_ir::text::{count, printable, size};
use tfx_session::{Delegate, Delegation, SubgraphRef, flops_text, partition_cost};
use tfx_tflite::Placement;
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_op;

/// Of the ops that have one reason.
const OPS_SHOWN: usize = 5;

#[derive(Serialize)]
struct CheckJson<'a> {
    function: &'a str,
    device: String,
    /// `rules` or `runtime`.
    answered_by: &'static str,
    ops: usize,
    delegated: usize,
    blockers: Vec<BlockerJson<'a>>,
    partitions: Vec<PartitionJson>,
}

#[derive(Serialize)]
struct BlockerJson<'a> {
    function: &'a str,
    node: String,
    op: &'a str,
    reason: String,
}

#[derive(Serialize)]
struct PartitionJson {
    device: String,
    nodes: Vec<String>,
    flops: u64,
    is_whole: bool,
    bytes_in: u64,
    bytes_out: u64,
}

pub fn check(context: &mut Context, _: &Call, subgraph: &SubgraphRef) -> Result<Report> {
    let delegation = Delegation::of(context.task, &context.choices.backend, subgraph)?;
    let (delegated, ops) = counts(&delegation);
    let report = context.report(|| page(context, subgraph, &delegation), || as_json(subgraph, &delegation))?;
    Ok(report.finding_if(delegated < ops))
}

/// How many ops the delegate takes, of how many.
fn counts(delegation: &Delegation) -> (usize, usize) {
    let Some(Placement { partitions, .. }) = &delegation.placement else {
        return delegation.runtime.as_ref().map_or((0, 0), |runtime| (runtime.counts.delegated, runtime.counts.nodes));
    };
    let taken = partitions.iter().filter(|partition| partition.is_delegated);
    (taken.map(|each| each.ops.len()).sum(), partitions.iter().map(|each| each.ops.len()).sum())
}

/// Each op that the delegate cannot run, with a sentence that says why.
fn blockers(delegation: &Delegation) -> Vec<(usize, String)> {
    let Some(Placement { partitions, refusals }) = &delegation.placement else { return Vec::new() };
    match delegation.delegate {
        Delegate::Gpu => {
            refusals.iter().map(|(op, why)| (*op, format!("The GPU delegate {}", printable(why)))).collect()
        }
        Delegate::Xnnpack => {
            let left = partitions.iter().filter(|partition| !partition.is_delegated).flat_map(|each| &each.ops);
            left.map(|&op| (op, "XNNPACK leaves these to the runtime's own kernels".into())).collect()
        }
    }
}

fn page(context: &Context, subgraph: &SubgraphRef, delegation: &Delegation) -> Page {
    let (own, mut page, blockers) = (subgraph.subgraph(), Page::new("Check"), blockers(delegation));
    let by_reason = blockers.iter().map(|(op, reason)| (reason, *op)).into_group_map();
    for reason in blockers.iter().map(|(_, reason)| reason).unique() {
        let ops = &by_reason[reason];
        let rows = ops.iter().take(OPS_SHOWN).map(|&op| {
            let result = own.output_of(&own.ops[op], 0).map(|tensor| tensor.type_text());
            [printable(&own.op_name(op)).into(), result.unwrap_or_default()]
        });
        let links = ops.iter().map(|&op| Some(link_to_op(subgraph, op)));
        let more = (ops.len() > OPS_SHOWN)
            .then(|| Line::styled(format!("  and {} more", ops.len() - OPS_SHOWN), theme::FAINT));
        let lines = table([('<', theme::PLAIN), ('<', theme::FAINT)], rows).into_iter().zip(links);
        page.linked_section(reason, lines.chain(more.map(|more| (more, None))).collect());
    }
    add_partitions(&mut page, subgraph, delegation);

    let (delegated, ops) = counts(delegation);
    let share = format!("{delegated} of {}", count(ops, "op"));
    match &delegation.runtime {
        Some(runtime) if delegation.placement.is_none() => {
            let parts = count(runtime.counts.partitions, "partition");
            page.remark(format!(
                "XNNPACK takes {share} of the whole model, in {parts}. This is LiteRT's own answer, which names no op. `profile` names those that it leaves."
            ));
        }
        Some(_) => page.remark(format!("XNNPACK takes {share}. This is LiteRT's own answer, for this machine.")),
        None => {
            let stranded = ops - delegated - blockers.len();
            let remarks = [
                Some(format!("The GPU would take {share}. This follows LiteRT's published rules, and no GPU was asked.")),
                (ops < own.ops.len()).then(|| format!("It needs none of the {} that only widen weights.", own.ops.len() - ops)),
                (stranded > 0).then(|| {
                    format!("It could run {stranded} more, but takes only its largest partition unless `max_delegated_partitions` is raised.")
                }),
                Some(format!("{} asks the runtime about the CPU.", context.option("device", "xnnpack"))),
            ];
            page.remark(remarks.into_iter().flatten().join(" "));
        }
    }
    page
}

fn add_partitions(page: &mut Page, subgraph: &SubgraphRef, delegation: &Delegation) {
    let Some(Placement { partitions, .. }) = &delegation.placement else { return };
    // XNNPACK works in the same memory, so nothing is copied.
    let crossing = |text: String| if delegation.delegate == Delegate::Gpu { text } else { String::new() };
    let rows = partitions.iter().zip(1..).map(|(partition, number)| {
        [
            format!("{} {number}", delegation.device_of(partition)),
            partition.ops.len().to_string(),
            flops_text(partition_cost(subgraph, partition)),
            crossing(size(partition.bytes_in)),
            crossing(size(partition.bytes_out)),
            partition.ops.first().map(|&op| printable(&subgraph.subgraph().op_name(op)).into()).unwrap_or_default(),
        ]
    });
    let heading = [
        String::new(),
        "ops".into(),
        "FLOPs".into(),
        crossing("copied in".into()),
        crossing("out".into()),
        "from".into(),
    ];
    let figure = ('>', theme::PLAIN);
    let lines = table(
        [('<', theme::STRONG), figure, figure, figure, figure, ('<', theme::FAINT)],
        [heading].into_iter().chain(rows),
    );
    let links = partitions.iter().map(|partition| Some(link_to_op(subgraph, *partition.ops.first()?)));
    page.linked_section(
        "Partitions, in the order of the run",
        lines.into_iter().zip([None].into_iter().chain(links)).collect(),
    );
}

fn as_json<'a>(subgraph: &'a SubgraphRef, delegation: &Delegation) -> CheckJson<'a> {
    let (own, function, (delegated, ops)) = (subgraph.subgraph(), subgraph.name.as_str(), counts(delegation));
    let blocker =
        |(op, reason): (usize, String)| BlockerJson { function, node: own.op_name(op), op: &own.ops[op].code, reason };
    let partitions = delegation.placement.iter().flat_map(|placement| &placement.partitions).map(|partition| {
        let cost = partition_cost(subgraph, partition);
        PartitionJson {
            device: delegation.device_of(partition),
            nodes: partition.ops.iter().map(|&op| own.op_name(op)).collect(),
            flops: cost.flops,
            is_whole: cost.is_whole(),
            bytes_in: partition.bytes_in,
            bytes_out: partition.bytes_out,
        }
    });
    CheckJson {
        function,
        device: delegation.delegate.to_string(),
        answered_by: if delegation.runtime.is_some() { "runtime" } else { "rules" },
        ops,
        delegated,
        blockers: blockers(delegation).into_iter().map(blocker).collect(),
        partitions: partitions.collect(),
    }
}
