#!/usr/bin/env bash
# ci/api.sh [--write]
# Compares the public APIs of `isolane` and `isolane-graph` with their records, or rewrites those. Uses
# the build of features.sh, and needs what that does.
source "$(dirname "$0")/common.sh"
use_minimum_rust

RUSTDOCFLAGS='-D warnings' cargo_for "$HOST" doc --quiet --all-features --no-deps \
    --package isolane --package isolane-graph
check_api isolane ci/public-api.txt "$@"
check_api isolane_graph ci/public-api-graph.txt "$@"
