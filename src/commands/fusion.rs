//! `:fusion`, which tells why a card's compiler did not fuse a kernel into its users.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_compile::{Device, Goal};
use tfx_hlo::{Artifact, FusionLog, Instruction, Module, Refusal, size_of};
use tfx_ir::text::{count, elide, printable};
use tfx_model::{did_you_mean, some_of};
use tfx_session::{SourceCosts, SourceCostsOf, Stage, dump_of};
use tfx_views::text::wrap;
use tfx_views::{Link, Page, theme};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::program_line::{LineJson, main_shape, short_line};
use crate::commands::report::Report;
use crate::commands::selection::link_to_instruction;

/// These run no kernel. They hand a result on, under another name.
const RENAMES: [&str; 2] = ["bitcast", "get-tuple-element"];

#[derive(Serialize)]
struct FusionJson<'a> {
    /// The kernel that holds the instruction that was asked about, if that was fused.
    fused_into: Option<&'a str>,
    unfused: &'a [Unfused<'a>],
}

#[derive(Serialize)]
struct Unfused<'a> {
    name: &'a str,
    users: Vec<&'a str>,
    bytes: u64,
    reason: String,
    fused_micros: Option<f32>,
    unfused_micros: Option<f32>,
    #[serde(flatten)]
    line: LineJson<'a>,
    #[serde(skip)]
    kernel: Instruction<'a>,
}

pub fn fusion(context: &mut Context, call: &Call) -> Result<Report> {
    let log = log(context)?;
    let costs = context.task.need(&SourceCostsOf { target: context.target(), times: None })?;
    let module = &costs.module;
    ensure!(costs.stage == Stage::OPTIMIZED_HLO, "the dump lacks the optimized HLO. Add `--xla_dump_hlo_as_text`");
    let asked = call.get(0).map(|name| {
        let names = module.instructions().map(Instruction::name);
        module.find(name).with_context(|| format!("`optimized_hlo` has no `{name}`. {}", did_you_mean(name, names)))
    });
    let asked = asked.transpose()?;
    let users = users(module);
    let unfused = |kernel| unfused(kernel, &log, &users, &costs);
    let rows = match asked.map(|asked| behind_renames(asked.outside_fusions())) {
        Some(kernel) => {
            let inputs = kernel.operands().map(behind_renames).unique_by(|each| each.index).filter(is_kernel);
            [kernel].into_iter().chain(inputs).map(unfused).collect_vec()
        }
        None => {
            let kernels = module.instructions().filter(|each| is_kernel(each) && users.contains_key(&each.index));
            let known = kernels.filter(|&each| log.refusal(each).is_some());
            known.map(unfused).sorted_by_key(|row| Reverse(row.bytes)).collect()
        }
    };
    let fused = asked.filter(|asked| asked.computation().fusion().is_some());
    let page = || {
        let (mut page, width) = (Page::new("Fusion"), context.pane_width());
        let lines = |rows: &[Unfused]| rows.iter().flat_map(|row| lines(row, &costs, width)).collect_vec();
        if asked.is_some() {
            let heading = fused.map(|each| format!("{} was fused, into this kernel", printable(each.name())));
            page.linked_section(heading.unwrap_or("Why it was not fused into its users".into()), lines(&rows[..1]));
            page.linked_section("Why its inputs were not fused into it", lines(&rows[1..]));
        } else if rows.is_empty() {
            page.remark("XLA gives no reason, since it refused to fuse no kernel into another.");
        } else {
            let listed = rows.len().min(if context.output == Output::Screen { 3_000 } else { 20 });
            let heading =
                format!("{} that XLA did not fuse into a user, the largest first", count(rows.len(), "kernel"));
            page.linked_section(heading, lines(&rows[..listed]));
            if listed < rows.len() {
                page.remark(format!("And {} more. `:fusion INSTRUCTION` asks about one.", rows.len() - listed));
            }
        }
        page
    };
    context.report(page, || FusionJson { fused_into: fused.map(|each| each.outside_fusions().name()), unfused: &rows })
}

