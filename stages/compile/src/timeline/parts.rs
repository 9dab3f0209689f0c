//! The nodes of lowering, and the kernels of code generation.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::log::Entry;

const LOADING: &str = "(loading the function)";
const PREPARING: &str = "(preparing the graph)";
const BUILDING: &str = "(building the HLO)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub micros: u64,
}

/// Microseconds by name.
#[derive(Default)]
pub struct Sums(FxHashMap<String, u64>);

#[derive(Default)]
pub struct Lowering {
    nodes: Sums,
    /// By the last word of their names, which is their op unless the user chose another.
    groups: Sums,
    /// By group, its first node and how many it has.
    members: FxHashMap<String, (String, usize)>,
    /// What the time goes to, once the log has told of a function.
    current: Option<String>,
    /// The time before that. A plugin never tells of one.
    loading: u64,
    /// For each graph that is being lowered, what was current when it began.
    outer: Vec<String>,
}

impl Sums {
    /// Tells whether the name is new.
    pub fn add(&mut self, name: &str, micros: u64) -> bool {
        match self.0.get_mut(name) {
            Some(sum) => *sum = sum.saturating_add(micros),
            None => return self.0.insert(name.into(), micros).is_none(),
        }
        false
    }

    /// `running` has time that is not added yet.
    pub fn slowest(&self, most: usize, running: Option<(&str, u64)>) -> Vec<Part> {
        let more = |name: &str| running.filter(|(running, _)| *running == name).map_or(0, |(_, micros)| micros);
        let each = self.0.iter().map(|(name, micros)| (Reverse(micros.saturating_add(more(name))), name));
        each.k_smallest(most).map(|(Reverse(micros), name)| Part { name: name.clone(), micros }).collect()
    }
}

impl Lowering {
    pub fn carry(&mut self, nodes: &[Part], groups: &[Part]) {
        for (sums, parts) in [(&mut self.nodes, nodes), (&mut self.groups, groups)] {
            sums.0.extend(parts.iter().map(|part| (part.name.clone(), part.micros)));
        }
    }

    pub fn add(&mut self, micros: u64) {
        match self.current.clone() {
            Some(current) => self.charge(&current, micros),
            None => self.loading += micros,
        }
    }

    fn charge(&mut self, node: &str, micros: u64) {
        self.groups.add(group_of(node), micros);
        if self.nodes.add(node, micros) {
            self.members.entry(group_of(node).into()).or_insert_with(|| (node.into(), 0)).1 += 1;
        }
    }

    /// A loop or a call gets the time of preparing and building its body, but not that of the body's nodes.
    pub fn log(&mut self, entry: &Entry) {
        let next = match entry {
            Entry::Function if self.outer.is_empty() => {
                let loading = std::mem::take(&mut self.loading);
                self.charge(LOADING, loading);
                PREPARING.into()
            }
            Entry::GraphStart => return self.outer.push(self.current.clone().unwrap_or(PREPARING.into())),
            Entry::Node(node) => node.clone(),
            Entry::GraphEnd => self.outer.pop().filter(|_| !self.outer.is_empty()).unwrap_or(BUILDING.into()),
            _ => return,
        };
        self.charge(&next, 0);
        self.current = Some(next);
    }

    pub fn leave(&mut self) {
        self.current = None;
        self.outer.clear();
    }

    /// `elapsed` is the time that is not added yet.
    pub fn slowest_nodes(&self, most: usize, elapsed: u64) -> Vec<Part> {
        self.nodes.slowest(most, self.current.as_deref().map(|current| (current, elapsed)))
    }

    /// Each is named like `Relu ×49`, or after its one node.
    pub fn slowest_groups(&self, most: usize, elapsed: u64) -> Vec<Part> {
        let groups = self.groups.slowest(most, self.current.as_deref().map(|current| (group_of(current), elapsed)));
        let named = groups.into_iter().map(|group| match self.members.get(&group.name) {
            Some((only, 1)) => Part { name: only.clone(), ..group },
            Some((_, count)) => Part { name: format!("{} ×{count}", group.name), ..group },
            None => group,
        });
        named.collect()
    }
}

/// TensorFlow numbers a name that is taken, as in `dense/MatMul_1`.
fn group_of(node: &str) -> &str {
    let last = node.rsplit('/').next().unwrap_or(node);
    last.rsplit_once('_').filter(|(_, number)| number.parse::<u64>().is_ok()).map_or(last, |(stem, _)| stem)
}
