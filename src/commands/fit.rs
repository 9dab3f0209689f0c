//! `:fit`.

use anyhow::{Result, bail};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::report::Report;

/// What `tfx fit` takes besides the program.
#[derive(Clone, clap::Args)]
pub struct FitOptions {}

impl FitOptions {
    pub fn job(self) -> Job {
        Job::new("running fit", Order::Blocking, move |_| bail!("this is still to be written"))
    }
}

pub fn fit(_: &mut Context, _: &Call) -> Result<Report> {
    bail!("this is still to be written")
}
