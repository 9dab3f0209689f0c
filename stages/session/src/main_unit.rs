//! The module of a dump that matters most, which is the one that took the most time, or else does the most work in one run.

use itertools::Itertools;
use tfx_hlo::{Artifact, Costs, Module};

use crate::dumped::{DumpedModuleRef, unreadable};
use crate::input::Input;
use crate::input::hlo::HloInput;
use crate::store::{Key, Result, Task};

/// Of a dump with more HLO than this, only the largest modules are weighed, so that it still opens soon.
const READ_BYTES: u64 = 64 << 20;

/// FLOPs, and then bytes. It is taken from before optimization, where no library call hides its arithmetic.
#[derive(Clone, Hash)]
struct WorkOf(DumpedModuleRef);

impl Key for WorkOf {
    type Value = (u64, u64);
    const KEPT: usize = 1024;

    fn label(&self) -> String {
        "looking for the costliest module".into()
    }

    fn produce(&self, _: &Task) -> Result<Self::Value> {
        let artifact = if self.0.has(Artifact::Text) { Artifact::Text } else { Artifact::OptimizedText };
        let module = Module::parse(self.0.text(artifact).map_err(unreadable)?.unwrap_or_default());
        let cost = Costs::per_run(&module).total();
        Ok((cost.flops, cost.bytes))
    }
}

/// Of two that do the same work, the later.
pub(crate) fn main_unit(task: &Task, input: &Input) -> Result<usize> {
    if let Some(slowest) = input.as_hlo().and_then(HloInput::slowest_unit) {
        return Ok(slowest);
    }
    let Some(dump) = input.as_hlo().filter(|hlo| hlo.dump.is_folder) else { return Ok(input.default_unit()) };
    let has_own = dump.units.iter().any(|unit| !unit.is_small);
    let size = |unit: usize| {
        let files =
            [Artifact::Text, Artifact::OptimizedText, Artifact::Proto].map(|each| dump.modules[unit].file(each));
        files.into_iter().flatten().find_map(|file| file.metadata().ok()).map_or(0, |file| file.len())
    };
    let candidates = dump.units.iter().positions(|unit| !has_own || !unit.is_small).map(|unit| (size(unit), unit));
    let mut bytes = 0;
    let weighed = candidates.sorted().rev().take(WorkOf::KEPT).take_while_inclusive(|(size, _)| {
        bytes += size;
        bytes < READ_BYTES
    });
    let weighed = weighed.map(|(_, unit)| unit).collect_vec();
    if let [only] = weighed[..] {
        return Ok(only);
    }
    // A module that cannot be read says so when the user chooses it.
    let work = |unit: usize| (task.need(&WorkOf(dump.modules[unit].as_source())).unwrap_or_default(), unit);
    let costliest = weighed.into_iter().max_by_key(|&unit| work(unit));
    task.check()?;
    Ok(costliest.unwrap_or(input.default_unit()))
}
