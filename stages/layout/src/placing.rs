//! Gives each box its width, its row and its column, so that few wires have to be cut.

use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::nets::Net;
use crate::router::TAG_WIDTH;
use crate::rows::Order;
use crate::stubs::{Cut, cut, stubs};
use crate::{Folded, Rect};

/// The width of rows when there is no window, and the least in any.
const ROW_WIDTH: i32 = 160;
const NARROWEST_ROW: i32 = 70;

/// A window keeps this much beside the rows, for the wires that pass them.
const MARGIN: i32 = 4;

pub struct Placed {
    pub boxes: Vec<Rect>,
    pub rows: Vec<Vec<usize>>,
    pub row_of: Vec<usize>,
    /// Those that there is room for.
    pub nets: Vec<Net>,
    pub cuts: Vec<Cut>,
}

impl Placed {
    /// `None` if it is cancelled.
    pub fn best(folded: &Folded, order: &Order, nets: &[Net], cancelled: &AtomicBool) -> Option<Self> {
        let place = |layers: &[usize], boxes| {
            (!cancelled.load(Ordering::Relaxed)).then(|| Self::new(folded, order, layers, nets, boxes))
        };
        let mut layers = order.layers(false);
        let mut best = place(&layers, sized(folded, nets))?;
        if let Some(sunk) = (!best.cuts.is_empty()).then(|| order.layers(true)).filter(|sunk| *sunk != layers) {
            let other = place(&sunk, best.boxes.clone())?;
            if other.cuts.len() < best.cuts.len() {
                (best, layers) = (other, sunk);
            }
        }
        if best.cuts.is_empty() {
            return Some(best);
        }
        // The boxes grow for their stubs, which can move them to other rows.
        for (rect, stubs) in best.boxes.iter_mut().zip(stubs(folded, &best.cuts, &best.row_of)) {
            let widths = stubs.iter().map(|stub| stub.text(folded, folded.heading_width()).width() as i32 + 4);
            rect.width = widths.fold(rect.width, i32::max);
        }
        place(&layers, best.boxes)
    }

    fn new(folded: &Folded, order: &Order, layers: &[usize], nets: &[Net], mut boxes: Vec<Rect>) -> Self {
        let window = folded.width.and_then(|width| u16::try_from(width).ok());
        let row_width = window.map_or(ROW_WIDTH, |width| i32::from(width) - MARGIN).max(NARROWEST_ROW);
        let (rows, columns) = order.place(layers, &boxes.iter().map(|rect| rect.width).collect_vec(), row_width);
        let mut row_of = vec![0; boxes.len()];
        for (row, blocks) in rows.iter().enumerate() {
            for &block in blocks {
                row_of[block] = row;
                boxes[block].x = columns[block];
            }
        }
        let mut nets = nets.to_vec();
        let cuts = cut(&mut nets, &row_of, rows.len());
        Self { boxes, rows, row_of, nets, cuts }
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
