#!/usr/bin/env bash
# ci/x86.sh [--quick]
# Executes the back ends of AVX-512 and AVX-VNNI: on this machine if it has them, or else under Bochs
# (see bochs.sh). Uses the builds of test.sh and digests.sh. --quick leaves out the slowest in Bochs 3.0.
source "$(dirname "$0")/common.sh"
[[ ${1:-} =~ ^(--quick)?$ ]] || fail "the option is $1, but must be --quick or absent"

# On each line a back end, and then a test program and a filter, or `check` and its types. Bochs runs
# some 40 million instructions a second on one core, so the work is shared between guests.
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
SECOND_GUEST=(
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
    'avx512-vnni check f32,int8'
)
# These need Bochs 3.0.
THIRD_GUEST=(
    'avx-vnni conv narrow::int8_values::int8_products'
    'avx-vnni conv gemm::bytes_are_read'
    'avx-vnni conv recorded::'
    'avx-vnni conv saved::kept::plans'
    'avx-vnni conv winograd::int8_stays'
    'avx-vnni operators products::extreme_bytes'
    'avx512 conv narrow::f16_tiles'
    'avx512 weight_files codecs::'
)
FOURTH_GUEST=(
    'avx-vnni conv narrow::int8_tiles'
    'avx-vnni check int8'
    'avx512 check f16'
)

[ "$HOST" = x86_64 ] || fail "this machine is $HOST, but must be x86_64"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

programs=$(test_for x86_64 --tests --no-run --message-format json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
cargo_for x86_64 build --release
isolane=$(binary x86_64 release)
tested=$(grep '/debug/isolane$' <<<"$programs")
native=$("$isolane" info | grep '^back ends')

# add FOLDER BACKEND PROGRAM FILTER: to the folder's script `run`, beside the programs that it needs.
add() {
    local folder=$1 backend=$2 program=$3 filter=$4
    if [ ! -e "$folder" ]; then
        mkdir "$folder"
        strip -o "$folder/isolane" "$isolane"
        # The command's tests look for it where it was built, which a guest lacks.
        printf 'set -ex\n[ -e "%s" ] || { mkdir -p "%s"; ln -s /job/isolane "%s"; }\n' \
            "$tested" "${tested%/*}" "$tested" >"$folder/run"
    fi
    if [ "$program" = check ]; then
        echo "./isolane check --threads 1 --dtype $filter --backend $backend" >>"$folder/run"
        return
    fi
    [ -e "$folder/$program" ] ||
        strip -o "$folder/$program" "$(grep "/deps/$program-[0-9a-f]*$" <<<"$programs")"
    "$folder/$program" --list "$filter" | grep ': test$' >/dev/null || fail "no test matches $program $filter"
    echo "ISOLANE_TEST_BACKENDS=$backend ./$program $filter" >>"$folder/run"
}

guests=()
# start NAME CPU LINE...: starts a guest for those lines that this machine cannot run itself.
start() {
    local folder=$work/$1 line words
    for line in "${@:3}"; do
        read -ra words <<<"$line"
        if [[ $native == *" ${words[0]},"* ]]; then add "$work/native" "${words[@]}"; else add "$folder" "${words[@]}"; fi
    done
    if [ -e "$folder" ]; then
        ci/bochs.sh "$2" "$folder" &>"$folder.log" &
        guests+=($!)
    fi
}

start first corei7_icelake_u "${FIRST_GUEST[@]}"
start second corei7_icelake_u "${SECOND_GUEST[@]}"
start third sapphire_rapids "${THIRD_GUEST[@]}"
[ $# = 1 ] || start fourth sapphire_rapids "${FOURTH_GUEST[@]}"

status=0
[ ! -e "$work/native" ] || (cd "$work/native" && sh run) || status=$?
for guest in "${guests[@]}"; do
    wait "$guest" || status=$?
done
[ ${#guests[@]} = 0 ] || cat "$work"/*.log
[ "$status" = 0 ] || fail 'a back end failed'
for backend in avx-vnni avx512 avx512-vnni; do
    if [[ $native == *" $backend,"* ]]; then place="on this machine's CPU"; else place='under Bochs'; fi
    echo "$backend passed $place."
done

# No emulator here runs it. On a CPU with AVX-512, sanitize.sh tests all of it but the assembly.
if [[ $native == *' avx512-amx,'* ]]; then
    "$isolane" check --threads 2 --dtype int8 --backend avx512-amx
else
    echo "Skipped: avx512-amx, which this machine's CPU lacks."
fi
