//! The options of a custom op in TensorFlow Lite.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = tfx_tflite::flexbuffer::read(bytes).map(|value| value.to_string());
});
