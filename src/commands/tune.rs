//! `:tune`.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::report::Report;

/// What `tfx tune` takes besides the program.
#[derive(Clone, clap::Args)]
pub struct TuneOptions {}

impl TuneOptions {
    pub fn job(self) -> Job {
        Job::new("running tune", Order::Blocking, move |_| bail!("this is still to be written"))
    }
}

pub fn tune(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("this is still to be written")
}
