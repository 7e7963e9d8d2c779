#![no_main]

use isolane_fuzz::{saved_plan, seeds};

libfuzzer_sys::fuzz_target!(
    init: seeds::plant(seeds::saved_plans),
    |bytes: &[u8]| saved_plan::check(bytes)
);
