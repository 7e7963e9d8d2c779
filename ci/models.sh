#!/usr/bin/env bash
# ci/models.sh FOLDER [--write] [--all] [--filter REGEX]
# Runs models.py, natively and as the other architecture, on the folder that benches/models/zoo.py
# has filled. Needs ci/requirements.txt.
source "$(dirname "$0")/common.sh"

# Copies, since another script's build may replace the files.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for arch in "$HOST" "$FOREIGN"; do
    cargo_for "$arch" build --release
    cp "$(binary "$arch" release)" "$work/$arch"
done

if [ "$FOREIGN" = aarch64 ]; then cpus=(cortex-a72 max); else cpus=(Haswell); fi
emulated=()
for cpu in "${cpus[@]}"; do
    emulated+=(--emulated "$(emulator "$FOREIGN" "$cpu") $work/$FOREIGN")
done
PYTHONPATH=benches/models python3 ci/models.py "$work/$HOST" "$@" "${emulated[@]}"
