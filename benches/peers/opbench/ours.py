"""isolane, through its C library. The constants are read from the header."""

from __future__ import annotations

import ctypes as c
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peerbench.graph import Array
from peerbench.prepared import Prepared, aligned

from .cases import EPSILON, RESIZES, Case

HEADER = Path(__file__).resolve().parents[3] / "bindings/c/include/isolane.h"
CONSTANTS = {name: int(n) for name, n in re.findall(r"ISOLANE_(\w+) = (\d+)", HEADER.read_text())}
AXES = c.c_size_t * 8


def fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class _Array(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size data len rank"),
        (AXES, "shape strides"),
        (c.c_int32, "type has_strides scale zero_point"),
    )


class _Operator(c.Structure):
    _fields_ = fields(
        (c.c_size_t, "size backend steps step_count axis"),
        (AXES, "axes"),
        (c.c_size_t, "axis_count height width groups block_size weights"),
        (c.c_size_t, "bias column_scales column_zero_points columns"),
        (c.c_int32, "operation activation"),
        (c.c_float, "first_arg second_arg epsilon scale scale_down scale_across cubic_coefficient"),
        (c.c_int32, "coordinates"),
    )


class RunContext(c.Structure):
    _fields_ = fields((c.c_size_t, "size workspace bytes pool loop user threads overhead"))


def _view(data: Array) -> _Array:
    strides = AXES(*(stride // data.itemsize for stride in data.strides))
    head = c.sizeof(_Array), data.ctypes.data, data.size, data.ndim
    return _Array(*head, AXES(*data.shape), strides, has_strides=1)


def _operator(case: Case) -> _Operator:
    image = {"axes": AXES(1, 2), "axis_count": 2, "height": case.size[0], "width": case.size[1]}
    named: dict[str, tuple[str, dict[str, Any]]] = {
        "scores": ("MATMUL", {}),
        "attention": ("ATTENTION", {"scale": case.scale}),
        "softmax": ("SOFTMAX", {"axis": len(case.shapes[0]) - 1}),
        "layer_norm": ("LAYER_NORM", {"axis": 1, "epsilon": EPSILON}),
        "gelu": ("ACTIVATION", {"activation": CONSTANTS["ACTIVATION_GELU"]}),
        "gelu_tanh": ("ACTIVATION", {"activation": CONSTANTS["ACTIVATION_GELU_TANH"]}),
        "nearest": ("RESIZE_NEAREST_TIES_DOWN", image),
        "linear": ("RESIZE_LINEAR", image),
        "cubic": ("RESIZE_CUBIC", {**image, "cubic_coefficient": -0.75}),
    }
    name, fields = named.get(case.kind, (case.kind.upper(), {}))
    return _Operator(c.sizeof(_Operator), operation=CONSTANTS[f"OP_{name}"], **fields)


def _planar(image: Array) -> Array:
    """The same values, but NCHW in memory."""
    return aligned(image.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)


def _bind(library: c.CDLL, case: Case, inputs: list[Array], output: Array, form: str) -> Prepared:
    views = [c.pointer(_view(each)) for each in inputs]
    pointers = (c.POINTER(_Array) * len(views))(*views)
    head = c.byref(_operator(case)), pointers, c.c_size_t(len(views)), c.byref(_view(output))
    size = c.c_size_t()
    status = library.isolane_operator_workspace_bytes(*head, c.c_size_t(1), c.byref(size))
    workspace = np.zeros(size.value + 1, np.uint8)
    context = RunContext(c.sizeof(RunContext), workspace.ctypes.data, workspace.size)
    run = partial(library.isolane_operator_run, *head, c.byref(context))
    if status or run():
        library.isolane_last_error.restype = c.c_char_p
        raise RuntimeError(library.isolane_last_error().decode())
    run.__dict__["owners"] = inputs, output, workspace
    return Prepared(run, output, form)


def forms(library: c.CDLL, case: Case, shape: tuple[int, ...]) -> Iterator[Prepared]:
    inputs, output = case.inputs(), aligned(np.zeros(shape, np.float32))
    if case.kind == "scores":
        inputs[1] = inputs[1].swapaxes(-1, -2)
    yield _bind(library, case, inputs, output, "")
    if case.kind in RESIZES:
        yield _bind(library, case, [_planar(inputs[0])], _planar(output), "nchw")
