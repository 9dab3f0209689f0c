//! What a single file can hold of HLO: pasted text, protos, bytecode and JAX's exports, packed or not.

#![no_main]

use std::path::Path;

use tfx_hlo::{Artifact, Dump};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(dump) = Dump::file(Path::new("input.hlo.gz"), bytes.into()) else { return };
    for module in &dump.modules {
        let _ = (module.text(Artifact::Text), module.text(Artifact::OptimizedText), module.memory());
        for proto in [Artifact::Proto, Artifact::OptimizedProto].map(|proto| module.read(proto)) {
            let inner = proto.ok().flatten().and_then(|proto| tfx_hlo::module_bytes(&proto).ok());
            let _ = inner.map(tfx_compile::fuzzing::spelled_out);
        }
    }
});
