//! Which wires are too many to draw. Such a wire is cut, and a line in the box at each end names the other end.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::fold::end_of;
use crate::lanes::SHORT;
use crate::nets::Net;
use crate::{Flavour, Folded};

/// No row has more wires beside it. More cannot be told apart, and would make the picture as wide as it is long.
pub const MOST_LANES: usize = 32;

/// A box has at most this many lines for each direction.
const LINES: usize = 3;

/// Two blocks that no wire joins, though an edge does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cut {
    pub upper: usize,
    pub lower: usize,
    pub flavour: Flavour,
}

/// A line of a box, such as `↑ from add.3`.
#[derive(Clone, Debug)]
pub struct Stub {
    /// The blocks at the other end.
    pub others: Vec<usize>,
    lead: String,
}

/// Takes from `nets` the edges that get no lane. A port that is left with no wire becomes a net with no lower end.
pub fn cut(nets: &mut Vec<Net>, row_of: &[usize], rows: usize) -> Vec<Cut> {
    let mut cuts = Vec::new();
    // In a crowd, a few long wires are of no more use than the rest, so all of them go.
    let crowded = crowded_rows(nets, row_of, rows);
    for index in 0..nets.len() {
        let passed = nets[index].passed(row_of);
        if passed.len() >= SHORT * nets[index].edges() && has_any(&crowded, passed) {
            shorten(nets, index, SHORT, row_of, &mut cuts);
        }
    }
    // A wire that many edges share takes its lane first.
    let mut lanes = vec![0; rows];
    let mut full = BTreeSet::new();
    for index in (0..nets.len()).sorted_by_cached_key(|&net| nets[net].passed(row_of).len() / nets[net].edges()) {
        let passed = nets[index].passed(row_of);
        if has_any(&full, passed.clone()) {
            shorten(nets, index, 1, row_of, &mut cuts);
            continue;
        }
        for row in passed {
            lanes[row] += 1;
            full.extend((lanes[row] == MOST_LANES).then_some(row));
        }
    }
    cuts.into_iter().unique().collect()
}

fn has_any(rows: &BTreeSet<usize>, among: Range<usize>) -> bool {
    rows.range(among).next().is_some()
}

fn crowded_rows(nets: &[Net], row_of: &[usize], rows: usize) -> BTreeSet<usize> {
    let mut changes = vec![0; rows + 1];
    for passed in nets.iter().map(|net| net.passed(row_of)) {
        changes[passed.start] += 1;
        changes[passed.end] -= 1;
    }
    let counts = changes.into_iter().scan(0isize, |count, change| {
        *count += change;
        Some(*count)
    });
    counts.positions(|count| count > MOST_LANES as isize).collect()
}

/// Cuts the edges of one net that go down by more than `reach` rows.
fn shorten(nets: &mut Vec<Net>, index: usize, reach: usize, row_of: &[usize], cuts: &mut Vec<Cut>) {
    let Net { flavour, ports, lower } = &mut nets[index];
    let flavour = *flavour;
    let is_far = |upper: usize, lower: usize| row_of[lower] - row_of[upper] > reach;
    if let [port] = &ports[..] {
        let far = lower.extract_if(.., |lower| is_far(port.block, *lower));
        return cuts.extend(far.map(|lower| Cut { upper: port.block, lower, flavour }));
    }
    let lower = lower[0];
    let mut far = ports.extract_if(.., |port| is_far(port.block, lower)).collect_vec();
    cuts.extend(far.iter().map(|port| Cut { upper: port.block, lower, flavour }));
    if ports.is_empty() {
        nets[index] = Net { flavour, ports: far.pop().into_iter().collect(), lower: Vec::new() };
    }
    nets.extend(far.into_iter().map(|port| Net { flavour, ports: vec![port], lower: Vec::new() }));
}

/// By block: first the lines that point up, and in each direction the nearest block first.
pub fn stubs(folded: &Folded, cuts: &[Cut], row_of: &[usize]) -> Vec<Vec<Stub>> {
    let ends = cuts.iter().flat_map(|cut| [(cut.lower, '↑', cut.upper, cut), (cut.upper, '↓', cut.lower, cut)]);
    let ends = ends.sorted_by_key(|&(block, arrow, other, _)| (block, arrow, row_of[block].abs_diff(row_of[other])));
    let mut stubs = vec![Vec::new(); folded.blocks.len()];
    for ((block, arrow), ends) in &ends.chunk_by(|&(block, arrow, ..)| (block, arrow)) {
        let ends = ends.map(|(.., other, cut)| (other, cut.flavour)).collect_vec();
        let (named, rest) = ends.split_at(if ends.len() > LINES { LINES - 1 } else { ends.len() });
        for &(other, Flavour { is_control, goes_back }) in named {
            let word = match (is_control, (arrow == '↑') != goes_back) {
                (false, true) => "from",
                (false, false) => "to",
                (true, true) => "after",
                (true, false) => "before",
            };
            let place = folded.blocks[block].order.iter().find(|(from, _)| word == "from" && *from == other);
            let place = place.map(|(_, index)| index.to_string()).unwrap_or_default();
            stubs[block].push(Stub { others: vec![other], lead: format!("{arrow}{place} {word} ") });
        }
        if !rest.is_empty() {
            let others = rest.iter().map(|(other, _)| *other).collect();
            stubs[block].push(Stub { others, lead: format!("{arrow} {} more", rest.len()) });
        }
    }
    stubs
}

impl Cut {
    /// The block that the edge comes from, and the one that it goes to.
    pub fn ends(self) -> (usize, usize) {
        if self.flavour.goes_back { (self.lower, self.upper) } else { (self.upper, self.lower) }
    }
}

impl Stub {
    /// With a name that is cut so that all fits in `room` columns, which are at least 12.
    pub fn text(&self, folded: &Folded, room: usize) -> String {
        match self.others[..] {
            [other] => self.lead.clone() + &end_of(&folded.blocks[other].name, room - self.lead.width()),
            _ => self.lead.clone(),
        }
    }
}
