#!/usr/bin/env bash
# ci/python.sh [--manylinux | --git] [MODELS]
# Builds the wheels of the Python module and of the plug-in, installs them outside the checkout, and tests
# them on the newest and the oldest ONNX Runtime. MODELS is the folder that benches/models/zoo.py has filled.
#
# By default the wheels come from the other scripts' release build. Each option takes two cold builds:
# --manylinux leaves wheels for glibc 2.17 in target/wheels, and --git installs the last commit by its URL.
source "$(dirname "$0")/common.sh"

NEWEST=$(grep '^onnxruntime==' ci/requirements.txt)
OLDEST=onnxruntime==1.23.2
# Without the OpenCV that it asks for, which needs a display's libraries.
CLIENT=rapidocr-onnxruntime==1.4.4
CLIENT_NEEDS=(opencv-python-headless pillow pyclipper pyyaml shapely six tqdm)

mode=
[[ ${1:-} != --* ]] || { mode=$1 && shift; }
[[ $mode =~ ^(--manylinux|--git)?$ ]] || fail "the option is $mode, but must be --manylinux, --git or absent"

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1 ORT_DISABLE_TELEMETRY=1 PYTHONDONTWRITEBYTECODE=1

# Stands in for cargo. With the command's crate beside a binding, dependencies have the features that they
# have in the other scripts' builds. pyo3 changes one that only the command uses, whose unused copy is
# therefore built cheaply.
write_shared_cargo() {
    cat >"$work/cargo" <<END
#!/usr/bin/env bash
unset CARGO
case \$1 in
    build) set -- --package isolane-onnxruntime ;;
    rustc) set -- --package isolane-python --config profile.release.package.isolane-cli.opt-level=0 ;;
    *) exec cargo "\$@" ;;
esac
source $(printf %q "$checkout/ci/common.sh")
cargo_for $HOST build --release --lib --package isolane-cli --message-format json-render-diagnostics "\$@"
END
    chmod +x "$work/cargo"
}

build_manylinux() {
    local target=$HOST-unknown-linux-gnu
    python3 -m venv "$work/tools"
    local PATH=$work/tools/bin:$PATH
    pip install auditwheel cargo-zigbuild maturin patchelf ziglang
    maturin build --release --zig --compatibility manylinux2014 --target "$target" \
        --manifest-path bindings/python/Cargo.toml --out "$work/wheels"
    cargo-zigbuild zigbuild --release --locked --package isolane-onnxruntime --target "$target.2.17"
    ISOLANE_EP_LIBRARY=$BUILDS/$target/release/libonnxruntime_ep_isolane.so \
        pip wheel --no-deps --wheel-dir "$work/untagged" bindings/onnxruntime
    auditwheel repair --plat "manylinux2014_$HOST" --wheel-dir "$work/wheels" "$work"/untagged/*.whl
    mkdir -p "$BUILDS/wheels"
    cp "$work"/wheels/*.whl "$BUILDS/wheels"
}

# Its headers come from conda-forge, and the runtime itself from the wheel.
build_cpp_example() {
    local headers=$BUILDS/onnxruntime-cpp
    if [ "$HOST" != x86_64 ] || ! command -v micromamba >/dev/null; then
        echo 'Skipped: the C++ example needs x86-64 and micromamba.'
        return
    fi
    [ -e "$headers/include" ] ||
        micromamba create -q -y -p "$headers" -c conda-forge --no-deps 'onnxruntime-cpp=1.24.2=*cpu'
    make -s -C bindings/onnxruntime install PREFIX="$work/prefix" CARGO="$work/cargo" \
        CARGO_TARGET_DIR="$BUILDS" >/dev/null
    cp "$work"/venv/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.1.* "$work/libonnxruntime.so.1"
    g++ -std=c++17 -Wall -Wextra -Werror -isystem "$headers/include/onnxruntime/core/session" \
        bindings/onnxruntime/examples/run.cpp "$work/libonnxruntime.so.1" -Wl,-rpath,"$work" -o "$work/run"
    export CPP_EXAMPLE="$work/run $work/prefix/lib/libonnxruntime_ep_isolane.so"
}

echo "The plug-in's Rust tests:"
built=$(test_for "$HOST" --workspace --exclude isolane-fuzz --exclude isolane-python --exclude isolane-wasm --lib --no-run \
    --message-format json-render-diagnostics)
"$(sed -n 's|.*"executable":"\([^"]*/onnxruntime_ep_isolane-[^"]*\)".*|\1|p' <<<"$built")"

python3 -m venv "$work/venv"
python=$work/venv/bin/python
"$python" -m pip install --no-compile --constraint ci/requirements.txt "$NEWEST" onnx pytest "${CLIENT_NEEDS[@]}"
"$python" -m pip install --no-compile --no-deps "$CLIENT"

if [ $# -gt 0 ]; then
    cargo_for "$HOST" build --release
    cp "$(binary "$HOST" release)" "$work/isolane"
    MODELS=$(realpath "$1")
    export MODELS ISOLANE=$work/isolane
fi

case $mode in
    --manylinux)
        build_manylinux
        "$python" -m pip install "$work"/wheels/*.whl
        ;;
    --git)
        "$python" -m pip install "git+file://$checkout#subdirectory=bindings/"{python,onnxruntime}
        ;;
    *)
        write_shared_cargo
        CARGO=$work/cargo "$python" -m pip wheel --no-deps --wheel-dir "$work/wheels" bindings/{python,onnxruntime}
        "$python" -m pip install "$work"/wheels/*.whl
        build_cpp_example
        ;;
esac

cp -r bindings/python/tests "$work/module"
cp -r bindings/onnxruntime "$work/plugin"
cd "$work"
pytest=("$python" -m pytest --quiet -rs)
echo "With $NEWEST, at $SECONDS s:"
"${pytest[@]}" module plugin/tests
"$python" -m pip install --no-compile --no-warn-conflicts "$OLDEST"
echo "With $OLDEST, at $SECONDS s:"
"${pytest[@]}" plugin/tests -k 'not the_module_gives and not default_settings'