fn log(context: &Context) -> Result<FusionLog> {
    let (target, card) = (context.target(), context.option("device", "cuda:h100"));
    if target.is_compiled() && *target.backend.device() == Device::Cpu {
        bail!("XLA gives its reasons only when it compiles for a card. Choose one, as with {card}");
    }
    match dump_of(context.task, &target, Goal::Fusions)?.text(Artifact::FusionLog)? {
        Some(text) => Ok(FusionLog::parse(&text)),
        None if target.is_compiled() => Ok(FusionLog::default()),
        None => bail!(
            "this dump has no reasons. On a GPU, XLA writes them with `--xla_dump_hlo_as_text \
             --xla_dump_hlo_pass_re=priority-fusion`, and under `tfx record --passes`. Or compile it here, with {card}"
        ),
    }
}

fn is_kernel(instruction: &Instruction) -> bool {
    let is_data = matches!(instruction.opcode(), "parameter" | "constant" | "tuple");
    !is_data && !RENAMES.contains(&instruction.opcode()) && instruction.computation().fusion().is_none()
}

fn behind_renames(instruction: Instruction<'_>) -> Instruction<'_> {
    let steps = std::iter::successors(Some(instruction), |each| {
        each.operands().next().filter(|_| RENAMES.contains(&each.opcode()))
    });
    steps.take(tfx_proto::MAX_DEPTH).last().unwrap_or(instruction)
}

/// By instruction, the kernels that read its result.
fn users(module: &Module) -> HashMap<usize, Vec<&str>> {
    let kernels = module.instructions().filter(is_kernel);
    let reads = kernels.flat_map(|user| user.operands().map(move |each| (behind_renames(each).index, user.name())));
    reads.unique().into_group_map()
}

fn unfused<'a>(
    kernel: Instruction<'a>,
    log: &FusionLog,
    users: &HashMap<usize, Vec<&'a str>>,
    costs: &'a SourceCosts,
) -> Unfused<'a> {
    let (reason, micros) = match log.refusal(kernel) {
        Some(Refusal::Forbidden(reason)) => (reason.as_str(), None),
        Some(Refusal::Slower(micros)) => ("fusing it is estimated to be slower", *micros),
        None => ("XLA's log has no reason that can be tied to it", None),
    };
    Unfused {
        name: kernel.name(),
        users: users.get(&kernel.index).cloned().unwrap_or_default(),
        bytes: size_of(kernel.shape()),
        reason: reason.into(),
        fused_micros: micros.map(|[fused, _]| fused),
        unfused_micros: micros.map(|[_, unfused]| unfused),
        line: (&costs.attribution.place(kernel).line).into(),
        kernel,
    }
}

fn lines(row: &Unfused, costs: &SourceCosts, width: usize) -> Vec<(Line<'static>, Option<Link>)> {
    let line = costs.attribution.place(row.kernel).line.as_ref().map(short_line).unwrap_or_default();
    let shape = format!(" {} ", printable(&main_shape(row.kernel)));
    let room = width.saturating_sub(2 + shape.len() + line.len()).max(16);
    let head = Line::from_iter([
        Span::styled(format!("  {}", elide(&printable(row.name), room)), theme::STRONG),
        Span::styled(shape, theme::ACCENT),
        Span::styled(line, theme::FAINT),
    ]);
    let note = match (row.fused_micros.zip(row.unfused_micros), row.reason.as_str()) {
        (Some((fused, unfused)), _) => format!(": {fused:.1} µs, against {unfused:.1} µs"),
        (_, "the producer is not fusible") => " (such as a library call, or a sort)".into(),
        (_, "not fusing because there are only bitcast users") => " (a reshape lies between)".into(),
        _ => String::new(),
    };
    let users = (!row.users.is_empty()).then(|| format!("    read by {}", some_of(row.users.iter().copied())));
    let details = [Line::from(format!("    {}{note}", row.reason))];
    let details = details.into_iter().chain(users.map(|users| Line::styled(users, theme::FAINT)));
    let details = details.flat_map(|line| wrap(&line, width)).map(|line| (line, None));
    [(head, Some(link_to_instruction(costs.stage, row.kernel)))].into_iter().chain(details).collect()
}
