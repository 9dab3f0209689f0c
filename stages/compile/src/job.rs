//! What is asked of the compiler, and how the asker follows it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tfx_hlo::{Artifact, DumpedModule};

use crate::engine::Installing;
use crate::flags::Flags;
use crate::{Device, ModulePlan, Plan, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    /// Stops once `hlo` is there.
    Lowered,
    Compiled,
    /// A further compile, since protos hold every constant whole.
    Protos,
    /// A further compile that dumps each pass and the LLVM IR, which inflates its times.
    Passes,
    /// Stops once `hlo` is there as a proto, for a plugin to go on from.
    LoweredProto,
    /// A further compile for a card, which dumps why each instruction was fused or not.
    Fusions,
}

#[derive(Clone, Debug)]
pub enum Input {
    Plan(Arc<Plan>),
    /// StableHLO or HLO.
    Module(Arc<ModulePlan>),
}

#[derive(Clone, Debug)]
pub struct Job {
    pub input: Input,
    pub device: Device,
    pub goal: Goal,
    pub xla_flags: String,
    /// Compiles even if the cache has the result.
    pub bypass_cache: bool,
}

#[derive(Clone, Debug)]
pub enum Progress {
    Installing(Installing),
    /// The version of the TensorFlow that answered.
    Engine(String),
    Timing(Timeline),
    Calls(crate::Latencies),
    /// The text of `hlo`.
    Lowered(String),
}

/// How the caller follows a job, and stops it.
pub struct TaskContext<'a> {
    pub cancelled: &'a AtomicBool,
    pub report: &'a mut dyn FnMut(Progress),
}

impl TaskContext<'_> {
    /// For a step of the same job.
    pub fn reborrow(&mut self) -> TaskContext<'_> {
        TaskContext { cancelled: self.cancelled, report: self.report }
    }
}

impl Goal {
    /// Whether its times are those of a compile in a program.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::Lowered | Self::Compiled)
    }

    pub(crate) fn stops_early(self) -> bool {
        matches!(self, Self::Lowered | Self::LoweredProto)
    }

    /// The user's flags, then those that dump what this needs.
    pub(crate) fn xla_flags(self, added: &str) -> String {
        let dumps = match self {
            Self::Lowered | Self::Compiled => "--xla_dump_hlo_as_text --xla_dump_hlo_as_dot",
            Self::Passes => "--xla_dump_hlo_as_text --xla_dump_hlo_pass_re=.*",
            Self::Fusions => "--xla_dump_hlo_as_text --xla_dump_hlo_pass_re=priority-fusion",
            Self::Protos | Self::LoweredProto => "--xla_dump_hlo_as_text --xla_dump_hlo_as_proto",
        };
        let [environment, added] =
            [Flags::from_environment(), Flags::parse(added)].map(|flags| flags.for_a_worker().text());
        // The last of two values wins.
        format!("{environment} {added} {dumps}").trim().into()
    }

    pub(crate) fn is_met_by(self, dump: &DumpedModule) -> bool {
        let needed: &[Artifact] = match self {
            Self::Lowered => &[Artifact::Text],
            Self::Compiled | Self::Passes | Self::Fusions => &[Artifact::Text, Artifact::OptimizedText],
            Self::LoweredProto => &[Artifact::Proto],
            Self::Protos => &[Artifact::Proto, Artifact::OptimizedProto],
        };
        needed.iter().all(|&artifact| dump.file(artifact).is_some())
    }
}
