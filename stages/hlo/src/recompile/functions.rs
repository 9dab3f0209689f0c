//! Sorts the modules of a dump by the function that they are compiles of.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::closest::Earlier;
use super::origin::{self, Origin};
use super::{Cause, Compiled, cause};
use crate::{Artifact, DumpedModule, Module};

/// A module that is larger is parsed only if it must be told from another of its name.
const LARGE_BYTES: usize = 1 << 20;

/// The compiles of one function in one process.
pub struct Compiles<'m> {
    pub function: &'m str,
    /// What tells it from other functions of its name, such as `train.py:12`.
    pub place: Option<String>,
    pub process: Option<u32>,
    /// It is one of the framework's own small functions, such as JAX compiles for an op outside any `jit`.
    pub is_minor: bool,
    /// In the order in which they were compiled. There is at least one.
    pub modules: Vec<&'m DumpedModule>,
}

impl<'m> Compiles<'m> {
    /// In the order of their first compiles. `check` is called before each module is read, and its error ends the work.
    pub fn all<E>(modules: &[&'m DumpedModule], check: impl Fn() -> Result<(), E>) -> Result<Vec<Self>, E> {
        let namesakes = modules.iter().counts_by(|module| module.function());
        let (mut indices, mut runs) = (FxHashMap::default(), FxHashMap::default());
        let mut all: Vec<Self> = Vec::new();
        for &module in modules {
            check()?;
            let function = module.function();
            let text = module.text(Artifact::Text).ok().flatten();
            let parsed = text.filter(|text| namesakes[function] > 1 || text.len() < LARGE_BYTES).map(Module::parse);
            let origin = parsed.as_ref().and_then(|parsed| origin::of(module, parsed));
            let defined_at = || module.recorded.as_ref()?.defined_at.clone().map(Origin::at);
            let (identity, place) = origin.or_else(defined_at).map(|origin| (origin.identity, origin.place)).unzip();
            let is_minor = identity.is_none() && parsed.as_ref().is_some_and(origin::is_one_call) && module.is_small();
            let run = run_of(module, runs.entry((module.process, function)).or_default());
            let index = *indices.entry((module.process, run, function, identity)).or_insert(all.len());
            if index == all.len() {
                all.push(Self { function, place, process: module.process, is_minor, modules: Vec::new() });
            }
            all[index].is_minor &= is_minor;
            all[index].modules.push(module);
        }
        Ok(all)
    }

    /// One for each compile after the first.
    pub fn causes<E>(&self, check: impl Fn() -> Result<(), E>) -> Result<Vec<Cause<'m>>, E> {
        let (mut earlier, mut causes) = (Earlier::default(), Vec::new());
        for module in self.modules.iter().filter(|_| self.modules.len() > 1) {
            check()?;
            causes.extend(earlier.add(Compiled::whole(module)));
        }
        cause::name_last_batches(&mut causes);
        Ok(causes)
    }
}

/// Processes can share a folder. Each numbers its modules upwards, so a number that is no higher is another's.
fn run_of(module: &DumpedModule, last_numbers: &mut Vec<u64>) -> usize {
    let number = module.name.strip_prefix("module_").and_then(|rest| rest.split(['.', '#']).next()?.parse().ok());
    let Some(number) = number else { return 0 };
    let run = last_numbers.iter().rposition(|&last| last < number).unwrap_or_else(|| {
        last_numbers.push(number);
        last_numbers.len() - 1
    });
    last_numbers[run] = number;
    run
}
