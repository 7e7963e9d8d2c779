# shellcheck shell=bash
# Sourced after install.sh. How to build for each target of targets.sh, and how to run the result.

declare -A TRIPLES=(
    [armv7]=armv7-unknown-linux-gnueabihf
    [s390x]=s390x-unknown-linux-gnu
    [riscv64]=riscv64gc-unknown-linux-gnu
    [powerpc64le]=powerpc64le-unknown-linux-gnu
    [windows]=x86_64-pc-windows-gnu
    [wasm]=wasm32-wasip1
    [macos]=aarch64-apple-darwin
    [msvc]=x86_64-pc-windows-msvc
)

# For each kind of Linux: the prefix of its compiler, Debian's name for it, and its emulator.
declare -A LINUXES=(
    [armv7]='arm-linux-gnueabihf armhf qemu-arm -cpu cortex-a7'
    [s390x]='s390x-linux-gnu s390x qemu-s390x'
    [riscv64]='riscv64-linux-gnu riscv64 qemu-riscv64'
    [powerpc64le]='powerpc64le-linux-gnu ppc64el qemu-ppc64le'
)

TARGET_BUILDS=$BUILDS/targets
WASI_LIBC=$CACHE/wasi-libc
NEW_QEMU=$CACHE/qemu-10
export WINEPREFIX=$BUILDS/wine WINEPATH=$BUILDS/wine-shim WINEDEBUG=-all

# install_target NAME
install_target() {
    local prefix debian
    case $1 in
    windows)
        apt_install gcc-mingw-w64-x86-64-win32 wine wine64
        # Wine 8 lacks a library that Rust's standard library imports.
        mkdir -p "$WINEPATH"
        x86_64-w64-mingw32-gcc -shared -o "$WINEPATH/bcryptprimitives.dll" ci/wine_prng.c -ladvapi32
        # By default the server ends after three idle seconds, and fails a program that starts just then.
        mkdir -p "$WINEPREFIX"
        wineserver --kill || true
        wineserver --wait
        wineserver --persistent=120
        wineboot --init &>"$WINEPREFIX.log"
        ;;
    wasm)
        install_node
        # Debian 12's lacks functions that Rust's standard library calls.
        has_standard_library "${TRIPLES[wasm]}" || unpack_from_debian_13 "$WASI_LIBC" wasi-libc
        ;;
    *)
        read -r prefix debian _ <<<"${LINUXES[$1]}"
        apt_install "gcc-$prefix" "libc6-dev-$debian-cross"
        # Debian 12's gets s390x's `mdebr` wrong: 1.5 times 3 is 0.375.
        unpack_from_debian_13 "$NEW_QEMU" qemu-user
        ;;
    esac
}

# runner NAME: the words that run one of its programs.
runner() {
    local prefix emulator
    case $1 in
    windows) echo wine ;;
    # Node 20's fast calls into WASI can crash it.
    wasm) echo "${NODE[*]} --no-turbo-fast-api-calls $PWD/ci/wasi.mjs" ;;
    *)
        read -r prefix _ emulator <<<"${LINUXES[$1]}"
        echo "$NEW_QEMU/usr/bin/$emulator -L /usr/$prefix"
        ;;
    esac
}

# has_standard_library TRIPLE. Rustup has one for every target, and conda-forge for a few.
has_standard_library() {
    [ -n "${CROSS_RUST:-}" ] || rustup target add "$1"
    [ -d "$(rustc --print target-libdir --target "$1")" ]
}

# cargo_on NAME SUBCOMMAND [ARGUMENT...]
cargo_on() {
    local name=$1 subcommand=$2 triple=${TRIPLES[$1]} variables=() options=() flags=()
    local key=CARGO_TARGET_${triple^^} libc=$WASI_LIBC/usr/lib/wasm32-wasip1
    key=${key//-/_}
    shift 2
    # Build scripts watch RUSTC_BOOTSTRAP, so a folder whose builds differ in it would be rebuilt each time.
    variables+=(CARGO_TARGET_DIR="$TARGET_BUILDS" ${CROSS_RUST:+RUSTC_BOOTSTRAP=1})
    if ! has_standard_library "$triple"; then
        options+=(-Zbuild-std)
        if [ "$name" = wasm ]; then
            options=('-Zbuild-std=std,panic_abort')
            flags+=(-L "$libc" -C link-self-contained=no -C "link-arg=$libc/crt1-command.o"
                -C link-arg=-lwasi-emulated-pthread)
        fi
    fi
    [ "$name" != wasm ] || flags+=(-C 'target-feature=+simd128,+relaxed-simd')
    [ -z "${LINUXES[$name]:-}" ] || variables+=("${key}_LINKER=${LINUXES[$name]%% *}-gcc")
    [ "$subcommand" != test ] || variables+=("${key}_RUNNER=$(runner "$name")")
    env "${variables[@]}" "${key}_RUSTFLAGS=${flags[*]}" cargo "$subcommand" --locked "${options[@]}" \
        --config ci/cargo.toml --config ci/targets.toml --target "$triple" "$@"
}
