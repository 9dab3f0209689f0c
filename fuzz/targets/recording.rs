//! A recording's manifest, and after a form feed its events, which hold JAX's explanations of its compiles.

#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tfx_fuzz::copy_of("recording"));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((manifest, events)) = text.split_once('\x0c') else { return };
    fs::write(FOLDER.join("recording.json"), manifest).unwrap();
    fs::write(FOLDER.join("process_3131/events.jsonl"), events).unwrap();
    if tfx_record::Recording::open(&FOLDER).is_ok() {
        let more = ["info", "source", "advise"].into_iter().filter(|_| tfx_fuzz::takes_the_long_way(text.as_bytes()));
        tfx_fuzz::explore(&FOLDER, text.as_bytes(), more.chain(["recompiles"]));
    }
});
