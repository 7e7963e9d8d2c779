"""Small seeded models for onnx_differential.py. Each function here yields one family of them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

Cases = Iterator["Case"]
RNG = np.random.default_rng(18)
FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


class Case(NamedTuple):
    """Nodes that read x0, x1 and so on, and write y0, y1 and so on."""

    opset: int
    nodes: list[Any]
    inputs: list[Any]
    is_exact: bool = False


def floats(*shape: int) -> Any:
    return np.asarray(RNG.standard_normal(shape), "f4")


def positive(*shape: int) -> Any:
    return np.asarray(RNG.uniform(0.5, 2, shape), "f4")


def integers(dtype: str, low: int, high: int, *shape: int) -> Any:
    return np.asarray(RNG.integers(low, high, shape), dtype)


def i64(*values: int) -> Any:
    return np.array(values, "i8")


def f32(*values: float) -> Any:
    return np.array(values, "f4")


def pick(*options: Any) -> Any:
    return options[RNG.integers(len(options))]


def node(operator: str, inputs: str, outputs: str, **attributes: Any) -> Any:
    """The names are separated by spaces, and `-` is an absent input."""
    domain, _, name = operator.rpartition(".")
    names = [word.replace("-", "") for word in inputs.split()]
    return helper.make_node(name, names, outputs.split(), domain=domain, **attributes)


def one(operator: str, opset: int, /, *inputs: Any, outputs: int = 1, **attributes: Any) -> Case:
    read = " ".join("-" if x is None else f"x{index}" for index, x in enumerate(inputs))
    written = " ".join(f"y{index}" for index in range(outputs))
    return Case(opset, [node(operator, read, written, **attributes)], list(inputs))


def exactly(case: Case) -> Case:
    return case._replace(is_exact=True)


def changes_of_opset() -> Cases:
    """Each operator whose defaults or operands moved, on both sides of the move."""
    x, image = floats(2, 6, 4), floats(2, 4, 5, 6)
    for name, opset in itertools.product(["Softmax", "LogSoftmax", "Hardmax"], [10, 11, 12, 13]):
        yield one(name, opset, x)
        yield one(name, opset, x, axis=0)
    for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split():
        moved, terms = 13 if name == "Sum" else 18, positive(2, 3, 4)
        yield one(f"Reduce{name}", 7, terms)
        yield one(f"Reduce{name}", moved - 1, terms, axes=[0, -1], keepdims=0)
        yield one(f"Reduce{name}", moved, terms, i64(0, -1), keepdims=0)
        yield one(f"Reduce{name}", moved, terms, i64())
        yield one(f"Reduce{name}", moved, terms, i64(), noop_with_empty_axes=1)
    for name in "ArgMax", "ArgMin":
        yield one(name, 11, x.round(), axis=-2)
        yield one(name, 12, x.round(), axis=-2, select_last_index=1, keepdims=0)
    yield one("Hardmax", 13, f32(-1, -0.0, 0))
    yield one("Clip", 10, x, min=-0.5)
    yield one("Clip", 10, x * np.inf)
    yield one("Clip", 11, x, None, f32(0.5)[0])
    yield one("Clip", 12, integers("i4", -9, 9, 9), np.int32(3), np.int32(-3))
    yield one("Slice", 9, x, starts=[1, -3], ends=[99, -1], axes=[2, 1])
    yield one("Slice", 10, x, i64(1, -3), i64(99, -1))
    yield one("Slice", 11, x, i64(99), i64(-99), i64(-2), i64(-2))
    for mode in "constant", "reflect", "edge":
        yield one("Pad", 10, x, pads=[0, 1, 2, 0, 3, 1], mode=mode, value=1.5)
        yield one("Pad", 11, x, i64(0, 1, 2, 0, 3, 1), f32(1.5)[0], mode=mode)
        yield one("Pad", 18, x, i64(1, 2), None, i64(-1), mode=mode)
    yield one("Pad", 19, x, i64(0, 1, 2, 0, 3, 1), mode="wrap")
    yield one("Pad", 11, f32(1, 2, 3, 4), i64(-1, 2))
    for name, operand in ("Squeeze", floats(1, 3, 1)), ("Unsqueeze", x):
        yield one(name, 10, operand, axes=[2])
        yield one(name, 12, operand, axes=[-1, 0])
        yield one(name, 13, operand, i64(-1, 0))
    yield one("Squeeze", 13, floats(1, 3, 1))
    yield one("Split", 12, x, outputs=2, axis=1, split=[2, 4])
    yield one("Split", 13, x, i64(2, 4), outputs=2, axis=1)
    yield one("Split", 17, x, outputs=3, axis=1)
    yield one("Split", 18, floats(7), outputs=3, num_outputs=3)
    yield one("TopK", 9, x, outputs=2, k=3)
    yield one("TopK", 10, x, i64(3), outputs=2, axis=1)
    yield one("TopK", 11, x.round(), i64(3), outputs=2, largest=0)
    yield one("Dropout", 7, x, ratio=0.3)
    yield one("Dropout", 10, x, ratio=0.3)
    yield one("Dropout", 12, x, f32(0.3)[0], outputs=2)
    yield one("Reshape", 13, x, i64(0, -1))
    yield one("Reshape", 14, floats(2, 0), i64(0, 5), allowzero=1)
    yield one("Shape", 14, x)
    yield one("Shape", 15, x, start=-2, end=9)
    yield one("Flatten", 9, x, axis=3)
    yield one("Flatten", 11, x, axis=-1)
    yield one("Gemm", 7, floats(3, 4), floats(5, 4), floats(5), transB=1, alpha=0.5, beta=2.0)
    yield one("Gemm", 9, floats(4, 3), floats(4, 5), floats(3, 1), transA=1)
    yield one("Gemm", 11, floats(3, 4), floats(4, 5))
    yield one("DepthToSpace", 10, image, blocksize=2)
    yield one("DepthToSpace", 11, floats(1, 8, 2, 3), blocksize=2, mode="CRD")
    yield one("SpaceToDepth", 13, floats(1, 3, 4, 6), blocksize=2)
    yield one("Scatter", 9, floats(3, 2), i64(2, 0)[None], floats(1, 2))
    yield one("ScatterElements", 11, floats(3, 2), i64(-1, 0)[None], floats(1, 2))
    for opset, reduction in (16, "add"), (16, "mul"), (18, "max"), (18, "min"):
        yield one("ScatterND", opset, x, i64(1, 1)[:, None], floats(2, 6, 4), reduction=reduction)
    yield one("GatherND", 11, x, i64(1, -1)[None])
    yield one("GatherND", 12, x, i64(1, 5)[:, None], batch_dims=1)
    yield one("OneHot", 9, i64(0, 2, 7), i64(3), f32(-1, 2))
    yield one("OneHot", 11, i64(0, -2, -7), i64(3), f32(-1, 2), axis=0)
    yield one("Max", 7, x, floats(2, 6, 4))
    yield one("Max", 8, x, floats(4), floats(6, 1))
    yield one("Pow", 11, positive(5), floats(5))
    yield one("Pow", 12, floats(5), i64(-2, -1, 0, 1, 3))
    yield one("PRelu", 7, image, floats(4, 1, 1))
    yield one("PRelu", 16, image, floats(6))
    for opset in 7, 9, 14, 15:
        yield one("BatchNormalization", opset, image, floats(4), floats(4), floats(4), positive(4))
    yield one("BatchNormalization", 7, x, *(positive(6, 4) for _ in range(4)), spatial=0)
    yield one("GroupNormalization", 21, image, floats(4), floats(4), num_groups=2)
    yield one("LayerNormalization", 17, x, floats(6, 4), floats(6, 4), outputs=3, axis=1)
    for opset, mode in (16, "bilinear"), (16, "bicubic"), (20, "linear"), (20, "cubic"):
        yield one("GridSample", opset, image, floats(2, 3, 4, 2), mode=mode)
    for mode in "nearest", "linear":
        yield one("Upsample", 7, image, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        yield one("Upsample", 9, image, f32(1, 1, 2, 1.5), mode=mode)
        yield one("Resize", 10, image, f32(1, 1, 0.6, 1.5), mode=mode)
        yield one("Resize", 11, image, f32(), f32(1, 1, 0.6, 1.5), mode=mode)
        yield one("Resize", 11, image, f32(), f32(), i64(2, 4, 7, 3), mode=mode)
        yield one("Resize", 13, image, None, None, i64(2, 4, 7, 3), mode=mode)
        yield one("Resize", 18, image, None, None, i64(9, 7), mode=mode, axes=[3, 2])


def resizing() -> Cases:
    places = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric".split()
    for place, mode in itertools.product(places, ["nearest", "linear", "cubic"]):
        options: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": place}
        options["nearest_mode"] = pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        yield one("Resize", 19, floats(1, 3, 4, 6), None, f32(1, 1, 2, 0.5), **options)
        yield one("Resize", 19, floats(2, 3, 5, 8), None, None, i64(2, 3, 9, 1), **options)
    image = floats(2, 3, 11, 14)
    for mode, outside, place in itertools.product(["linear", "cubic"], [0, 1], places[:3:2]):
        options = {"mode": mode, "coordinate_transformation_mode": place}
        options |= {"antialias": 1, "exclude_outside": outside}
        yield one("Resize", 18, image, None, f32(1, 1, 0.3, 1.5), **options)
        yield one("Resize", 18, image, None, None, i64(5, 4), axes=[2, 3], **options)
    options = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    for region in f32(0, 0, 0.1, 0.3, 1, 1, 0.9, 0.6), f32(0, 0, -0.2, 0.3, 1, 1, 0.9, 1.4):
        for sizes in i64(2, 3, 5, 7), i64(2, 3, 1, 20):
            yield one("Resize", 13, image, region, None, sizes, extrapolation_value=2.0, **options)
    options = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    for sizes in i64(1, 3, 8, 12), i64(1, 3, 7, 3):
        yield one("Resize", 11, floats(1, 3, 4, 6), f32(), f32(), sizes, **options)


def formulas() -> Cases:
    """From tiny to huge arguments, where a careless formula would cancel or overflow."""
    sizes = f32(0, 1e-30, 1e-6, 0.01, 0.5, 0.9999, 1, 1.0001, 3, 20, 89, 1e10, 3e38, np.inf, np.nan)
    for name in "Asin Acos Sinh Cosh Asinh Acosh Atanh".split():
        yield one(name, 9, np.concatenate([sizes, -sizes]))
    for name in "Elu Selu Celu Softplus Softsign Mish HardSwish Gelu Tan Shrink".split():
        yield one(name, 20, floats(40) * 4)
    for name, periodic in itertools.product(["Hann", "Blackman"], [0, 1]):
        yield one(f"{name}Window", 17, i64(12)[0], periodic=periodic)
    x = floats(2, 5, 8)
    yield one("MeanVarianceNormalization", 13, floats(2, 3, 4, 5))
    yield one("LRN", 13, floats(2, 7, 3, 3), size=5, alpha=0.1)
    yield one("ReverseSequence", 10, x, i64(3, 5), batch_axis=0, time_axis=1)
    yield one("ReverseSequence", 10, x, i64(2, 1, 2, 2, 1))
    yield one("STFT", 17, floats(2, 40, 1), i64(4)[0], floats(16), i64(16)[0])
    yield one("com.microsoft.Gelu", 17, x)
    yield one("com.microsoft.QuickGelu", 17, x)
    yield one("com.microsoft.BiasGelu", 17, x, floats(8))
    yield one("com.microsoft.FastGelu", 17, x, floats(8))
    affine = [floats(8), floats(8), floats(8)]
    yield one("com.microsoft.SkipLayerNormalization", 17, x, floats(2, 5, 8), *affine)


def window(kernel: list[int], may_dilate: bool = True) -> dict[str, Any]:
    """ONNX Runtime does not combine dilations with automatic padding."""
    options: dict[str, Any] = {"strides": [pick(1, 1, 2, 3) for _ in kernel]}
    if pick(True, False, False):
        strides = [min(pair) for pair in zip(options["strides"], kernel, strict=True)]
        return {"strides": strides, "auto_pad": pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    if may_dilate:
        options["dilations"] = [pick(1, 1, 2) for _ in kernel]
    return options | {"pads": [int(RNG.integers(size)) for size in kernel * 2]}


def layer(is_deep: bool = False) -> tuple[list[int], list[int], int, int, int]:
    """A kernel, an input's shape, groups, and the channels of a group before and after."""
    kernel = pick([3, 3], [1, 1], [2, 3], [5, 5], [4, 1], [3], [4], [1])
    if is_deep:
        kernel = pick([3, 3, 3], [1, 1, 1], [2, 2, 2], [1, 3, 3], [3, 1, 1], [2, 3, 4])
    groups, before, after = pick((1, 3, 5), (1, 16, 24), (2, 3, 4), (9, 1, 1), (4, 1, 2))
    shape = [pick(1, 2), groups * before, *(pick(9, 10, 13) for _ in kernel)]
    return kernel, shape, groups, before, after


