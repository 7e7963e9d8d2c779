#!/usr/bin/env python3
"""Times 3x3x3 layers of video and medical networks beside oneDNN, in turns on one thread."""

from __future__ import annotations

import argparse
import ctypes as c
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read at import
if "ONEDNN_LIB" in os.environ:
    c.CDLL(os.environ["ONEDNN_LIB"])  # before NumPy brings an older C++ library

import numpy as np
from opbench.ours import CONSTANTS, RunContext, fields
from peerbench import peer_onednn as dnn
from peerbench.graph import Array
from peerbench.options import positive
from peerbench.prepared import Prepared, Unsupported, aligned, best_microseconds

TOLERANCE = 1e-4  # of the largest output
SECONDS_PER_TURN = 0.02
BYTE_SCALE = 2.0**-11
NCDHW, NDHWC, BLOCKS_OF_8, BLOCKS_OF_16 = 6, 33, 142, 121  # oneDNN's formats


@dataclass(frozen=True)
class Layer:
    """A 3x3x3 kernel with one pixel of padding and a bias. Without `outputs` it is depthwise."""

    name: str
    size: tuple[int, int, int]
    inputs: int
    outputs: int = 0
    stride: tuple[int, int, int] = (1, 1, 1)

    @property
    def kind(self) -> str:
        return "dense" if self.outputs else "depthwise"

    @property
    def groups(self) -> int:
        return 1 if self.outputs else self.inputs

    @property
    def output_shape(self) -> tuple[int, ...]:
        size = (-(-length // step) for length, step in zip(self.size, self.stride, strict=True))
        return (1, *size, self.outputs or self.inputs)


LAYERS = [
    Layer("c3d.1", (16, 112, 112), 3, 64),
    Layer("c3d.3a", (8, 28, 28), 128, 256),
    Layer("c3d.4a", (4, 14, 14), 256, 512),
    Layer("c3d.5", (2, 7, 7), 512, 512),
    Layer("r3d.1", (16, 56, 56), 64, 64),
    Layer("r3d.2a", (16, 56, 56), 64, 128, (2, 2, 2)),
    Layer("r3d.2b", (8, 28, 28), 128, 128),
    Layer("r3d.3a", (8, 28, 28), 128, 256, (2, 2, 2)),
    Layer("r3d.3b", (4, 14, 14), 256, 256),
    Layer("unet.1a", (64, 64, 64), 1, 32),
    Layer("unet.1b", (48, 48, 48), 16, 16),
    Layer("unet.2", (32, 32, 32), 32, 32),
    Layer("unet.3", (16, 16, 16), 64, 128),
    Layer("unet.4", (8, 8, 8), 256, 256),
    Layer("x3d.2a", (16, 112, 112), 54, stride=(1, 2, 2)),
    Layer("x3d.2b", (16, 56, 56), 54),
    Layer("x3d.3a", (16, 56, 56), 108, stride=(1, 2, 2)),
    Layer("x3d.3b", (16, 28, 28), 108),
    Layer("x3d.4b", (16, 14, 14), 216),
    Layer("x3d.5b", (16, 7, 7), 432),
    Layer("csn.2", (8, 56, 56), 64),
    Layer("csn.4", (8, 14, 14), 256),
    Layer("mednext.1", (64, 64, 64), 32),
    Layer("mednext.3", (16, 16, 16), 128),
]


class _Params(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size height width inputs outputs groups down across"),
        (c.c_size_t * 2, "dilation"),
        (c.c_ssize_t * 4, "pads"),
        (c.c_size_t * 2, "output_padding size_hint"),
        (c.c_size_t, "backend"),
        (c.c_int32, "input_type output_type padding pad_mode pad_value transposed activation"),
        (c.c_int32, "first_arg second_arg algorithm"),
    )


class _Depth(c.Structure):
    _fields_ = fields((c.c_size_t, "size kernel stride dilation front back output_padding hint"))


class _Weights(c.Structure):
    _fields_ = fields((c.c_size_t, "size data len"), (c.c_int32, "type layout"))


class _Quantization(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size scales scales_len zero_points zero_points_len"),
        (c.c_int32, "scaling"),
        (c.c_int32 * 11, "others"),
    )


class _Tensor(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size data len slices height width channels pixel_stride"),
        (c.c_int32, "type layout"),
    )


def operands(layer: Layer, int8: bool) -> tuple[Array, Array, Array]:
    """An NDHWC input, OIDHW weights and a bias. The bytes are too small for oneDNN to saturate."""
    random, outputs = np.random.default_rng(0), layer.output_shape[-1]
    shapes = (1, *layer.size, layer.inputs), (outputs, layer.inputs // layer.groups, 3, 3, 3)
    if int8:
        codes = aligned(random.integers(0, 128, shapes[0], np.uint8))
        return codes, random.integers(-64, 64, shapes[1], np.int8), np.zeros(outputs, np.int32)
    x, weights, bias = (random.random(shape, np.float32) - 0.5 for shape in (*shapes, outputs))
    return aligned(x), weights, bias


def _type(data: Array) -> int:
    return CONSTANTS[f"TYPE_{data.dtype.kind.upper()}{8 * data.itemsize}"]


def ours(library: c.CDLL, layer: Layer, int8: bool, algorithm: str) -> Prepared:
    def checked(status: int) -> None:
        if status:
            library.isolane_last_error.restype = c.c_char_p
            raise RuntimeError(library.isolane_last_error().decode())

    x, weights, bias = operands(layer, int8)
    y, conv, size = aligned(np.zeros(layer.output_shape, x.dtype)), c.c_void_p(), c.c_size_t()
    channels = layer.inputs, y.shape[-1], layer.groups
    params = _Params(c.sizeof(_Params), 3, 3, *channels, *layer.stride[1:], (1, 1), (1, 1, 1, 1))
    params.size_hint, params.algorithm = layer.size[1:], CONSTANTS[f"ALGORITHM_{algorithm}"]
    params.input_type = params.output_type = _type(x)
    depth = _Depth(c.sizeof(_Depth), 3, layer.stride[0], 1, 1, 1, 0, layer.size[0])
    order = _type(weights), CONSTANTS["WEIGHTS_OIHW"]
    filters = _Weights(c.sizeof(_Weights), weights.ctypes.data, weights.size, *order)
    head = *map(c.byref, (params, depth, filters)), bias.ctypes, c.c_size_t(bias.size)
    if int8:
        scale = c.c_float(BYTE_SCALE)
        scales = c.addressof(scale), 1, 0, 0, CONSTANTS["SCALING_FLOAT"]
        quantization = _Quantization(c.sizeof(_Quantization), *scales)
        checked(library.isolane_conv3d_create_int8(*head, c.byref(quantization), c.byref(conv)))
    else:
        checked(library.isolane_conv3d_create(*head, c.byref(conv)))
    checked(library.isolane_conv3d_workspace_bytes(conv, c.c_size_t(1), c.byref(size)))
    workspace = np.zeros(size.value, np.uint8)
    context = RunContext(c.sizeof(RunContext), workspace.ctypes.data, workspace.size)
    source, target = (
        c.byref(_Tensor(c.sizeof(_Tensor), it.ctypes.data, it.size, *it.shape[1:], 0, _type(it)))
        for it in (x, y)
    )
    ends = c.c_size_t(layer.size[0]), source, None, target
    run = partial(library.isolane_conv3d_run, conv, *ends, c.byref(context))
    checked(run())
    run.__dict__["owners"] = x, workspace
    return Prepared(run, y, algorithm)


def onednn(layer: Layer, int8: bool, source: int, target: int) -> Prepared:
    context, (x, weights, bias) = dnn.Context(), operands(layer, int8)
    y = np.zeros(layer.output_shape, x.dtype)
    arrays = {
        dnn.SRC: x.transpose(0, 4, 1, 2, 3),
        dnn.WEIGHTS: weights if layer.outputs else weights[:, None],
        dnn.BIAS: bias.astype(np.float32),
        dnn.DST: y.transpose(0, 4, 1, 2, 3),
    }
    formats = zip(arrays.values(), (source, dnn.FORMAT_ANY, None, target), strict=True)
    described = [context.describe(data, layout) for data, layout in formats]
    attributes, ones = context.create("primitive_attr"), dnn.dims(1, 1, 1)
    if int8:
        dnn.call("primitive_attr_set_scales_mask", attributes, dnn.WEIGHTS, 0)
        arrays[dnn.SCALES | dnn.WEIGHTS] = np.array([BYTE_SCALE], np.float32)
    convolution = context.create(
        "primitive_desc",
        *(context.engine, dnn.INFERENCE, dnn.DIRECT, *described),
        *(dnn.dims(*layer.stride), dnn.dims(), ones, ones, attributes),
        by="convolution_forward_primitive_desc_create",
    )
    run, kernel = context.run_once(convolution, arrays)
    return Prepared(run, y, kernel)


def onednn_forms(layer: Layer, int8: bool) -> Iterator[Prepared]:
    """Its own choice of layout and then the others, each of them once. GEMM is its last resort."""
    kernels: set[tuple[str, bool]] = set()
    for layout in (dnn.FORMAT_ANY, NDHWC, BLOCKS_OF_8, BLOCKS_OF_16):
        is_blocked = layout in (BLOCKS_OF_8, BLOCKS_OF_16)
        try:
            form = onednn(layer, int8, NCDHW if is_blocked and layer.inputs < 8 else layout, layout)
        except Unsupported:
            continue
        key = form.kernel, layout == NDHWC
        if key not in kernels and not (kernels and "gemm:" in form.kernel):
            kernels.add(key)
            yield form


def race(library: c.CDLL, layer: Layer, int8: bool, rounds: int) -> tuple[float, float, float, str]:
    """The best microseconds of Auto, of Direct and of oneDNN, and the kernel of the last."""
    forms = [ours(library, layer, int8, algorithm) for algorithm in ("AUTO", "DIRECT")]
    forms += onednn_forms(layer, int8)
    exact, times = forms[1].output.astype(np.float32), [np.inf] * len(forms)
    for form in forms:
        if not np.abs(form.output - exact).max() <= TOLERANCE * np.abs(exact).max():
            raise SystemExit(f"error: {form.kernel} differs from Direct on {layer}")
    for index, form in list(enumerate(forms)) * rounds:
        times[index] = min(times[index], best_microseconds(form.run, SECONDS_PER_TURN))
    peers = zip(times[2:], (form.kernel for form in forms[2:]), strict=True)
    return times[0], times[1], *min(peers, default=(np.nan, "none"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=c.CDLL, help="the path of isolane's C library")
    parser.add_argument("--dtype", choices=["f32", "int8"], default="f32")
    parser.add_argument("--filter", type=re.compile, default="", help="of 'kind name'")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    args = parser.parse_args()
    print("Milliseconds, and the time of oneDNN's best layout over ours.")
    print(f"{'':20}", *(f"{name:>8}" for name in ("Auto", "Direct", "oneDNN", "Auto", "Direct")))
    ratios: dict[str, list[tuple[float, float]]] = {}
    for layer in (it for it in LAYERS if args.filter.search(f"{it.kind} {it.name}")):
        auto, direct, peer, kernel = race(args.library, layer, args.dtype == "int8", args.rounds)
        ratios.setdefault(layer.kind, []).append((peer / auto, peer / direct))
        cells = auto / 1e3, direct / 1e3, peer / 1e3, *ratios[layer.kind][-1]
        print(f"{layer.kind:10}{layer.name:10}", *(f"{it:8.2f}" for it in cells), kernel)
    for kind, pairs in ratios.items():
        means = (f"{geometric_mean(column):8.2f}" for column in zip(*pairs, strict=True))
        print(f"{kind + ', geometric mean':47}", *means)


if __name__ == "__main__":
    main()
