//! What an engine logs, and its error messages.

#![no_main]

use std::time::{Duration, UNIX_EPOCH};

use tfx_compile::{Phase, Recorder, log, refusal};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let end = UNIX_EPOCH + Duration::from_secs(1 << 31);
    let mut recorder = Recorder::new(UNIX_EPOCH);
    recorder.enter(Phase::Passes, UNIX_EPOCH);
    for (time, entry) in text.lines().map(log::parse) {
        recorder.log(&entry, time.map_or(end, |time| time.min(end)));
    }
    let timeline = recorder.finish(end);
    assert!(timeline.passes.iter().map(|pass| pass.micros).sum::<u64>() <= timeline.micros);
    refusal::cause(text);
});
