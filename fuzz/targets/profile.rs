//! XProf's traces.

#![no_main]

use tfx_profile::Profile;

const SCRIPT: [&str; 6] = ["info", "profile", "time opcode", "time layer", "source", "advise"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let has_modules = Profile::from_bytes(bytes).is_ok_and(|profile| !profile.modules.is_empty());
    if has_modules && Profile::begins(bytes) && tfx_fuzz::takes_the_long_way(bytes) {
        tfx_fuzz::explore(&tfx_fuzz::file_of(bytes), bytes, SCRIPT);
    }
});
