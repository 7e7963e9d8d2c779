# shellcheck shell=bash
# Sourced after common.sh. Installs the tools of the other scripts on Debian 12, and puts them on PATH.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/isolane-ci
PATH=$CACHE/venv/bin:$PATH:$CACHE/actionlint/bin
NODE_TESTS=$CACHE/onnx-node-tests
MODELS=$CACHE/models
if command -v micromamba >/dev/null; then
    export CROSS_RUST=$CACHE/rust-$MINIMUM_RUST
fi

install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    local packages=(qemu-user llvm-22 python3-venv shellcheck libopenmpi-dev openmpi-bin libclang-dev
        make cmake pkg-config g++ valgrind)
    if [ "$HOST" = x86_64 ]; then
        packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross bochs bochs-term bochsbios vgabios
            isolinux syslinux-common genisoimage cpio busybox-static)
    else
        packages+=(gcc-x86-64-linux-gnu libc6-dev-amd64-cross)
    fi
    [ "$EUID" = 0 ] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update # bochs.sh needs current lists too, to download its guest's Linux.
    "${apt[@]}" install -y --no-install-recommends "${packages[@]}" >/dev/null
}

# conda_install FOLDER PACKAGE...
conda_install() {
    [ ! -e "$1/complete" ] || return 0
    rm -rf "$1"
    micromamba create -q -y -c conda-forge -p "$@"
    touch "$1/complete"
}

install_minimum_rust() {
    local target=$FOREIGN-unknown-linux-gnu
    if command -v micromamba >/dev/null; then
        conda_install "$CROSS_RUST" "rust=$MINIMUM_RUST" "rust-std-$target=$MINIMUM_RUST"
    else
        rustup toolchain install "$MINIMUM_RUST" --profile minimal --no-self-update --target "$target"
        rustup target add "$target"
    fi
}

# Debian lacks it. Without it lint.sh skips the workflow, which has a job that checks itself.
install_actionlint() {
    if command -v micromamba >/dev/null; then
        conda_install "$CACHE/actionlint" actionlint
    fi
}

install_python() {
    python3 -m venv "$CACHE/venv"
    "$CACHE/venv/bin/pip" install --quiet --no-compile --disable-pip-version-check -r ci/requirements.txt
}

# This wheel holds ONNX's node tests as files. It is only read, never installed.
install_node_tests() {
    "$CACHE/venv/bin/pip" download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
        --dest "$NODE_TESTS" onnx==1.19.1
}

# Six of the thirteen are exported with PyTorch. Without it, models.sh reports those as skipped.
install_models() {
    if [ "$HOST" = x86_64 ] && command -v micromamba >/dev/null; then
        conda_install "$CACHE/torch" python=3.12 pytorch-cpu=2.10 timm transformers onnx
        TORCH_PYTHON=$CACHE/torch/bin/python "$CACHE/venv/bin/python" benches/models/zoo.py "$MODELS"
    else
        "$CACHE/venv/bin/python" benches/models/zoo.py "$MODELS" --set published
    fi
}
