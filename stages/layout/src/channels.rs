//! The space between two rows, where wires run sideways.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::Itertools;

/// What one net does in one channel.
#[derive(Default)]
pub struct Run {
    /// The columns at which it comes in from above, each with its block unless it is the net's lane.
    pub tops: Vec<(i32, Option<usize>)>,
    /// The same for where it goes out below.
    pub bottoms: Vec<(i32, Option<usize>)>,
    /// Counted from the top. A straight run needs none.
    pub track: Option<i32>,
}

/// By net.
#[derive(Default)]
pub struct Channel(pub BTreeMap<usize, Run>);

impl Run {
    pub fn span(&self) -> RangeInclusive<i32> {
        let (left, right) =
            self.tops.iter().chain(&self.bottoms).map(|(column, _)| *column).minmax().into_option().unwrap_or_default();
        left..=right
    }
}

impl Channel {
    /// Gives each net a column of `border`, the top of `block`: its own if that is there, and never one where another comes down.
    pub fn land(&mut self, block: usize, border: RangeInclusive<i32>, nets: &[usize]) {
        let tops = self
            .0
            .values()
            .flat_map(|run| &run.tops)
            .map(|(column, _)| *column)
            .filter(|column| border.contains(column))
            .collect_vec();
        let from =
            |net: usize| self.0.get(&net).and_then(|run| run.tops.first()).map(|(column, _)| *column).unwrap_or(0);
        let nets = nets
            .iter()
            .map(|&net| (from(net), net))
            .sorted_by_key(|(column, _)| (!border.contains(column), *column))
            .collect_vec();
        let mut used: Vec<i32> = Vec::new();
        for (from, net) in nets {
            let is_free = |column: &i32| !tops.contains(column) && used.iter().all(|other| (other - column).abs() > 1);
            // From far away, a wire lands near the left, where the block's own wire leaves.
            let spare = || border.clone().skip(1).find(is_free).or(used.last().copied());
            let fallback = || border.clone().find(|column| !tops.contains(column));
            let Some(column) = Some(from).filter(|from| border.contains(from)).or_else(spare).or_else(fallback) else {
                continue;
            };
            used.push(column);
            self.0.entry(net).or_default().bottoms.push((column, Some(block)));
        }
    }

    /// Gives tracks to the runs, so that those which overlap differ, and tells how many there are.
    pub fn assign_tracks(&mut self) -> i32 {
        // Of runs that go the same way, the one that starts further along lies above, so that they do not cross.
        let order = |run: &&mut Run| {
            let top = run.tops.first().map_or(0, |top| top.0);
            let bottom = run.bottoms.first().map_or(0, |bottom| bottom.0);
            if bottom > top { (true, -top) } else { (false, top) }
        };
        let mut placed: Vec<(RangeInclusive<i32>, i32)> = Vec::new();
        for run in self.0.values_mut().filter(|run| run.span().count() > 1).sorted_by_key(order) {
            let span = run.span();
            let overlapping =
                placed.iter().filter(|(other, _)| *other.start() <= span.end() + 1 && *span.start() <= other.end() + 1);
            let track = overlapping.map(|(_, track)| track + 1).max().unwrap_or(0);
            run.track = Some(track);
            placed.push((span, track));
        }
        placed.iter().map(|(_, track)| track + 1).max().unwrap_or(0)
    }
}
