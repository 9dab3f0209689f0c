//! Hashes that depend on structure alone.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;

use crate::module::post_order;
use crate::{Computation, Instruction, Module};

pub struct Canon {
    /// By instruction: of its opcode, shape, literal and settings.
    pub own: Vec<u64>,
    /// By instruction: of that, and of all that it reads and calls.
    pub deep: Vec<u64>,
    pub computations: Vec<u64>,
    pub module: u64,
}

pub fn hash(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// Less the comments that number a long tuple's elements, and the spaces that are in no string.
fn plain(text: &str) -> String {
    if text.contains('"') {
        return text.into();
    }
    let parts = text
        .split("/*")
        .enumerate()
        .map(|(index, part)| if index == 0 { part } else { part.split_once("*/").map_or(part, |(_, rest)| rest) });
    parts.flat_map(str::split_ascii_whitespace).collect()
}

fn own(instruction: Instruction) -> u64 {
    let literal = if instruction.operands().len() == 0 { plain(instruction.arguments()) } else { String::new() };
    let settings = instruction.settings().map(|(key, value)| (key, plain(value))).sorted().collect_vec();
    let reads = instruction.tuple_reads().take(instruction.operands().len()).collect_vec();
    hash((instruction.opcode(), plain(instruction.shape()), literal, settings, reads))
}

impl Canon {
    pub fn of(module: &Module) -> Self {
        let own = module.instructions().map(own).collect_vec();
        let mut canon = Self { deep: own.clone(), own, computations: vec![0; module.computations().len()], module: 0 };
        for computation in module.bottom_up() {
            canon.computations[computation.index] =
                canon.computation(computation, module.is_scheduled() && computation.fusion().is_none());
        }
        let header = header(module).map(|(key, value)| (key, plain(&value).to_string())).sorted().collect_vec();
        let entry = module.entry().map(|entry| canon.computations[entry.index]);
        canon.module = hash((header, entry, canon.computations.iter().sorted().collect_vec()));
        canon
    }

    fn with_callees(&self, instruction: Instruction) -> u64 {
        let callees = instruction
            .callees()
            .map(|(key, callee)| (key, self.computations[callee.index]))
            .sorted_by_key(|(key, _)| *key);
        hash((self.own[instruction.index], callees.collect_vec()))
    }

    /// Numbers the instructions as a walk from the root meets them, which tells a shared operand from two equal ones.
    fn computation(&mut self, computation: Computation, is_ordered: bool) -> u64 {
        let all = computation.instructions().collect_vec();
        let operands = |position: usize| all[position].operands().map(Instruction::position).collect_vec();
        let root = computation.root().map(Instruction::position);
        let mut numbers: Vec<Option<usize>> = vec![None; all.len()];
        for (number, position) in post_order(root.into_iter(), all.len(), operands).into_iter().enumerate() {
            numbers[position] = Some(number);
        }

        // What the root does not read is ordered by a hash of what it reads in turn.
        let mut keys = vec![0; all.len()];
        let mut is_read = vec![false; all.len()];
        for position in post_order(0..all.len(), all.len(), operands) {
            let instruction = all[position];
            let own = self.with_callees(all[position]);
            self.deep[instruction.index] =
                hash((own, instruction.operands().map(|operand| self.deep[operand.index]).collect_vec()));
            keys[position] = numbers[position].map_or_else(
                || hash((own, operands(position).iter().map(|&operand| keys[operand]).collect_vec())),
                hash,
            );
            for operand in operands(position) {
                is_read[operand] = true;
            }
        }
        let rest = (0..all.len())
            .filter(|&position| numbers[position].is_none())
            .sorted_by_key(|&position| (is_read[position], keys[position]));
        let order = if is_ordered {
            (0..all.len()).collect()
        } else {
            post_order(root.into_iter().chain(rest), all.len(), operands)
        };
        for (number, &position) in order.iter().enumerate() {
            numbers[position] = Some(number);
        }
        let each = order.into_iter().map(|position| {
            let controls =
                all[position].control_predecessors().map(|other| numbers[other.position()]).sorted().collect_vec();
            hash((
                self.with_callees(all[position]),
                operands(position).into_iter().map(|operand| numbers[operand]).collect_vec(),
                controls,
            ))
        });
        hash((each.collect_vec(), root.map(|root| numbers[root])))
    }
}

/// Less the fingerprint that the GPU compiler adds, which changes with the names.
pub fn header(module: &Module) -> impl Iterator<Item = (&str, String)> {
    module.header().map(|(key, value)| {
        let parts = value
            .split_once("fingerprint_before_lhs=\"")
            .and_then(|(head, rest)| Some([head, rest.split_once('"')?.1]));
        (key, parts.map_or(value.into(), |parts| parts.concat()))
    })
}
