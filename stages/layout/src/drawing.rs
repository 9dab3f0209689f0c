//! Boxes and wires, in cells of the screen.

use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;

use crate::channels::Channel;
use crate::lanes::Lanes;
use crate::nets::{Net, nets};
use crate::rows::Order;
use crate::{Flavour, Folded};

/// The width of rows when there is no window, and the least in any.
const ROW_WIDTH: i32 = 160;
const NARROWEST_ROW: i32 = 70;

/// A window keeps this much beside the rows, for the wires that pass them.
const MARGIN: i32 = 4;

/// No wire lands on this much of the right of a top border, which is kept for a word or a figure.
const TAG_WIDTH: i32 = 9;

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
        if cancelled.load(Ordering::Relaxed) {
            return None;
        }
        let mut boxes = sized(&folded, &nets);
        let widths = boxes.iter().map(|rect| rect.width).collect_vec();
        let window = folded.width.and_then(|width| u16::try_from(width).ok());
        let (rows, columns) =
            order.place(&widths, window.map_or(ROW_WIDTH, |width| i32::from(width) - MARGIN).max(NARROWEST_ROW));
        let mut row_of = vec![0; boxes.len()];
        for (row, &block) in
            rows.iter().enumerate().flat_map(|(row, blocks)| blocks.iter().map(move |block| (row, block)))
        {
            row_of[block] = row;
            boxes[block].x = columns[block];
        }
        let taken = rows
            .iter()
            .map(|row| row.iter().map(|&block| columns[block]..=columns[block] + widths[block] - 1).collect());
        let mut router = Router {
            nets: &nets,
            row_of,
            lanes: vec![None; nets.len()],
            channels: rows.iter().map(|_| Channel::default()).collect(),
        };
        router.choose_lanes(Lanes::new(taken.collect()), &boxes, cancelled)?;
        router.fill_channels(&boxes, cancelled)?;

        // The first line of each channel's tracks.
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
        let (left, right) = lanes
            .chain(columns.iter().zip(&widths).flat_map(|(x, width)| [*x, x + width - 1]))
            .minmax()
            .into_option()
            .unwrap_or((0, -1));
        let mut drawing = Self { folded, boxes, rows, wires, micros: 0, size: Point { x: right - left + 1, y } };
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

fn sized(folded: &Folded, nets: &[Net]) -> Vec<Rect> {
    /// A box grows for this many wires, and any more share a place.
    const MOST_LANDINGS: i32 = 13;
    let each = folded.blocks.iter().map(|block| Rect {
        width: block.text_width() as i32 + 4,
        height: block.notes.len() as i32 + 3,
        ..Rect::default()
    });
    let mut boxes = each.collect_vec();
    for port in nets.iter().flat_map(|net| &net.ports) {
        boxes[port.block].width = boxes[port.block].width.max(port.end() + 3);
    }
    let mut arriving = vec![0; boxes.len()];
    nets.iter().flat_map(|net| &net.lower).for_each(|&block| arriving[block] += 1);
    for (rect, wires) in boxes.iter_mut().zip(arriving) {
        rect.width = rect.width.max(2 * wires.clamp(2, MOST_LANDINGS) + 3 + TAG_WIDTH);
    }
    boxes
}

struct Router<'a> {
    nets: &'a [Net],
    row_of: Vec<usize>,
    /// By net.
    lanes: Vec<Option<i32>>,
    /// Each lies below the row of the same index.
    channels: Vec<Channel>,
}

impl Router<'_> {
    fn rows(&self, net: &Net) -> (usize, usize) {
        let first = net.ports.iter().map(|port| self.row_of[port.block]).min().unwrap_or(0);
        (first, net.lower.iter().map(|&block| self.row_of[block]).max().unwrap_or(0))
    }

    fn choose_lanes(&mut self, mut lanes: Lanes, boxes: &[Rect], cancelled: &AtomicBool) -> Option<()> {
        let spans =
            self.nets.iter().map(|net| self.rows(net)).enumerate().filter(|(_, (first, last))| last - first > 1);
        for (index, (first, last)) in spans.sorted_by_key(|(_, (first, last))| last - first) {
            if cancelled.load(Ordering::Relaxed) {
                return None;
            }
            let net = &self.nets[index];
            let start = net
                .ports
                .iter()
                .min_by_key(|port| self.row_of[port.block])
                .map(|port| boxes[port.block].x + port.offset)?;
            let end = net.lower.iter().max_by_key(|&&block| self.row_of[block]).map(|&block| boxes[block].x + 2)?;
            self.lanes[index] = Some(lanes.claim(first, last, Some(start), [start, end]));
        }
        Some(())
    }

    fn fill_channels(&mut self, boxes: &[Rect], cancelled: &AtomicBool) -> Option<()> {
        let mut arriving = vec![Vec::new(); boxes.len()];
        for (index, net) in self.nets.iter().enumerate() {
            for port in &net.ports {
                let run = self.channels[self.row_of[port.block]].0.entry(index).or_default();
                run.tops.push((boxes[port.block].x + port.offset, Some(port.block)));
            }
            for &block in &net.lower {
                arriving[block].push(index);
            }
            let (Some(lane), (first, last)) = (self.lanes[index], self.rows(net)) else { continue };
            let touched = net
                .ports
                .iter()
                .map(|port| self.row_of[port.block])
                .chain(net.lower.iter().map(|&block| self.row_of[block] - 1));
            for channel in touched.unique() {
                let run = self.channels[channel].0.entry(index).or_default();
                run.tops.splice(..0, (channel > first).then_some((lane, None)));
                run.bottoms.extend((channel + 1 < last).then_some((lane, None)));
            }
        }
        for (block, nets) in arriving.iter().enumerate().filter(|(_, nets)| !nets.is_empty()) {
            if cancelled.load(Ordering::Relaxed) {
                return None;
            }
            let border = boxes[block].x + 1..=boxes[block].right() - 1 - TAG_WIDTH;
            self.channels[self.row_of[block] - 1].land(block, border, nets);
        }
        Some(())
    }

    fn wires(&self, boxes: &[Rect], tracks_at: &[i32]) -> Vec<Wire> {
        let each = self.nets.iter().map(|net| {
            let upper = net.ports.iter().map(|port| {
                (
                    port.block,
                    Point { x: boxes[port.block].x + port.offset, y: boxes[port.block].bottom() },
                    port.label.clone(),
                )
            });
            Wire { flavour: net.flavour, segments: Vec::new(), upper: upper.collect(), lower: Vec::new() }
        });
        let mut wires = each.collect_vec();
        let mut lane_tops = vec![0; self.nets.len()];
        for (channel, top) in self.channels.iter().zip(tracks_at) {
            for (&net, run) in &channel.0 {
                let wire = &mut wires[net];
                let y = top + run.track.unwrap_or(-1);
                let span = run.span();
                wire.segments.extend(run.track.map(|_| [Point { x: *span.start(), y }, Point { x: *span.end(), y }]));
                for &(x, block) in &run.tops {
                    wire.segments.push([
                        Point { x, y: block.map_or(lane_tops[net], |block| boxes[block].bottom()) },
                        Point { x, y },
                    ]);
                }
                for (x, block) in run.bottoms.iter().filter_map(|&(x, block)| Some((x, block?))) {
                    wire.segments.push([Point { x, y }, Point { x, y: boxes[block].y }]);
                    wire.lower.push((block, Point { x, y: boxes[block].y }));
                }
                lane_tops[net] = y;
            }
        }
        wires
    }
}
