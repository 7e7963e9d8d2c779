#!/usr/bin/env bash
# ci/onnx.sh WHEEL
# The importer against the node tests in that wheel of onnx 1.19.1 and against ONNX Runtime, and the
# manual's table of operators. Needs ci/requirements.txt.
source "$(dirname "$0")/common.sh"
[ $# = 1 ] || fail 'give the path of the wheel'

LEAST_RIGHT=1207

cargo_for "$HOST" build --release
# A copy, since another script's build may replace the file.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(binary "$HOST" release)" "$work"

diff <(sed -n '/^| operator |/,$p' docs/onnx.md) <("$work/isolane" inspect --operators) ||
    fail 'docs/onnx.md must end with the output of: isolane inspect --operators'
python3 ci/onnx_nodes.py "$work/isolane" "$1" --least $LEAST_RIGHT
python3 ci/onnx_differential.py "$work/isolane"
