#!/usr/bin/env bash
# ci/package.sh [--lists]
# Packages the published crates and checks what they hold. Then, unless --lists is given, it uses
# them and the last commit from outside the checkout as a user would, which takes four cold builds.
source "$(dirname "$0")/common.sh"
[[ ${1:-} =~ ^(--lists)?$ ]] || fail "the option is $1, but must be --lists or absent"

MOST_BYTES=1000000

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

options=(--locked --target-dir "$work/target")
[ $# = 0 ] || options+=(--no-verify --allow-dirty)
for folder in "${PUBLISHED[@]}"; do
    options+=(--package "$(crate_in "$folder")")
done
cargo package "${options[@]}"
# The candle layers are another workspace, which would look for isolane in the registry.
cargo package --no-verify --allow-dirty --target-dir "$work/target" \
    --manifest-path bindings/candle/Cargo.toml --config 'patch.crates-io.isolane.path="."'

for folder in "${PUBLISHED[@]}" bindings/candle; do
    crate=$(crate_in "$folder")
    archive=$(echo "$work/target/package/$crate"-[0-9]*.crate)
    [ "$(stat -c %s "$archive")" -le $MOST_BYTES ] || fail "$crate is over $MOST_BYTES bytes"
    mkdir "$work/$crate"
    tar -xf "$archive" -C "$work/$crate" --strip-components 1

    # The sources and the licences, and every file that a packed source includes.
    {
        printf '%s\n' README.md LICENSE-MIT LICENSE-APACHE
        git -C "$folder" ls-files src build.rs
        cd "$work/$crate"
        { grep -rEo --include '*.rs' '(include(_str|_bytes)?!\(|#\[path = )"[^"]+' . || true; } |
            sed -E 's|[^/]*:[^"]*"||'
    } | while read -r file; do
        [[ $(realpath -qe "$work/$crate/$file") == "$(realpath "$work/$crate")"/* ]] ||
            fail "the package of $crate lacks $file"
    done
    for licence in LICENSE-*; do
        cmp "$licence" "$work/$crate/$licence"
    done
    for key in description keywords categories license readme rust-version; do
        grep -q "^$key = " "$work/$crate/Cargo.toml" || fail "the manifest of $crate lacks $key"
    done
done
echo 'The packages hold what they must.'
[ $# = 0 ] || exit 0

# run_example NAME README MANIFEST_LINE...: runs that README's first example in a new crate.
run_example() {
    cargo new --quiet --vcs none "$1"
    printf '%s\n' "${@:3}" >>"$1/Cargo.toml"
    awk '/^```/ && inside { exit } inside { print } /^```rust/ { inside = 1 }' "$2" >"$1/src/main.rs"
    grep -q 'isolane::' "$1/src/main.rs" || fail "$2 has no example"
    cargo run --manifest-path "$1/Cargo.toml"
    echo "The README's example runs in $1."
}

cd "$work"
export CARGO_TARGET_DIR=$work/target
version=$(sed -n '0,/^version = / s/^version = //p' isolane/Cargo.toml)
run_example from-git "$checkout/README.md" "isolane = { git = 'file://$checkout' }"
run_example from-packages isolane/README.md "isolane = $version" '[patch.crates-io]' \
    "isolane = { path = '../isolane' }" "isolane-kernels = { path = '../isolane-kernels' }"

cargo install --locked --git "file://$checkout" --root installed isolane-cli
installed/bin/isolane run
installed/bin/isolane check
echo 'The installed command passes.'
