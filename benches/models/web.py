#!/usr/bin/env python3
"""Runs each model of a zoo folder in node, on isolane and on onnxruntime-web in turns."""

from __future__ import annotations

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

CONTESTANT = str(Path(__file__).with_name("web.mjs"))
Result = dict[str, Any]


def report_of(*command: str) -> Result:
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def unpack(archive: Path, folder: Path) -> Path:
    """Writes each array as plain bytes, and a list of them."""
    arrays = []
    for index, (name, array) in enumerate(np.load(archive).items()):
        file = str(folder / str(index))
        array.tofile(file)
        arrays.append({"name": name, "type": array.dtype.name, "shape": array.shape, "file": file})
    listing = folder / "inputs.json"
    listing.write_text(json.dumps(arrays))
    return listing


def compare(folder: Path, node: list[str], native: list[str], rounds: int) -> Result:
    model, archive = str(folder / "model.onnx"), folder / "inputs.npz"
    runs: dict[str, list[Result]] = {"ours": [], "ort": []}
    with tempfile.TemporaryDirectory() as scratch:
        inputs = str(unpack(archive, Path(scratch)))
        for _ in range(rounds):
            for name, results in runs.items():
                results.append(report_of(*node, CONTESTANT, name, model, inputs))
    digest = report_of(*native, model, "--inputs", str(archive), "--once", "--json")["digest"]
    times = {name: min(it["milliseconds"] for it in results) for name, results in runs.items()}
    return {
        "model": folder.name,
        "backend": runs["ours"][0]["backend"],
        "ms": {name: round(time, 3) for name, time in times.items()},
        "over_ort": round(times["ort"] / times["ours"], 3),
        "has_native_digest": all(it["digest"] == digest for it in runs["ours"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--native", type=shlex.split, default="isolane run")
    parser.add_argument("--node", type=shlex.split, default="node", help="with its options")
    parser.add_argument("--filter", default="", metavar="REGEX")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    are_native = True
    for folder in sorted(args.folder.iterdir()):
        if re.search(args.filter, folder.name):
            row = compare(folder, args.node, args.native, args.rounds)
            print(json.dumps(row), flush=True)
            are_native &= row["has_native_digest"]
    sys.exit(0 if are_native else "a digest differs from the native one")


if __name__ == "__main__":
    main()
