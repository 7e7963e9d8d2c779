#!/usr/bin/env bash
# ci/api.sh [--write]
# Compares the public API of `isolane` with its record, or rewrites the record. Uses the build of
# features.sh, and needs what that does.
source "$(dirname "$0")/common.sh"
[[ ${1:-} =~ ^(--write)?$ ]] || fail "the option is $1, but must be --write or absent"
use_minimum_rust

RECORD=ci/public-api.txt

RUSTDOCFLAGS='-D warnings' cargo_for "$HOST" doc --quiet --package isolane --all-features --no-deps
api=$(python3 ci/api.py "$CARGO_TARGET_DIR/doc/isolane")
[ $# = 0 ] || echo "$api" >"$RECORD"
diff -u --show-function-line='^isolane' "$RECORD" - <<<"$api" ||
    fail "the public API differs from $RECORD; if that is meant, run ci/api.sh --write"
echo "$(grep -c ^isolane "$RECORD") public items are as recorded."
