#!/usr/bin/env bash
# Executes the AVX-512 back ends: on this machine if it has them, or else under Bochs (see bochs.sh).
# Uses the builds of test.sh and digests.sh.
source "$(dirname "$0")/common.sh"

# Each must be detected.
BACKENDS=(avx512)

# A test program and a filter on each line. Bochs runs some 40 million instructions a second on one
# core, so the work is shared between two guests, which should take about equally long.
FIRST_GUEST=(
    'conv kernels::depthwise_tiles'
    'conv kernels::depth_multipliers'
    'conv pooling::a_global_average'
    'conv pooling::nan_wins'
    'layouts transpose::nchw' # The sweeps would add nothing: the transposes are AVX2's.
)
SECOND_GUEST=( # which also runs `isolane check`
    'conv kernels::gemm_tiles'
    'conv packing::'
    'conv pitfalls::'
    'weight_files codecs::'
    'weight_files f16_without_ties::'
)

# Bochs 2.7 rounds ties away from zero in `vcvtps2ph`, in its AVX2 form too.
WRONG_IN_BOCHS='--skip codecs::f16_rounds_every_boundary'

[ "$HOST" = x86_64 ] || fail "this machine is $HOST, but must be x86_64"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

programs=$(cargo_for x86_64 test --tests --no-run --message-format json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
cargo_for x86_64 build --release
isolane=$(binary x86_64 release)

native=true skipped=''
for backend in "${BACKENDS[@]}"; do
    "$isolane" info | grep "^back ends.* $backend," >/dev/null || native=false skipped=$WRONG_IN_BOCHS
done

# prepare FOLDER TEST...: writes the script `run`, beside the programs that it needs.
prepare() {
    local folder=$1 IFS=, test program filter
    mkdir "$folder"
    printf 'set -ex\nexport ISOLANE_TEST_BACKENDS=%s\n' "${BACKENDS[*]}" >"$folder/run"
    for test in "${@:2}"; do
        program=${test% *} filter=${test#* }
        [ -e "$folder/$program" ] ||
            strip -o "$folder/$program" "$(grep "/deps/$program-[0-9a-f]*$" <<<"$programs")"
        "$folder/$program" --list "$filter" | grep ': test$' >/dev/null || fail "no test matches $test"
        echo "./$program $filter $skipped" >>"$folder/run"
    done
}

prepare "$work/first" "${FIRST_GUEST[@]}"
prepare "$work/second" "${SECOND_GUEST[@]}"
strip -o "$work/second/isolane" "$isolane"
printf './isolane check --threads 1 --backend %s\n' "${BACKENDS[@]}" >>"$work/second/run"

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
    echo "${BACKENDS[*]} passed under Bochs, with $WRONG_IN_BOCHS."
fi
