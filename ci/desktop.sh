#!/usr/bin/env bash
# On macOS, or on Windows in Git's bash: the tests, and the C library's example. It leaves a digest in
# target/digests.txt, in the form of digests.sh. Needs Rust, and the system's C compiler on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo test --locked --no-fail-fast

digest=$(target/debug/isolane run --model mobilenet-v2 --size 32 | sed -n 's/^digest //p')
echo "mobilenet-v2/f32 32 $digest" >target/digests.txt

cargo rustc --locked --release --package isolane-c --crate-type cdylib
cd target/release
if [ -e isolane_c.dll ]; then
    cl -nologo -I ../../bindings/c/include ../../bindings/c/examples/conv.c isolane_c.dll.lib
else
    cc -I ../../bindings/c/include ../../bindings/c/examples/conv.c -L . -lisolane_c -Wl,-rpath,"$PWD" -lm -o conv
fi
./conv
