//! XLA's buffer assignment and live ranges, from their dumped text.

mod makers;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::scan::numbers;

/// XLA numbers memory spaces, and this one is the host's.
const HOST_SPACE: u64 = 5;

/// What a program takes of its device. Of the host's memory, it has only the total.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The bytes of `parameters`, `results`, `constants`, `temporaries` and `thread-local`.
    pub allocated: BTreeMap<&'static str, u64>,
    /// The bytes that are offloaded to the host.
    pub host_bytes: u64,
    /// The instructions' names, in the order in which they run.
    pub schedule: Vec<String>,
    pub buffers: Vec<Buffer>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Buffer {
    pub instruction: String,
    pub shape: String,
    pub bytes: u64,
    pub kind: &'static str,
    /// Steps of the schedule.
    pub live: Option<RangeInclusive<usize>>,
    /// The number of the argument whose memory it is in.
    #[serde(skip)]
    pub argument: Option<usize>,
    /// Where it is in its instruction's tuple.
    #[serde(skip)]
    index: Vec<usize>,
    /// Its allocation, and its offset there. Values that alias have the same.
    #[serde(skip)]
    place: (usize, u64),
}

fn number_after(text: &str, mark: &str) -> Option<u64> {
    text.split_once(mark)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl Memory {
    /// Lines that are not understood are passed over.
    pub fn parse(text: &str) -> Self {
        let mut memory = Self::default();
        let mut allocation = 0;
        let mut kind = "";
        let mut argument = None;
        let mut section = "";
        let mut by_value: FxHashMap<String, usize> = FxHashMap::default();
        let mut is_on_host = false;
        let mut lines = text.lines().map(str::trim).peekable();
        while let Some(line) = lines.next() {
            if line.ends_with(':') && !line.starts_with("allocation ") {
                section = line;
            } else if let Some(bytes) = line.strip_prefix("allocation ").and_then(|rest| number_after(rest, "size ")) {
                let kinds = [
                    (", parameter ", "parameters"),
                    ("live-out", "results"),
                    (", constant", "constants"),
                    ("thread-local", "thread-local"),
                ];
                allocation += 1;
                argument = number_after(line, ", parameter ").and_then(|number| number.try_into().ok());
                kind = kinds.iter().find(|(mark, _)| line.contains(mark)).map_or("temporaries", |(_, kind)| kind);
                // A value's layout tells the space too, where the allocation does not.
                let first_value = lines.peek().filter(|next| next.starts_with("value: <"));
                let array =
                    first_value.and_then(|value| value.split_once("): ")).filter(|(_, shape)| !shape.starts_with('('));
                let space = number_after(line, ", color ").or_else(|| number_after(array?.1, "S("));
                is_on_host = space == Some(HOST_SPACE);
                let total = if is_on_host { &mut memory.host_bytes } else { memory.allocated.entry(kind).or_default() };
                *total = total.saturating_add(bytes);
            } else if let Some((value, buffer)) =
                line.strip_prefix("value: <").filter(|_| !is_on_host).and_then(|rest| value(rest, allocation, kind))
            {
                by_value.insert(value, memory.buffers.len());
                memory.buffers.push(Buffer { argument, ..buffer });
            } else if let Some((left, right)) = line.split_once(':') {
                let range =
                    right.split_once('-').and_then(|(start, end)| Some(start.parse().ok()?..=end.parse().ok()?));
                match (section, by_value.get(left)) {
                    ("InstructionSequence:", _) => memory.schedule.push(right.into()),
                    ("BufferLiveRange:", Some(&index)) if range.is_some() => memory.buffers[index].live = range,
                    _ => {}
                }
            }
        }
        memory
    }

    pub fn total(&self) -> u64 {
        self.allocated.values().copied().fold(0, u64::saturating_add)
    }

    /// By step, the bytes that hold a value. Values that share a place count once.
    pub fn live_bytes(&self) -> Vec<u64> {
        let mut events = vec![Vec::new(); self.schedule.len()];
        for (buffer, live) in self
            .buffers
            .iter()
            .filter_map(|buffer| Some((buffer, buffer.live.as_ref().filter(|live| !live.is_empty())?)))
        {
            if let Some(events) = events.get_mut(*live.start()) {
                events.push((buffer, true));
            }
            if let Some(events) = events.get_mut(live.end().saturating_add(1)) {
                events.push((buffer, false));
            }
        }
        let mut places: FxHashMap<_, Vec<u64>> = FxHashMap::default();
        let mut live = 0u128;
        let each = events.into_iter().map(|events| {
            for (buffer, begins) in events {
                let sizes = places.entry(buffer.place).or_default();
                live -= u128::from(sizes.iter().copied().max().unwrap_or(0));
                match sizes.iter().position(|&size| size == buffer.bytes) {
                    Some(index) if !begins => {
                        sizes.swap_remove(index);
                    }
                    _ if begins => sizes.push(buffer.bytes),
                    _ => {}
                }
                live += u128::from(sizes.iter().copied().max().unwrap_or(0));
            }
            live.try_into().unwrap_or(u64::MAX)
        });
        each.collect()
    }

    /// The first step at which the most bytes hold a value.
    pub fn peak_step(&self) -> Option<usize> {
        self.live_bytes().into_iter().enumerate().min_by_key(|&(_, bytes)| Reverse(bytes)).map(|(step, _)| step)
    }

    /// The largest first, with one for each place. With no step, all.
    pub fn alive_at(&self, step: Option<usize>) -> Vec<&Buffer> {
        let is_alive =
            |buffer: &&Buffer| step.is_none_or(|step| buffer.live.as_ref().is_some_and(|live| live.contains(&step)));
        let mut alive: Vec<&Buffer> = self.buffers.iter().filter(is_alive).collect();
        alive.sort_by_key(|buffer| Reverse(buffer.bytes));
        itertools::Itertools::unique_by(alive.into_iter(), |buffer| buffer.place).collect()
    }
}

/// From `12 tuple.3{1} (phi) @0> (size=24,offset=128): f32[6]`, the name that live ranges use, and the buffer.
fn value(text: &str, allocation: usize, kind: &'static str) -> Option<(String, Buffer)> {
    let name = text.split(' ').nth(1)?;
    let (instruction, index) = name.split_once('{').unwrap_or((name, "}"));
    let bytes = number_after(text, "size=")?;
    let offset = number_after(text, "offset=")?;
    let shape = text.split_once("): ")?.1;
    let buffer = Buffer {
        instruction: instruction.into(),
        shape: shape.into(),
        bytes,
        kind,
        live: None,
        argument: None,
        index: numbers(&format!("{{{index}")),
        place: (allocation, offset),
    };
    Some((format!("{instruction}{{{index}"), buffer))
}
