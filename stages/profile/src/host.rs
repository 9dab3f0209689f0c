//! The events of the host's threads: what XLA ran on the CPU, and what TensorFlow ran without XLA.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tfx_hlo::Time;

use crate::plane::{Event, Plane};
use crate::sharing::{Span, share};
use crate::tally::{Tally, as_nanos};
use crate::wire::Stream;
use crate::{Error, TensorFlowOp};

/// The node and the op of an event named like `dense/MatMul:MatMul`. A whole function, `__inference_f_9`, is no op.
fn node_and_op(name: &str) -> Option<(&str, &str)> {
    let (node, op) = name.split_once(':')?;
    let is_op = op.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
        && op.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_op && !op.starts_with("__") && !node.is_empty() && !node.contains(' ')).then_some((node, op))
}

pub fn read(stream: &mut Stream, plane: &Plane, tally: &mut Tally) -> Result<FxHashMap<String, TensorFlowOp>, Error> {
    let nodes: Vec<_> = plane.kinds.iter().filter_map(|(&id, kind)| Some((id, node_and_op(&kind.name)?))).collect();
    let node_of: FxHashMap<u64, usize> = nodes.iter().map(|(id, _)| *id).zip(0..).collect();
    let (mut by_device, mut of_nodes) = (BTreeMap::<u64, Vec<Span>>::new(), Vec::new());
    let (mut first_devices, mut ends, mut origin) = (Vec::new(), Vec::new(), None);
    for (line, thread) in plane.lines(stream)?.iter().zip(0..) {
        let mut latest: Option<(u64, usize)> = None;
        plane.each_event(stream, line, |event| {
            let start = (event.start - *origin.get_or_insert(event.start)) as i64;
            let end = start.saturating_add_unsigned(event.duration);
            let span = |sum: usize| Span { start, end, sum: sum as u32, thread, work: event.stats.producer };
            if let Some(sum) = sum_of(&event, plane, tally) {
                let device = event.stats.device.unwrap_or(0);
                first_devices.resize(first_devices.len().max(sum + 1), u64::MAX);
                first_devices[sum] = first_devices[sum].min(device);
                let spans = by_device.entry(device).or_default();
                latest = Some((device, spans.len()));
                spans.push(span(sum));
            } else if let Some(work) = event.stats.consumer.filter(|_| plane.name_of(&event).starts_with("end: ")) {
                // Most work ends within its own event, and needs no more thought.
                let launch = latest.and_then(|(device, index)| by_device.get_mut(&device)?.get_mut(index));
                match launch.filter(|launch| launch.work == Some(work) && start <= launch.end) {
                    Some(launch) => launch.work = None,
                    None => ends.push((work, (start, thread))),
                }
            } else if let Some(&node) = node_of.get(&event.kind) {
                of_nodes.push(span(node));
            }
        })?;
    }

    let (ends, first_devices) = (ends.into_iter().collect(), tally.least_by_module(&first_devices));
    for (device, spans) in by_device {
        share(spans, &ends, |sum, picos, calls| {
            if first_devices[sum] == device {
                tally.sums[sum].picos += u128::from(picos);
                tally.sums[sum].calls += calls;
            }
        });
    }
    let mut sums = vec![(0, 0); nodes.len()];
    share(of_nodes, &FxHashMap::default(), |node, picos, calls| {
        sums[node] = (sums[node].0 + u128::from(picos), sums[node].1 + calls);
    });
    let mut ops = FxHashMap::default();
    for ((_, (node, op)), (picos, calls)) in nodes.into_iter().zip(sums).filter(|(_, (_, calls))| *calls > 0) {
        let known = ops.entry(node.to_owned()).or_insert_with(|| TensorFlowOp { op: op.into(), time: Time::default() });
        known.time.nanos = known.time.nanos.saturating_add(as_nanos(picos));
        known.time.calls += calls;
    }
    Ok(ops)
}

/// The launch of a GPU's kernel names an instruction too, but only the CPU's own work is named after it.
fn sum_of(event: &Event, plane: &Plane, tally: &mut Tally) -> Option<usize> {
    let instruction = event.stats.instruction.filter(|&instruction| instruction == plane.name_of(event))?;
    let module = tally.find(event.stats.module, event.stats.program_id);
    tally.sum_of(module, instruction, plane, event.kind)
}
