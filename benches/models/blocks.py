#!/usr/bin/env python3
"""Writes models of MatMulNBits alone, for compare.py. Their weights do not fit in any cache."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE, BLOCK, LAYERS = 4096, 32, 16


def write(folder: Path, rows: int, has_zero_points: bool) -> None:
    rng, blocks = np.random.default_rng(4), SIDE // BLOCK
    nodes, weights = [], []
    for layer in range(LAYERS):
        arrays = [
            rng.integers(0, 256, [SIDE, blocks, BLOCK // 2], "u1"),
            rng.uniform(-0.005, 0.005, SIDE * blocks).astype("f4"),
            rng.integers(0, 256, SIDE * blocks // 2, "u1"),
        ][: 2 + has_zero_points]
        names = [f"w{layer}.{index}" for index in range(len(arrays))]
        weights += list(map(numpy_helper.from_array, arrays, names))
        node = helper.make_node(
            "MatMulNBits", [f"x{layer}", *names], [f"x{layer + 1}"], domain="com.microsoft"
        )
        # Level 1 is arithmetic in f32.
        options = {"K": SIDE, "N": SIDE, "bits": 4, "block_size": BLOCK, "accuracy_level": 1}
        node.attribute.extend(helper.make_attribute(*item) for item in options.items())
        nodes.append(node)
    first, last = (
        helper.make_tensor_value_info(f"x{index}", TensorProto.FLOAT, [rows, SIDE])
        for index in (0, LAYERS)
    )
    graph = helper.make_graph(nodes, "blocks", [first], [last], weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    np.savez(folder / "inputs.npz", x0=rng.standard_normal([rows, SIDE], "f4"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    for rows, has_zero_points in [(1, False), (1, True), (4, False), (256, False)]:
        write(root / f"rows-{rows}{'-zeros' * has_zero_points}", rows, has_zero_points)


if __name__ == "__main__":
    main()
