#!/usr/bin/env bash
# Checks every combination of features with the minimum Rust version. Needs Open MPI and libclang.
source "$(dirname "$0")/common.sh"
use_minimum_rust

# Prints each subset of a manifest's features on a line, with commas between them.
combinations() {
    local feature subsets=('')
    while read -r feature; do
        subsets+=("${subsets[@]/%/$feature,}")
    done < <(sed -n '/^\[features\]/,/^\[/ { /^default /d; s/^\([a-z0-9_-]*\) = .*/\1/p }' "$1")
    printf '%s\n' "${subsets[@]%,}"
}

for folder in "${PUBLISHED[@]}"; do
    while read -r features; do
        echo "$(crate_in "$folder") with [$features]"
        # Code that only some features use shows as a warning without them.
        warnings=$(cargo_for "$HOST" check --quiet --package "$(crate_in "$folder")" \
            --no-default-features --features "$features" 2>&1) ||
            fail "$warnings"
        [ -z "$warnings" ] || fail "$warnings"
    done < <(combinations "$folder/Cargo.toml")
done
