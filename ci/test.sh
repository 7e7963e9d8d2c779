#!/usr/bin/env bash
# The tests on this machine's own CPU. Needs only Rust.
source "$(dirname "$0")/common.sh"

cargo_for "$HOST" test
cargo_for "$HOST" test --package isolane --features ndarray
