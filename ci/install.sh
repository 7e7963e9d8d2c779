# shellcheck shell=bash
# Sourced after common.sh. Installs the tools of the other scripts on Debian 12, and puts them on PATH.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/isolane-ci
PATH=$CACHE/venv/bin:$CACHE/node/bin:$PATH:$CACHE/actionlint/bin
NODE_TESTS=$CACHE/onnx-node-tests
MODELS=$CACHE/models
NEW_BOCHS=$CACHE/bochs-3
# shellcheck disable=SC2034
NODE=(node --no-warnings --experimental-wasm-relaxed-simd)
if command -v micromamba >/dev/null; then
    export CROSS_RUST=$CACHE/rust-$MINIMUM_RUST
fi

# apt_install PACKAGE...: lanes take turns at it.
apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    [ "$EUID" = 0 ] || apt=(sudo "${apt[@]}")
    mkdir -p "$CACHE"
    {
        flock 8
        "${apt[@]}" update # bochs.sh needs current lists too, to download its guest's Linux.
        "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
    } 8>"$CACHE/apt.lock"
}

install_packages() {
    local packages=(qemu-user llvm-22 python3-venv shellcheck libopenmpi-dev openmpi-bin libclang-dev
        make cmake pkg-config g++ valgrind)
    if [ "$HOST" = x86_64 ]; then
        apt_install "${packages[@]}" gcc-aarch64-linux-gnu libc6-dev-arm64-cross
        install_bochs
    else
        apt_install "${packages[@]}" gcc-x86-64-linux-gnu libc6-dev-amd64-cross
    fi
}

install_bochs() {
    apt_install bochs bochs-term bochsbios vgabios isolinux syslinux-common genisoimage cpio busybox-static
    unpack_from_debian_13 "$NEW_BOCHS" bochs bochs-term bochsbios vgabios libc6 libstdc++6 libgcc-s1 libltdl7 \
        libreadline8t64 libtinfo6 libncurses6 libncursesw6
}

# conda_install FOLDER PACKAGE...
conda_install() {
    [ "$(cat "$1/complete" 2>/dev/null)" != "${*:2}" ] || return 0
    rm -rf "$1"
    micromamba create -q -y -c conda-forge -p "$@"
    echo "${*:2}" >"$1/complete"
}

install_minimum_rust() {
    local target=$FOREIGN-unknown-linux-gnu
    if command -v micromamba >/dev/null; then
        local parts=(rust rust-src rust-std-{"$target",wasm32-unknown-unknown,aarch64-apple-darwin,x86_64-pc-windows-msvc})
        conda_install "$CROSS_RUST" "${parts[@]/%/=$MINIMUM_RUST}"
    else
        rustup toolchain install "$MINIMUM_RUST" --profile minimal --component clippy --no-self-update --target "$target"
        rustup target add "$target"
    fi
}

# Debian 12's has an early draft of relaxed SIMD. Without micromamba, the one on PATH must be version 20.
install_node() {
    if command -v micromamba >/dev/null; then
        conda_install "$CACHE/node" nodejs=20
    fi
    [[ $(node --version) == v20.* ]] || fail 'this needs node 20, on PATH or through micromamba'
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

# unpack_from_debian_13 FOLDER PACKAGE...: their files, without installing them or what they need.
unpack_from_debian_13() (
    local unpacked=$1 scratch mirror apt archive
    mkdir -p "${unpacked%/*}"
    exec 8>"$unpacked.lock"
    flock 8
    [ ! -e "$unpacked" ] || exit 0
    scratch=$(mktemp -d "$unpacked.XXXXXX")
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
    mkdir -p "$scratch"/{lists,cache/archives}/partial
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$scratch/sources.list"
    apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList="$scratch/sources.list"
        -o Dir::Etc::SourceParts=/dev/null -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch/cache")
    shift
    "${apt[@]}" update
    (cd "$scratch" && "${apt[@]}" download "${@/%//trixie}")
    for archive in "$scratch"/*.deb; do dpkg-deb -x "$archive" "$scratch/root"; done
    mv -T "$scratch/root" "$unpacked"
    rm -rf "$scratch"
)
