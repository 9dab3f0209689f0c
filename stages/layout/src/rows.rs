//! Puts each block in a row below those that it reads, and at a column.

use std::cmp::Reverse;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use crate::Folded;

const GAP: i32 = 3;

/// The blocks as an acyclic graph.
pub struct Order {
    /// Each block comes after those that it reads, but for the edges that close cycles.
    blocks: Vec<usize>,
    pub position: Vec<usize>,
    above: Vec<Vec<usize>>,
    below: Vec<Vec<usize>>,
}

impl Order {
    pub fn new(folded: &Folded) -> Self {
        let count = folded.blocks.len();
        let mut users = vec![Vec::new(); count];
        let mut is_read = vec![false; count];
        for edge in &folded.edges {
            users[edge.from].push(edge.to);
            is_read[edge.to] = true;
        }
        // Depth first from the sources, so that the edge which closes a cycle is the one that goes back.
        let mut blocks = Vec::with_capacity(count);
        let mut is_seen = vec![false; count];
        let starts = (0..count).sorted_by_key(|&block| is_read[block]).rev();
        let mut pending = starts.map(|block| (block, false)).collect_vec();
        while let Some((block, is_leaving)) = pending.pop() {
            if is_leaving {
                blocks.push(block);
            } else if !std::mem::replace(&mut is_seen[block], true) {
                pending.push((block, true));
                pending.extend(
                    users[block].iter().sorted().rev().filter(|&&user| !is_seen[user]).map(|&user| (user, false)),
                );
            }
        }
        blocks.reverse();
        let mut position = vec![0; count];
        for (index, &block) in blocks.iter().enumerate() {
            position[block] = index;
        }
        let mut above = vec![Vec::new(); count];
        let mut below = vec![Vec::new(); count];
        for edge in &folded.edges {
            let (upper, lower) =
                if position[edge.from] < position[edge.to] { (edge.from, edge.to) } else { (edge.to, edge.from) };
            above[lower].push(upper);
            below[upper].push(lower);
        }
        Self { blocks, position, above, below }
    }

    /// Each block as early as it can be, and then next to its users where that makes no edges longer.
    ///
    /// With `sinks_branches`, so is the end of a side branch that is shorter than the way to its users, such as the
    /// arithmetic on one layer's weights. The rest of the branch then follows it.
    pub fn layers(&self, sinks_branches: bool) -> Vec<usize> {
        let mut layers = vec![0; self.blocks.len()];
        for &block in &self.blocks {
            layers[block] = self.above[block].iter().map(|&upper| layers[upper] + 1).max().unwrap_or(0);
        }
        for &block in self.blocks.iter().rev() {
            let latest = self.below[block].iter().map(|&lower| layers[lower] - 1).min().unwrap_or(0);
            if self.above[block].len() <= self.below[block].len() || sinks_branches && latest > 2 * layers[block] {
                layers[block] = latest;
            }
        }
        layers
    }

    /// The rows, each from left to right, and each block's column. Parts that no edge joins are stacked, the largest first.
    ///
    /// A row that would be wider than `row_width` becomes several.
    pub fn place(&self, layers: &[usize], widths: &[i32], row_width: i32) -> (Vec<Vec<usize>>, Vec<i32>) {
        let count = self.blocks.len();
        let mut parts = UnionFind::new(count);
        let mut heights = vec![0; count];
        let mut sizes = vec![0; count];
        for &block in self.blocks.iter().rev() {
            for &lower in &self.below[block] {
                parts.union(block, lower);
            }
            heights[block] = self.below[block].iter().map(|&lower| heights[lower] + 1).max().unwrap_or(0);
        }
        let parts = parts.into_labeling();
        for &part in parts.iter() {
            sizes[part] += 1;
        }
        let layer = |&block: &usize| {
            (Reverse(sizes[parts[block]]), if sizes[parts[block]] > 1 { parts[block] } else { 0 }, layers[block])
        };

        let mut rows = Vec::new();
        let mut columns = vec![0; count];
        for (_, blocks) in &(0..count).sorted_by_key(layer).chunk_by(layer) {
            // Under the leftmost block that it reads, so that the longest path keeps to one straight spine.
            let wanted = |block: usize| self.above[block].iter().map(|&upper| columns[upper]).min();
            let blocks = blocks.map(|block| (wanted(block), block));
            let blocks = blocks
                .sorted_by_key(|&(column, block)| (column.is_none(), column, Reverse(heights[block])))
                .collect_vec();
            let mut row = Vec::new();
            let mut free = 0;
            // A block gives up its place under another where that lets the rest of the layer into its row.
            let mut rest = blocks.iter().map(|&(_, block)| widths[block] + GAP).sum::<i32>() - GAP;
            for (wanted, block) in blocks {
                if free + widths[block] > row_width && !row.is_empty() {
                    rows.push(std::mem::take(&mut row));
                    free = 0;
                }
                columns[block] = wanted.unwrap_or(0).min(row_width - rest).max(free);
                rest -= widths[block] + GAP;
                free = columns[block] + widths[block] + GAP;
                row.push(block);
            }
            rows.push(row);
        }
        (rows, columns)
    }
}
