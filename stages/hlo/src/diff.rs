//! How two modules differ in structure. Names, metadata and the order of unscheduled instructions play no part.

mod canon;
mod kinship;
mod matching;
mod moved_lines;
mod text;

use std::collections::BTreeMap;

use itertools::Itertools;

use self::canon::Canon;
pub(crate) use self::canon::hash;
pub use self::kinship::Source;
pub(crate) use self::matching::Matching;
pub use self::moved_lines::moved_lines;
use crate::{Computation, Instruction, Module, arrays, compact_line};

/// The instructions that are shown before and after a change.
const CONTEXT: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    /// Starts a computation, or the module's header.
    Heading(String),
    Same(String),
    /// The old and the new. One that is missing was added or removed.
    Changed(Option<String>, Option<String>),
    Gap,
}

#[derive(Debug, Default, serde::Serialize)]
pub struct Diff {
    pub equal: bool,
    pub instructions: [usize; 2],
    /// The counts that differ, of opcodes and of kinds of fusion.
    pub opcodes: BTreeMap<String, [usize; 2]>,
    pub fusions: BTreeMap<String, [usize; 2]>,
    /// The instructions whose shape is the same but for its layout.
    pub layouts_changed: usize,
    /// The constants that read `{...}`, whose values were not compared.
    pub elided_constants: usize,
    #[serde(skip)]
    pub rows: Vec<Row>,
    /// For each changed instruction, its index on each side.
    #[serde(skip)]
    pub changes: Vec<[Option<usize>; 2]>,
    /// Whether the rows have all that XLA writes but metadata. Those of a pass do, since layouts are what many change.
    #[serde(skip)]
    pub is_in_full: bool,
}

impl Row {
    /// A changed instruction. It is written in full if a setting differs that the compact form leaves out.
    pub fn of(old: Option<Instruction>, new: Option<Instruction>) -> Self {
        let hidden = |each: Instruction| {
            let settings = each.settings().map(|(key, value)| format!(", {key}={value}"));
            settings.filter(|setting| compact_line(setting).is_empty()).collect_vec()
        };
        let texts = [old, new].map(|each| each.map(Instruction::text));
        match (old.zip(new), texts) {
            (Some((before, after)), [old, new]) if hidden(before) != hidden(after) => Self::Changed(old, new),
            (_, [old, new]) => Self::changed(old, new),
        }
    }

    /// In the compact form, unless that would hide the change, as when an array only gets its default layout.
    fn changed(old: Option<String>, new: Option<String>) -> Self {
        let [short_old, short_new] = [&old, &new].map(|text| text.as_deref().map(compact_line));
        if short_old == short_new && old != new { Self::Changed(old, new) } else { Self::Changed(short_old, short_new) }
    }
}

/// Equal for modules that do not differ.
pub fn fingerprint(module: &Module) -> u64 {
    Canon::of(module).module
}

impl Diff {
    /// `same_names` says that they are states of one compile, in which a name stands for one instruction.
    pub fn new(old: &Module, new: &Module, same_names: bool) -> Self {
        Self::with(old, new, same_names, Default::default)
    }

    /// `sources` gives those of each side by instruction, and is asked only if the sides differ.
    /// Two instructions that come from different places are not paired.
    pub fn by_source(old: &Module, new: &Module, sources: impl FnOnce() -> [Vec<Source>; 2]) -> Self {
        Self::with(old, new, false, sources)
    }

    fn with(old: &Module, new: &Module, same_names: bool, sources: impl FnOnce() -> [Vec<Source>; 2]) -> Self {
        let elided = |module: &Module| module.instructions().filter(|each| each.is_elided_constant()).count();
        let canons = [old, new].map(Canon::of);
        let mut diff = Self {
            equal: canons[0].module == canons[1].module,
            instructions: [old, new].map(|module| module.instructions().len()),
            opcodes: counts([old, new], |each| Some(each.opcode())),
            fusions: counts([old, new], |each| each.attribute("kind").filter(|_| each.opcode() == "fusion")),
            elided_constants: elided(old).max(elided(new)),
            is_in_full: same_names,
            ..Self::default()
        };
        if diff.equal {
            return diff;
        }
        let sources = sources();
        let matching = Matching::with(old, new, canons, same_names, [&sources[0], &sources[1]]);
        diff.header(old, new);
        for computation in new.computations() {
            let before = matching.old_computation(computation);
            let rows = diff.computation(&matching, before, Some(computation));
            diff.push(computation.name(), rows);
        }
        for computation in old.computations().filter(|&computation| matching.new_computation(computation).is_none()) {
            let rows = diff.computation(&matching, Some(computation), None);
            diff.push(computation.name(), rows);
        }
        if diff.rows.is_empty() {
            diff.rows.push(Row::Heading(
                "The instructions are the same. Their order, or which of two equal ones is read, is not".into(),
            ));
        }
        diff
    }

