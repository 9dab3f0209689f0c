//! Edges that share a wire: those that carry one tensor, or many that go into one block.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::Folded;
use crate::fold::start_of;

/// A block with more results than this has one port for them all.
const MAX_PORTS: usize = 3;

/// From this many on, the wires that go only into one block are joined.
const BUS_FROM: usize = 5;

const LABEL_WIDTH: usize = 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Flavour {
    pub is_control: bool,
    /// It closes a cycle, and so points up.
    pub goes_back: bool,
}

/// Where a wire leaves the bottom of a block.
#[derive(Clone, Debug)]
pub struct Port {
    pub block: usize,
    /// From the block's left edge.
    pub offset: i32,
    pub label: String,
}

/// It has one port, or one block at its lower ends.
#[derive(Clone)]
pub struct Net {
    pub flavour: Flavour,
    pub ports: Vec<Port>,
    pub lower: Vec<usize>,
}

pub fn nets(folded: &Folded, position: &[usize]) -> Vec<Net> {
    let by_upper = folded.edges.iter().map(|edge| {
        let goes_back = position[edge.from] > position[edge.to];
        let (upper, lower) = if goes_back { (edge.to, edge.from) } else { (edge.from, edge.to) };
        ((upper, Flavour { is_control: edge.tensor.is_none(), goes_back }), (edge.tensor.as_ref(), lower))
    });
    let mut nets: Vec<Net> = Vec::new();
    for ((block, flavour), edges) in by_upper.into_group_map().into_iter().sorted_by_key(|(key, _)| *key) {
        let mut tensors = edges.into_iter().into_group_map().into_iter().sorted().collect_vec();
        let merged =
            tensors.len() > MAX_PORTS || tensors.len() > 1 && tensors.iter().map(|(_, lower)| lower).all_equal();
        let label = |tensor: Option<&(usize, usize, String)>| tensor.map_or("", |(.., label)| label).to_owned();
        let labels = match merged {
            true => vec![format!("{} and {} more", label(tensors[0].0), tensors.len() - 1)],
            false => tensors.iter().map(|(tensor, _)| label(*tensor)).collect(),
        };
        if merged {
            tensors = vec![(None, tensors.into_iter().flat_map(|(_, lower)| lower).unique().collect())];
        }
        for ((_, lower), label) in tensors.into_iter().zip(labels) {
            let last = nets.last().map(|net| &net.ports[0]).filter(|port| port.block == block);
            let port =
                Port { block, offset: last.map_or(2, |port| port.end() + 2), label: start_of(&label, LABEL_WIDTH) };
            nets.push(Net { flavour, ports: vec![port], lower });
        }
    }
    let (single, mut nets): (Vec<Net>, Vec<Net>) = nets.into_iter().partition(|net| net.lower.len() == 1);
    let into: BTreeMap<_, _> =
        single.into_iter().into_group_map_by(|net| (net.lower[0], net.flavour)).into_iter().collect();
    for ((lower, flavour), group) in into {
        match group.len() {
            ..BUS_FROM => nets.extend(group),
            _ => nets.push(Net {
                flavour,
                ports: group.into_iter().flat_map(|net| net.ports).collect(),
                lower: vec![lower],
            }),
        }
    }
    nets
}

impl Net {
    /// The rows of its highest and its lowest end.
    pub fn rows(&self, row_of: &[usize]) -> (usize, usize) {
        let first = self.ports.iter().map(|port| row_of[port.block]).min().unwrap_or(0);
        (first, self.lower.iter().map(|&block| row_of[block]).max().unwrap_or(first + 1))
    }

    /// The rows between those two, where it needs a lane.
    pub fn passed(&self, row_of: &[usize]) -> Range<usize> {
        let (first, last) = self.rows(row_of);
        first + 1..last
    }

    pub fn edges(&self) -> usize {
        self.ports.len().max(self.lower.len())
    }
}

impl Port {
    /// The offset of its label's last column.
    pub fn end(&self) -> i32 {
        self.offset + if self.label.is_empty() { 0 } else { 1 + self.label.width() as i32 }
    }
}
