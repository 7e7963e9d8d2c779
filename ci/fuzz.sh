#!/usr/bin/env bash
# usage: ci/fuzz.sh SECONDS [TARGET...]
#
# Fuzzes each target of fuzz/ for SECONDS under AddressSanitizer, as many at a time as there are
# cores. Needs nightly Rust, cargo-fuzz and a C++ compiler. The corpora stay in fuzz/corpus, and
# an input that fails goes to fuzz/artifacts.
source "$(dirname "$0")/common.sh"

[[ ${1:-} =~ ^[1-9][0-9]*$ ]] || fail "usage: ci/fuzz.sh SECONDS [TARGET...]"
export LIMIT=$1
shift
targets=("$@")
[ $# -gt 0 ] || mapfile -t targets < <(cargo fuzz list)

# fuzz/Cargo.toml turns the debug assertions on again.
cargo +nightly fuzz build -O --codegen-units 16 --target-dir fuzz/target
export BINARIES=fuzz/target/$HOST-unknown-linux-gnu/release

# Weight files are synced to the disk, which would take most of the time.
[ ! -w /dev/shm ] || export TMPDIR=/dev/shm

fuzz() {
    local corpus=fuzz/corpus/$1 artifacts=fuzz/artifacts/$1/ log=fuzz/artifacts/$1.log
    mkdir -p "$corpus" "$artifacts"
    if ISOLANE_FUZZ_CORPUS=$corpus "$BINARIES/$1" "$corpus" -artifact_prefix="$artifacts" \
        -max_total_time="$LIMIT" -max_len=4096 -timeout=60 -malloc_limit_mb=1024 2>"$log"; then
        echo "$1: $(tail -n 1 "$log")"
    else
        tail -n 60 "$log"
        return 1
    fi
}
export -f fuzz
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -I{} bash -c 'fuzz {}' || fail "a target failed"
