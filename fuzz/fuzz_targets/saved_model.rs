#![no_main]

use isolane_fuzz::{saved_model, seeds};

libfuzzer_sys::fuzz_target!(
    init: seeds::plant(seeds::saved_models),
    |bytes: &[u8]| saved_model::check(bytes)
);
