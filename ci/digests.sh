#!/usr/bin/env bash
# Both networks must give one digest for each type on every back end, thread count and build profile.
# AVX2 and NEON run under QEMU where this machine lacks them. The digests are left in
# target/digests.txt, to compare between machines.
source "$(dirname "$0")/common.sh"

for arch in x86_64 aarch64; do
    test_for "$arch" --tests --no-run # which builds the debug command too
    cargo_for "$arch" build --release
done
"$(binary "$HOST" release)" check
native=$("$(binary "$HOST" release)" info | sed -n 's/^back ends *//p' | tr -d ,)

# Prints one run to a line: the model and type, the size, a description, and the command.
runs() {
    local backend=$1 arch=$2 runner=$3 builds=$4 model build run dtype threads
    for model in mobilenet-v2 resnet-18; do
        for build in $builds; do
            # Converting a network is slow, so the narrow types run once, and only when optimized.
            for run in f32:1 f32:2 f32:7 f16:2 int8:7; do
                dtype=${run%:*} threads=${run#*:}
                [ "$dtype" = f32 ] || [ "${build%:*}" = release ] || continue
                echo "$model/$dtype ${build#*:} $arch/$backend/${build%:*}/$threads" \
                    "$runner $(printf %q "$(binary "$arch" "${build%:*}")") run --model $model" \
                    "--dtype $dtype --size ${build#*:} --backend $backend --threads $threads"
            done
        done
    done
}

all_runs() {
    for backend in $native; do
        runs "$backend" "$HOST" '' 'debug:32 release:32 release:224'
    done
    [[ " $native " == *' avx2 '* ]] ||
        runs avx2 x86_64 "$(emulator x86_64 Haswell)" 'debug:32 release:32'
    [[ " $native " == *' neon '* ]] ||
        runs neon aarch64 "$(emulator aarch64 cortex-a72)" 'debug:32 release:32'
    [ "$HOST" = aarch64 ] || runs portable aarch64 "$(emulator aarch64 cortex-a72)" release:32
}

# shellcheck disable=SC2016
one_run='report=$("${@:4}") && echo "$1 $2 ${report##*digest } $3"'
results=$(all_runs | xargs -L 1 -P "$(nproc)" bash -c "$one_run" run | sort)

echo 'runs, model and type, size and digest:'
cut -d ' ' -f 1-3 <<<"$results" | uniq -c
if [ -n "$(cut -d ' ' -f 1-3 <<<"$results" | uniq | cut -d ' ' -f 1-2 | uniq -d)" ]; then
    echo "$results" >&2
    fail 'the digests differ'
fi
cut -d ' ' -f 1-3 <<<"$results" | uniq >"$BUILDS/digests.txt"
