//! MLIR text: its locations, and the arguments, symbolic sizes and constraints of StableHLO's `main`.

#![no_main]

use std::collections::BTreeMap;

use tfx_compile::{Device, ModulePlan, Source};
use tfx_hlo::{Artifact, DumpedModule, MlirOps, Partitioning, compact_mlir};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let ops = MlirOps::read(text, str::to_owned);
    for (number, line) in text.lines().enumerate() {
        let _ = (compact_mlir(line), ops.provenance(number).map(|provenance| ops.line_of(&provenance)));
    }
    let _ = Partitioning::of_stablehlo(text);
    let Ok(source) = Source::new(&DumpedModule::of_text(Artifact::StableHlo, text), None) else { return };
    let dims = BTreeMap::from([("b".into(), [0, 8, i64::MAX][text.len() % 3])]);
    if let Ok(plan) = ModulePlan::new(source.into(), &Device::Cpu, &dims, &BTreeMap::new()) {
        let _ = (tfx_compile::fuzzing::settled_text(&plan), plan.signature());
    }
});
