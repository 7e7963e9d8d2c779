#!/usr/bin/env bash
# Installs the C library for both architectures, or for those that the arguments name, and uses it
# from outside the checkout. Needs make, cmake, pkg-config, g++, valgrind and the aarch64 tools.
source "$(dirname "$0")/common.sh"

WARNINGS=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
# With all of these, dependencies have the features that they have in the other scripts' builds.
PACKAGES=(--workspace --exclude isolane-fuzz --exclude isolane-onnxruntime --exclude isolane-python
    --exclude isolane-wasm)
VALGRIND=(valgrind --quiet --error-exitcode=99 --leak-check=full)

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r bindings/c/examples bindings/c/tests "$work"

# Stages the library and then moves it, so every later step shows that the packages are relocatable.
install_library() {
    local builds=$BUILDS target=
    [ "$arch" = "$HOST" ] || builds=$BUILDS/cross target=$arch-unknown-linux-gnu
    printf 'source %q\ncargo_for %s "$@"\n' "$checkout/ci/common.sh" "$arch" >cargo
    make -s -C "$checkout/bindings/c" install PREFIX=/opt/isolane DESTDIR="$PWD/stage" \
        CARGO="bash $PWD/cargo" CARGO_FLAGS="${PACKAGES[*]}" \
        CARGO_TARGET_DIR="$builds" TARGET="$target"
    mv stage/opt/isolane prefix
}

check_exports() {
    local declared library
    declared=$(sed -n '/^static/d; s/^[a-z].*[ *]\(isolane_[a-z0-9_]*\)(.*/\1/p' \
        prefix/include/isolane.h | sort)
    for library in prefix/lib/libisolane.a '--dynamic prefix/lib/libisolane.so'; do
        # shellcheck disable=SC2086
        "${tools}nm" --extern-only --defined-only $library | awk 'NF == 3 { print $3 }' | sort |
            diff <(echo "$declared") - || fail "$library must export just what the header declares"
    done
}

# The flags are lists of words.
# shellcheck disable=SC2046
build_programs() {
    local cc=("${tools}gcc" -std=c99 -O1 "${WARNINGS[@]}")
    export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
    "${cc[@]}" ../examples/conv.c $(pkg-config --cflags --libs isolane) -lm -o pkg_shared
    "${cc[@]}" ../examples/conv.c $(pkg-config --cflags --libs --static isolane |
        sed 's/-lisolane/-l:libisolane.a/') -o pkg_static
    "${cc[@]}" -pthread ../tests/*.c $(pkg-config --cflags --libs isolane) -lm -o tests
    CC=${tools}gcc cmake -S ../examples -B cmake -DCMAKE_PREFIX_PATH="$PWD/prefix" >/dev/null
    cmake --build cmake >/dev/null
    examples=(pkg_shared pkg_static cmake/conv_shared cmake/conv_static)
    if [ "$arch" = "$HOST" ]; then
        g++ -std=c++11 "${WARNINGS[@]}" -xc++ ../examples/conv.c \
            $(pkg-config --cflags --libs isolane) -o cxx_shared
        examples+=(cxx_shared)
    fi
}

run_programs() {
    local example needs runner=()
    export LD_LIBRARY_PATH=$PWD/prefix/lib
    [ "$arch" = "$HOST" ] || read -ra runner <<<"$(emulator "$arch" max)"
    for example in "${examples[@]}"; do
        needs=static
        [[ $(readelf --dynamic "$example") != *'[libisolane.so.0]'* ]] || needs=shared
        [[ $example == *"$needs" ]] || fail "$example uses the $needs library"
        "${runner[@]}" "./$example" output
        [ -e ../output ] || cp output ..
        cmp ../output output || fail "$example on $arch gave other bytes than the first program"
    done
    "${runner[@]}" ./tests
    if [ "$arch" = "$HOST" ]; then
        run_on_other_backends
        check_memory
    fi
}

run_on_other_backends() {
    local backend backends
    backends=$(unselected_backends "$(binary "$HOST" release)")
    for backend in $backends; do
        echo "With $backend selected:"
        ISOLANE_BACKEND=$backend ./tests
    done
}

# No value is compared here: valgrind ignores flush-to-zero, and on Arm rounds `fmla` twice.
check_memory() {
    local example
    MEMORY_ONLY=1 "${VALGRIND[@]}" ./tests >/dev/null
    for example in "${examples[@]}"; do
        rm output
        # Status 1 after writing the output is the example's own, for bits that differ.
        "${VALGRIND[@]}" "./$example" output >/dev/null || [[ $? = 1 && -s output ]] ||
            fail "$example failed under valgrind"
    done
}

[ $# -gt 0 ] || set -- x86_64 aarch64
for arch; do
    echo "== $arch"
    [ "$arch" = "$HOST" ] && tools= || tools=$arch-linux-gnu-
    mkdir "$work/$arch"
    (
        cd "$work/$arch"
        install_library
        check_exports
        build_programs
        run_programs
        "${tools}strip" prefix/lib/libisolane.so -o stripped.so
    )
done

echo "== the Rust tests, which hold the header to the code"
built=$(test_for "$HOST" "${PACKAGES[@]}" --lib --no-run --message-format json-render-diagnostics)
"$(sed -n 's|.*"executable":"\([^"]*/isolane_c-[^"]*\)".*|\1|p' <<<"$built")"

for arch; do
    echo "The stripped shared library for $arch has $(stat -c %s "$work/$arch/stripped.so") bytes."
done
