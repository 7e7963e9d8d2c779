#!/usr/bin/env bash
# Models the NEON inner loops with llvm-mca. Fails if one spills or the GEMM step is too slow.
# Needs the aarch64 Rust target and LLVM's tools; LLVM_SUFFIX picks their version.
source "$(dirname "$0")/common.sh"

mkdir -p "$BUILDS/mca"
assembly=$BUILDS/mca/neon.s
# Cleaned first, because cargo would not write the assembly again for a fresh build.
export CARGO_TARGET_DIR=$BUILDS/mca
package=(--quiet --locked --release --target aarch64-unknown-linux-gnu --package isolane-kernels)
cargo clean "${package[@]}"
cargo rustc "${package[@]}" -- -C symbol-mangling-version=v0 -C codegen-units=1 --emit "asm=$assembly"
python3 ci/mca.py "$assembly" --llvm-suffix="${LLVM_SUFFIX--22}"
