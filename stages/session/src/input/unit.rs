//! The parts of an input that can be chosen: a model's functions, or a dump's modules.

use itertools::Itertools;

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
