#!/usr/bin/env bash
# ci/web.sh FOLDER [--quick]
# The example in bindings/wasm must print the command's digests for the small models in that folder: in
# node, with and without FMA and relaxed SIMD, and in Chromium. --quick builds only the first of its two
# modules, and needs no browser. It installs what it needs, as targets.sh does.
folder=$(realpath "${1:?usage: web.sh FOLDER [--quick]}")
source "$(dirname "$0")/common.sh"
source ci/install.sh
source ci/target_tools.sh
[[ ${2:-} =~ ^(--quick)?$ ]] || fail "the option is $2, but must be --quick or absent"

SMALL=(mobilenetv3 mobilenetv3-int8 minilm-int8 silero-vad)
declare -A SHAPES=([silero-vad]='input=1,576')

install_minimum_rust
install_node
cargo_for "$HOST" build --release
isolane=$(binary "$HOST" release)

# Each is the back end that must be selected, and the command.
hosts=("wasm-relaxed ${NODE[*]} run.mjs" "portable ${NODE[*]} --no-enable-fma3 run.mjs")
modules=(isolane-relaxed.wasm)
if [ $# = 1 ]; then
    apt_install chromium
    npm install --silent --prefix "$CACHE/playwright" playwright-core@1.64.1
    export NODE_PATH=$CACHE/playwright/node_modules
    hosts+=('portable node run.mjs' "wasm-relaxed node $PWD/ci/browser.mjs $(command -v chromium)")
    modules+=(isolane-simd.wasm)
fi

use_minimum_rust
has_standard_library wasm32-unknown-unknown
make -s -C bindings/wasm "${modules[@]}" CARGO_FLAGS="--locked --quiet --config $PWD/ci/cargo.toml"
cd bindings/wasm

for name in "${SMALL[@]}"; do
    model=$folder/$name/model.onnx
    if [ ! -e "$model" ]; then
        echo "Skipped: $name, which the folder lacks."
        continue
    fi
    shape=${SHAPES[$name]:-}
    digest=$("$isolane" run "$model" ${shape:+--shape "$shape"} --once | grep '^digest ')
    for host in "${hosts[@]}"; do
        read -r backend command <<<"$host"
        report=$($command "$model" ${shape:+"$shape"})
        [[ $report == "back end $backend"$'\n'*$'\n'"$digest" ]] ||
            fail "$command must use $backend and print $digest for $name, but printed $report"
    done
    echo "$name: $digest on ${#hosts[@]} hosts"
done
[ -n "${digest:-}" ] || fail "$folder has none of ${SMALL[*]}"

report=$("${NODE[@]}" run.mjs run.mjs 2>&1) && fail 'a script ran as a model'
[[ $report == 'error: '*ONNX* ]] || fail "a file that is no model must be named as such, but gave $report"
