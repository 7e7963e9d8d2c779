"""Runs ONNX's node tests through the command.

Each runs as it is published with literal numerics, and with its inputs as constants with fast ones.
It must be right both times, or be refused by name.
"""

from __future__ import annotations

import argparse
import collections
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx_command import Arrays, RefusedError, difference, run, with_constants

# The words with which the command names what it lacks.
REFUSAL = re.compile(r"not supported|must be a tensor|it takes .*, not |its opset is|does not take")

# The tests below never count as right. These hold one draw of NumPy's generator, so only their
# shapes and types are compared.
RANDOM = {f"test_bernoulli{kind}_expanded" for kind in ("", "_double", "_seed")}
# These hold results that wrapped around. The specification and ONNX Runtime saturate, so the
# saturated results are compared.
WRAPPED = {f"test_qlinearmatmul_{axes}D_int8_float{bits}" for axes in (2, 3) for bits in (16, 32)}


class Test(NamedTuple):
    name: str
    model: Any
    inputs: Arrays
    expected: Arrays


def is_plain(model: Any) -> bool:
    """Whether .npz files can hold its inputs and outputs."""
    ports = [*model.graph.input, *model.graph.output]
    return all(port.type.tensor_type.elem_type in {*range(1, 8), *range(9, 14)} for port in ports)


def tests_in(wheel: zipfile.ZipFile) -> Iterator[Test]:
    def arrays(prefix: str, ports: Any) -> Arrays:
        files = {port.name: wheel.read(f"{prefix}_{index}.pb") for index, port in enumerate(ports)}
        tensors = {name: onnx.load_tensor_from_string(file) for name, file in files.items()}
        return {name: onnx.numpy_helper.to_array(tensor) for name, tensor in tensors.items()}

    for path in sorted(wheel.namelist()):
        if found := re.fullmatch(r"(.*/data/node/(\w+))/model\.onnx", path):
            model, data = onnx.load_from_string(wheel.read(path)), f"{found[1]}/test_data_set_0"
            if is_plain(model):
                inputs = arrays(f"{data}/input", model.graph.input)
                yield Test(found[2], model, inputs, arrays(f"{data}/output", model.graph.output))
            else:
                yield Test(found[2], model, {}, {})


def saturated_product(inputs: Arrays) -> Any:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype("f8") for x in inputs.values())
    exact = ((a - a_zero) @ (b - b_zero)) * a_scale * b_scale / scale
    return np.clip(np.rint(exact) + zero, -128, 127).astype("i1")


def judge(command: str, test: Test) -> tuple[str, str]:
    """A verdict, which is in capitals if it is bad, and its reason."""
    name, model, inputs, expected = test
    if name in WRAPPED:
        expected = {"y": saturated_product(inputs)}
    refusal = None
    for numerics, case in {
        "literal": (model, inputs),
        "fast": with_constants(model, inputs),
    }.items():
        try:
            got = run(command, *case, numerics)
        except RefusedError as error:
            if not REFUSAL.search(str(error)):
                return "FAILED", str(error)
            refusal = str(error)
            continue
        except subprocess.SubprocessError as error:
            return "CRASHED", str(error)
        if not expected:
            return "FAILED", "it ran, but has a type that cannot be compared"
        if wrong := difference(got, expected, 1e-3, 1 if name in RANDOM else 1e-7):
            return "WRONG", f"with {numerics} numerics, {wrong}"
    if refusal:
        return "refused", refusal
    return "not comparable" if name in RANDOM | WRAPPED else "right", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of isolane")
    parser.add_argument("wheel", help="of onnx 1.19.1, which holds the tests as files")
    parser.add_argument("--least", type=int, default=0, help="how many must be right")
    parser.add_argument("--refusals", action="store_true", help="print each with its reason")
    args = parser.parse_args()
    counts = collections.Counter[str]()
    for test in tests_in(zipfile.ZipFile(args.wheel)):
        verdict, reason = judge(args.command, test)
        counts[verdict] += 1
        if verdict.isupper() or (args.refusals and verdict == "refused"):
            print(f"{verdict} {test.name}: {reason}")
    print(f"{counts.total()} node tests:", ", ".join(f"{n} {kind}" for kind, n in counts.items()))
    if counts["right"] < args.least or any(map(str.isupper, counts)):
        sys.exit(f"error: at least {args.least} must be right, and none wrong")


if __name__ == "__main__":
    main()
