#!/usr/bin/env bash
# The tests under QEMU, as each CPU below, or as the CPUs or architectures that the arguments name.
source "$(dirname "$0")/common.sh"

# The architecture, the back end that must be detected, the one to test, and the tests to run.
declare -A CPUS=(
    [cortex-a53]='aarch64 neon(neon) portable SAMPLE'
    [cortex-a72]='aarch64 neon(neon) neon ALL'
    [neoverse-n1]='aarch64 neon-dotprod(neon,dotprod) neon-dotprod INT8'
    [max]='aarch64 neon-i8mm(neon,dotprod,i8mm) neon-i8mm INT8'
    [Nehalem]='x86_64 portable(sse2) portable SAMPLE'
    [SandyBridge]='x86_64 portable(avx) portable SAMPLE'
    [Opteron_G5]='x86_64 portable(avx,fma) portable SAMPLE'
)

# Whole networks run in the release build, below. The code for files, for ranks, for bad
# models and for the last round of a long sum is the same on every CPU.
# shellcheck disable=SC2034
ALL=(--skip network::models:: --skip recorded_digests --skip reports::run_ --skip check_passes
    --skip averages_of_whole_photographs --skip weight_files:: --skip model::any_grid --skip model::frames_of --skip scenarios::they
    --skip bad_models:: --skip external_data:: --skip limits:: --skip damage_to_any_byte --skip damage_under_a)
# These back ends take all other kernels from `neon`.
# shellcheck disable=SC2034
INT8=(narrow::int8_ winograd::int8_stays saved::kept::plans saved::wide narrow::layers_larger recorded::
    products::bytes_of products::extreme_bytes int8::layers_equal)
# test.sh runs each of x86's forms of `portable` in full. This shows that each kind of kernel runs on the CPU.
# shellcheck disable=SC2034
SAMPLE=(pitfalls:: saved::kept::plans winograd::named activations::errors_are_as_stated_and
    properties::every_back_end recorded:: narrow::f16_underflow pooling::nan_wins
    packing::every_back_end transpose::nchw_follows golden::one_process
    functions::errors_are_as_stated_and norms::masked)

[ $# -gt 0 ] || set -- x86_64 aarch64
for name; do
    [[ " x86_64 aarch64 ${!CPUS[*]} " == *" $name "* ]] ||
        fail "the CPU is $name, but must be one of x86_64 aarch64 ${!CPUS[*]}"
done
for cpu in "${!CPUS[@]}"; do
    read -r arch expected tested selection <<<"${CPUS[$cpu]}"
    [[ " $* " == *" $cpu "* || " $* " == *" $arch "* ]] || continue
    declare -n filters=$selection
    read -ra runner <<<"$(emulator "$arch" "$cpu")"
    echo "== $cpu: $tested, ${filters[*]}"
    (
        export "CARGO_TARGET_${arch^^}_UNKNOWN_LINUX_GNU_RUNNER=${runner[*]}"
        names=$(test_for "$arch" --tests --quiet -- --list)
        check_filters "$names" "${filters[@]}"
        ISOLANE_TEST_BACKENDS=$tested test_for "$arch" --tests --quiet -- "${filters[@]}"
    )
    selected=$(selected_backend "${runner[@]}" "$(binary "$arch" debug)")
    [ "$selected" = "$expected" ] || fail "$cpu selected $selected, but must select $expected"

    [ "$selection" != SAMPLE ] || continue
    [ "$selection" = INT8 ] && types=int8 || types=f32,f16,int8
    cargo_for "$arch" build --release # which digests.sh needs too
    "${runner[@]}" "$(binary "$arch" release)" check --backend "$tested" --dtype "$types" --threads 2
done
