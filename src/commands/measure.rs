//! A profiled run on the CPU.

use anyhow::{Result, bail};
use tfx_hlo::Times;

use crate::commands::context::Context;

pub struct Measured {
    /// By the names of the target's `optimized_hlo`.
    pub times: Times,
    /// For a TensorFlow model, the slowest under XLA first.
    pub layers: Vec<Layer>,
    pub notes: Vec<String>,
}

/// Its times in one run.
#[derive(serde::Serialize)]
pub struct Layer {
    pub name: String,
    pub xla_nanos: u64,
    pub tensorflow_nanos: u64,
}

pub fn measure(_: &mut Context) -> Result<Measured> {
    bail!("tfx cannot profile a run yet")
}