    fn header(&mut self, old: &Module, new: &Module) {
        let [old, new]: [BTreeMap<_, _>; 2] = [old, new].map(|module| canon::header(module).collect());
        let keys = old.keys().merge(new.keys()).dedup().filter(|key| old.get(*key) != new.get(*key));
        let text = |header: &BTreeMap<&str, String>, key: &str| header.get(key).map(|value| format!("{key}={value}"));
        let row = if self.is_in_full { Row::Changed } else { Row::changed };
        self.push("HloModule", keys.map(|key| row(text(&old, key), text(&new, key))).collect());
    }

    fn computation<'m>(
        &mut self,
        matching: &Matching<'m>,
        old: Option<Computation<'m>>,
        new: Option<Computation<'m>>,
    ) -> Vec<Row> {
        let stays = |before: Instruction| {
            matching.new_of(before).is_some_and(|after| Some(after.computation().index) == new.map(|new| new.index))
        };
        // Each that is removed follows the last one before it that stays.
        let mut removed = BTreeMap::<Option<usize>, Vec<Row>>::new();
        let mut anchor = None;
        for before in old.into_iter().flat_map(Computation::instructions) {
            match stays(before) {
                true => anchor = Some(before.index),
                false => removed.entry(anchor).or_default().push(self.change(Some(before), None)),
            }
        }
        let mut rows = removed.remove(&None).unwrap_or_default();
        for after in new.into_iter().flat_map(Computation::instructions) {
            let before =
                matching.old_of(after).filter(|before| Some(before.computation().index) == old.map(|old| old.index));
            rows.push(match before {
                Some(before) if matching.is_same(before, after) => {
                    Row::Same(if self.is_in_full { after.text() } else { compact_line(&after.text()) })
                }
                _ => self.change(before, Some(after)),
            });
            let Some(before) = before else { continue };
            let bare =
                |each: Instruction<'m>| arrays(each.shape()).map(|array| (array.element, array.dims)).collect_vec();
            self.layouts_changed += usize::from(before.shape() != after.shape() && bare(before) == bare(after));
            rows.extend(removed.remove(&Some(before.index)).unwrap_or_default());
        }
        rows
    }

    fn change(&mut self, old: Option<Instruction>, new: Option<Instruction>) -> Row {
        self.changes.push([old, new].map(|each| Some(each?.index)));
        if self.is_in_full {
            Row::Changed(old.map(Instruction::text), new.map(Instruction::text))
        } else {
            Row::of(old, new)
        }
    }

    fn push(&mut self, heading: &str, rows: Vec<Row>) {
        let is_changed = |row: &Row| matches!(row, Row::Changed(..));
        if rows.iter().any(is_changed) {
            self.rows.push(Row::Heading(heading.into()));
            let is_near = |index: usize| {
                rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)].iter().any(is_changed)
            };
            let shown = rows.iter().enumerate().map(|(index, row)| if is_near(index) { row.clone() } else { Row::Gap });
            self.rows.extend(shown.dedup_by(|a, b| (a, b) == (&Row::Gap, &Row::Gap)));
        }
    }
}

fn counts<'m>(
    modules: [&'m Module; 2],
    key: impl Fn(Instruction<'m>) -> Option<&'m str>,
) -> BTreeMap<String, [usize; 2]> {
    let mut counts: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for (side, module) in modules.into_iter().enumerate() {
        for key in module.instructions().filter_map(&key) {
            counts.entry(key).or_default()[side] += 1;
        }
    }
    counts.into_iter().filter(|(_, [old, new])| old != new).map(|(key, counts)| (key.into(), counts)).collect()
}

/// By computation, a hash that is equal where two differ only in names and metadata.
pub fn structures(module: &Module) -> Vec<u64> {
    Canon::of(module).computations
}
