#![no_main]

use isolane_fuzz::{seeds, weight_file};

libfuzzer_sys::fuzz_target!(
    init: seeds::plant(seeds::weight_files),
    |bytes: &[u8]| weight_file::check(bytes)
);
