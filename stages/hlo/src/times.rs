//! How long the instructions of one module take on a device.

use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default)]
pub struct Times {
    /// Such as `cpu`, `/device:GPU:0` or `cuda:h100`.
    pub device: String,
    /// How many runs of the module the figures add up, where that is known.
    pub runs: Option<u64>,
    /// The wall clock of those runs, where it was measured.
    pub wall_nanos: Option<u64>,
    /// They are the floors of a roofline, and not measured.
    pub is_estimate: bool,
    /// By the name in the optimized HLO. A loop or a call does not include what runs inside it.
    pub by_instruction: FxHashMap<String, Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    pub nanos: u64,
    pub calls: u64,
    /// Only an estimate has this.
    pub bound: Option<Bound>,
}

/// What sets a kernel's floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Compute,
    Memory,
}

impl Times {
    /// The mean over the runs or, if their number is not known, the total.
    pub fn nanos_per_run(&self, instruction: &str) -> u64 {
        self.by_instruction.get(instruction).map_or(0, |time| time.nanos / self.runs.unwrap_or(1).max(1))
    }
}
