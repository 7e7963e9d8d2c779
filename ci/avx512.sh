#!/usr/bin/env bash
# Executes the AVX-512 back ends: on this machine if it has them, or else under Bochs (see bochs.sh).
# Uses the builds of test.sh and digests.sh.
source "$(dirname "$0")/common.sh"

# Each must be detected. The second takes all but some int8 kernels from the first.
BACKENDS=(avx512 avx512-vnni)

# A back end, a test program and a filter on each line. Bochs runs some 40 million instructions a
# second on one core, so the work is shared between two guests, which should take about equally long.
FIRST_GUEST=(
    'avx512-vnni conv narrow::int8_tiles'
    'avx512-vnni conv narrow::int8_values::int8_products'
    'avx512-vnni conv kernels::int8_depthwise_with_curves'
    'avx512-vnni conv gemm::bytes_are_read'
    'avx512-vnni conv recorded::'
    'avx512-vnni conv saved::kept::plans'
    'avx512 conv narrow::int8_tiles'
    'avx512 conv winograd::int8_stays'
    'avx512 conv winograd::int8_equals'
    'avx512 conv activations::errors_are_as_stated_and'
    'avx512 conv f16_without_ties::'
    'avx512 conv kernels::depthwise_tiles'
    'avx512 conv kernels::depth_multipliers'
    'avx512 conv pooling::a_global_average'
    'avx512 conv pooling::nan_wins'
    'avx512 conv gemm::taps_that'
    'avx512 conv kernels::copied_depthwise'
    'avx512 operators functions::errors_are_as_stated_and'
    'avx512 operators every_tail'
    'avx512 operators reductions::nan_wins'
    'avx512-vnni operators products::extreme_bytes'
    'avx512 layouts transpose::nchw' # The sweeps would add nothing: the transposes are AVX2's.
)
SECOND_GUEST=( # which also runs `isolane check`
    'avx512-vnni command reports::bench_times' # It expects kernels by name, on every back end.
    'avx512 conv narrow::f16_underflow'
    'avx512 conv kernels::gemm_tiles'
    'avx512 conv compressed::every_'
    'avx512 conv planar::tiles'
    'avx512 conv planewise::tiles'
    'avx512 conv local::tiles'
    'avx512 conv packing::every_'
    'avx512 conv pitfalls::'
    'avx512 conv volumes::f32_layers'
    'avx512 conv winograd::named'
    'avx512 weight_files codecs::'
    'avx512 weight_files f16_without_ties::'
)

# Bochs 2.7 rounds ties away from zero in `vcvtps2ph`, in its AVX2 form too.
WRONG_IN_BOCHS='--skip codecs::f16_rounds_every_boundary'

[ "$HOST" = x86_64 ] || fail "this machine is $HOST, but must be x86_64"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

programs=$(test_for x86_64 --tests --no-run --message-format json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
cargo_for x86_64 build --release
isolane=$(binary x86_64 release)
tested=$(grep '/debug/isolane$' <<<"$programs")

native=true skipped=''
for backend in "${BACKENDS[@]}"; do
    "$isolane" info | grep "^back ends.* $backend," >/dev/null || native=false skipped=$WRONG_IN_BOCHS
done

# prepare FOLDER TEST...: writes the script `run`, beside the programs that it needs.
prepare() {
    local folder=$1 test backend program filter
    mkdir "$folder"
    # The command's tests look for it where it was built, which a guest lacks.
    printf 'set -ex\n[ -e "%s" ] || { mkdir -p "%s"; ln -s /work/isolane "%s"; }\n' \
        "$tested" "${tested%/*}" "$tested" >"$folder/run"
    for test in "${@:2}"; do
        read -r backend program filter <<<"$test"
        [ -e "$folder/$program" ] ||
            strip -o "$folder/$program" "$(grep "/deps/$program-[0-9a-f]*$" <<<"$programs")"
        "$folder/$program" --list "$filter" | grep ': test$' >/dev/null || fail "no test matches $test"
        echo "ISOLANE_TEST_BACKENDS=$backend ./$program --include-ignored $filter $skipped" >>"$folder/run"
    done
}

prepare "$work/first" "${FIRST_GUEST[@]}"
prepare "$work/second" "${SECOND_GUEST[@]}"
strip -o "$work/second/isolane" "$isolane"
echo './isolane check --threads 1 --dtype f32,int8 --backend avx512-vnni' >>"$work/second/run"

if $native; then
    (cd "$work/first" && sh run)
    (cd "$work/second" && sh run)
    echo "${BACKENDS[*]} passed on this machine's CPU."
else
    ci/bochs.sh "$work/first" &>"$work/first.log" &
    status=0
    ci/bochs.sh "$work/second" || status=$?
    wait $! || status=$?
    cat "$work/first.log"
    [ "$status" = 0 ] || fail "${BACKENDS[*]} failed under Bochs"
    echo "${BACKENDS[*]} passed under Bochs. Skipped: the tests and digests that round ties to f16."
fi

# No emulator here runs it. On a CPU with AVX-512, sanitize.sh tests all of it but the assembly.
if "$isolane" info | grep '^back ends.* avx512-amx,' >/dev/null; then
    "$isolane" check --threads 2 --dtype int8 --backend avx512-amx
else
    echo "Skipped: avx512-amx, which this machine's CPU lacks."
fi
