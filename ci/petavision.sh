#!/usr/bin/env bash
# ci/petavision.sh FOLDER
# Decodes and runs PetaVision's own weight files on both architectures. tests/weight_files/manifests.rs
# tells what the folder holds.
ISOLANE_PVP_FILES=$(realpath -e "${1:?needs the folder of weight files}") || exit
export ISOLANE_PVP_FILES
source "$(dirname "$0")/common.sh"

declare -A CPUS=([x86_64]=Haswell [aarch64]=cortex-a72)
for arch in "${!CPUS[@]}"; do
    [ "$arch" = "$HOST" ] ||
        export "CARGO_TARGET_${arch^^}_UNKNOWN_LINUX_GNU_RUNNER=$(emulator "$arch" "${CPUS[$arch]}")"
    test_for "$arch" --test weight_files -- --ignored manifests::
done
