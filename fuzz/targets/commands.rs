//! Typed commands with their input specs.

#![no_main]

use std::path::Path;

const SAMPLES: [&str; 4] = ["mlp.pb", "refused.pbtxt", "loop", "jax_dump"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_path = |word: &str| Path::new(word).is_absolute() || word.starts_with(['.', '~']);
    let bare = text.replace(['"', '\'', '\\', '\r'], "");
    // Nothing is to be written, or read from outside the scratch folder.
    if bare
        .split([' ', '\t', '\n', '@', ':'])
        .any(|word| is_path(word) || ["w", "export"].contains(&word.trim().trim_end_matches('!')))
    {
        return;
    }
    std::env::set_current_dir(tfx_fuzz::scratch("")).unwrap();
    let sample = SAMPLES[usize::from(text.bytes().next().unwrap_or(0)) % SAMPLES.len()];
    tfx_fuzz::explore(&tfx_fuzz::sample(sample), text.len().is_multiple_of(4), text.lines());
});
