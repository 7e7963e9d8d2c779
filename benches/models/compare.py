#!/usr/bin/env python3
"""Runs each model of a zoo folder in isolane, ONNX Runtime and OpenVINO, in turns."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

PEER = [sys.executable, str(Path(__file__).with_name("peer.py"))]
UNSTABLE = {"kokoro"}  # without a real voice, ORT differs from itself by 100%
# Runs a command, and prints its peak memory after its own output. On Linux a process starts with
# the peak of its parent, so the parent must be small.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""
Result = dict[str, Any]


def run(command: list[str], folder: Path, threads: int) -> Result:
    """The command's JSON, with its outputs and its peak memory. A failure gives only `error`."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = f"{scratch}/outputs.npz"
        files = [str(folder / "model.onnx"), "--inputs", str(folder / "inputs.npz")]
        options = ["--outputs", saved, "--threads", str(threads), "--json"]
        words = [sys.executable, "-IS", "-c", MEASURE, *command, *files, *options]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        if done.returncode:
            return {"error": (done.stderr.strip().splitlines() or ["killed"])[0][:200]}
        report, peak = done.stdout.splitlines()
        return dict(json.loads(report)) | {"arrays": dict(np.load(saved)), "peak_kib": int(peak)}


def distance(got: Result, want: Result, shape_only: bool) -> float:
    """The worst output's error, relative and in the L2 norm."""
    errors = []
    for name, expected in want["arrays"].items():
        found = got.get("arrays", {}).get(name)
        if found is None or (found.shape, found.dtype) != (expected.shape, expected.dtype):
            return np.inf
        if shape_only:
            found, expected = np.isfinite(found), np.isfinite(expected)
        error = np.linalg.norm(found.astype("f8") - expected)
        errors.append(error / max(float(np.linalg.norm(expected.astype("f8"))), 1e-30))
    return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))


def compare(folder: Path, ours: list[str], threads: int, rounds: int) -> Result:
    commands = {"ort": [*PEER, "ort"], "openvino": [*PEER, "openvino"]} | (
        {"ours": ours} if ours else {}
    )
    best: dict[str, Result] = {}
    for _ in range(rounds):
        for name, command in commands.items():
            if "error" not in best.get(name, {}):
                results = [run(command, folder, threads), *([best[name]] if name in best else [])]
                best[name] = min(results, key=lambda result: result.get("milliseconds", 0))
    literal = run([*PEER, "ort-literal"], folder, 1)
    errors = {
        name: distance(result, literal, folder.name in UNSTABLE) for name, result in best.items()
    }
    peers = [name for name in ("ort", "openvino") if errors[name] < 0.5]
    ran = {name: result for name, result in best.items() if "error" not in result}
    row: Result = {
        "model": folder.name,
        "ms": {name: result.get("milliseconds") for name, result in best.items()},
        "load_ms": {name: result.get("load_milliseconds") for name, result in best.items()},
        "peak_mib": {name: round(it["peak_kib"] / 1024, 1) for name, it in ran.items()},
        "net_peak_mib": {
            name: round((it["peak_kib"] - it.get("idle_kib", 0)) / 1024, 1)
            for name, it in ran.items()
        },
        "errors": errors,
        "tolerance": max([1e-3, *(2 * errors[name] for name in peers)]),
        "failure": best.get("ours", {}).get("error"),
    }
    if ours and errors["ours"] <= row["tolerance"]:
        times = row["ms"]
        row["over_ort"] = times["ort"] / times["ours"]
        # In int8 both peers can be far off, since their sums saturate on AVX2.
        rivals = peers or ran.keys() - {"ours"}
        row["over_best"] = min(times[name] for name in rivals) / times["ours"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ours", type=shlex.split, default=[], help="such as 'isolane run'")
    parser.add_argument("--filter", default="", metavar="REGEX")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    rows = []
    for folder in sorted(args.folder.iterdir()):
        if re.search(args.filter, folder.name):
            rows.append(compare(folder, args.ours, args.threads, args.rounds))
            print(json.dumps(rows[-1]), flush=True)
    if right := [row for row in rows if "over_best" in row]:
        ort, best = (geometric_mean(row[key] for row in right) for key in ("over_ort", "over_best"))
        print(
            f"{len(right)} of {len(rows)} right; {ort:.2f}x ORT, {best:.2f}x the best",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main()
