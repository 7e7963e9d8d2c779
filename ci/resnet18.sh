#!/usr/bin/env bash
# A trained ResNet-18 against ONNX Runtime. Needs ci/requirements.txt, and downloads 47 MB once.
source "$(dirname "$0")/common.sh"

cargo_for "$HOST" build --release
ORT_DISABLE_TELEMETRY=1 python3 ci/resnet18.py "$(binary "$HOST" release)"
