#!/usr/bin/env bash
# ci/candle.sh [--write]
# Lints and tests the candle layers, and compares their public API with its record, or rewrites the
# record. Needs ci/requirements.txt on PATH, and downloads 47 MB once.
source "$(dirname "$0")/common.sh"

RESNET18_WEIGHTS=$(python3 -c 'from huggingface_hub import hf_hub_download
print(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))')
export RESNET18_WEIGHTS CARGO_TARGET_DIR=$BUILDS/candle
cd bindings/candle

cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps
(cd ../.. && check_api isolane_candle ci/public-api-candle.txt "$@")
cargo test --locked -- --include-ignored
