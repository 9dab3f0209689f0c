//! The names that XLA gives its files: `[TIME.]module_NUMBER[.NAME].SUFFIX`.
//!
//! A module's name can have dots of its own, and is left out of a file's name that would pass 255 bytes.

use std::path::Path;

use super::Artifact;

/// In the order of preference, where a dump has several.
pub const PASS_SUFFIXES: [&str; 3] = [".txt", ".hlo.pb", ".hlo.pb.gz"];

impl Artifact {
    /// In the order of preference.
    pub(super) fn suffixes(self) -> &'static [&'static str] {
        match self {
            Self::Text => &[".before_optimizations.txt"],
            Self::Proto => &[
                ".before_optimizations.hlo.pb",
                ".before_optimizations.hlo.pb.gz",
                ".hlo_unoptimized_snapshot.pb",
                ".hlo_unoptimized_snapshot.txt",
            ],
            Self::Dot => &[".before_optimizations.dot"],
            Self::OptimizedText => &["after_optimizations.txt"],
            Self::OptimizedProto => {
                &["after_optimizations.hlo.pb", "after_optimizations.hlo.pb.gz", ".hlo_snapshot.pb"]
            }
            Self::OptimizedDot => &["after_optimizations.dot"],
            Self::BufferAssignment => &["after_optimizations-buffer-assignment.txt"],
            Self::LiveRange => &["after_optimizations-live-range.txt"],
            Self::LlvmIr => &["ir-with-opt.ll"],
            Self::Ptx => &[".ptx"],
            Self::ObjectCode => &[".o"],
            Self::StableHlo => &[".mlir"],
            Self::FusionLog => &[".priority_fusion_dump.txt"],
        }
    }
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub struct FileName<'n> {
    /// When the module was first dumped, under `--xla_dump_include_timestamp` and for snapshots.
    pub time: Option<u64>,
    /// A snapshot can have none.
    pub number: Option<u64>,
    /// The module's name, and the suffix.
    pub rest: &'n str,
}

impl<'n> FileName<'n> {
    pub fn of(name: &'n str) -> Option<Self> {
        let (before, rest) = name.split_once("module_")?;
        let time = if before.is_empty() { None } else { before.strip_suffix('.')?.parse().ok() };
        let (number, after) = rest.split_once('.')?;
        match number.parse() {
            Ok(number) => Some(Self { time, number: Some(number), rest: after }),
            Err(_) => rest.ends_with(".hlo_snapshot.pb").then_some(Self { time, number: None, rest }),
        }
    }

    pub fn is_snapshot(&self) -> bool {
        self.is_run()
            || self.rest.rsplit('.').nth(1).is_some_and(|kind| kind.starts_with("hlo_") && kind.ends_with("_snapshot"))
    }

    /// Whether it is a snapshot as JAX writes it on the CPU, whose name ends with the run's id: `snapshot.-1711.pb`.
    pub fn is_run(&self) -> bool {
        let parts = self.rest.strip_suffix(".pb").and_then(|stem| stem.rsplit_once('.'));
        parts.is_some_and(|(head, id)| head.rsplit('.').next() == Some("snapshot") && id.parse::<i64>().is_ok())
    }

    /// The module's name, if the suffix is one that tells where that ends. It is empty if XLA left it out.
    pub fn module(&self) -> Option<&'n str> {
        let rest = self.rest;
        let part_before = |mark: &str| Some(rest[..rest.rfind(mark)?].rsplit_once('.').map_or("", |(name, _)| name));
        let name = match PassName::of(rest) {
            Some(pass) if pass.next.is_some() => Some(pass.module),
            _ if self.is_run() => part_before("snapshot."),
            _ if self.is_snapshot() => part_before("execution_"),
            _ => part_before("before_optimizations.").or_else(|| part_before("after_optimizations.").map(without_card)),
        };
        name.map(without_ids)
    }
}

/// From a name such as `f.0008.simplification.after_algsimp.before_dce.txt`.
pub struct PassName<'n> {
    module: &'n str,
    pub number: u64,
    pub pipeline: &'n str,
    pub pass: &'n str,
    /// A pass can dump stages of its own work, which name no next pass.
    pub next: Option<&'n str>,
}

impl<'n> PassName<'n> {
    pub fn of(name: &'n str) -> Option<Self> {
        name.match_indices(".after_").find_map(|(at, mark)| {
            let (head, pipeline) = name[..at].rsplit_once('.')?;
            let (module, number) = head.rsplit_once('.').unwrap_or(("", head));
            let number = Some(number).filter(|number| number.len() >= 4)?.parse().ok()?;
            let passes = &name[at + mark.len()..];
            let (pass, next) = passes.split_once(".before_").map_or((passes, None), |(pass, next)| (pass, Some(next)));
            Some(Self { module, number, pipeline, pass, next })
        })
    }
}

/// The suffix for a CUDA card has a dot of its own, as in `sm_9.0a_gpu_after_optimizations.txt`.
fn without_card(name: &str) -> &str {
    let (head, last) = name.rsplit_once('.').unwrap_or(("", name));
    if last.strip_prefix("sm_").is_some_and(|major| major.parse::<u32>().is_ok()) { head } else { name }
}

/// Less the numbers that follow a name, as in `jit_f.5` and `jit_f.cl_123`.
fn without_ids(mut name: &str) -> &str {
    while let Some((head, last)) = name.rsplit_once('.')
        && last.trim_start_matches("cl_").parse::<u64>().is_ok()
    {
        name = head;
    }
    name
}

/// From a module's name, the one that all compiles of its function share.
pub fn function_of(module: &str) -> &str {
    let name = module.split('#').next().unwrap_or(module);
    let numbered = name.strip_prefix("module_").and_then(|rest| rest.split_once('.'));
    let name = without_ids(numbered.map_or(name, |(_, name)| name));
    let name = name.split("__Xla").next().unwrap_or(name);
    // TensorFlow numbers each trace.
    let traced = ["__inference_", "a_inference_"].iter().find_map(|prefix| name.strip_prefix(prefix));
    traced.and_then(|traced| traced.trim_end_matches('_').rsplit_once('_')).map_or(name, |(function, _)| function)
}
