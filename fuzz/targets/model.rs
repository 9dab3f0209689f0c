//! Model files, binary and text, through all that needs no engine.

#![no_main]

const SCRIPT: [&str; 7] = ["info", "shapes", "stage graph", "unfold", "stage graph_dot", "signature", "compile"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    tfx_fuzz::explore(&tfx_fuzz::file_of(bytes), bytes.len().is_multiple_of(4), SCRIPT);
});
