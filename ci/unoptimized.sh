#!/usr/bin/env bash
# Runs the kernels as a dependent crate's debug build has them: unoptimized, and with overflow checks.
# They must fit a quarter of a Rust thread's stack, which is half of a main thread's on Windows.
source "$(dirname "$0")/common.sh"

STACK_KIB=512

# The run below sees only this CPU's back end.
if grep -rnF '#[inline(always)]' kernels/src; then
    fail 'kernels must say #[cfg_attr(optimized, inline(always))]: see kernels/build.rs'
fi

export CARGO_TARGET_DIR=$BUILDS/unoptimized
cargo_for "$HOST" build --package isolane-cli \
    --config=profile.dev.package.isolane-kernels.{opt-level=0,debug-assertions=true,overflow-checks=true}
isolane=$CARGO_TARGET_DIR/debug/isolane
backend=$(selected_backend "$isolane")
ulimit -s $STACK_KIB
RUST_MIN_STACK=$((STACK_KIB * 1024)) "$isolane" check --threads 2 --backend "${backend%%(*}"
