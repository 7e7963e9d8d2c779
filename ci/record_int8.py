"""Records int8 layers from LiteRT's reference kernels and from ONNX Runtime.

Rewrites tests/conv/recorded.json, which tests/conv/recorded.rs reads. Needs the packages of
benches/peers/requirements.txt. ONNX Runtime gets u8 weights, with which it does not saturate.
"""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
HEIGHT, WIDTH = 5, 6
INPUT_SCALE = np.float32(0.3)


def noise(shape: tuple[int, ...], salt: int) -> Array:
    """Bytes of all values. The test has the same formula."""
    index = np.arange(math.prod(shape), dtype=np.uint64) + salt
    return (index * index * 2654435761 >> 24).astype(np.uint8).reshape(shape)


@dataclass(frozen=True)
class Case:
    """A layer with `same` padding. Zero points are those of u8; for i8 they are 128 lower."""

    inputs: int
    outputs: int
    groups: int
    kernel: int
    stride: int
    dilation: int
    input_zero: int
    weight_zero: int  # LiteRT has none
    output_zero: int
    output_scale: float
    # Small weights and multipliers that are powers of two, so that many outputs are ties.
    ties: bool = False

    def input(self) -> Array:
        return noise((1, HEIGHT, WIDTH, self.inputs), 1)

    def weights(self) -> Array:
        """In OHWI order."""
        values = noise((self.outputs, self.kernel, self.kernel, self.inputs // self.groups), 1000)
        return values % 3 + 127 if self.ties else values

    def bias(self) -> Array:
        return (noise((self.outputs,), 77).astype(np.int32) - 128) * (1 if self.ties else 97)

    def weight_scales(self) -> Array:
        channels = np.arange(self.outputs)
        if self.ties:
            return (1 / (2 << channels % 3)).astype(np.float32)
        return (channels + 5).astype(np.float32) / np.float32(7000)

    def pads(self) -> list[int]:
        reach = (self.kernel - 1) * self.dilation + 1
        totals = [max(reach - 1 - (size - 1) % self.stride, 0) for size in (HEIGHT, WIDTH)]
        return [total // 2 for total in totals] + [total - total // 2 for total in totals]


CASES = [
    Case(37, 9, 1, 1, 1, 1, 0, 128, 131, 0.6),
    Case(5, 7, 1, 3, 1, 1, 255, 101, 90, 0.7),
    Case(3, 17, 1, 5, 2, 1, 119, 140, 128, 0.9),
    Case(6, 4, 2, 3, 1, 2, 77, 128, 0, 0.2),
    Case(11, 11, 11, 3, 1, 1, 3, 90, 140, 0.4),
    Case(9, 18, 9, 5, 2, 1, 160, 128, 117, 0.5),
    Case(4, 9, 1, 1, 1, 1, 128, 128, 127, 0.3, ties=True),
    Case(9, 9, 9, 3, 1, 1, 120, 128, 130, 0.3, ties=True),
]


def signed(values: Array) -> Array:
    return (values ^ 128).view(np.int8)


@dataclass(frozen=True)
class Operand:
    """A tensor of a LiteRT model."""

    data: Array
    scales: Any
    zero: int = 0
    axis: int = 0


def run_litert(
    code: int, options: Any, operands: list[Operand], order: list[int] | None = None
) -> Array:
    """Runs one operator from its first operand to its last. The others are constant.

    `order` lists the operator's inputs, if it does not take the operands as they come.
    """
    buffers, tensors, last = [schema.BufferT()], [], len(operands) - 1
    for index, operand in enumerate(operands):
        if constant := 0 < index < last:
            buffers.append(schema.BufferT(data=np.frombuffer(operand.data.tobytes(), np.uint8)))
        tensors.append(
            schema.TensorT(
                shape=list(operand.data.shape),
                type=getattr(schema.TensorType, operand.data.dtype.name.upper()),
                buffer=len(buffers) - 1 if constant else 0,
                quantization=schema.QuantizationParametersT(
                    scale=np.asarray(operand.scales, np.float32),
                    zeroPoint=np.full(len(operand.scales), operand.zero, np.int64),
                    quantizedDimension=operand.axis,
                ),
            )
        )
    operator = schema.OperatorT(
        inputs=order or list(range(last)),
        outputs=[last],
        builtinOptionsType=getattr(schema.BuiltinOptions, type(options).__name__[:-1]),
        builtinOptions=options,
    )
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[
            schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[last], operators=[operator])
        ],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, operands[0].data)
    interpreter.invoke()
    return interpreter.get_tensor(last)


def litert(case: Case) -> Array:
    common = {
        "padding": schema.Padding.SAME,
        "strideH": case.stride,
        "strideW": case.stride,
        "dilationHFactor": case.dilation,
        "dilationWFactor": case.dilation,
    }
    weights, scales, axis = signed(case.weights()), case.weight_scales(), 0
    code, options = schema.BuiltinOperator.CONV_2D, schema.Conv2DOptionsT(**common)
    if case.groups == case.inputs:
        weights, axis = weights.transpose(3, 1, 2, 0), 3
        code = schema.BuiltinOperator.DEPTHWISE_CONV_2D
        multiplier = case.outputs // case.inputs
        options = schema.DepthwiseConv2DOptionsT(depthMultiplier=multiplier, **common)
    size = [math.ceil(side / case.stride) for side in (HEIGHT, WIDTH)]
    output = np.zeros((1, *size, case.outputs), np.int8)
    return run_litert(
        code,
        options,
        [
            Operand(signed(case.input()), [INPUT_SCALE], case.input_zero - 128),
            Operand(weights, scales, 0, axis),
            Operand(case.bias(), INPUT_SCALE * scales),
            Operand(output, [case.output_scale], case.output_zero - 128),
        ],
    )


def litert_fully_connected(case: Case) -> Array:
    """A pointwise case, with a row for each pixel."""
    scales, rows = case.weight_scales(), HEIGHT * WIDTH
    return run_litert(
        schema.BuiltinOperator.FULLY_CONNECTED,
        schema.FullyConnectedOptionsT(),
        [
            Operand(signed(case.input()).reshape(rows, -1), [INPUT_SCALE], case.input_zero - 128),
            Operand(signed(case.weights()).reshape(case.outputs, -1), scales),
            Operand(case.bias(), INPUT_SCALE * scales),
            Operand(
                np.zeros((rows, case.outputs), np.int8), [case.output_scale], case.output_zero - 128
            ),
        ],
    )


def litert_average(case: Case) -> Array:
    """The case's input in 2x2 windows at stride 1, with `same` padding."""
    options = schema.Pool2DOptionsT(
        padding=schema.Padding.SAME, strideH=1, strideW=1, filterHeight=2, filterWidth=2
    )
    image = Operand(signed(case.input()), [INPUT_SCALE], case.input_zero - 128)
    return run_litert(schema.BuiltinOperator.AVERAGE_POOL_2D, options, [image, image])


def onnx_runtime(case: Case) -> Array:
    constants: dict[str, Any] = {
        "x_scale": INPUT_SCALE,
        "x_zero": np.uint8(case.input_zero),
        "w": case.weights().transpose(0, 3, 1, 2),
        "w_scale": case.weight_scales(),
        "w_zero": np.uint8(case.weight_zero),
        "y_scale": np.float32(case.output_scale),
        "y_zero": np.uint8(case.output_zero),
        "bias": case.bias(),
    }
    node = helper.make_node(
        "QLinearConv",
        ["x", *constants],
        ["y"],
        group=case.groups,
        strides=[case.stride] * 2,
        dilations=[case.dilation] * 2,
        pads=case.pads(),
    )
    x, y = (helper.make_tensor_value_info(name, TensorProto.UINT8, [None] * 4) for name in "xy")
    values = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph([node], "conv", [x], [y], values)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    nchw = np.ascontiguousarray(case.input().transpose(0, 3, 1, 2))
    return session.run(None, {"x": nchw})[0].transpose(0, 2, 3, 1)


def main() -> None:
    lines = []
    for case in CASES:
        runs = [litert, onnx_runtime]
        runs += [litert_fully_connected, litert_average] if case.kernel == 1 else []
        outputs = {run.__name__: run(case).tobytes().hex() for run in runs}
        lines.append(json.dumps(asdict(case) | outputs))
    path = Path(__file__).parents[1] / "tests/conv/recorded.json"
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
