"""ONNX Runtime or OpenVINO behind the options of `isolane run`."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import resource
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

# Both runtimes report their use unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

Arrays = dict[str, Any]
Loader = Callable[[], Callable[[], Arrays]]


def onnx_runtime(model: str, inputs: Arrays, threads: int, mode: str) -> Loader:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if mode == "ort-literal":
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL

    def create() -> Any:
        if mode.startswith("ort"):
            return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        import onnxruntime_ep_isolane as plugin

        if mode == "plugin":
            return ort.InferenceSession(model, plugin.add_to(options), enable_fallback=False)
        return plugin.reproducible_session(model, options)

    def load() -> Callable[[], Arrays]:
        runner = create()
        names = [output.name for output in runner.get_outputs()]
        return lambda: dict(zip(names, runner.run(None, inputs), strict=True))

    return load


def openvino(model: str, inputs: Arrays, threads: int) -> Loader:
    """It is told the inputs' shapes, which makes it faster, and kept from turning f32 into bf16."""
    import openvino as ov

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}

    def load() -> Callable[[], Arrays]:
        core = ov.Core()
        graph = core.read_model(model)
        graph.reshape({name: list(array.shape) for name, array in inputs.items()})
        request = core.compile_model(graph, "CPU", settings).create_infer_request()

        def infer() -> Arrays:
            found = request.infer(inputs, share_inputs=True, share_outputs=True)
            return {name: array for port, array in found.items() for name in port.names}

        return infer

    return load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peer", choices=["ort", "ort-literal", "plugin", "plugin-reproducible", "openvino"]
    )
    parser.add_argument("model")
    parser.add_argument("--inputs", required=True)
    parser.add_argument("--outputs", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--json", action="store_true", help="always on")
    args = parser.parse_args()
    importlib.import_module("openvino" if args.peer == "openvino" else "onnxruntime")
    idle = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    task = (args.model, dict(np.load(args.inputs)), args.threads)
    load = openvino(*task) if args.peer == "openvino" else onnx_runtime(*task, args.peer)

    start = perf_counter()
    infer = load()
    loaded = perf_counter() - start
    np.savez(args.outputs, **infer())
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.25:
        start = perf_counter()
        infer()
        times.append(perf_counter() - start)
    report = {"milliseconds": 1e3 * min(times), "load_milliseconds": 1e3 * loaded}
    print(json.dumps(report | {"idle_kib": idle}))


if __name__ == "__main__":
    main()
