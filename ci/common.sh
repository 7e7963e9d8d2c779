# shellcheck shell=bash
# Sourced by the other scripts. An ARCH is x86_64 or aarch64, and either may be the host's.
#
# CROSS_RUST may name an installation of the minimum Rust version that has both targets, for use
# where rustup cannot add them.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unset ISOLANE_BACKEND

HOST=$(uname -m)
BUILDS=${CARGO_TARGET_DIR:-$PWD/target}
MINIMUM_RUST=$(sed -n 's/^rust-version = "\(.*\)"/\1.0/p' Cargo.toml)
# shellcheck disable=SC2034
if [ "$HOST" = x86_64 ]; then FOREIGN=aarch64; else FOREIGN=x86_64; fi
# The folders of the workspace's published crates, each after those that it depends on.
# shellcheck disable=SC2034
PUBLISHED=(kernels . graph cli)

fail() {
    echo "error: $*" >&2
    exit 1
}

# crate_in FOLDER: the name of the crate there.
crate_in() {
    sed -n '/^\[package\]/,/^name/ s/^name = "\(.*\)"/\1/p' "$1/Cargo.toml"
}

# check_api CRATE RECORD [--write]: compares the API in the crate's rustdoc pages with its record, or
# rewrites that.
check_api() {
    local api
    [[ ${3:-} =~ ^(--write)?$ ]] || fail "the option is $3, but must be --write or absent"
    api=$(python3 ci/api.py "$CARGO_TARGET_DIR/doc/$1")
    [ -z "${3:-}" ] || echo "$api" >"$2"
    diff -u --show-function-line='^isolane' "$2" - <<<"$api" ||
        fail "the public API differs from $2; if that is meant, run $0 --write"
    echo "$(grep -c ^isolane "$2") public items are as recorded."
}

# For the rest of the script, in a build folder of its own.
use_minimum_rust() {
    export PATH=${CROSS_RUST:+$CROSS_RUST/bin:}$PATH RUSTUP_TOOLCHAIN=$MINIMUM_RUST
    export CARGO_TARGET_DIR=$BUILDS/minimum
    [[ $(rustc --version) == "rustc $MINIMUM_RUST "* ]] ||
        fail "this needs Rust $MINIMUM_RUST, from rustup or in the folder that CROSS_RUST names"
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

# unselected_backends COMMAND: the back ends that this CPU has besides its fastest, a line each.
unselected_backends() {
    local names
    names=$("$1" info | sed -n 's/^back ends *//p' | tr -s ', ' '\n')
    [[ $names == *portable ]] || fail "$1 info lists no back ends"
    tail -n +2 <<<"$names"
}

# selected_backend COMMAND...: its name and features, as in `portable(avx,fma)`.
selected_backend() {
    "$@" info | tr -d '\r' | sed -n 's/features used://; s/ //g; s/^selected//p'
}

# check_filters NAMES FILTER...: a filter that matches none of the tests' names would pass unseen.
check_filters() {
    local filter
    for filter in "${@:2}"; do
        [[ $filter == --skip || $1 == *"$filter"* ]] || fail "no test matches $filter"
    done
}

# emulator ARCH CPU: the words that run a program as that CPU.
emulator() {
    if [ "$1" = "$HOST" ]; then
        echo "qemu-$1 -cpu $2"
    else
        echo "qemu-$1 -cpu $2 -L /usr/$1-linux-gnu"
    fi
}