def convolutions(is_deep: bool = False) -> Cases:
    for _ in range(20 if is_deep else 50):
        kernel, shape, groups, before, after = layer(is_deep)
        operands = [floats(groups * after, before, *kernel) / 4, pick(None, floats(groups * after))]
        yield one(
            "Conv", pick(7, 11, 22), floats(*shape), *operands, group=groups, **window(kernel)
        )
    for _ in range(20 if is_deep else 60):
        kernel, shape, groups, before, after = layer(is_deep)
        operands = [floats(groups * before, after, *kernel) / 4, pick(None, floats(groups * after))]
        options: dict[str, Any] = window(kernel) | {"group": groups}
        if "auto_pad" in options and pick(True, False):
            axes = zip(shape[2:], options["strides"], kernel, strict=True)
            whole = [(length - 1) * stride + size for length, stride, size in axes]
            options["output_shape"] = [length - pick(0, 1, 2, 3) for length in whole]
            options["auto_pad"] = pick("NOTSET", "SAME_UPPER", "SAME_LOWER")
        elif "pads" in options:
            options["output_padding"] = [int(RNG.integers(step)) for step in options["strides"]]
        yield one("ConvTranspose", pick(7, 11, 22), floats(*shape), *operands, **options)


def pools(is_deep: bool = False) -> Cases:
    for name, _ in itertools.product(["MaxPool", "AveragePool"], range(15 if is_deep else 35)):
        (kernel, shape, *_), opset = layer(is_deep), pick(7, 10, 12, 19, 22)
        options = window(kernel, may_dilate=opset >= (10 if name == "MaxPool" else 19))
        if opset >= 10 and "pads" in options:
            options["ceil_mode"] = pick(0, 1)
        if name == "AveragePool":
            options["count_include_pad"] = pick(0, 1)
        elif opset > 7 and pick(True, False):
            options |= {"outputs": 2, "storage_order": pick(0, 1)}
        yield one(name, opset, (floats(*shape) * 4).round(), kernel_shape=kernel, **options)
    for name in "GlobalMaxPool", "GlobalAveragePool":
        yield one(name, 13, floats(2, 5, 7, 2, 3) if is_deep else floats(2, 5, 7))
        yield one(name, 13, floats(2, 19, 3, 4))


