//! Finds the entries of a list by name. It keeps no names, so a million of them take 18 MB.

use std::hash::Hasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxHasher;

/// Each index with the hash of its name, so that the table grows without a look at the text.
#[derive(Debug, Default)]
pub(crate) struct Names(HashTable<(u32, u32)>);

/// Names that differ only in their last digit tend to come in a row, so they get places side by side.
/// A large table then misses the processor's cache once for ten of them.
#[inline]
fn hash(name: &[u8]) -> u32 {
    let Some((&last, stem)) = name.split_last() else { return 0 };
    let mut hasher = FxHasher::default();
    hasher.write(stem);
    // The low bits pick the place, and the top seven tell neighbours apart.
    (hasher.finish() as u32).wrapping_add(u32::from(last) << 25 | u32::from(last))
}

/// The table takes bits from both ends.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Names {
    pub fn with_capacity(count: usize) -> Self {
        Self(HashTable::with_capacity(count))
    }

    /// It takes the place of an earlier one of the same name, which it gives.
    #[inline]
    pub fn insert<'n>(&mut self, index: u32, name_of: impl Fn(u32) -> &'n [u8]) -> Option<u32> {
        let name = name_of(index);
        let hash = hash(name);
        let is_same = |&(other, its_hash): &(u32, u32)| its_hash == hash && name_of(other) == name;
        match self.0.entry(widened(hash), is_same, |&(_, hash)| widened(hash)) {
            Entry::Occupied(mut earlier) => Some(std::mem::replace(&mut earlier.get_mut().0, index)),
            Entry::Vacant(place) => {
                place.insert((index, hash));
                None
            }
        }
    }

    #[inline]
    pub fn find<'n>(&self, name: &[u8], name_of: impl Fn(u32) -> &'n [u8]) -> Option<u32> {
        let hash = hash(name);
        self.0.find(widened(hash), |&(index, its_hash)| its_hash == hash && name_of(index) == name).map(|found| found.0)
    }
}
