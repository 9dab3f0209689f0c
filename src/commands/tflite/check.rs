//! `:check` and `:device`: what a delegate takes.

use anyhow::{Result, bail};
use tfx_session::SubgraphRef;

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

pub fn check(_: &mut Context, _: &Call, _: &SubgraphRef) -> Result<Report> {
    bail!("this is still to be written")
}

pub fn device(_: &mut Context, _: &Call, _: &SubgraphRef) -> Result<Report> {
    bail!("this is still to be written")
}
