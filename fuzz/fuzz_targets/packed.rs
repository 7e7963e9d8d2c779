#![no_main]

use isolane_fuzz::{packed, seeds};

libfuzzer_sys::fuzz_target!(
    init: seeds::plant(seeds::packed_parameters),
    |bytes: &[u8]| packed::check(bytes)
);
