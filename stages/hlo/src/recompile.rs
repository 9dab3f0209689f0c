//! Why a function was compiled again, from two of its modules.

use std::cell::OnceCell;
use std::sync::Arc;

use itertools::Itertools;
use memchr::{memchr, memmem, memrchr};
use tfx_ir::text::{count, elide};

use crate::{Artifact, DumpedModule, Instruction, Module, fingerprint};

/// What a small module takes of a budget, since thousands of them are slow to read too.
const LEAST_BYTES: u64 = 1 << 18;

/// One compile of a function. Each part of it is read when it is first needed.
pub struct Compiled<'m> {
    dump: &'m DumpedModule,
    shapes: Option<Vec<String>>,
    may_read: bool,
    text: OnceCell<Option<Arc<String>>>,
    program: OnceCell<Option<(Module, u64)>>,
}

impl<'m> Compiled<'m> {
    /// Only its header is read, unless `budget` has the bytes for all of it, which it then takes.
    pub fn new(dump: &'m DumpedModule, budget: &mut u64) -> Self {
        let file = [Artifact::Text, Artifact::Proto].into_iter().find_map(|artifact| dump.file(artifact));
        let left = budget
            .checked_sub(file.and_then(|file| file.metadata().ok()).map_or(0, |file| file.len()).max(LEAST_BYTES));
        *budget = left.unwrap_or(*budget);
        Self {
            dump,
            shapes: dump.arguments(),
            may_read: left.is_some(),
            text: OnceCell::new(),
            program: OnceCell::new(),
        }
    }

    /// How its arguments differ from those of `old`, by their places.
    pub fn changes_from(&self, old: &Self) -> Option<Vec<String>> {
        let (old, new) = old.shapes.as_ref().zip(self.shapes.as_ref())?;
        if old.len() != new.len() {
            return Some(vec![format!("{} -> {}", count(old.len(), "argument"), new.len())]);
        }
        let changed = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
        Some(changed.map(|(index, (old, new))| format!("argument {index}: {old} -> {new}")).collect())
    }

    /// What differs from `old`: its arguments, by name where they have names, or else its program.
    pub fn causes(&self, old: &Self) -> Option<Vec<String>> {
        let changes = self.changes_from(old)?;
        let by_name = || Some(named_changes(&old.named_arguments()?, &self.named_arguments()?));
        Some(match by_name().filter(|named| !named.is_empty()) {
            Some(named) => named,
            None if changes.is_empty() => self.program_changes(old),
            None => changes,
        })
    }

    fn text(&self) -> Option<&Arc<String>> {
        self.text.get_or_init(|| self.may_read.then(|| self.dump.text(Artifact::Text).ok()?)?).as_ref()
    }

    /// JAX gives each parameter its name in Python. TensorFlow gives all the same one.
    fn named_arguments(&self) -> Option<Vec<(String, &str)>> {
        let (text, shapes) = (self.text()?, self.shapes.as_ref()?);
        let entry = &text[memmem::rfind(text.as_bytes(), b"\nENTRY ")?..];
        let lines = memmem::find_iter(entry.as_bytes(), " parameter(").map(|at| {
            let start = memrchr(b'\n', &entry.as_bytes()[..at]).unwrap_or(0);
            start..memchr(b'\n', &entry.as_bytes()[at..]).map_or(entry.len(), |length| at + length)
        });
        let parameters = Module::parse(lines.dedup().map(|line| &entry[line]).collect::<String>());
        let name = |each: Instruction| Some((each.parameter_number()?, each.metadata("op_name")?.replace('\\', "")));
        let names = parameters.instructions().filter_map(name).sorted().map(|(_, name)| name).collect_vec();
        let are_names =
            names.len() == shapes.len() && names.iter().all_unique() && !names.iter().any(|name| name == "XLA_Args");
        are_names.then(|| names.into_iter().zip(shapes.iter().map(String::as_str)).collect())
    }

    fn program(&self) -> Option<&(Module, u64)> {
        let read = || {
            let module = Some(Module::parse(self.text()?.clone())).filter(|module| module.damage().is_none())?;
            let print = fingerprint(&module);
            Some((module, print))
        };
        self.program.get_or_init(read).as_ref()
    }

    fn program_changes(&self, old: &Self) -> Vec<String> {
        let Some(((old, old_print), (new, new_print))) = old.program().zip(self.program()) else {
            return vec!["the same arguments; the programs were not compared, which `:diff` does".into()];
        };
        let is_constant = |each: &Instruction| each.opcode() == "constant";
        if old_print == new_print {
            let hides_values = new.instructions().filter(is_constant).any(|each| each.arguments().contains("..."));
            let caveat = if hides_values { ", unless a constant that the dump leaves out differs" } else { " again" };
            return vec![format!("the same program{caveat}")];
        }
        let are_alike = old.instructions().map(Instruction::opcode).eq(new.instructions().map(Instruction::opcode));
        let constants = old.instructions().zip(new.instructions()).filter(|(old, _)| are_alike && is_constant(old));
        let values = constants.map(|(old, new)| (old.arguments(), new.arguments())).filter(|(old, new)| old != new);
        let changed =
            values.unique().map(|(old, new)| format!("a constant went from {} to {}", elide(old, 40), elide(new, 40)));
        let changed = changed.collect_vec();
        if changed.is_empty() { vec!["the program differs, as when a static argument changes".into()] } else { changed }
    }
}

fn named_changes(old: &[(String, &str)], new: &[(String, &str)]) -> Vec<String> {
    let mut left: rustc_hash::FxHashMap<&str, &str> = old.iter().map(|(name, shape)| (name.as_str(), *shape)).collect();
    let changed = new.iter().filter_map(|(name, shape)| match left.remove(name.as_str()) {
        Some(before) => (before != *shape).then(|| format!("{name}: {before} -> {shape}")),
        None => Some(format!("a new argument, {name}: {shape}")),
    });
    let mut changes = changed.collect_vec();
    let gone = old.iter().filter(|(name, _)| left.contains_key(name.as_str()));
    changes.extend(gone.map(|(name, _)| format!("{name} is no longer an argument")));
    changes
}
