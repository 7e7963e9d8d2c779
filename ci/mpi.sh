#!/usr/bin/env bash
# Lints and tests the feature `mpi` of the library and the command. Needs Open MPI and libclang.
# The tests start their own jobs through ci/mpirun.sh, which has the time limit.
source "$(dirname "$0")/common.sh"

cargo_for "$HOST" clippy --workspace --all-targets --features isolane-cli/mpi -- -D warnings

# These tests wait on messages and files, so optimizing the library would only add to the build.
cargo_for "$HOST" test --profile dev --features isolane-cli/mpi --test weight_files --test command mpirun::

cargo_for "$HOST" build --features isolane-cli/mpi --example mpi_weights
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
for ranks in 1 3; do
    ci/mpirun.sh "$ranks" "$BUILDS/debug/examples/mpi_weights" "$folder/$ranks.pvp"
done
cmp "$folder/1.pvp" "$folder/3.pvp"
