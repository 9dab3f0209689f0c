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
    /// The mean of one run in the same process without the profiler, where tfx made the runs itself.
    pub unprofiled_nanos: Option<u64>,
    /// They are the floors of a roofline, and not measured.
    pub is_estimate: bool,
    /// By the name in the optimized HLO. A loop or a call does not include what runs inside it.
    pub by_instruction: FxHashMap<String, Time>,
    /// Where plain TensorFlow ran too. The slowest under XLA comes first.
    pub layers: Vec<LayerTime>,
    /// What a reader must know to trust the figures.
    pub notes: Vec<String>,
}

/// The times of a layer in one run.
#[derive(Clone, Debug, serde::Serialize)]
pub struct LayerTime {
    pub name: String,
    pub xla_nanos: u64,
    pub tensorflow_nanos: u64,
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
    /// Of all instructions, in all runs.
    pub fn total_nanos(&self) -> u64 {
        self.by_instruction.values().fold(0, |sum, time| sum.saturating_add(time.nanos))
    }

    /// Adds more runs of the same module. Those on another device are left out.
    pub fn add(&mut self, other: &Self) {
        if self.device != other.device {
            return;
        }
        let both = |own: Option<u64>, other: Option<u64>| Some(own?.saturating_add(other?));
        (self.runs, self.wall_nanos) = (both(self.runs, other.runs), both(self.wall_nanos, other.wall_nanos));
        for (name, time) in &other.by_instruction {
            let sum = self.by_instruction.entry(name.clone()).or_default();
            (sum.nanos, sum.calls) = (sum.nanos.saturating_add(time.nanos), sum.calls.saturating_add(time.calls));
        }
    }

    /// The mean over the runs or, if their number is not known, the total.
    pub fn nanos_per_run(&self, instruction: &str) -> u64 {
        self.by_instruction.get(instruction).map_or(0, |time| time.nanos / self.runs.unwrap_or(1).max(1))
    }
}
