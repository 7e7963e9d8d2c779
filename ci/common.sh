# shellcheck shell=bash
# Sourced by the other scripts. An ARCH is x86_64 or aarch64, and either may be the host's.
#
# CROSS_RUST may name a Rust installation to use for the other architecture, where the one on PATH
# lacks that target.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unset ISOLANE_BACKEND

HOST=$(uname -m)
BUILDS=${CARGO_TARGET_DIR:-$PWD/target}

fail() {
    echo "error: $*" >&2
    exit 1
}

# cargo_for ARCH SUBCOMMAND [ARGUMENT...]
cargo_for() {
    local arch=$1 subcommand=$2
    shift 2
    set -- --locked --config "$PWD/ci/cargo.toml" "$@"
    if [ "$arch" = "$HOST" ]; then
        cargo "$subcommand" "$@"
    else
        env PATH="${CROSS_RUST:+$CROSS_RUST/bin:}$PATH" CARGO_TARGET_DIR="$BUILDS/cross" \
            "CARGO_TARGET_${arch^^}_UNKNOWN_LINUX_GNU_LINKER=$arch-linux-gnu-gcc" \
            cargo "$subcommand" --target "$arch-unknown-linux-gnu" "$@"
    fi
}

# test_for ARCH [ARGUMENT...]: `cargo test`, always with the same features, so that one build serves
# every script. mpi.sh and the release builds are without `ndarray`.
test_for() {
    local features=()
    [ "$1" != "$HOST" ] || features=(--features isolane/ndarray)
    cargo_for "$1" test "${features[@]}" "${@:2}"
}

# binary ARCH debug|release: where the latest build put the command.
binary() {
    if [ "$1" = "$HOST" ]; then
        echo "$BUILDS/$2/isolane"
    else
        echo "$BUILDS/cross/$1-unknown-linux-gnu/$2/isolane"
    fi
}

# emulator ARCH CPU: the words that run a program as that CPU.
emulator() {
    if [ "$1" = "$HOST" ]; then
        echo "qemu-$1 -cpu $2"
    else
        echo "qemu-$1 -cpu $2 -L /usr/$1-linux-gnu"
    fi
}
