//! The parts of wires that lie in some lines of a drawing, found without a look at the rest.

use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::{Drawing, Point, Wire};

/// The lines in one band of the index.
const BAND: usize = 64;

/// A wire, with those of its segments and ends that may be in sight.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    /// Its place among the drawing's wires.
    pub index: usize,
    pub wire: &'a Wire,
    pub segments: &'a [[Point; 2]],
    pub upper: &'a [(usize, Point, String)],
    pub lower: &'a [(usize, Point)],
}

/// By band, the wires that are in it.
pub fn bands(wires: &[Wire], height: i32) -> Vec<Vec<usize>> {
    let mut bands = vec![Vec::new(); band(height) + 1];
    for (index, wire) in wires.iter().enumerate() {
        let top = wire.upper[0].1.y;
        let bottom = wire.lower.last().map_or(top, |(_, end)| end.y);
        for wires in &mut bands[band(top)..=band(bottom)] {
            wires.push(index);
        }
    }
    bands
}

fn band(y: i32) -> usize {
    y.max(0) as usize / BAND
}

impl Drawing {
    pub fn stretches(&self, lines: RangeInclusive<i32>) -> impl Iterator<Item = Stretch<'_>> {
        let (top, bottom) = lines.into_inner();
        // Segments are in order only from one row's top to the next.
        let top_of = |row: usize| self.rows.get(row).map_or(i32::MAX, |row| self.boxes[row[0]].y);
        let (from, to) = (top_of(self.row_at(top)), top_of(self.row_at(bottom) + 1));
        let near = self.bands.iter().take(band(bottom) + 1).skip(band(top)).kmerge().dedup();
        near.map(move |&index| {
            let wire = &self.wires[index];
            let above = |y: i32| wire.segments.partition_point(|[_, end]| end.y <= y);
            Stretch {
                index,
                wire,
                // A channel's first segment is the lane that leads to it, which may pass these lines.
                segments: &wire.segments[above(from)..wire.segments.len().min(above(to) + 1)],
                upper: within(&wire.upper, top..=bottom, |end| end.1.y),
                lower: within(&wire.lower, top..=bottom, |end| end.1.y),
            }
        })
    }

    /// The wires that end at a block, in order.
    pub fn wires_at(&self, block: usize) -> Vec<usize> {
        let rect = self.boxes[block];
        let ends_there =
            |each: &Stretch| each.upper.iter().any(|end| end.0 == block) || each.lower.iter().any(|end| end.0 == block);
        self.stretches(rect.y..=rect.bottom()).filter(ends_there).map(|each| each.index).collect()
    }
}

fn within<T>(ends: &[T], lines: RangeInclusive<i32>, y: impl Fn(&T) -> i32) -> &[T] {
    let ends = &ends[ends.partition_point(|end| y(end) < *lines.start())..];
    &ends[..ends.partition_point(|end| y(end) <= *lines.end())]
}
