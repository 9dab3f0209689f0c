//! Where the lines of a source file are after an edit.

use std::ops::Range;
use std::time::{Duration, Instant};

use itertools::Itertools;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, get_diff_ratio};

/// Past this, the rest of a large rewrite is matched roughly.
const PATIENCE: Duration = Duration::from_secs(2);

/// The share of its words that a line must keep to count as edited, and not as replaced.
const LIKENESS: f32 = 0.6;

/// An edited line is looked for among this many.
const REACH: usize = 16;

/// By line of the old text, its line in the new, if it still has one. Both count from 0, and indentation plays no part.
pub fn moved_lines(old: &str, new: &str) -> Vec<Option<usize>> {
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect_vec());
    let deadline = Instant::now() + PATIENCE;
    let mut moved = vec![None; old.len()];
    let mut changes: Vec<[Range<usize>; 2]> = Vec::new();
    for op in capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(deadline)) {
        match op.as_tag_tuple() {
            (DiffTag::Equal, before, after) => before.zip(after).for_each(|(from, to)| moved[from] = Some(to)),
            (_, before, after) => changes.push([before, after]),
        }
    }

    // A line that was cut and pasted.
    let mut is_taken = vec![false; new.len()];
    let added = changes.iter().flat_map(|[_, after]| after.clone()).into_group_map_by(|&line| new[line]);
    for (text, from) in changes.iter().flat_map(|[before, _]| before.clone()).into_group_map_by(|&line| old[line]) {
        if let (&[from], Some(&[to])) = (&from[..], added.get(text).map(Vec::as_slice)) {
            (moved[from], is_taken[to]) = (Some(to), true);
        }
    }

    for [before, mut after] in changes {
        for from in before.take_while(|_| Instant::now() < deadline) {
            let free = after.clone().take(REACH).filter(|&to| moved[from].is_none() && !is_taken[to]);
            let scored = free.map(|to| (likeness(old[from], new[to], deadline), to));
            if let Some((_, to)) = scored.filter(|(score, _)| *score >= LIKENESS).min_by(|a, b| b.0.total_cmp(&a.0)) {
                (moved[from], after.start) = (Some(to), to + 1);
            }
        }
    }
    moved
}

fn likeness(old: &str, new: &str, deadline: Instant) -> f32 {
    let [old, new] = [old, new].map(|line| {
        line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect_vec()
    });
    get_diff_ratio(&capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)), old.len(), new.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_followed_through_shifts_edits_and_moves() {
        let old = "a = f(x)\nb = g(a)\nc = scan(block, b, w)\nprint(done)\nd = h(c)\ne = k(d)";
        let new = "# new\n  b = g(a)\n# why\nc = scan(checkpoint(block), b, w)\nz = 1\nd = h(c)\ne = k(d)\na = f(x)";
        assert_eq!(moved_lines(old, new), [Some(7), Some(1), Some(3), None, Some(5), Some(6)]);
    }
}
