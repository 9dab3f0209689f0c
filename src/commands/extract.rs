//! `:extract`.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::report::Report;

/// What `tfx extract` takes besides the program.
#[derive(Clone, clap::Args)]
pub struct ExtractOptions {}

impl ExtractOptions {
    pub fn job(self) -> Job {
        Job::new("running extract", Order::Blocking, move |_| bail!("this is still to be written"))
    }
}

pub fn extract(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("this is still to be written")
}
