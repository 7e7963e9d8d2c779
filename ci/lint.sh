#!/usr/bin/env bash
# Formatting, lints for both architectures, rustdoc, and the dependencies' lower bounds. Needs
# ci/requirements.txt on PATH, and ShellCheck.
source "$(dirname "$0")/common.sh"

cargo fmt --all --check
for arch in x86_64 aarch64; do
    cargo_for "$arch" clippy --workspace --all-targets \
        --features isolane/ndarray,isolane-fuzz/targets -- -D warnings
done
(
    cd ci/loom
    cargo fmt --check
    cargo clippy --locked --all-targets --target-dir "$BUILDS/loom" -- -D warnings
)
RUSTDOCFLAGS='-D warnings' cargo_for "$HOST" doc --workspace --no-deps --features isolane/ndarray

python3 ci/bounds.py . bindings/candle ci/loom

python3 ci/imports.py src kernels/src graph/src

ruff format --check
ruff check
mypy

shellcheck --external-sources .ci/run ci/*.sh benches/*/*.sh
if command -v actionlint >/dev/null; then actionlint; else echo 'Skipped: actionlint is not installed.'; fi