def scale(power: int, *shape: int) -> Any:
    """Powers of two, so that every way to apply them rounds alike."""
    return np.asarray(2.0 ** integers("i4", power - bool(shape), power + 1, *shape), "f4")


def quantized(dtype: str, *shape: int) -> list[Any]:
    """Bytes with their scale and their zero point."""
    low = np.iinfo(dtype).min
    return [integers(dtype, low, low + 256, *shape), scale(-4), np.array(low + 121, dtype)]


def weights(channels: list[int], *shape: int) -> list[Any]:
    """They are small, since ONNX Runtime's sums of two products saturate on AVX2."""
    return [integers("i1", -40, 40, *shape), scale(-6, *channels), np.zeros(channels, "i1")]


def between_bytes(operator: str, operands: list[list[Any]], axis: int, **options: Any) -> Case:
    """With DequantizeLinear for each operand before it, and QuantizeLinear after it."""
    nodes = [
        node("DequantizeLinear", f"x{3 * n} x{3 * n + 1} x{3 * n + 2}", f"f{n}", axis=axis)
        for n in range(len(operands))
    ]
    inputs = [*itertools.chain(*operands), scale(-3), operands[0][2]]
    nodes.append(node(operator, " ".join(each.output[0] for each in nodes), "f", **options))
    nodes.append(node("QuantizeLinear", f"f x{len(inputs) - 2} x{len(inputs) - 1}", "y0"))
    return Case(19, nodes, inputs)


