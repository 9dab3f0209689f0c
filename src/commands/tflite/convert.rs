//! `:convert` and `:quantize`.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

pub fn convert(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("this is still to be written")
}

pub fn quantize(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("this is still to be written")
}
