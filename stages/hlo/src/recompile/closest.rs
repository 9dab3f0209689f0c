//! Finds the earlier compile that a new one is most like, without comparing it with all of them.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Compiled;
use super::cause::{self, Cause};
use crate::diff::hash;

/// How many of the last compiles are tried, besides those that differ in one respect alone.
const RECENT: usize = 4;

/// The compiles of one function so far.
#[derive(Default)]
pub struct Earlier<'m> {
    compiles: Vec<Compiled<'m>>,
    /// The last compile that had each key, among those of one function object or, for `None`, among all.
    last: FxHashMap<(Option<u64>, u64), usize>,
}

/// The key that each compile has.
const ANY: u64 = 0;

impl<'m> Earlier<'m> {
    /// `None` for the first.
    pub fn add(&mut self, new: Compiled<'m>) -> Option<Cause<'m>> {
        let keys = Keys::new(&new);
        // JAX has a cache for each function object, so one that it knows can miss only among its own compiles.
        let scope = object(&new).filter(|&object| self.last.contains_key(&(Some(object), ANY)));
        let closest = self.twin(&new, scope, keys.whole).or_else(|| self.nearest(&new, scope, &keys));
        let cause = closest.map(|index| {
            let old = &self.compiles[index];
            cause::explain(old, &new, object(old).zip(object(&new)).is_some_and(|(old, new)| old != new))
        });
        self.compiles.push(new);
        self.file(self.compiles.len() - 1, [ANY, keys.whole].into_iter().chain(keys.partial));
        cause
    }

    fn file(&mut self, index: usize, keys: impl IntoIterator<Item = u64>) {
        let object = object(&self.compiles[index]);
        self.last.extend(keys.into_iter().flat_map(|key| [((None, key), index), ((object, key), index)]));
    }

    /// Of those that were called in the same way, the one with the most similar program. Only these have theirs read.
    fn twin(&mut self, new: &Compiled, scope: Option<u64>, whole: u64) -> Option<usize> {
        let program_keys = |compiled: &Compiled| {
            let keys = compiled.program().map(|program| {
                let same = hash((whole, program.fingerprint));
                [hash((same, &program.weak_arguments)), same, hash((whole, program.outline))]
            });
            keys.into_iter().flatten()
        };
        // Each one before the last was filed when the next came.
        let last = *self.last.get(&(None, whole))?;
        self.file(last, program_keys(&self.compiles[last]));
        program_keys(new).chain([whole]).find_map(|key| self.last.get(&(scope, key)).copied())
    }

    fn nearest(&self, new: &Compiled, scope: Option<u64>, keys: &Keys) -> Option<usize> {
        let similar = keys.partial.iter().chain(&[ANY]).filter_map(|&key| self.last.get(&(scope, key)).copied());
        let recent = (0..self.compiles.len()).rev().take(RECENT);
        let recent = recent.filter(|&index| scope.is_none() || object(&self.compiles[index]) == scope);
        let latest_first = similar.chain(recent).sorted().rev().dedup();
        latest_first.min_by_key(|&index| cause::distance(&self.compiles[index], new))
    }
}

fn object(compiled: &Compiled) -> Option<u64> {
    Some(compiled.call()?.function)
}

struct Keys {
    /// Equal for two compiles that were called in the same way.
    whole: u64,
    /// Each leaves out one respect, or the last all that concern arrays.
    partial: Vec<u64>,
}

impl Keys {
    fn new(compiled: &Compiled) -> Self {
        let arguments = compiled.called_with().unwrap_or(compiled.arguments());
        let values = compiled.call().map(|call| &call.values);
        let respects = [
            hash(arguments.iter().map(|each| each.dims()).collect_vec()),
            hash(arguments.iter().map(|each| (each.elements(), each.weak)).collect_vec()),
            hash(arguments.iter().map(|each| &each.placement).collect_vec()),
            hash(values),
        ];
        let without = |left_out: usize| hash((left_out, &respects[..left_out], &respects[left_out + 1..]));
        Self {
            whole: hash((arguments, values, compiled.arguments())),
            partial: (0..respects.len()).map(without).chain([hash(values)]).collect(),
        }
    }
}
