//! Model files, binary and text, through all that needs no engine.

#![no_main]

const SCRIPT: [&str; 7] = ["info", "shapes", "stage graph", "unfold", "stage graph_dot", "signature", "compile"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tfx_fuzz::file_of(bytes);
    if tfx_fuzz::takes_the_long_way(bytes) {
        tfx_fuzz::explore(&file, bytes.len().is_multiple_of(16), SCRIPT);
    } else {
        tfx_fuzz::infer(&file);
    }
});
