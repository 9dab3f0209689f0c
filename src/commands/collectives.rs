//! `:collectives`.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

pub fn collectives(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("not written yet")
}
