//! An HLO file, a dump, a recording or a profile, whose units are its modules.

use std::collections::HashMap;
use std::path::PathBuf;

use itertools::Itertools;
use tfx_hlo::{Artifact, CompileTime, Dump, DumpedModule, OpenError, function_of};
use tfx_ir::text::{count, duration};
use tfx_model::{Function, Source, did_you_mean, some_of};
use tfx_record::Recording;

use crate::dumped::DumpedModuleRef;
use crate::input::unit::{Group, Unit};

/// Enough of a file to tell whether it is HLO.
const HEAD_BYTES: u64 = 1 << 18;

const SMALL_MODULES: &str = "one-op modules";

pub struct HloInput {
    pub dump: Dump,
    /// One for each module of the dump.
    pub modules: Vec<DumpedModuleRef>,
    pub recording: Option<Recording>,
    /// The `.xplane.pb` that it was read from.
    pub profile: Option<PathBuf>,
    pub(crate) units: Vec<Unit>,
    pub(crate) groups: Vec<Group>,
}

/// Such as `1.2 s`, or `~1.2 s` for an estimate.
pub fn compile_time_text(time: CompileTime) -> String {
    format!("{}{}", if time.is_estimate { "~" } else { "" }, duration(time.micros))
}

impl HloInput {
    pub(crate) fn new(dump: Dump) -> Self {
        Self::with(dump, None)
    }

    /// The error is the rest of a sentence that begins with the origin.
    pub(crate) fn of_recording(recording: Recording) -> Result<Self, String> {
        let dump = recording.dump();
        if dump.modules.is_empty() {
            let ending = recording.ending().map_or("has not ended".into(), |ending| ending.to_string());
            return Err(format!("holds no module: `{}` {ending}. {}", recording.command(), Recording::IF_EMPTY));
        }
        Ok(Self::with(dump, Some(recording)))
    }

    fn with(dump: Dump, recording: Option<Recording>) -> Self {
        let totals = dump.modules.iter().counts_by(DumpedModule::short_name);
        let has_processes = !dump.modules.iter().map(|module| module.process).all_equal();
        let is_running = recording.as_ref().is_some_and(|recording| recording.ending().is_none());
        let mut seen: HashMap<&str, usize> = HashMap::new();
        let mut units = Vec::new();
        for module in &dump.modules {
            let function = module.short_name();
            let number = *seen.entry(function).and_modify(|number| *number += 1).or_insert(1);
            let lasting_name = format!("{function}#{number}");
            let time = match module.compile_time() {
                _ if is_running && !module.has(Artifact::OptimizedText) => Some("compiling".into()),
                time => time.map(compile_time_text),
            };
            let process = module.process.filter(|_| has_processes).map(|id| format!("pid {id}"));
            let ran = module.times.as_ref().map(|times| format!("ran {}", duration(times.total_nanos() / 1000)));
            units.push(Unit {
                name: module.name.clone(),
                short_name: if totals[function] > 1 { lasting_name.clone() } else { function.into() },
                unambiguous_name: module.name.clone(),
                lasting_name,
                kind: "module",
                nodes: None,
                is_small: module.is_small(),
                detail: process.into_iter().chain(time).chain(ran).join(" "),
            });
        }
        let headings = dump.modules.iter().zip(&units).map(|(module, unit)| match module.short_name() {
            _ if unit.is_small => Some(SMALL_MODULES),
            function => (totals[function] > 1).then_some(function),
        });
        let mut groups = Group::all(&headings.collect_vec());
        let has_others = groups.len() > 1;
        for group in &mut groups {
            group.starts_folded = has_others && units[group.units[0]].is_small;
        }
        groups.sort_by_key(|group| (group.starts_folded, group.heading.is_some()));
        Self {
            modules: dump.modules.iter().map(DumpedModuleRef::new).collect(),
            units,
            groups,
            dump,
            recording,
            profile: None,
        }
    }

    pub fn units(&self) -> &[Unit] {
        &self.units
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
        self.slowest_unit().unwrap_or(if self.dump.is_folder { self.units.len() - 1 } else { 0 })
    }

    /// The one that ran longest in all, if any has times. One op outside `jit` does not beat a function of the user's.
    pub(crate) fn slowest_unit(&self) -> Option<usize> {
        let has_own = self.units.iter().any(|unit| !unit.is_small);
        let candidates = self.units.iter().positions(|unit| !has_own || !unit.is_small);
        let timed = candidates.filter_map(|unit| Some((self.modules[unit].times.as_ref()?.total_nanos(), unit)));
        timed.max().map(|(_, unit)| unit)
    }

    /// Takes a module's whole name, its short name, or a part of its name that no other module has.
    pub(crate) fn find(&self, name: &str) -> Result<usize, String> {
        let exact = self.units.iter().position(|unit| unit.name == name);
        if let Some(unit) = exact.or_else(|| self.units.iter().position(|unit| unit.lasting_name == name)) {
            return Ok(unit);
        }
        let is_meant = |unit: &&Unit| {
            let is_part = format!(".{}.", unit.name).contains(&format!(".{name}."));
            is_part || function_of(&unit.name) == name || Function::stem(&unit.name) == name
        };
        let short_names = || self.units.iter().map(|unit| unit.short_name.as_str());
        match self.units.iter().positions(|unit| is_meant(&unit)).collect_vec()[..] {
            [unit] => Ok(unit),
            [] => Err(format!("there is no function `{name}`. {}", did_you_mean(name, short_names()))),
            _ => {
                let meant = self.units.iter().filter(is_meant).map(|unit| unit.short_name.as_str());
                Err(format!("`{name}` could be {}", some_of(meant)))
            }
        }
    }

    /// For each module of `old`, the one of the same name here. Another run numbers its modules anew, so there it is
    /// the same compile of the same function.
    pub(crate) fn counterparts(&self, old: &Self) -> Vec<Option<usize>> {
        let name: fn(&Unit) -> &str =
            if self.recording.is_some() { |unit| &unit.lasting_name } else { |unit| &unit.name };
        let by_name: HashMap<&str, usize> = self.units.iter().map(name).zip(0..).collect();
        old.units.iter().map(|unit| by_name.get(name(unit)).copied()).collect()
    }

    pub(crate) fn changes_since(&self, old: &Self) -> String {
        match (self.units.len().checked_sub(old.units.len()), self.units.last()) {
            (Some(added @ 1..), Some(last)) => format!("{} added, the last `{}`", count(added, "module"), last.name),
            _ => "its files changed".into(),
        }
    }
}
