#!/usr/bin/env python3
"""Times each model of a zoo folder in `isolane run` and in the ONNX Runtime plug-in, in turns."""

from __future__ import annotations

import argparse
import json
import re
import shlex
import sys
from pathlib import Path

import compare

# The runtime's default settings, and those that give equal bits.
MODES = ["plugin", "plugin-reproducible"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ours", type=shlex.split, default="isolane run")
    parser.add_argument("--filter", default="", metavar="REGEX")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    commands = {"ours": args.ours} | {mode: [*compare.PEER, mode] for mode in MODES}
    for folder in sorted(args.folder.iterdir()):
        if not re.search(args.filter, folder.name):
            continue
        best: dict[str, float] = {}
        for _ in range(args.rounds):
            for name, command in commands.items():
                result = compare.run(command, folder, args.threads)
                if "error" in result:
                    sys.exit(f"error: {name} fails on {folder.name}: {result['error']}")
                best[name] = min(result["milliseconds"], best.get(name, float("inf")))
        ratios = {mode: round(best[mode] / best["ours"], 3) for mode in MODES}
        print(json.dumps({"model": folder.name, "ms": best, "over_ours": ratios}), flush=True)


if __name__ == "__main__":
    main()
