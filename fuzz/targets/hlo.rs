//! HLO text and protos, through all that reads a module.

#![no_main]

const SCRIPT: [&str; 8] = ["info", "stage", "cost", "cost line", "memory", "draw", "fold", "stage dot"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if tfx_fuzz::takes_the_long_way(bytes) {
        tfx_fuzz::explore(&tfx_fuzz::file_of(bytes), bytes.len().is_multiple_of(16), SCRIPT);
    }
    let text = String::from_utf8_lossy(bytes);
    let (whole, half) = (text.to_string(), text[..text.floor_char_boundary(text.len() / 2)].to_owned());
    let [whole, half] = [whole, half].map(tfx_hlo::Module::parse);
    tfx_hlo::Costs::of(&whole);
    tfx_hlo::Diff::new(&half, &whole, true);
    let _ = (tfx_hlo::Partitioning::of_hlo(&whole, bytes), tfx_hlo::Partitioning::of_stablehlo(&text));
});
