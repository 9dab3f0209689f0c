//! A dump's file names and reports. A form feed parts the files, and the first line of each is its name.

#![no_main]

use std::fs;

const SCRIPT: [&str; 15] = [
    "info",
    "memory",
    "stage passes",
    "pass 1",
    "pass next",
    "history a",
    "diff",
    "timing",
    "stage buffer_assignment",
    "stage llvm_ir",
    "kernel",
    "memory line",
    "recompiles",
    "fusion",
    "advise",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = tfx_fuzz::scratch("dump");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    for (name, contents) in text.split('\x0c').filter_map(|file| file.split_once('\n')) {
        let _ = fs::write(folder.join(name.replace('/', "_")), contents);
    }
    let with_itself = format!("diff {}", folder.display());
    tfx_fuzz::explore(&folder, text.as_bytes(), SCRIPT.into_iter().chain([with_itself.as_str()]));
});
