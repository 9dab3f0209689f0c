//! The times of a target's instructions, as far as they can be had without running it.

use tfx_hlo::Times;
use tfx_ir::Versioned;

use crate::roofline;
use crate::store::{Key, Result, Task};
use crate::target::Target;

/// Those that came with the input, or else a card's roofline.
#[derive(Clone, Hash)]
pub struct TimesOf(pub Target);

impl Key for TimesOf {
    type Value = Option<Versioned<Times>>;

    fn label(&self) -> String {
        "working out the times".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        match self.0.as_dumped() {
            Some(dump) => Ok(dump.times.clone().map(Versioned::from)),
            None => Ok(roofline::floors(task, &self.0)?.map(Versioned::new)),
        }
    }
}
