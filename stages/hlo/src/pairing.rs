//! Which module of one dump stands for which of another.

use std::collections::BTreeMap;

use itertools::{Either, Itertools};

use crate::{Dump, DumpedModule};

impl Dump {
    /// Each function's modules pair by their arguments, and the rest in order. Two single modules are a pair whatever their names.
    pub fn pairs<'d>(&'d self, other: &'d Self) -> Vec<[Option<&'d DumpedModule>; 2]> {
        if let ([old], [new]) = (&self.modules[..], &other.modules[..]) {
            return vec![[Some(old), Some(new)]];
        }
        let mut functions: BTreeMap<&str, [Vec<&DumpedModule>; 2]> = BTreeMap::new();
        for (side, dump) in [self, other].into_iter().enumerate() {
            dump.modules.iter().for_each(|module| functions.entry(module.function()).or_default()[side].push(module));
        }
        let each = functions.into_values().flat_map(|[old, new]| {
            let mut new = new.into_iter().map(|module| (module.arguments(), module)).collect_vec();
            let (same, old): (Vec<_>, Vec<_>) = old.into_iter().partition_map(|module| {
                let arguments = module.arguments();
                match new.iter().position(|(theirs, _)| *theirs == arguments) {
                    Some(at) => Either::Left([Some(module), Some(new.remove(at).1)]),
                    None => Either::Right(module),
                }
            });
            let rest = old.into_iter().zip_longest(new.into_iter().map(|(_, module)| module));
            same.into_iter().chain(rest.map(|pair| pair.left_and_right().into()))
        });
        each.collect()
    }
}
