//! An HLO file or a dump, whose units are its modules.

use std::collections::HashMap;

use itertools::Itertools;
use tfx_hlo::{Dump, OpenError, function_of};
use tfx_ir::text::count;
use tfx_model::{Function, Source, did_you_mean, some_of};

use crate::dumped::DumpedModuleRef;
use crate::input::unit::{Group, Unit};

/// Enough of a file to tell whether it is HLO.
const HEAD_BYTES: u64 = 1 << 18;

pub struct HloInput {
    pub dump: Dump,
    /// One for each module of the dump.
    pub modules: Vec<DumpedModuleRef>,
    pub(crate) units: Vec<Unit>,
    pub(crate) groups: Vec<Group>,
}

impl HloInput {
    pub(crate) fn new(dump: Dump) -> Self {
        let units = dump.modules.iter().map(|module| Unit {
            name: module.name.clone(),
            unambiguous_name: module.name.clone(),
            lasting_name: module.name.clone(),
            kind: "module",
            nodes: None,
        });
        let headings = dump.modules.iter().map(|module| Some(module.function())).collect_vec();
        Self {
            modules: dump.modules.iter().map(DumpedModuleRef::new).collect(),
            units: units.collect(),
            groups: Group::all(&headings),
            dump,
        }
    }

    pub(crate) fn read_file(source: &Source) -> Result<Dump, OpenError> {
        let read = |length| source.read_at(0, length).map_err(|_| OpenError::NotHlo);
        // Past protobuf's limit it can only be text, and its head tells whether to read on.
        if source.length > tfx_proto::MAX_MESSAGE_BYTES {
            Dump::file(&source.path, read(HEAD_BYTES)?)?;
        }
        if source.length > Dump::MAX_BYTES {
            return Err(OpenError::TooLarge(source.length));
        }
        Dump::file(&source.path, read(source.length)?)
    }

    /// A program compiles its own work last, after the small functions that set it up.
    pub(crate) fn default_unit(&self) -> usize {
        if self.dump.is_folder { self.units.len() - 1 } else { 0 }
    }

    /// Takes a module's whole name, or a part of it that no other module has.
    pub(crate) fn find(&self, name: &str) -> Result<usize, String> {
        let names = || self.units.iter().map(|unit| unit.name.as_str());
        if let Some(unit) = names().position(|whole| whole == name) {
            return Ok(unit);
        }
        let is_meant = |whole: &str| {
            let is_part = format!(".{whole}.").contains(&format!(".{name}."));
            is_part || function_of(whole) == name || Function::stem(whole) == name
        };
        match names().positions(is_meant).collect_vec()[..] {
            [unit] => Ok(unit),
            [] => Err(format!("there is no function `{name}`. {}", did_you_mean(name, names()))),
            _ => Err(format!("`{name}` could be {}", some_of(names().filter(|whole| is_meant(whole))))),
        }
    }

    /// For each module of `old`, the one of the same name here.
    pub(crate) fn counterparts(&self, old: &Self) -> Vec<Option<usize>> {
        let by_name: HashMap<&str, usize> = self.units.iter().map(|unit| unit.name.as_str()).zip(0..).collect();
        old.units.iter().map(|unit| by_name.get(unit.name.as_str()).copied()).collect()
    }

    pub(crate) fn changes_since(&self, old: &Self) -> String {
        match (self.units.len().checked_sub(old.units.len()), self.units.last()) {
            (Some(added @ 1..), Some(last)) => format!("{} added, the last `{}`", count(added, "module"), last.name),
            _ => "its files changed".into(),
        }
    }
}
