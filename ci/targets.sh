#!/usr/bin/env bash
# ci/targets.sh [NAME...]         by default: armv7 s390x riscv64 windows wasm. There is also powerpc64le.
# ci/targets.sh --build NAME...   only builds their tests.
# ci/targets.sh --lint            only runs clippy for those five, and for macOS and MSVC.
#
# Builds for each target and runs a sample of the tests there. Each must give the host's digest, and load
# the files of all the others. It installs what it needs, on x86-64 Debian 12 with micromamba or rustup.
source "$(dirname "$0")/common.sh"
source ci/install.sh
source ci/target_tools.sh

# The kernels, all that depends on the byte order or on the width of a size, and the command.
SAMPLE=(pitfalls:: kernels::depthwise_tiles kernels::gemm_tiles narrow::int8_values:: narrow::f16_tiles
    narrow::f16_underflow winograd::named winograd::int8_stays activations::int8_equals reference::fma
    compressed::every_code int16::extreme local::tiles pooling::nan_wins saved::kept::plans
    saved::kept::compressed recorded::average packing::every_back_end transpose::nchw every_pair_of_
    elementwise::casts functions::exact norms::every_tail products::extreme_bytes resizing::cubics
    codecs:: errors:: sizes::layers sizes::layouts sizes::a_margin sizes::automatic sizes::an_axis
    saved::the_first_format_keeps opsets::)
# WebAssembly has none of these.
WITH_THREADS_OR_FILES=(float_env:: sizes:: worker_pool::each_index golden::one_process files:: faults::an_impossible
    faults::a_draft faults::a_second_editor saved::a_file_keeps arrays::conv_reads_every_form)
PROGRAMS=(--test={conv,layouts,limits,models,operators,weight_files,command})

# The back end that must be selected, and its features.
declare -A SELECTED=(
    [armv7]='portable(vfp4)' [s390x]='portable(none)' [riscv64]='portable(none)' [powerpc64le]='portable(none)'
    [wasm]='wasm-relaxed(simd128,relaxed-simd)'
)

[ "$HOST" = x86_64 ] || fail "this machine is $HOST, but must be x86_64"
install_minimum_rust

if [ "${1:-}" = --lint ]; then
    use_minimum_rust
    for name in armv7 wasm s390x riscv64 windows macos msvc; do
        echo "== $name"
        packages=(--package=isolane{,-kernels,-graph,-c})
        # A dependency of the command needs the target's own assembler.
        [[ $name =~ macos|msvc ]] || packages+=(--package=isolane-cli)
        # The lint that is allowed misreads the macro on Windows.
        cargo_on "$name" clippy --quiet "${packages[@]}" -- -D warnings -A clippy::missing_const_for_thread_local
    done
    exit
fi

if [ "${1:-}" = --build ]; then
    use_minimum_rust
    for name in "${@:2}"; do
        install_target "$name"
        cargo_on "$name" test --quiet "${PROGRAMS[@]}" --no-run
    done
    exit
fi

[ $# -gt 0 ] || set -- armv7 s390x riscv64 windows wasm
for name; do
    [[ $name == windows || -n ${SELECTED[$name]:-} ]] ||
        fail "the target is $name, but must be one of windows ${!SELECTED[*]}"
done

ISOLANE_CROSSING=$(mktemp -d)
export ISOLANE_CROSSING
trap 'rm -rf "$ISOLANE_CROSSING"' EXIT

# tests_on NAME|host [ARGUMENT...]
tests_on() (
    if [ "$1" = host ]; then
        test_for "$HOST" --quiet "${PROGRAMS[@]}" -- "${@:2}"
    else
        use_minimum_rust
        # In WebAssembly a panic aborts, and its message would be lost.
        [ "$1" != wasm ] || export RUST_TEST_NOCAPTURE=1
        cargo_on "$1" test --quiet "${PROGRAMS[@]}" -- "${@:2}"
    fi
)

# check_command LABEL SELECTED COMMAND...
check_command() {
    local label=$1 expected=$2 found digest
    shift 2
    found=$(selected_backend "$@")
    [ "$found" = "$expected" ] || fail "$label selected $found, but must select $expected"
    digest=$("$@" run --model mobilenet-v2 --size 32 --dtype f32 | sed -n 's/^digest \([0-9a-f]\{64\}\).*/\1/p')
    echo "$label, $found: $digest"
    [[ -n $digest && $digest == "${host_digest:=$digest}" ]] || fail "the digest must be the host's"
}

tests_on host --ignored leaves_files_for_other_targets
SELECTED[host]=$(selected_backend "$(binary "$HOST" debug)")
# Only Linux lets us use AMX.
without_amx=${SELECTED[host]/,amx-int8/}
SELECTED[windows]=${without_amx/avx512-amx/avx512-vnni}
check_command host "${SELECTED[host]}" "$(binary "$HOST" debug)"

for name; do
    echo "== $name"
    (use_minimum_rust && install_target "$name")
    filters=("${SAMPLE[@]}")
    [ "$name" = wasm ] || filters+=("${WITH_THREADS_OR_FILES[@]}")
    names=$(tests_on "$name" --list)
    check_filters "$names" "${filters[@]}"
    tests_on "$name" "${filters[@]}" --skip volumes::errors::saved_plans # minutes in an emulator
    tests_on "$name" --ignored leaves_files_for_other_targets

    read -ra run <<<"$(runner "$name")"
    command=$TARGET_BUILDS/${TRIPLES[$name]}/debug/isolane
    case $name in
    windows) command+=.exe ;;
    wasm) command+=.wasm ;;
    esac
    check_command "$name" "${SELECTED[$name]}" "${run[@]}" "$command"
    case $name in
    armv7) check_command "$name without VFPv4" 'portable(none)' "${run[@]/cortex-a7/cortex-a9}" "$command" ;;
    wasm) check_command "$name without FMA" 'portable(simd128)' "${run[0]}" --no-enable-fma3 "${run[@]:1}" "$command" ;;
    esac
done

files=("$ISOLANE_CROSSING"/*.{plans,model,pvp})
[ ${#files[@]} = $((3 * ($# + 1))) ] || fail "each target must leave one file of each kind, but these are ${files[*]##*/}"
for name in host "$@"; do
    tests_on "$name" --ignored takes_files_of_other_targets
done
echo "Passed, and loaded each other's plans, models and weight files: host $*"
