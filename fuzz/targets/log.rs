//! What XLA, Grappler, LiteRT and the user's program log, and the engines' error messages.

#![no_main]

use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use tfx_compile::{Phase, Recorder, Source, fuzzing, log, refusal};
use tfx_hlo::DumpedModule;
use tfx_tflite::Model;

static MODULE: LazyLock<Source> =
    LazyLock::new(|| Source::new(&DumpedModule::latest(&tfx_fuzz::sample("jax_dump")), None).unwrap());

static LITE: LazyLock<Model> = LazyLock::new(|| {
    Model::read(&Arc::new(tfx_model::Source::open(&tfx_fuzz::sample("cnn.tflite")).unwrap())).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let end = UNIX_EPOCH + Duration::from_secs(1 << 31);
    let mut recorder = Recorder::new(UNIX_EPOCH);
    recorder.enter(Phase::Passes, UNIX_EPOCH);
    for (time, entry) in text.lines().map(log::parse) {
        recorder.log(&entry, time.map_or(end, |time| time.min(end)));
    }
    let timeline = recorder.finish(end);
    assert!(timeline.passes.iter().map(|pass| pass.micros).sum::<u64>() <= timeline.micros);
    fuzzing::follow_grappler(text, || tfx_fuzz::file_of(b"node { name: 'a' op: 'NoOp' }"));
    fuzzing::explain_for_litert(&LITE, text);
    let mut output = tfx_record::Output::default();
    output.take_in(text.as_bytes());
    assert!(output.range().all(|number| !output.line(number).contains(char::is_control)));
    // These build their regular expressions anew each time.
    if tfx_fuzz::takes_the_long_way(text.as_bytes()) {
        refusal::cause(text);
        fuzzing::explain_for_module(&MODULE, text);
    }
});
