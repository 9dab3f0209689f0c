//! `:memory`.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_ir::text::{count, elide, size};
use tfx_session::{Key, SubgraphRef, Task};
use tfx_tflite::{Arena, Buffer, Precision};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use super::sizes;
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::hlo::memory::page::{Grouping, Shown, ended};
use crate::commands::hlo::memory::{asked, within};
use crate::commands::report::Report;
use crate::commands::selection::link_to_op;

/// The arena and the bytes of the weights. They are stored, so that moving the cursor plans nothing again.
#[derive(Clone, Hash)]
struct ArenaOf(SubgraphRef);

impl Key for ArenaOf {
    type Value = Arc<(Arena, u64)>;
    const KEPT: usize = 1;

    fn label(&self) -> String {
        "planning the arena".into()
    }

    fn produce(&self, _: &Task) -> tfx_session::Result<Self::Value> {
        Ok(Arc::new((Arena::of(self.0.subgraph()), Precision::of(&self.0.model).weight_bytes())))
    }
}

/// What `:memory` for HLO has too, it has by the same name.
#[derive(Serialize)]
struct Usage<'a> {
    estimated_arena_bytes: Option<u64>,
    estimated_without_scratch: Option<u64>,
    kept_bytes: u64,
    weight_bytes: u64,
    open_sizes: usize,
    sizes_unused: bool,
    unsized_tensors: usize,
    live_bytes: &'a [u64],
    peak_step: usize,
    peak_live_bytes: u64,
    step: usize,
    buffers: Vec<LiveBuffer<'a>>,
}

#[derive(Serialize)]
struct LiveBuffer<'a> {
    /// `None` for the scratch memory of a kernel.
    tensor: Option<&'a str>,
    shape: Option<String>,
    /// `None` for strings and the like.
    bytes: Option<u64>,
    kind: &'static str,
    made_by: Option<String>,
    #[serde(skip)]
    writer: Option<usize>,
}

pub fn memory(context: &mut Context, call: &Call, subgraph: &SubgraphRef) -> Result<Report> {
    let shown = asked(context, call, &[Grouping::Buffer])?;
    let planned = context.task.need(&ArenaOf(subgraph.clone()))?;
    let (arena, weight_bytes) = &*planned;
    let shown = within(shown, arena.live_bytes.len())?;
    let peak_step = arena.peak_step();
    let step = shown.step.unwrap_or(peak_step);
    let alive =
        arena.buffers.iter().filter(|each| each.is_alive_at(step)).map(|each| live_buffer(subgraph, each, step));
    let on_sizes = sizes::if_unused(subgraph);
    let usage = Usage {
        estimated_arena_bytes: arena.bytes,
        estimated_without_scratch: arena.bytes_without_scratch,
        kept_bytes: arena.kept_bytes,
        weight_bytes: *weight_bytes,
        open_sizes: arena.open_sizes,
        sizes_unused: !on_sizes.is_empty(),
        unsized_tensors: arena.unsized_tensors,
        live_bytes: &arena.live_bytes,
        peak_step,
        peak_live_bytes: arena.live_bytes[peak_step],
        step,
        buffers: alive.sorted_by_key(|each| Reverse(each.bytes)).collect(),
    };
    context.report(|| page(subgraph, &usage, &shown, on_sizes), || &usage)
}

/// It goes by the tensor that was last written into it.
fn live_buffer<'a>(subgraph: &'a SubgraphRef, buffer: &Buffer, step: usize) -> LiveBuffer<'a> {
    let subgraph = subgraph.subgraph();
    let Some(&(index, writer)) = buffer.tensors.iter().rfind(|(_, writer)| *writer <= Some(step)) else {
        let (bytes, made_by) = (Some(buffer.bytes), Some(subgraph.op_name(step)));
        return LiveBuffer { tensor: None, shape: None, bytes, kind: "scratch", made_by, writer: Some(step) };
    };
    let tensor = &subgraph.tensors[index];
    let kind = match writer {
        None => "input",
        Some(_) if subgraph.outputs.contains(&index) => "output",
        Some(_) => "temporary",
    };
    let made_by = writer.map(|op| subgraph.op_name(op));
    LiveBuffer {
        tensor: Some(&tensor.name),
        shape: Some(tensor.type_text()),
        bytes: tensor.bytes(),
        kind,
        made_by,
        writer,
    }
}

fn page(subgraph: &SubgraphRef, usage: &Usage, shown: &Shown, on_sizes: Vec<Line<'static>>) -> Page {
    let mut page = Page::new("Memory");
    let is_partial = usage.open_sizes + usage.unsized_tensors > 0;
    let arena = usage.estimated_arena_bytes.map_or("The arena has too many tensors for an estimate".into(), |bytes| {
        let unknown = if is_partial { " + ?" } else { "" };
        format!("The arena takes an estimated {}{unknown}", size(bytes))
    });
    let kept =
        (usage.kept_bytes > 0).then_some((usage.kept_bytes, "more is kept between runs: unpacked weights, or states"));
    let bare = usage.estimated_without_scratch.filter(|&bytes| Some(bytes) < usage.estimated_arena_bytes);
    let bare = bare.map(|bytes| (bytes, "would do without the scratch memory of kernels"));
    let beside = bare.into_iter().chain(kept).chain([(usage.weight_bytes, "of weights stay in the file")]);
    let beside = beside.map(|(bytes, what)| [size(bytes), what.into()]);
    page.section(arena, [on_sizes, table([('>', theme::PLAIN), ('<', theme::FAINT)], beside)].concat());

    let ops = &subgraph.subgraph().ops;
    let op = if ops.is_empty() { "no op".into() } else { subgraph.subgraph().op_name(usage.step) };
    let heading = shown.plot(&mut page, usage.live_bytes, usage.step, usage.step == usage.peak_step, &op);
    let listed = || usage.buffers.iter().take(shown.most_rows);
    let cells = listed().map(|buffer| {
        let owner = elide(buffer.made_by.as_deref().unwrap_or(buffer.kind), shown.width / 3).into();
        [
            buffer.bytes.map_or("unknown".into(), size),
            buffer.shape.as_deref().unwrap_or(buffer.kind).into(),
            owner,
            "·".into(),
        ]
    });
    let lines = table([('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN), ('<', theme::FAINT)], cells);
    let lines = ended(lines, listed().map(|buffer| buffer.tensor.unwrap_or_default().into()), shown.width);
    let links = listed().map(|buffer| buffer.writer.map(|op| link_to_op(subgraph, op)));
    page.linked_section(heading, lines.into_iter().zip(links).collect());

    let some = |number: usize, text: fn(String) -> String| (number > 0).then(|| text(count(number, "tensor")));
    let remarks = [
        shown.rest(&usage.buffers.iter().map(|each| each.bytes.unwrap_or(0)).collect_vec()),
        some(usage.open_sizes, |tensors| {
            format!("A size is open in {tensors}, and counts as the file starts with it, mostly as 1.")
        }),
        some(usage.unsized_tensors, |tensors| format!("The figures lack {tensors} of strings or the like.")),
        ops.iter()
            .any(|op| !op.callees.is_empty())
            .then(|| "Each subgraph that this one calls has an arena of its own.".into()),
        Some("The plan is for the built-in kernels on one thread. A delegate, such as XNNPACK, makes its own.".into()),
    ];
    page.remark(remarks.into_iter().flatten().join(" "));
    page
}
