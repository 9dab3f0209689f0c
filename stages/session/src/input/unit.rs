//! The parts of an input that can be chosen: a model's functions, or a dump's modules.

use itertools::Itertools;
use tfx_ir::text::count;

#[derive(Clone, Debug)]
pub struct Unit {
    pub name: String,
    /// What the screen calls it. `:fn` finds it by this too.
    pub short_name: String,
    /// The name by which `:fn` finds it.
    pub unambiguous_name: String,
    /// A name that stays the same when the program is saved again.
    pub lasting_name: String,
    /// Such as `signature` or `module`.
    pub kind: &'static str,
    /// Where it is known without reading further.
    pub nodes: Option<usize>,
    /// Whether it was compiled for one op that ran outside any function of the user's.
    pub is_small: bool,
    /// A few words for a list, such as its compile time.
    pub detail: String,
}

/// Units that are listed together.
#[derive(Clone, Debug)]
pub struct Group {
    pub heading: Option<String>,
    pub units: Vec<usize>,
    pub starts_folded: bool,
}

impl Group {
    /// Groups units by their headings, in the order in which those first appear.
    pub(crate) fn all(headings: &[Option<&str>]) -> Vec<Self> {
        let mut members = (0..headings.len()).into_group_map_by(|&unit| headings[unit]);
        let group = |heading| {
            Some(Self { units: members.remove(&heading)?, heading: heading.map(Into::into), starts_folded: false })
        };
        headings.iter().copied().filter_map(group).collect()
    }
}

/// Such as `1 node added (relu)`, from names that each have a noun and a verb. `None` if there are no names.
pub(crate) fn describe_changes(kinds: [(&Vec<String>, &str, &str); 5]) -> Option<String> {
    const NAMED: usize = 2;
    let mut parts = kinds.into_iter().filter(|(names, ..)| !names.is_empty()).map(|(names, noun, verb)| {
        let more = if names.len() > NAMED { ", …" } else { "" };
        format!("{} {verb} ({}{more})", count(names.len(), noun), names.iter().take(NAMED).join(", "))
    });
    Some(parts.join(", ")).filter(|text| !text.is_empty())
}
