"""Records layers of int16 with int8 weights from LiteRT's reference kernels.

Rewrites tests/conv/recorded_int16.json, which tests/conv/int16.rs reads. Needs the packages of
benches/peers/requirements.txt.
"""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from record_int8 import INPUT_SCALE, Array, Operand, run_litert

HEIGHT, WIDTH = 3, 4


def noise(shape: tuple[int, ...], salt: int) -> Array:
    """Values of all 16 bits. The test has the same formula."""
    index = np.arange(math.prod(shape), dtype=np.uint64) + salt
    return (index * index * 2654435761 >> 16).astype(np.uint16).view(np.int16).reshape(shape)


@dataclass(frozen=True)
class Case:
    """A layer with `same` padding."""

    operator: str
    inputs: int
    outputs: int
    groups: int
    kernel: int
    stride: int
    dilation: int
    bias_factor: int
    output_scale: float


CASES = [
    Case("CONV_2D", 37, 9, 1, 1, 1, 1, 97, 0.2),
    Case("CONV_2D", 5, 7, 1, 3, 2, 1, 97, 0.02),
    Case("CONV_2D", 6, 4, 2, 3, 1, 2, 97, 0.07),
    # Sums and biases past 32 bits.
    Case("CONV_2D", 300, 5, 1, 3, 1, 1, 1 << 18, 70.0),
    Case("DEPTHWISE_CONV_2D", 11, 11, 11, 3, 1, 1, 97, 0.1),
    Case("DEPTHWISE_CONV_2D", 5, 10, 5, 5, 2, 1, 97, 0.1),
    # Multipliers of few bits, so that some outputs are ties.
    Case("DEPTHWISE_CONV_2D", 27, 27, 27, 1, 1, 1, 1, 0.3),
    Case("TRANSPOSE_CONV", 6, 3, 1, 3, 2, 1, 97, 0.05),
]


def litert(case: Case) -> Array:
    scales = (np.arange(case.outputs) + 5).astype(np.float32) / np.float32(8192)
    image = noise((1, HEIGHT, WIDTH, case.inputs), 1)
    shape = (case.outputs, case.kernel, case.kernel, case.inputs // case.groups)
    weights, axis = (noise(shape, 1000) >> 8).astype(np.int8), 0
    size = [math.ceil(side / case.stride) for side in (HEIGHT, WIDTH)]
    common = {"padding": schema.Padding.SAME, "strideH": case.stride, "strideW": case.stride}
    dilations = {"dilationHFactor": case.dilation, "dilationWFactor": case.dilation}
    options: Any = schema.Conv2DOptionsT(**common, **dilations)
    if case.operator == "DEPTHWISE_CONV_2D":
        weights, axis = weights.transpose(3, 1, 2, 0), 3
        multiplier = case.outputs // case.inputs
        options = schema.DepthwiseConv2DOptionsT(depthMultiplier=multiplier, **common, **dilations)
    elif case.operator == "TRANSPOSE_CONV":
        size = [side * case.stride for side in (HEIGHT, WIDTH)]
        options = schema.TransposeConvOptionsT(**common)

    output = np.zeros((1, *size, case.outputs), np.int16)
    bias = noise((case.outputs,), 77).astype(np.int64) * case.bias_factor
    operands = [
        Operand(image, [INPUT_SCALE]),
        Operand(weights, scales, 0, axis),
        Operand(bias, INPUT_SCALE * scales),
        Operand(output, [case.output_scale]),
    ]
    order = None
    if case.operator == "TRANSPOSE_CONV":
        operands.insert(3, Operand(np.array(output.shape, np.int32), []))
        order = [3, 1, 0, 2]
    return run_litert(getattr(schema.BuiltinOperator, case.operator), options, operands, order)


def main() -> None:
    lines = []
    for case in CASES:
        outputs = litert(case).astype(">i2").tobytes().hex()
        lines.append(json.dumps(asdict(case) | {"litert": outputs}))
    path = Path(__file__).parents[1] / "tests/conv/recorded_int16.json"
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
