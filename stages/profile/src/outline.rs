//! The names of a module's instructions, without the cost of decoding the rest.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::wire::{Fields, Value};

#[derive(Default)]
pub struct Outline<'p> {
    /// Each of these runs once in a run of the module.
    pub entry: FxHashSet<&'p str>,
    /// A kernel has the name of its instruction, with `_` for each `.` and `-`.
    by_kernel: FxHashMap<String, &'p str>,
}

/// Each string or message of that number.
fn all(message: &[u8], number: u64) -> Result<Vec<&[u8]>, Error> {
    let (mut fields, mut found) = (Fields(message), Vec::new());
    while let Some((field, value)) = fields.next()? {
        if let (true, Value::Bytes(bytes)) = (field == number, value) {
            found.push(bytes);
        }
    }
    Ok(found)
}

fn first(message: &[u8], number: u64) -> Result<&[u8], Error> {
    Ok(all(message, number)?.first().copied().unwrap_or_default())
}

fn as_kernel(name: &str) -> String {
    name.replace(['.', '-'], "_")
}

impl<'p> Outline<'p> {
    pub fn of(hlo_proto: &'p [u8]) -> Result<Self, Error> {
        let (module, mut outline) = (first(hlo_proto, 1)?, Self::default());
        let entry = first(module, 2)?;
        for computation in all(module, 3)? {
            let is_entry = first(computation, 1)? == entry;
            for instruction in all(computation, 2)? {
                let name = str::from_utf8(first(instruction, 1)?).map_err(|_| Error::Damaged)?;
                outline.by_kernel.insert(as_kernel(name), name);
                outline.entry.extend(is_entry.then_some(name));
            }
        }
        Ok(outline)
    }

    /// AMD's kernels end in `.kd`.
    pub fn instruction_of(&self, kernel: &str) -> Option<&'p str> {
        self.by_kernel.get(&as_kernel(kernel.trim_end_matches(".kd"))).copied()
    }
}