def int8_convolutions(is_deep: bool = False) -> Cases:
    for dtype, _ in itertools.product(["u1", "i1"], range(4 if is_deep else 8)):
        kernel, shape, groups, before, after = layer(is_deep)
        channels, options = groups * after, window(kernel) | {"group": groups}
        x, w = quantized(dtype, *shape), weights(pick([], [channels]), channels, before, *kernel)
        bias = [integers("i4", -999, 999, channels), x[1] * w[1], w[2].astype("i4")]
        yield between_bytes("Conv", [x, w, bias], 0, **options)
        yield one("QLinearConv", 10, *x, *w, scale(-3), x[2], bias[0], **options)
        x, w = quantized("u1", *shape), quantized("u1", *w[0].shape)
        yield one("ConvInteger", 10, x[0], w[0], x[2], w[2], **options)


def int8_layers() -> Cases:
    yield from int8_convolutions()
    for dtype, columns in itertools.product(["u1", "i1"], [[], [19]]):
        x, w = quantized(dtype, 2, 5, 33), weights(columns, 33, 19)
        yield between_bytes("MatMul", [x, w], 1)
        yield one("QLinearMatMul", 10, *x, *w, scale(-3), x[2])
        yield one("MatMulInteger", 10, x[0], w[0], x[2], w[2] + 3)
        x, bias = quantized(dtype, 5, 33), integers("i4", -999, 999, 19)
        yield one("com.microsoft.QGemm", 13, *x, *w, bias, scale(-3), x[2])
        yield exactly(one("com.microsoft.QGemm", 13, *x, w[0].T.copy(), *w[1:], bias, transB=1))


