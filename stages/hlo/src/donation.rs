//! Which arguments give their memory to a result, and which could.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::scan::{numbers, split, unbraced};
use crate::shape::tuple_elements;
use crate::{Instruction, Module, arrays, size_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Donation {
    Donated,
    /// A result of the same type and shape takes memory of its own.
    Possible,
    Impossible,
}

impl Module {
    /// Each parameter of the entry, in order. One that is a tuple counts as donated if any part of it is.
    pub fn donations(&self) -> Vec<(Instruction<'_>, Donation)> {
        let Some(entry) = self.entry() else { return Vec::new() };
        // Such as `{ {0}: (2, {}, may-alias) }`, where result 0 takes the place of parameter 2.
        let aliases = self.header_field("input_output_alias").map_or("", unbraced);
        let aliases = split(aliases, b',').filter_map(|alias| {
            let (result, parameter) = alias.split_once(':')?;
            let parameter: usize = parameter.trim_start().strip_prefix('(')?.split(',').next()?.trim().parse().ok()?;
            Some((numbers::<usize>(result.trim()).first().copied().unwrap_or(0), parameter))
        });
        let (taken, donated): (FxHashSet<usize>, FxHashSet<usize>) = aliases.unzip();
        let kind = |shape| arrays(shape).exactly_one().ok().map(|array| (array.element, array.dims));
        let shape = entry.root().map_or("", Instruction::shape);
        let results = tuple_elements(shape).map_or_else(|| vec![shape], Iterator::collect);
        let mut free: FxHashMap<_, usize> = FxHashMap::default();
        for (_, result) in results.into_iter().enumerate().filter(|(index, _)| !taken.contains(index)) {
            *free.entry(kind(result)).or_default() += 1;
        }
        let parameters = entry.parameters().sorted_by_key(|(number, _)| *number);
        let each = parameters.map(|(number, parameter)| {
            let room = kind(parameter.shape()).and_then(|kind| free.get_mut(&Some(kind)));
            let donation = match room.filter(|room| **room > 0 && size_of(parameter.shape()) > 0) {
                _ if donated.contains(&number) => Donation::Donated,
                Some(room) => {
                    *room -= 1;
                    Donation::Possible
                }
                None => Donation::Impossible,
            };
            (parameter, donation)
        });
        each.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_result_takes_one_argument_at_most() {
        let text = "HloModule m, input_output_alias={ {0}: (1, {}, may-alias) }
            ENTRY e {
              a = f32[8] parameter(0)
              b = f32[8] parameter(1)
              c = f32[8] parameter(2)
              d = s32[8] parameter(3)
              ROOT t = (f32[8], f32[8]) tuple(b, a)
            }";
        let donations = Module::parse(text.to_owned()).donations().into_iter().map(|(_, each)| each).collect_vec();
        assert_eq!(donations, [Donation::Possible, Donation::Donated, Donation::Impossible, Donation::Impossible]);
    }
}
