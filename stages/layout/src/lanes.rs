//! Finds a free column for each wire that passes rows.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::stubs::MOST_LANES;

/// A wire that passes more rows than this goes round the outside.
pub const SHORT: usize = 16;

pub struct Lanes {
    /// By row, the columns that blocks and short lanes take.
    taken: Vec<Vec<RangeInclusive<i32>>>,
    /// How far the blocks reach to the left, as a negated column, and to the right.
    blocks: [Skyline; 2],
    /// The same for blocks and lanes.
    reach: [Skyline; 2],
    /// By column, the first and the last channel of each lane in it.
    columns: FxHashMap<i32, BTreeMap<usize, usize>>,
}

impl Lanes {
    pub fn new(taken: Vec<Vec<RangeInclusive<i32>>>) -> Self {
        let mut blocks = [Skyline::new(taken.len()), Skyline::new(taken.len())];
        for (row, span) in taken.iter().enumerate().flat_map(|(row, spans)| spans.iter().map(move |span| (row, span))) {
            blocks[0].raise(row..=row, -span.start());
            blocks[1].raise(row..=row, *span.end());
        }
        Self { taken, reach: blocks.clone(), blocks, columns: FxHashMap::default() }
    }

    /// A lane from below row `first` to above row `last`, near `ends`. The shorter lanes are to be asked for first.
    ///
    /// The first end is a column of the first row that is the wire's own.
    pub fn claim(&mut self, first: usize, last: usize, ends: [i32; 2]) -> i32 {
        let (rows, port) = (first..=last - 1, ends[0]);
        let detour = |column: &i32| (ends.iter().map(|end| (column - end).abs()).sum::<i32>(), *column != port);
        let is_short = last - first <= SHORT;
        let is_free = |&column: &i32| {
            let mut passed = self.taken[first + usize::from(column == port)..last].iter().flatten();
            passed.all(|span| !(span.start() - 1..=span.end() + 1).contains(&column))
        };
        let inside = is_short.then(|| {
            let beside = self.taken[rows.clone()].iter().flatten().flat_map(|span| [span.start() - 2, span.end() + 2]);
            ends.into_iter().chain(beside).sorted_by_key(detour).dedup().find(is_free)
        });
        let outside = [-self.outside(0, first..=last, &rows), self.outside(1, rows.clone(), &rows)];
        let column = inside.flatten().into_iter().chain(outside).min_by_key(detour).unwrap_or(outside[0]);
        if is_short {
            for spans in &mut self.taken[rows.clone()] {
                spans.push(column..=column);
            }
        }
        self.columns.entry(column).or_default().insert(first, last - 1);
        self.reach[0].raise(rows.clone(), -column);
        self.reach[1].raise(rows, column);
        column
    }

    /// A column on one side of all that is in the rows `around`, negated on the left, for a lane below `rows`.
    fn outside(&self, side: usize, around: RangeInclusive<usize>, rows: &RangeInclusive<usize>) -> i32 {
        let (nearest, outermost) =
            (self.blocks[side].highest(around.clone()) + 2, self.reach[side].highest(around) + 2);
        if outermost - nearest <= 2 * MOST_LANES as i32 {
            return outermost;
        }
        // Lanes that each overlap the last would climb outward without end, so this one goes back to a gap.
        let is_empty = |column: i32| {
            let lanes = self.columns.get(&if side == 0 { -column } else { column });
            let above = lanes.and_then(|lanes| lanes.range(..=*rows.end()).next_back());
            above.is_none_or(|(_, last)| last < rows.start())
        };
        (nearest..outermost).step_by(2).find(|&at| [at, at - 1, at + 1].into_iter().all(is_empty)).unwrap_or(outermost)
    }
}

/// A height for each row, as a segment tree.
#[derive(Clone)]
struct Skyline {
    rows: usize,
    /// By segment: a height that all its rows have reached, and the greatest that any has.
    all: Vec<i32>,
    any: Vec<i32>,
}

impl Skyline {
    fn new(rows: usize) -> Self {
        let rows = rows.next_power_of_two();
        Self { rows, all: vec![i32::MIN; 2 * rows], any: vec![i32::MIN; 2 * rows] }
    }

    /// The segments that make up `rows`, and those that hold its two ends.
    fn segments(&self, rows: RangeInclusive<usize>) -> (Vec<usize>, impl Iterator<Item = usize> + use<>) {
        let mut low = self.rows + rows.start();
        let mut high = self.rows + rows.end() + 1;
        let mut parts = Vec::new();
        let holding = [low, high - 1]
            .into_iter()
            .flat_map(|leaf| std::iter::successors(Some(leaf), |&segment| (segment > 1).then_some(segment / 2)));
        while low < high {
            parts.extend((low % 2 == 1).then_some(low));
            parts.extend((high % 2 == 1).then_some(high - 1));
            low = low.div_ceil(2);
            high /= 2;
        }
        (parts, holding)
    }

    fn raise(&mut self, rows: RangeInclusive<usize>, height: i32) {
        let (parts, holding) = self.segments(rows);
        for &segment in parts.iter() {
            self.all[segment] = self.all[segment].max(height);
        }
        for segment in holding.chain(parts) {
            self.any[segment] = self.any[segment].max(height);
        }
    }

    fn highest(&self, rows: RangeInclusive<usize>) -> i32 {
        let (parts, holding) = self.segments(rows);
        holding
            .map(|segment| self.all[segment])
            .chain(parts.into_iter().map(|segment| self.any[segment]))
            .max()
            .unwrap_or(0)
    }
}
