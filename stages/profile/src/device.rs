//! The events of a GPU or a TPU. Their other lines, such as `Steps` and `Async XLA Ops`, show the same time again.

use crate::Error;
use crate::plane::{Kind, Line, Plane};
use crate::tally::{Tally, name_and_id};
use crate::wire::Stream;

pub fn read(stream: &mut Stream, plane: &Plane, tally: &mut Tally) -> Result<(), Error> {
    let lines = plane.lines(stream)?;
    let named = |name: &'static str| lines.iter().filter(move |line| line.name.starts_with(name));
    if named("Stream #").next().is_some() {
        return named("Stream #").try_for_each(|line| kernels(stream, plane, line, tally));
    }
    // These come first, since an op has only the id of its module.
    named("XLA Modules").try_for_each(|line| runs(stream, plane, line, tally))?;
    named("XLA Ops").try_for_each(|line| ops(stream, plane, line, tally))
}

/// One stream of a GPU.
fn kernels(stream: &mut Stream, plane: &Plane, line: &Line, tally: &mut Tally) -> Result<(), Error> {
    plane.each_event(stream, line, |event| {
        let Some(instruction) = event.stats.instruction else { return };
        let module = tally.find(event.stats.module, event.stats.program_id);
        if let Some(sum) = tally.sum_of(module, instruction, plane, event.kind) {
            tally.sums[sum].add(event.duration);
        }
    })
}

fn runs(stream: &mut Stream, plane: &Plane, line: &Line, tally: &mut Tally) -> Result<(), Error> {
    plane.each_event(stream, line, |event| {
        let (name, id) = name_and_id(plane.name_of(&event));
        let module = tally.find(Some(name), id);
        if let Some(module) = tally.on(module, &plane.name) {
            module.runs.add(event.duration);
        }
    })
}

/// Where there is no short name, the name is the instruction's whole text.
fn instruction_of(kind: &Kind) -> &str {
    let name = if kind.display_name.is_empty() { &kind.name } else { &kind.display_name };
    name.trim_start_matches('%').split(' ').next().unwrap_or_default()
}

/// What a TPU ran, in order. The event of a loop or a call spans those of its body, whose time is taken off it.
fn ops(stream: &mut Stream, plane: &Plane, line: &Line, tally: &mut Tally) -> Result<(), Error> {
    let mut open: Vec<(usize, i128)> = Vec::new();
    plane.each_event(stream, line, |event| {
        let Some(kind) = plane.kinds.get(&event.kind) else { return };
        let module = tally.find(event.stats.module, kind.program_id.or(event.stats.program_id));
        let Some(sum) = tally.sum_of(module, instruction_of(kind), plane, event.kind) else { return };
        let end = event.start + i128::from(event.duration);
        while open.pop_if(|(_, outer_end)| *outer_end < end || *outer_end <= event.start).is_some() {}
        if let Some(&(outer, _)) = open.last() {
            tally.sums[outer].picos = tally.sums[outer].picos.saturating_sub(event.duration.into());
        }
        tally.sums[sum].add(event.duration);
        open.push((sum, end));
    })
}
