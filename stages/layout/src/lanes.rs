//! Finds a free column for each wire that passes rows.

use std::ops::RangeInclusive;

/// A wire that passes more rows than this goes round the outside.
const SHORT: usize = 16;

pub struct Lanes {
    /// By row, the columns that blocks and short lanes take.
    taken: Vec<Vec<RangeInclusive<i32>>>,
    /// How far all that is placed reaches to the left, as a negated column, and to the right.
    reach: [Skyline; 2],
}

impl Lanes {
    pub fn new(taken: Vec<Vec<RangeInclusive<i32>>>) -> Self {
        let mut reach = [Skyline::new(taken.len()), Skyline::new(taken.len())];
        for (row, span) in taken.iter().enumerate().flat_map(|(row, spans)| spans.iter().map(move |span| (row, span))) {
            reach[0].raise(row..=row, -span.start());
            reach[1].raise(row..=row, *span.end());
        }
        Self { taken, reach }
    }

    /// A lane from below row `first` to above row `last`, near `ends`. The shorter lanes are to be asked for first.
    ///
    /// `port` is a column of the first row that is the wire's own.
    pub fn claim(&mut self, first: usize, last: usize, port: Option<i32>, ends: [i32; 2]) -> i32 {
        let rows = first..=last - 1;
        let outside = [-self.reach[0].highest(first..=last) - 2, self.reach[1].highest(rows.clone()) + 2];
        let is_short = last - first <= SHORT;
        let is_free = |&column: &i32| {
            let mut passed = self.taken[first + usize::from(Some(column) == port)..last].iter().flatten();
            passed.all(|span| !(span.start() - 1..=span.end() + 1).contains(&column))
        };
        let beside = self.taken[rows.clone()]
            .iter()
            .take_while(|_| is_short)
            .flatten()
            .flat_map(|span| [span.start() - 2, span.end() + 2]);
        let inside = port.into_iter().chain(ends).filter(|_| is_short).chain(beside).filter(is_free);
        let detour = |column: &i32| (ends.iter().map(|end| (column - end).abs()).sum::<i32>(), Some(*column) != port);
        let column = inside.chain(outside).min_by_key(detour).unwrap_or(outside[0]);
        if is_short {
            for spans in self.taken[rows.clone()].iter_mut() {
                spans.push(column..=column);
            }
        }
        self.reach[0].raise(rows.clone(), -column);
        self.reach[1].raise(rows, column);
        column
    }
}

/// A height for each row, as a segment tree.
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
