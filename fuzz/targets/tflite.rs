//! TensorFlow Lite files, through all that needs no engine.

#![no_main]

use std::sync::Arc;

use tfx_model::Source;
use tfx_tflite::{Model, Totals};

const SCRIPT: [&str; 9] =
    ["info", "shapes", "stage tflite", "draw", "node 0", "find a", "cost", "memory", "quantization"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tfx_fuzz::file_of(bytes);
    let Ok(model) = Model::read(&Arc::new(Source::open(&file).unwrap())) else { return };
    Totals::of(&model);
    let _ = model.associated_files();
    for subgraph in &model.subgraphs {
        subgraph.ops.iter().for_each(|op| _ = model.attributes(op));
        subgraph.tensors.iter().for_each(|tensor| _ = model.scales(subgraph, tensor));
    }
    if tfx_fuzz::takes_the_long_way(bytes) {
        let diff = format!("diff {}", tfx_fuzz::sample("cnn_int8.tflite").display());
        tfx_fuzz::explore(&file, bytes, SCRIPT.into_iter().chain([diff.as_str()]));
    }
});
