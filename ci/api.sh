#!/usr/bin/env bash
# ci/api.sh [--write]
# Compares the public API of `isolane` with its record, or rewrites the record. Uses the build of
# features.sh, and needs what that does.
source "$(dirname "$0")/common.sh"
use_minimum_rust

RUSTDOCFLAGS='-D warnings' cargo_for "$HOST" doc --quiet --package isolane --all-features --no-deps
check_api isolane ci/public-api.txt "$@"