def int8_others() -> Cases:
    ties = integers("f4", -600, 600, 2, 4, 6) / 32
    for dtype in "u1", "i1":
        x, other = quantized(dtype, 2, 8, 4, 4), quantized(dtype, 2, 8, 4, 4)
        zeros, result = integers(dtype, 0, 9, 4), [scale(-3), x[2]]
        yield one("QuantizeLinear", 10, ties, *x[1:])
        yield one("QuantizeLinear", 13, ties, scale(-4, 4), zeros)
        yield one(
            "QuantizeLinear",
            21,
            ties,
            scale(-4, 2, 2, 6),
            integers(dtype, 0, 9, 2, 2, 6),
            block_size=2,
        )
        yield exactly(one("DequantizeLinear", 10, *x))
        yield exactly(one("DequantizeLinear", 13, x[0], scale(-4, 4), zeros, axis=-1))
        yield between_bytes("Add", [x, other], 1)
        yield between_bytes("Mul", [x, quantized(dtype, 8, 1, 1)], 1)
        yield between_bytes("Relu", [x], 1)
        yield between_bytes("MaxPool", [x], 1, kernel_shape=[2, 2])
        yield between_bytes("AveragePool", [x], 1, kernel_shape=[2, 2])
        yield between_bytes("GlobalAveragePool", [x], 1)
        # ONNX Runtime adds the zero point before it rounds a tie, so this one is even.
        even = [scale(-3), x[2] + 1]
        yield one("com.microsoft.QLinearAdd", 13, *x, *other, *even)
        yield one("com.microsoft.QLinearMul", 13, *x, *other, *even)
        yield one("com.microsoft.QLinearSigmoid", 13, *x, scale(-7), x[2])
        yield one("com.microsoft.QLinearLeakyRelu", 13, *x, *result, alpha=0.25)
        yield one("com.microsoft.QLinearConcat", 13, *result, *x, *other, axis=1)
        yield one("com.microsoft.QLinearGlobalAveragePool", 13, *x, *result)
        yield one("com.microsoft.QLinearAveragePool", 13, *x, *even, kernel_shape=[2, 2])
        lowest = np.array(np.iinfo(dtype).min, dtype)
        yield one("com.microsoft.QLinearSoftmax", 13, *x, scale(-8), lowest, axis=-1, opset=13)
    # Its range is 255 sixteenths.
    spread = (
        np.concatenate([f32(-100, 155), integers("f4", -200, 310, 163) / 2]).reshape(5, 33) / 16
    )
    w, bias = weights([19], 33, 19), integers("f4", -9, 9, 19)
    dynamic = [
        node("DynamicQuantizeLinear", "x0", "bytes scale zero"),
        node("MatMulInteger", "bytes x1 zero x3", "sums"),
        node("Cast", "sums", "floats", to=FLOAT),
        node("Mul", "scale x2", "factors"),
        node("Mul", "floats factors", "y0"),
    ]
    yield exactly(one("DynamicQuantizeLinear", 11, spread, outputs=3))
    yield exactly(one("DynamicQuantizeLinear", 11, f32(0, 0), outputs=3))
    yield exactly(Case(11, dynamic, [spread, *w]))
    yield exactly(one("com.microsoft.DynamicQuantizeMatMul", 13, spread, *w, bias))
    operands = itertools.chain(*zip(quantized("u1", 5, 33), w, strict=True))
    yield exactly(one("com.microsoft.MatMulIntegerToFloat", 13, *operands, bias))
    yield one("com.microsoft.FusedMatMul", 13, floats(2, 5, 3), floats(5, 4), transA=1, alpha=0.5)
    matrices = [integers("i1", -60, 60, 2, rows, 24) for rows in (4, 6)]
    levels = [f32(0.01, 0.02), np.zeros(2, "i1")] * 2
    inputs = [floats(5, 1, 4), *matrices, floats(2, 48), None, None, None, None, *levels]
    options: dict[str, Any] = {"direction": "bidirectional", "hidden_size": 6}
    yield one("com.microsoft.DynamicQuantizeLSTM", 13, *inputs, outputs=3, **options)


