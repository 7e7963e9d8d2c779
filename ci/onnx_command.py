"""Runs a model that is held in memory through `isolane run`, and compares arrays."""

from __future__ import annotations

import subprocess
import tempfile
from typing import Any

import numpy as np
import onnx

Arrays = dict[str, Any]


class RefusedError(Exception):
    """The command ended in order, with this message."""


def run(command: str, model: Any, inputs: Arrays, numerics: str) -> Arrays:
    """A crash or a hang raises an error of `subprocess`."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        np.savez(f"{folder}/inputs.npz", **inputs)
        files = [f"{folder}/model.onnx", "--inputs", f"{folder}/inputs.npz"]
        options = ["--outputs", f"{folder}/outputs.npz", "--numerics", numerics]
        words = [command, "run", *files, *options, "--once", "--threads", "1"]
        done = subprocess.run(words, capture_output=True, text=True, check=False, timeout=60)
        if done.returncode == 1:
            raise RefusedError(done.stderr.replace(files[0], "model").strip())
        done.check_returncode()
        return dict(np.load(f"{folder}/outputs.npz"))


def with_constants(model: Any, inputs: Arrays) -> tuple[Any, Arrays]:
    """The first input stays, so that the others meet the rewrites for constant weights."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for name in list(inputs)[1:]:
        copy.graph.initializer.append(onnx.numpy_helper.from_array(inputs[name], name))
    return copy, dict(list(inputs.items())[:1])


def difference(got: Arrays, expected: Arrays, relative: float, absolute: float) -> str | None:
    """Only floats may differ by these tolerances."""
    for name, want in expected.items():
        found = got[name]
        if (found.shape, found.dtype) != (want.shape, want.dtype):
            return f"{name} is {found.dtype} {found.shape}, not {want.dtype} {want.shape}"
        if want.dtype.kind == "f":
            is_right = np.allclose(found, want, relative, absolute, equal_nan=True)
        else:
            is_right = np.array_equal(found, want)
        if not is_right:
            return f"{name} is off by {np.max(np.abs(found.astype('f8') - want))}"
    return None
