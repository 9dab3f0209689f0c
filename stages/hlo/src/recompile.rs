//! Why a function was compiled again. This file reads one compile, and tells how it differs from the one before.

mod arguments;
mod call;
mod cause;
mod closest;
mod functions;
mod origin;
mod program;

use std::cell::OnceCell;
use std::sync::Arc;

use itertools::Itertools;
use tfx_ir::text::count;

use self::arguments::{Argument, Change};
pub use self::call::Call;
pub use self::cause::{Cause, Reason};
pub use self::functions::Compiles;
use self::program::{Difference, Program};
use crate::{Artifact, DumpedModule, Module};

/// What a small module takes of a budget, since thousands of them are slow to read too.
const LEAST_BYTES: u64 = 1 << 18;

/// One compile of a function. Each part of it is read when it is first needed, and its text is not kept.
pub struct Compiled<'m> {
    dump: &'m DumpedModule,
    shapes: Option<Vec<String>>,
    may_read: bool,
    arguments: OnceCell<Vec<Argument>>,
    program: OnceCell<Option<Program>>,
}

impl<'m> Compiled<'m> {
    /// Only its header is read, unless `budget` has the bytes for all of it, which it then takes.
    pub fn new(dump: &'m DumpedModule, budget: &mut u64) -> Self {
        let file = [Artifact::Text, Artifact::Proto].into_iter().find_map(|artifact| dump.file(artifact));
        let left = budget
            .checked_sub(file.and_then(|file| file.metadata().ok()).map_or(0, |file| file.len()).max(LEAST_BYTES));
        *budget = left.unwrap_or(*budget);
        Self { may_read: left.is_some(), ..Self::whole(dump) }
    }

    fn whole(dump: &'m DumpedModule) -> Self {
        Self { dump, shapes: dump.arguments(), may_read: true, arguments: OnceCell::new(), program: OnceCell::new() }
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

    /// Each thing that differs from `old`: its arguments, by name where they have names, or else its program.
    pub fn causes(&self, old: &Self) -> Option<Vec<String>> {
        let changes = self.changes_from(old)?;
        let named = arguments::changes(old.arguments(), self.arguments()).into_iter().map(|change| match change {
            Change::Altered(old, new) if old.shape == new.shape => None,
            Change::Altered(old, new) => Some(format!("{}: {} -> {}", new.name, old.shape, new.shape)),
            Change::Added(new) => Some(format!("a new argument, {}: {}", new.name, new.shape)),
            Change::Removed(old) => Some(format!("{} is no longer an argument", old.name)),
            Change::Count(..) => None,
        });
        let are_named = [old, self].iter().all(|each| arguments::are_named(each.arguments()));
        Some(match named.flatten().collect_vec() {
            named if are_named && !named.is_empty() => named,
            _ if changes.is_empty() => self.program_changes(old),
            _ => changes,
        })
    }

    fn program_changes(&self, old: &Self) -> Vec<String> {
        match self.difference(old) {
            None => vec!["the same arguments; the programs were not compared, which `:diff` does".into()],
            Some(Difference::None { hides_values }) => vec![program::same(hides_values).into()],
            Some(Difference::Constants(changed)) => changed.into_iter().map(|(change, _)| change).collect(),
            Some(Difference::Other(_)) => vec!["the program differs, as when a static argument changes".into()],
        }
    }

    fn text(&self) -> Option<Arc<String>> {
        self.may_read.then(|| self.dump.text(Artifact::Text).ok()?)?
    }

    fn arguments(&self) -> &[Argument] {
        self.arguments.get_or_init(|| {
            let mut all = arguments::read(self.shapes.as_deref().unwrap_or_default(), self.text().as_deref());
            arguments::name_after(self.call().map_or(&[], |call| &call.inputs), &mut all);
            all
        })
    }

    /// The arguments as JAX's cache sees them, which is more than XLA does.
    fn called_with(&self) -> Option<&'m [Argument]> {
        Some(&self.call()?.arguments[..]).filter(|arguments| !arguments.is_empty())
    }

    fn call(&self) -> Option<&'m Call> {
        self.dump.recorded.as_ref()?.call.as_deref()
    }

    fn program(&self) -> Option<&Program> {
        let read = || {
            let module = Some(Module::parse(self.text()?)).filter(|module| module.damage().is_none())?;
            Some(Program::new(&module, self.dump.text(Artifact::StableHlo).ok().flatten().as_deref()))
        };
        self.program.get_or_init(read).as_ref()
    }

    fn difference(&self, old: &Self) -> Option<Difference<'_>> {
        Some(self.program()?.difference(old.program()?))
    }
}

/// Such as `a, b and 3 more`.
fn some(names: &[impl AsRef<str>], shown: usize) -> String {
    let listed = |names: &[_]| names.iter().map(AsRef::<str>::as_ref).join(", ");
    match names {
        _ if names.len() > shown => format!("{} and {} more", listed(&names[..shown - 1]), names.len() + 1 - shown),
        [first @ .., last] if !first.is_empty() => format!("{} and {}", listed(first), last.as_ref()),
        _ => listed(names),
    }
}
