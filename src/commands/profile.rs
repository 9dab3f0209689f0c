//! `:profile`.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

pub fn profile(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("not written yet")
}

pub fn time(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("not written yet")
}
