//! `:memory`.

use std::collections::HashMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde_json::json;
use tfx_compile::Goal;
use tfx_hlo::{Memory, Module};
use tfx_views::text::{count, elide, size, table};
use tfx_views::theme;

use crate::commands::Call;
use crate::report::{Link, Page, Reply, Report};
use crate::session::Session;
use crate::stage::Stage;

const LISTED: usize = 20;
const PLOT: (usize, usize) = (62, 6);

pub fn memory(session: &mut Session, _: &Call) -> Result<Reply> {
    Ok(Reply::while_unchanged(session, None, |session| {
        let Some(compilation) = session.dumped(Goal::Compiled)? else { return Ok(None) };
        let memory = compilation.dump.memory().with_context(|| {
            format!(
                "`{}` has no buffer assignment. A dump folder has one beside the optimized module",
                session.function().name
            )
        })?;
        let Some(content) = session.content(Stage::OptimizedHlo)? else { return Ok(None) };
        Ok(content.module().map(|module| report(&memory, module)))
    }))
}

fn report(memory: &Memory, module: &Module) -> Report {
    let live = memory.live_bytes();
    let peak = live.iter().rev().position_max().map(|from_end| live.len() - 1 - from_end);
    let mut page = Page::new("Memory");
    let kinds = memory
        .allocated
        .iter()
        .sorted_by_key(|(_, bytes)| std::cmp::Reverse(**bytes))
        .map(|(kind, bytes)| [size(*bytes), (*kind).into()]);
    page.section(
        format!("XLA allocates {}", size(memory.total())),
        table([('>', theme::PLAIN), ('<', theme::FAINT)], kinds),
    );
    page.section(format!("Live along the schedule of {}", count(live.len(), "step")), plot(&live));

    let instructions: HashMap<&str, _> = module.instructions().map(|each| (each.name(), each)).collect();
    let origin = |name: &str| {
        let instruction = instructions.get(name)?;
        Some(
            instruction
                .metadata("op_name")
                .map(tfx_model::without_calls)
                .into_iter()
                .chain(instruction.source().map(|source| source.to_string()))
                .join(" "),
        )
    };
    let alive = memory.alive_at(peak);
    let rows = alive.iter().take(LISTED).map(|buffer| {
        [
            size(buffer.bytes),
            elide(&buffer.shape, 26).into(),
            elide(&buffer.instruction, 30).into(),
            origin(&buffer.instruction).filter(|origin| !origin.is_empty()).unwrap_or(buffer.kind.into()),
        ]
    });
    let lines = table([('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN), ('<', theme::FAINT)], rows);
    let links = alive.iter().map(|buffer| {
        instructions
            .get(buffer.instruction.as_str())
            .map(|&each| Link::new("node", [each.name(), each.computation().name(), Stage::OptimizedHlo.name()]))
    });
    let heading = peak.map_or("The largest buffers".into(), |step| {
        format!("Alive at the peak of {}, at step {step} ({})", size(live[step]), memory.schedule[step])
    });
    page.linked_section(heading, lines.into_iter().zip(links).collect());
    if alive.len() > LISTED {
        page.close(format!(
            "{} more, of {}, which --json lists.",
            alive.len() - LISTED,
            size(alive[LISTED..].iter().map(|buffer| buffer.bytes).fold(0, u64::saturating_add))
        ));
    }
    let buffers = alive.iter().map(|buffer| json!({ "instruction": buffer.instruction, "shape": buffer.shape, "bytes": buffer.bytes, "kind": buffer.kind, "origin": origin(&buffer.instruction) }));
    let json = json!({
        "total_bytes": memory.total(), "allocated": memory.allocated, "live_bytes": live, "peak_step": peak,
        "peak_live_bytes": peak.map(|step| live[step]), "buffers": buffers.collect_vec(),
    });
    Report::page(page, json)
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
