//! The producers of the stages in MLIR.

use crate::stages::hlo;
use tfx_hlo::Artifact;
use tfx_ir::Grammar;

use crate::stages::table::{StageDef, row};

pub(super) const TF_MLIR: StageDef =
    row("tf_mlir", "graph", Grammar::Mlir, "the function in TensorFlow's dialect of MLIR", |_, _| Ok(None));

pub(super) const STABLEHLO: StageDef = StageDef {
    is_tab: |target| target.own_files().is_some_and(|dump| dump.has(Artifact::StableHlo)),
    is_in_dump: |dump| dump.has(Artifact::StableHlo),
    advice: |target| {
        match target.function() {
            Some(_) => "Only what JAX and PyTorch export has it. TensorFlow lowers to the stage `hlo`, so choose that",
            None => "Only what JAX and PyTorch export has it. `:info` lists the stages that this has",
        }
        .into()
    },
    ..row("stablehlo", "hlo", Grammar::Mlir, "StableHLO, as JAX and PyTorch export it", hlo::stablehlo)
};
