"""Compares the command with ONNX Runtime, unoptimized, on the models of onnx_cases.py.

Each runs with both numerics, and with its operands both as inputs and as constants. Integers must
be equal.
"""

from __future__ import annotations

import argparse
import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import helper
from onnx_cases import FAMILIES, Case
from onnx_command import Arrays, RefusedError, difference, run, with_constants


def build(case: Case) -> tuple[Any, Arrays]:
    inputs = {f"x{index}": np.asarray(x) for index, x in enumerate(case.inputs) if x is not None}
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    written = [name for node in case.nodes for name in node.output if name.startswith("y")]
    outputs = [helper.make_empty_tensor_value_info(name) for name in written]
    opsets = [helper.make_opsetid("", case.opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(case.nodes, "case", ports, outputs)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def reference(model: Any, inputs: Arrays) -> Arrays:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    runner = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    names = [output.name for output in model.graph.output]
    return dict(zip(names, runner.run(names, inputs), strict=True))


def faults(command: str, case: Case) -> Iterator[str]:
    model, inputs = build(case)
    expected = reference(model, inputs)
    is_half = any(x.dtype == np.float16 for x in inputs.values())
    tolerance = 0 if case.is_exact else 4e-3 if is_half else 2e-5
    forms = {"inputs": (model, inputs), "constants": with_constants(model, inputs)}
    for form, numerics in itertools.product(list(forms)[: len(inputs)], ["literal", "fast"]):
        try:
            got = run(command, *forms[form], numerics)
            fault = difference(got, expected, tolerance, tolerance)
        except (RefusedError, subprocess.SubprocessError) as error:
            fault = str(error)
        if fault:
            yield f"{numerics}, with {form}: {fault}"


def describe(case: Case) -> str:
    operands = [f"{x.dtype}{list(x.shape)}" for x in case.inputs if x is not None]
    nodes = [helper.printable_node(node) for node in case.nodes]
    return f"opset {case.opset}, {' '.join(operands)}: {'; '.join(map(str, nodes))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of isolane")
    command = parser.parse_args().command
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    cases, wrong = [case for family in FAMILIES for case in family()], 0
    for case in cases:
        if found := list(faults(command, case)):
            print(describe(case), *found, sep="\n    ")
            wrong += 1
    print(f"{len(cases) - wrong} of {len(cases)} models agree with ONNX Runtime.")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
