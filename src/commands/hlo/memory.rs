//! `:memory`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_compile::Goal;
use tfx_hlo::{Instruction, Memory, Module};
use tfx_ir::text::{count, elide, size};
use tfx_model::without_calls;
use tfx_session::{Stage, StageText, dump_of};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::selection::link_to_instruction;

const LISTED: usize = 20;
const PLOT: (usize, usize) = (62, 6);

#[derive(Serialize)]
struct Usage<'a> {
    total_bytes: u64,
    host_bytes: u64,
    allocated: &'a BTreeMap<&'static str, u64>,
    live_bytes: Vec<u64>,
    peak_step: Option<usize>,
    peak_live_bytes: Option<u64>,
    /// Those that are alive at the peak.
    buffers: Vec<LiveBuffer<'a>>,
}

#[derive(Serialize)]
struct LiveBuffer<'a> {
    instruction: &'a str,
    shape: &'a str,
    bytes: u64,
    kind: &'a str,
    origin: Option<String>,
    #[serde(skip)]
    made_by: Option<Instruction<'a>>,
}

pub fn memory(context: &mut Context, _: &Call) -> Result<Report> {
    let target = context.target();
    let memory = dump_of(context.task, &target, Goal::Compiled)?.memory()?.with_context(|| {
        format!(
            "`{}` has no buffer assignment. Open the folder that XLA writes with `--xla_dump_to`, which has one",
            target.name()
        )
    })?;
    let content = context.task.need(&StageText::plain(&target, Stage::OPTIMIZED_HLO))?;
    let usage = usage(&memory, content.module().context("this stage is not HLO")?);
    context.report(|| page(&usage, &memory.schedule), || &usage)
}

fn usage<'a>(memory: &'a Memory, module: &'a Module) -> Usage<'a> {
    let live = memory.live_bytes();
    let peak = live.iter().rev().position_max().map(|from_end| live.len() - 1 - from_end);
    let instructions: HashMap<&str, _> = module.instructions().map(|each| (each.name(), each)).collect();
    let origin = |instruction: Instruction| {
        let op = instruction.metadata("op_name").map(without_calls);
        op.into_iter().chain(instruction.source().map(|source| source.to_string())).join(" ")
    };
    let buffers = memory.alive_at(peak).into_iter().map(|buffer| {
        let made_by = instructions.get(buffer.instruction.as_str()).copied();
        LiveBuffer {
            instruction: &buffer.instruction,
            shape: &buffer.shape,
            bytes: buffer.bytes,
            kind: buffer.kind,
            origin: made_by.map(origin),
            made_by,
        }
    });
    Usage {
        total_bytes: memory.total(),
        host_bytes: memory.host_bytes,
        allocated: &memory.allocated,
        peak_step: peak,
        peak_live_bytes: peak.map(|step| live[step]),
        live_bytes: live,
        buffers: buffers.collect(),
    }
}

fn page(usage: &Usage, schedule: &[String]) -> Page {
    let Usage { live_bytes: live, buffers, .. } = usage;
    let mut page = Page::new("Memory");
    let kinds = usage.allocated.iter().sorted_by_key(|(_, bytes)| Reverse(**bytes));
    let kinds =
        table([('>', theme::PLAIN), ('<', theme::FAINT)], kinds.map(|(kind, bytes)| [size(*bytes), (*kind).into()]));
    page.section(format!("XLA allocates {}", size(usage.total_bytes)), kinds);
    if usage.host_bytes > 0 {
        page.remark(format!("{} more is in the host's memory, and is not counted here.", size(usage.host_bytes)));
    }
    page.section(format!("Live along the schedule of {}", count(live.len(), "step")), plot(live));

    let rows = buffers.iter().take(LISTED).map(|buffer| {
        [
            size(buffer.bytes),
            elide(buffer.shape, 26).into(),
            elide(buffer.instruction, 30).into(),
            buffer.origin.clone().filter(|origin| !origin.is_empty()).unwrap_or(buffer.kind.into()),
        ]
    });
    let lines = table([('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN), ('<', theme::FAINT)], rows);
    let links = buffers.iter().map(|buffer| Some(link_to_instruction(Stage::OPTIMIZED_HLO, buffer.made_by?)));
    let heading = usage.peak_step.map_or("The largest buffers".into(), |step| {
        format!("Alive at the peak of {}, at step {step} ({})", size(live[step]), schedule[step])
    });
    page.linked_section(heading, lines.into_iter().zip(links).collect());
    if let Some(rest @ [_, ..]) = buffers.get(LISTED..) {
        let bytes = rest.iter().map(|buffer| buffer.bytes).fold(0, u64::saturating_add);
        page.remark(format!("{} more, of {}, which --json lists.", rest.len(), size(bytes)));
    }
    page
}

/// Each column is the most of its steps, so that the peak is never lost.
fn plot(live: &[u64]) -> Vec<Line<'static>> {
    let ((width, height), Some(&peak)) = (PLOT, live.iter().max()) else { return Vec::new() };
    let column = |x: usize| {
        live[x * live.len() / width..((x + 1) * live.len()).div_ceil(width)].iter().copied().max().unwrap_or(0)
    };
    let eighths =
        (0..width).map(|x| (column(x) as f64 / peak.max(1) as f64 * (8 * height) as f64).ceil() as usize).collect_vec();
    let row = |y: usize| {
        let cells = eighths
            .iter()
            .map(|filled| [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][filled.saturating_sub(8 * y).min(8)]);
        let label = if y + 1 == height { size(peak) } else { if y == 0 { "0" } else { "" }.into() };
        Line::from_iter([
            Span::styled(format!("{label:>10} │"), theme::FAINT),
            Span::styled(cells.collect::<String>().trim_end().to_owned(), theme::ACCENT),
        ])
    };
    (0..height).rev().map(row).collect()
}