def recurrences() -> Cases:
    steps, batch, width, hidden = 5, 3, 4, 6
    directions = ["forward", "reverse", "bidirectional"]
    for (name, gates), direction, is_full in itertools.product(
        [("RNN", 1), ("GRU", 3), ("LSTM", 4)], directions, [False, True]
    ):
        ways, states = 1 + (direction == "bidirectional"), 1 + (name == "LSTM")
        inputs = [floats(steps, batch, width)]
        inputs += [floats(ways, gates * hidden, size) / 2 for size in (width, hidden)]
        options: dict[str, Any] = {"direction": direction, "hidden_size": hidden}
        if is_full:
            inputs += [floats(ways, 2 * gates * hidden), np.array([5, 1, 3], "i4")]
            inputs += [floats(ways, batch, hidden) for _ in range(states)]
            inputs += [floats(ways, 3 * hidden)] * (name == "LSTM")
            options |= {"clip": 2.0} if direction == "reverse" else {}
        if name == "GRU":
            options["linear_before_reset"] = pick(0, 1)
        yield one(name, pick(7, 14), *inputs, outputs=1 + states, **options)


def body(inputs: dict[str, Any], nodes: list[Any], outputs: dict[str, Any]) -> Any:
    def ports(types: dict[str, Any]) -> list[Any]:
        return [helper.make_tensor_value_info(name, kind, None) for name, kind in types.items()]

    return helper.make_graph(nodes, "body", ports(inputs), ports(outputs))


def loop(name: str, inputs: str, outputs: str, nodes: list[Any]) -> Any:
    """The nodes make NAME_next from NAME. It goes on while that sums to less than 100."""
    hundred = numpy_helper.from_array(f32(100)[0])
    tests = [
        node("Constant", "", f"{name}_most", value=hundred),
        node("ReduceSum", f"{name}_next", f"{name}_sum", keepdims=0),
        node("Less", f"{name}_sum {name}_most", f"{name}_goes"),
    ]
    given = {f"{name}_trip": INT64, f"{name}_went": BOOL, name: FLOAT}
    made = {f"{name}_goes": BOOL, f"{name}_next": FLOAT, f"{name}_sum": FLOAT}
    graph = body(given, nodes + tests, made)
    for port in graph.input[:2]:
        port.type.tensor_type.shape.SetInParent()
    return node("Loop", inputs, outputs, body=graph)


