//! The command line, and what its options name. The first byte tells which of them the rest is.

#![no_main]

use std::{env, fs};

use clap::Parser;
use tfx_compile::Device;
use tfx_compile::flags::Flags;
use tfx_model::{DType, Shape};
use tfx_shapes::{InputValue, Settings, Spec, parse_dim};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((kind, bytes)) = bytes.split_first() else { return };
    let (text, file) = (String::from_utf8_lossy(bytes), || tfx_fuzz::file_of(bytes));
    env::set_current_dir(tfx_fuzz::scratch("")).unwrap();
    match kind {
        b'n' => fit(&format!("@{}", file().display())),
        b'c' => _ = Settings::from_config(&file()),
        b'd' => _ = format!("cuda:{}", file().display()).parse::<Device>().map(|device| device.rates()),
        b'f' => _ = (Flags::parse(&text).for_a_worker().text(), tfx_compile::stray_word(&text)),
        b's' => _ = (text.parse::<Spec>(), parse_dim(&text)),
        _ if tfx_fuzz::leaves_the_folder(&text) => {}
        b'v' => fit(&text),
        b'l' => _ = tfx::cli::Cli::try_parse_from(text.split(' ')),
        // `fuzz/run` names this file in TFX_SETTINGS.
        b't' => _ = fs::write("settings.toml", bytes).map(|()| tfx::preferences::load()),
        _ => {}
    }
});

fn fit(text: &str) {
    let Ok(value) = InputValue::parse(text) else { return };
    for dtype in ["f32", "i8", "u64", "bool", "bf16", "c64"].into_iter().filter_map(DType::parse) {
        let _ = (value.fit(dtype, &Shape::UNKNOWN), value.fit(dtype, &Shape::of(&[-1, 2])));
    }
}
