#![no_main]

use isolane_fuzz::{onnx_model, seeds};

libfuzzer_sys::fuzz_target!(
    init: seeds::plant(seeds::onnx_models),
    |bytes: &[u8]| onnx_model::check(bytes)
);
