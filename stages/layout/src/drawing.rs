//! Boxes and wires, in cells of the screen.

use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;

use crate::nets::nets;
use crate::placing::Placed;
use crate::router::Router;
use crate::rows::Order;
use crate::sight::bands;
use crate::stubs::{Cut, Stub, stubs};
use crate::{Flavour, Folded};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

/// Its parts are listed from the top down. Where all edges of a port are cut, that port is a wire's only part.
#[derive(Clone, Debug)]
pub struct Wire {
    pub flavour: Flavour,
    /// Each goes down or to the right.
    pub segments: Vec<[Point; 2]>,
    /// Its ends on the bottom borders of blocks, each with the label that follows it there.
    pub upper: Vec<(usize, Point, String)>,
    /// Its ends on the top borders of blocks.
    pub lower: Vec<(usize, Point)>,
}

#[derive(Clone, Debug, Default)]
pub struct Drawing {
    pub folded: Folded,
    /// By block, borders included.
    pub boxes: Vec<Rect>,
    /// The blocks from top to bottom, each row from left to right.
    pub rows: Vec<Vec<usize>>,
    pub wires: Vec<Wire>,
    /// The edges that have no wire.
    pub cuts: Vec<Cut>,
    /// By block, the lines that stand for its cut edges, below its notes.
    pub stubs: Vec<Vec<Stub>>,
    pub(crate) bands: Vec<Vec<usize>>,
    pub size: Point,
    /// For the caller to note how long folding and layout took.
    pub micros: u64,
}

impl Rect {
    pub fn right(self) -> i32 {
        self.x + self.width - 1
    }

    pub fn bottom(self) -> i32 {
        self.y + self.height - 1
    }

    pub fn contains(self, point: Point) -> bool {
        (self.x..=self.right()).contains(&point.x) && (self.y..=self.bottom()).contains(&point.y)
    }
}

impl Drawing {
    /// `None` if it is cancelled.
    pub fn new(folded: Folded, cancelled: &AtomicBool) -> Option<Self> {
        let order = Order::new(&folded);
        let nets = nets(&folded, &order.position);
        let Placed { mut boxes, rows, row_of, nets, cuts } = Placed::best(&folded, &order, &nets, cancelled)?;
        let stubs = stubs(&folded, &cuts, &row_of);
        for (rect, stubs) in boxes.iter_mut().zip(&stubs) {
            rect.height += stubs.len() as i32;
        }
        let mut router = Router::new(&nets, &rows, &row_of, &boxes, cancelled)?;

        let mut y = 0;
        let mut tracks_at = Vec::new();
        for (row, channel) in rows.iter().zip(&mut router.channels) {
            if cancelled.load(Ordering::Relaxed) {
                return None;
            }
            for &block in row.iter() {
                boxes[block].y = y;
            }
            tracks_at.push(y + row.iter().map(|&block| boxes[block].height).max().unwrap_or(0));
            y = tracks_at[tracks_at.len() - 1] + channel.assign_tracks();
        }
        let wires = router.wires(&boxes, &tracks_at);
        let lanes = router.lanes.iter().flatten().copied();
        let (left, right) =
            lanes.chain(boxes.iter().flat_map(|rect| [rect.x, rect.right()])).minmax().into_option().unwrap_or((0, -1));
        let (size, bands) = (Point { x: right - left + 1, y }, bands(&wires, y));
        let mut drawing = Self { folded, boxes, rows, wires, cuts, stubs, bands, size, micros: 0 };
        drawing.shift(-left);
        Some(drawing)
    }

    fn shift(&mut self, columns: i32) {
        for rect in &mut self.boxes {
            rect.x += columns;
        }
        for wire in &mut self.wires {
            let ends = wire.upper.iter_mut().map(|(_, end, _)| end).chain(wire.lower.iter_mut().map(|(_, end)| end));
            for point in ends.chain(wire.segments.iter_mut().flatten()) {
                point.x += columns;
            }
        }
    }

    /// The stubs of a block, each with its text.
    pub fn stub_lines(&self, block: usize) -> impl Iterator<Item = (&Stub, String)> {
        self.stubs[block].iter().map(move |stub| (stub, stub.text(&self.folded, self.boxes[block].width as usize - 4)))
    }

    /// The blocks that read `block`, or those that it reads, the nearest first.
    pub fn neighbours(&self, block: usize, readers: bool) -> Vec<usize> {
        let pairs = self
            .folded
            .edges
            .iter()
            .map(|edge| if readers { (edge.from, edge.to, edge) } else { (edge.to, edge.from, edge) });
        let distance = |other: usize| {
            ((self.boxes[other].y - self.boxes[block].y).abs(), (self.boxes[other].x - self.boxes[block].x).abs())
        };
        let goes_back = |edge: &crate::Edge| self.boxes[edge.from].y > self.boxes[edge.to].y;
        let joined = pairs
            .filter(|(end, ..)| *end == block)
            .sorted_by_key(|(_, other, edge)| (goes_back(edge), edge.tensor.is_none(), distance(*other)));
        joined.map(|(_, other, _)| other).unique().collect()
    }

    /// The index of the last row that starts at or above line `y`.
    pub fn row_at(&self, y: i32) -> usize {
        self.rows.partition_point(|row| self.boxes[row[0]].y <= y).saturating_sub(1)
    }

    pub fn nearest(&self, row: usize, x: i32) -> Option<usize> {
        self.rows.get(row)?.iter().copied().min_by_key(|&block| (self.boxes[block].x - x).abs())
    }
}
