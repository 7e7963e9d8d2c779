#!/usr/bin/env bash
# The kernels' tests under AddressSanitizer, on the back ends that this CPU has. Needs nightly Rust.
source "$(dirname "$0")/common.sh"

export RUSTFLAGS='-Zsanitizer=address --cfg sanitized' CARGO_TARGET_DIR=$BUILDS/sanitize
# Some tests ask for more memory than there is, and need to be refused.
export ASAN_OPTIONS=allocator_may_return_null=1

# With a named target, build scripts and macros stay uninstrumented.
sanitized() {
    RUSTUP_TOOLCHAIN=nightly cargo_for "$HOST" test --target "$HOST-unknown-linux-gnu" \
        --package isolane "$@"
}

sanitized --no-fail-fast --test conv --test layouts --test limits --test weight_files

report=$(sanitized --test limits overrun -- --ignored 2>&1) && fail "the planted overrun was missed"
grep -q 'AddressSanitizer: heap-buffer-overflow' <<<"$report" || fail "$report"
echo "The planted overrun was caught."