def branch(condition: str, output: str, then: Any, otherwise: Any) -> Any:
    first, second = (body({}, [each], {each.output[0]: FLOAT}) for each in (then, otherwise))
    return node("If", condition, output, then_branch=first, else_branch=second)


def control_flow() -> Cases:
    doubling, growing = node("Add", "a a", "a_next"), node("Concat", "a x0", "a_next", axis=0)
    inner = loop("b", "a_trip x2 a", "a_next sums", [node("Add", "b x0", "b_next")])
    choice = [
        node("Cast", "a_trip", "is_later", to=BOOL),
        branch("is_later", "a_next", node("Add", "a x0", "t"), node("Mul", "a a", "e")),
    ]
    for nodes in [doubling], [growing], [inner], choice:
        for trips, starts in (3, True), (50, True), (0, True), (3, False):
            inputs = [positive(3), i64(trips)[0], np.array(starts)]
            yield Case(pick(11, 16), [loop("a", "x1 x2 x0", "y0 y1", nodes)], inputs)
    yield Case(16, [loop("a", "- x1 x0", "y0 y1", [doubling])], [positive(3), np.array(True)])
    for outer, within in itertools.product([False, True], repeat=2):
        nested = branch("x2", "n", node("Neg", "x0", "t"), node("Transpose", "x0", "e"))
        whole = branch("x1", "y0", nested, node("Concat", "x0 x0", "c", axis=1))
        yield Case(13, [whole], [floats(2, 3), np.array(outer), np.array([within])])
    steps = [node("Add", "sum item", "next"), node("Mul", "next item", "shown")]
    graph = body({"sum": FLOAT, "item": FLOAT}, steps, {"next": FLOAT, "shown": FLOAT})
    for axis, backwards in itertools.product([0, 1, -1], [0, 1]):
        options = {"scan_input_axes": [axis], "scan_output_axes": [axis], "num_scan_inputs": 1}
        options |= {"scan_input_directions": [backwards], "scan_output_directions": [pick(0, 1)]}
        yield one("Scan", 11, floats(3, 3), floats(3, 3, 3), outputs=2, body=graph, **options)


def empty_tensors() -> Cases:
    x = floats(2, 0, 3)
    for name in "Relu Exp Softmax Transpose Shape Size NonZero Flatten".split():
        yield one(name, 13, x)
    for name, axis in itertools.product("Sum Prod Max Min L2 LogSumExp".split(), [1, 2]):
        yield one(f"Reduce{name}", 18, x, i64(axis))
    yield one("Add", 13, x, floats(1, 3))
    yield one("Concat", 13, x, floats(2, 4, 3), x, axis=1)
    yield one("MatMul", 13, x, floats(3, 4))
    yield one("MatMul", 13, floats(2, 0), floats(0, 4))
    yield one("Gemm", 13, floats(2, 0), floats(0, 4), floats(4))
    yield one("Conv", 13, floats(0, 3, 5, 5), floats(4, 3, 3, 3))
    yield one("MaxPool", 13, floats(0, 3, 5, 5), kernel_shape=[2, 2])
    yield one("Gather", 13, floats(4, 3), i64())
    yield one("Slice", 13, floats(4, 3), i64(3), i64(1))
    yield one("Pad", 13, x, i64(0, 1, 0, 0, 1, 0))
    yield one("Tile", 13, floats(2, 3), i64(0, 2))
    yield one("Tile", 13, x, i64(2, 2, 2))
    yield one("Expand", 13, floats(1, 3), i64(0, 1))
    yield one("Split", 13, floats(4), i64(0, 4), outputs=2)
    yield one("TopK", 13, floats(2, 3), i64(0), outputs=2)
    yield one("CumSum", 14, x, i64(1)[0])
    yield one("Range", 13, *i64(5, 2, 1))
    yield one("ConstantOfShape", 13, i64(3, 0))
    yield one("ScatterND", 13, floats(4, 3), i64().reshape(0, 1), floats(0, 3))
    yield one("NonZero", 13, f32(0, 0))
    yield one("NonMaxSuppression", 13, floats(1, 0, 4), floats(1, 2, 0), i64(5))


