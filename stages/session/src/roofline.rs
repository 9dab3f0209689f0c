//! The least time that each kernel can take on a card.

use tfx_hlo::Times;

use crate::store::{Result, Task};
use crate::target::Target;

/// `None` for the CPU.
pub(crate) fn floors(_: &Task, _: &Target) -> Result<Option<Times>> {
    Ok(None)
}
