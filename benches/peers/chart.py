#!/usr/bin/env python3
"""Draws the one-thread layer results of peers.py as an SVG chart, on standard output."""

from __future__ import annotations

import argparse
import csv
import math
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from peerbench.report import OURS

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 130, 30, 62, 26
TICKS = (0.5, 0.7, 1, 1.5, 2, 3, 4)
AHEAD, BEHIND, INK = "#1f6fb2", "#c2451e", "#333"


def ratios(paths: list[Path]) -> dict[str, list[float]]:
    """For each type and class, every layer's fastest exact peer's time over ours."""
    times: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for path in paths:
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                if row["status"] == "ok" and row["threads"] == "1" and row["class"] != "net":
                    label = f"{row['dtype']} {row['class']}"
                    times[label, row["name"]][row["peer"]] = float(row["us"])
    found: dict[str, list[float]] = defaultdict(list)
    for (label, _), by_peer in sorted(times.items()):
        ours = by_peer.pop(OURS, None)
        if ours and by_peer:
            found[label].append(min(by_peer.values()) / ours)
    return found


def across(ratio: float) -> float:
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + min(max(share, 0), 1) * (WIDTH - LEFT - RIGHT), 1)


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{INK}">{words}</text>'


def line(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def chart(rows: dict[str, list[float]]) -> str:
    bottom = TOP + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 22, "The fastest exact peer's time over isolane's, on one thread", "start"),
        text(LEFT, 42, "A dot is a layer, and a bar its class's geometric mean.", "start"),
    ]
    for tick in TICKS:
        parts.append(line(across(tick), TOP - 6, bottom, INK if tick == 1 else "#ddd"))
        parts.append(text(across(tick), bottom + 18, f"{tick}&#215;"))
    for index, (label, values) in enumerate(rows.items()):
        y = TOP + ROW * index + ROW // 2
        parts.append(text(LEFT - 12, y + 4, label, "end"))
        for value in values:
            colour = AHEAD if value >= 1 else BEHIND
            parts.append(
                f'<circle cx="{across(value)}" cy="{y}" r="4" fill="{colour}" opacity=".6"/>'
            )
        parts.append(line(across(geometric_mean(values)), y - 9, y + 9, "black", 2))
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", metavar="CSV")
    rows = ratios(parser.parse_args().results)
    if not rows:
        parser.error("no layer has a time of ours and of an exact peer")
    print(chart(rows))


if __name__ == "__main__":
    main()
