//! `:info`.

use anyhow::{Result, bail};

use crate::commands::context::Context;
use crate::commands::report::Report;
use serde_json::value::RawValue;
use tfx_session::TfliteInput;

pub fn report(_: &Context, _: &TfliteInput) -> Result<Report> {
    bail!("this is still to be written")
}

pub fn functions(_: &Context, _: &TfliteInput) -> Result<Box<RawValue>> {
    bail!("this is still to be written")
}
