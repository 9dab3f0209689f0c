//! Model files, binary and text, through all that needs no engine. Keras's and foreign files are only recognised.

#![no_main]

use tfx_model::{KerasFile, Source};

const SCRIPT: [&str; 7] = ["info", "shapes", "stage graph", "unfold", "stage graph_dot", "signature", "compile"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tfx_fuzz::file_of(bytes);
    let _ = KerasFile::recognise(&Source::open(&file).unwrap().into());
    if tfx_fuzz::takes_the_long_way(bytes) {
        tfx_fuzz::explore(&file, bytes, SCRIPT);
    } else {
        tfx_fuzz::infer(&file);
    }
});
