//! XLA's reports on a module: the buffer assignment, the live ranges and the log of fusion.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use tfx_hlo::{FusionLog, Memory, Module};

static MODULE: LazyLock<Module> = LazyLock::new(|| {
    let file = tfx_fuzz::sample("jax_dump/module_0002.jit_recur.cpu_after_optimizations.txt");
    Module::parse(fs::read_to_string(file).unwrap())
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let memory = Memory::parse(text);
    let _ = (memory.total(), memory.live_bytes(), memory.made_by(&MODULE, memory.peak_step()));
    let log = FusionLog::parse(text);
    MODULE.instructions().for_each(|instruction| _ = log.refusal(instruction));
});