def halves() -> Cases:
    x, image = floats(2, 5, 8), floats(2, 8, 6, 6)
    cases = [one(name, 20, x) for name in "Relu Sigmoid Tanh Erf Gelu Softmax ReduceMean".split()]
    cases += [one(name, 20, x, positive(8)) for name in "Add Sub Mul Div Max Less".split()]
    cases += [
        one("MatMul", 20, x, floats(8, 7)),
        one("Gemm", 20, x[0], floats(7, 8), floats(7), transB=1),
        one("Conv", 20, image, floats(6, 8, 3, 3) / 8, floats(6), pads=[1] * 4),
        one("Conv", 20, image, floats(8, 1, 3, 3) / 2, group=8),
        one("ConvTranspose", 20, image, floats(8, 3, 2, 2) / 4, strides=[2, 2]),
        one("MaxPool", 20, image, kernel_shape=[2, 2]),
        one("AveragePool", 20, image, kernel_shape=[3, 3]),
        one("LayerNormalization", 20, x, floats(8), floats(8)),
        one("InstanceNormalization", 20, image, floats(8), floats(8)),
        one("BatchNormalization", 20, image, floats(8), floats(8), floats(8), positive(8)),
        one("LSTM", 20, x, floats(1, 12, 8), floats(1, 12, 3), outputs=3, hidden_size=3),
        one("Cast", 20, x * 9, to=TensorProto.INT32),
    ]
    for case in cases:
        yield case._replace(inputs=[each.astype("f2") for each in case.inputs])


def products() -> Cases:
    lengths = {"b": [2], "h": [3], "i": [4], "j": [5], "k": [6], ".": [2, 3]}
    for equation in (
        "ij,jk->ik ij,jk ij,kj->ki bhik,bhjk->bhij bihk,bjhk->bhij ...ij,...jk->...ik i,j->ij i,i "
        "ij->ji ji ij-> ii->i ii bii->b ij,ij->i ij,k->k ij,jk,kb->ib i...,i->... bij,jk->bk"
    ).split():
        terms = equation.split("->")[0].replace("...", ".").split(",")
        operands = [floats(*(n for letter in term for n in lengths[letter])) for term in terms]
        yield one("Einsum", 12, *operands, equation=equation)
    for left, right in itertools.product([[5], [3, 5], [2, 1, 3, 5]], [[5], [5, 4], [3, 5, 4]]):
        yield one("MatMul", 13, floats(*left), floats(*right))
    yield one("MatMul", 13, integers("i8", -9, 9, 3, 5), integers("i8", -9, 9, 5, 2))


def compressed_weights() -> Cases:
    columns = 19
    for bits, block, depth, has_zeros in itertools.product([4, 8], [16, 64], [64, 90], [0, 1]):
        blocks = -(-depth // block)
        codes = integers("u1", 0, 256, columns, blocks, block * bits // 8)
        zeros = integers("u1", 0, 256, columns * -(-blocks * bits // 8)) if has_zeros else None
        scales, bias = floats(columns * blocks) / 2**bits, floats(columns)
        inputs = [floats(2, pick(1, 3), depth), codes, scales, zeros, None, bias]
        options: dict[str, Any] = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        yield one("com.microsoft.MatMulNBits", 21, *inputs, **options)
    for axis, scales in enumerate([floats(3, columns), floats(40, 2)]):
        blocked = node("DequantizeLinear", "x1 x2 x3", "w", axis=axis, block_size=16)
        levels = [integers("i1", -128, 128, *shape) for shape in [(40, columns), scales.shape]]
        inputs = [floats(3, 40), levels[0], scales / 256, levels[1]]
        yield Case(21, [blocked, node("MatMul", "x0 w", "y0")], inputs)


def volumes() -> Cases:
    for family in convolutions, pools, int8_convolutions:
        yield from family(is_deep=True)


FAMILIES = [
    changes_of_opset,
    resizing,
    formulas,
    convolutions,
    pools,
    int8_layers,
    int8_others,
    recurrences,
    control_flow,
    empty_tensors,
    halves,
    products,
    compressed_weights,
    volumes,
]
