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
    sums: Sums,
    /// What the time goes to, once the log has told of a function.
    current: Option<String>,
    /// The time before that. A plugin never tells of one.
    loading: u64,
    /// For each graph that is being lowered, what was current when it began.
    outer: Vec<String>,
}

impl Sums {
    pub fn add(&mut self, name: &str, micros: u64) {
        let sum = self.0.entry(name.into()).or_default();
        *sum = sum.saturating_add(micros);
    }

    /// `running` has time that is not added yet.
    pub fn slowest(&self, most: usize, running: Option<(&str, u64)>) -> Vec<Part> {
        let more = |name: &str| running.filter(|(running, _)| *running == name).map_or(0, |(_, micros)| micros);
        let each = self.0.iter().map(|(name, micros)| (Reverse(micros.saturating_add(more(name))), name));
        each.k_smallest(most).map(|(Reverse(micros), name)| Part { name: name.clone(), micros }).collect()
    }
}

impl Lowering {
    pub fn carry(&mut self, earlier: &[Part]) {
        earlier.iter().for_each(|part| self.sums.add(&part.name, part.micros));
    }

    pub fn add(&mut self, micros: u64) {
        match &self.current {
            Some(current) => self.sums.add(current, micros),
            None => self.loading += micros,
        }
    }

    /// A loop or a call gets the time of preparing and building its body, but not that of the body's nodes.
    pub fn log(&mut self, entry: &Entry) {
        let next = match entry {
            Entry::Function if self.outer.is_empty() => {
                self.sums.add(LOADING, std::mem::take(&mut self.loading));
                PREPARING.into()
            }
            Entry::GraphStart => return self.outer.push(self.current.clone().unwrap_or_default()),
            Entry::Node(node) => node.clone(),
            Entry::GraphEnd => self.outer.pop().filter(|_| !self.outer.is_empty()).unwrap_or(BUILDING.into()),
            _ => return,
        };
        self.sums.add(&next, 0);
        self.current = Some(next);
    }

    pub fn leave(&mut self) {
        self.current = None;
        self.outer.clear();
    }

    /// `elapsed` is the time that is not added yet.
    pub fn slowest(&self, most: usize, elapsed: u64) -> Vec<Part> {
        self.sums.slowest(most, self.current.as_deref().map(|current| (current, elapsed)))
    }
}
