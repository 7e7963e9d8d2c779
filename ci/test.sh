#!/usr/bin/env bash
# The tests on this machine's own CPU. Needs only Rust.
source "$(dirname "$0")/common.sh"

test_for "$HOST"
