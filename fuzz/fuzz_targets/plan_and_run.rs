#![no_main]

use isolane_fuzz::{plan_and_run, seeds};

libfuzzer_sys::fuzz_target!(
    init: seeds::plant(seeds::choices),
    |bytes: &[u8]| plan_and_run::check(bytes)
);
