//! Typed commands with their input specs, budgets and flags.

#![no_main]

const SAMPLES: [&str; 6] = ["mlp.pb", "refused.pbtxt", "loop", "jax_dump", "recording", "cnn_int8.tflite"];

/// None of these writes a file or runs a program.
const HARMLESS: &str = "info fn stage input value dim output shapes node find draw fold unfold around path colour why \
    device flags timing signature recompiles sweep pass outline kernel history diff split source cost memory time \
    collectives fusion quantization advise fit help";

libfuzzer_sys::fuzz_target!(|text: &str| {
    if tfx_fuzz::leaves_the_folder(text) {
        return;
    }
    let is_harmless = |line: &&str| {
        let name = line.trim_start_matches(':').split(' ').next().unwrap_or_default();
        HARMLESS.split(' ').any(|each| each == name.trim_end_matches('!'))
    };
    std::env::set_current_dir(tfx_fuzz::scratch("")).unwrap();
    let sample = SAMPLES[usize::from(text.bytes().next().unwrap_or(0)) % SAMPLES.len()];
    tfx_fuzz::explore(&tfx_fuzz::sample(sample), text.as_bytes(), text.lines().filter(is_harmless));
});
