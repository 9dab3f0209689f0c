//! `:grad`, which turns a function into its gradient.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

pub fn grad(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("this is still to be written")
}
