//! Leads each net from its ports, through channels and a lane, to the tops of its blocks.

use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;

use crate::channels::Channel;
use crate::lanes::Lanes;
use crate::nets::Net;
use crate::{Point, Rect, Wire};

/// No wire lands on this much of the right of a top border, which is kept for a word or a figure.
pub const TAG_WIDTH: i32 = 9;

pub struct Router<'a> {
    nets: &'a [Net],
    row_of: &'a [usize],
    /// By net.
    pub lanes: Vec<Option<i32>>,
    /// Each lies below the row of the same index.
    pub channels: Vec<Channel>,
}

impl<'a> Router<'a> {
    /// The boxes have their columns, but not yet their lines. `None` if it is cancelled.
    pub fn new(
        nets: &'a [Net],
        rows: &[Vec<usize>],
        row_of: &'a [usize],
        boxes: &[Rect],
        cancelled: &AtomicBool,
    ) -> Option<Self> {
        let channels = rows.iter().map(|_| Channel::default()).collect();
        let mut router = Self { nets, row_of, lanes: vec![None; nets.len()], channels };
        let taken = rows.iter().map(|row| row.iter().map(|&block| boxes[block].x..=boxes[block].right()).collect());
        router.choose_lanes(Lanes::new(taken.collect()), boxes, cancelled)?;
        router.fill_channels(boxes, cancelled)?;
        Some(router)
    }

    fn choose_lanes(&mut self, mut lanes: Lanes, boxes: &[Rect], cancelled: &AtomicBool) -> Option<()> {
        let spans =
            self.nets.iter().map(|net| net.rows(self.row_of)).enumerate().filter(|(_, (first, last))| last - first > 1);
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
            self.lanes[index] = Some(lanes.claim(first, last, [start, end]));
        }
        Some(())
    }

    fn fill_channels(&mut self, boxes: &[Rect], cancelled: &AtomicBool) -> Option<()> {
        let mut arriving = vec![Vec::new(); boxes.len()];
        for (index, net) in self.nets.iter().enumerate().filter(|(_, net)| !net.lower.is_empty()) {
            for port in &net.ports {
                let run = self.channels[self.row_of[port.block]].0.entry(index).or_default();
                run.tops.push((boxes[port.block].x + port.offset, Some(port.block)));
            }
            for &block in &net.lower {
                arriving[block].push(index);
            }
            let (Some(lane), (first, last)) = (self.lanes[index], net.rows(self.row_of)) else { continue };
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

    /// `tracks_at` has the first line of each channel's tracks.
    pub fn wires(&self, boxes: &[Rect], tracks_at: &[i32]) -> Vec<Wire> {
        let each = self.nets.iter().map(|net| {
            let upper = net.ports.iter().map(|port| {
                (
                    port.block,
                    Point { x: boxes[port.block].x + port.offset, y: boxes[port.block].bottom() },
                    port.label.clone(),
                )
            });
            let upper = upper.sorted_by_key(|(_, end, _)| end.y).collect();
            Wire { flavour: net.flavour, segments: Vec::new(), upper, lower: Vec::new() }
        });
        let mut wires = each.collect_vec();
        let mut lane_tops = vec![0; self.nets.len()];
        for (channel, top) in self.channels.iter().zip(tracks_at) {
            for (&net, run) in &channel.0 {
                let wire = &mut wires[net];
                let y = top + run.track.unwrap_or(-1);
                for &(x, block) in &run.tops {
                    wire.segments.push([
                        Point { x, y: block.map_or(lane_tops[net], |block| boxes[block].bottom()) },
                        Point { x, y },
                    ]);
                }
                let span = run.span();
                wire.segments.extend(run.track.map(|_| [Point { x: *span.start(), y }, Point { x: *span.end(), y }]));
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
