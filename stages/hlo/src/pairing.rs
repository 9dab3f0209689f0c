//! Which module of one dump stands for which of another.

use std::collections::BTreeMap;

use itertools::{Either, Itertools};

use crate::Dump;

impl Dump {
    /// Indices into the two dumps' modules. Each function's modules pair by their arguments, and the rest in order.
    /// Two single modules are a pair whatever their names.
    pub fn pairs(&self, other: &Self) -> Vec<[Option<usize>; 2]> {
        if self.modules.len() == 1 && other.modules.len() == 1 {
            return vec![[Some(0), Some(0)]];
        }
        let mut functions: BTreeMap<&str, [Vec<usize>; 2]> = BTreeMap::new();
        for (side, dump) in [self, other].into_iter().enumerate() {
            for (index, module) in dump.modules.iter().enumerate() {
                functions.entry(module.function()).or_default()[side].push(index);
            }
        }
        let each = functions.into_values().flat_map(|[old, new]| {
            let mut new = new.into_iter().map(|index| (other.modules[index].arguments(), index)).collect_vec();
            let (same, old): (Vec<_>, Vec<_>) = old.into_iter().partition_map(|index| {
                let arguments = self.modules[index].arguments();
                match new.iter().position(|(theirs, _)| *theirs == arguments) {
                    Some(at) => Either::Left([Some(index), Some(new.remove(at).1)]),
                    None => Either::Right(index),
                }
            });
            let rest = old.into_iter().zip_longest(new.into_iter().map(|(_, index)| index));
            same.into_iter().chain(rest.map(|pair| pair.left_and_right().into()))
        });
        each.collect()
    }

    /// The module of `other` to compare this dump's module `index` with: its pair, or else [`Dump::find_function`]'s.
    pub fn partner(&self, index: usize, other: &Self) -> Option<usize> {
        let function = self.modules.get(index)?.function();
        let paired = self.pairs(other).into_iter().find(|[old, _]| *old == Some(index)).and_then(|[_, new]| new);
        paired.or_else(|| other.find_function(function))
    }

    /// The function's last module, or else the only module.
    pub fn find_function(&self, function: &str) -> Option<usize> {
        let last = self.modules.iter().rposition(|module| module.function() == function);
        last.or((self.modules.len() == 1).then_some(0))
    }
}
