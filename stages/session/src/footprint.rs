//! What a compiled program is made of, and what it takes of its device.

use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_compile::Device;
use tfx_hlo::{Artifact, Instruction, arrays};

use crate::dumped::{DumpedModuleRef, dumped_module};
use crate::store::Task;

#[derive(Clone, serde::Serialize)]
pub struct Footprint {
    pub instructions: usize,
    pub fusions: usize,
    pub library_calls: usize,
    /// By kind. One that is split into a start and an end counts once.
    pub collectives: BTreeMap<&'static str, usize>,
    pub peak_bytes: Option<u64>,
    pub padding_bytes: u64,
    /// `None` where the device has no size.
    pub fits: Option<bool>,
}

impl Footprint {
    pub(crate) fn of(task: &Task, dump: &DumpedModuleRef, device: &Device) -> Option<Self> {
        let module = dumped_module(task, dump, Artifact::OptimizedText).ok()??;
        let count = |opcode: &str| module.instructions().filter(|each| each.opcode() == opcode).count();
        let kinds = module.instructions().filter_map(Instruction::collective_kind);
        let stored = module.instructions().filter(|each| each.computation().fusion().is_none());
        let padding = stored
            .flat_map(|each| arrays(each.shape()))
            .map(|array| array.padded_bytes().saturating_sub(array.bytes()));
        let peak_bytes = dump.peak_bytes();
        Some(Self {
            instructions: module.instructions().len(),
            fusions: count("fusion"),
            library_calls: count("custom-call"),
            collectives: kinds.counts().into_iter().collect(),
            peak_bytes,
            padding_bytes: padding.fold(0, u64::saturating_add),
            fits: device.memory_bytes().zip(peak_bytes).map(|(room, needed)| room >= needed),
        })
    }
}
