//! `:fusion`.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

pub fn fusion(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("not written yet")
}
