//! The device that a module was optimized for, as far as the names of its files tell.

use super::names::file_name;
use super::{Artifact, DumpedModule};

impl DumpedModule {
    /// `cpu`, `gpu`, or a card's architecture, such as `sm_9.0a` or `gfx950`. A TPU's files name no device.
    pub fn optimized_for(&self) -> Option<&str> {
        let files = [Artifact::OptimizedText, Artifact::OptimizedProto].into_iter().filter_map(|each| self.file(each));
        files.filter_map(|file| device_in(file_name(file))).next()
    }
}

fn device_in(name: &str) -> Option<&str> {
    let (head, _) = name.rsplit_once("_after_optimizations.")?;
    let Some(head) = head.strip_suffix("_gpu") else {
        return ["cpu", "gpu"].into_iter().find(|device| head.rsplit('.').next() == Some(device));
    };
    // CUDA's has a dot of its own.
    let (rest, last) = head.rsplit_once('.')?;
    let is_cuda = rest.rsplit('.').next().is_some_and(|major| major.starts_with("sm_"));
    let start = if is_cuda && last.starts_with(|first: char| first.is_ascii_digit()) {
        rest.rfind("sm_")?
    } else {
        rest.len() + 1
    };
    Some(&head[start..])
}

#[test]
fn each_backend_names_its_device_in_its_own_way() {
    for (suffix, device) in [
        ("cpu_", Some("cpu")),
        ("gpu_", Some("gpu")),
        ("sm_9.0a_gpu_", Some("sm_9.0a")),
        ("sm_10.0_gpu_", Some("sm_10.0")),
        ("gfx950_gpu_", Some("gfx950")),
        ("", None),
    ] {
        assert_eq!(device_in(&format!("module_0001.sm_cpu.7.{suffix}after_optimizations.txt")), device);
    }
}
