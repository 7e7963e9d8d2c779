"""isolane as an execution provider of ONNX Runtime 1.23 or later."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ._implicit_inputs import with_inputs_named

# The runtime comes under several names, so this package does not depend on one.
if TYPE_CHECKING:
    import onnxruntime as ort

__all__ = ["add_to", "get_ep_name", "get_ep_names", "get_library_path", "reproducible_session"]

_registering = threading.Lock()


def get_library_path() -> str:
    """What to give to `onnxruntime.register_execution_provider_library`."""
    return str(next(Path(__file__).parent.glob("*onnxruntime_ep_isolane.*")))


def get_ep_name() -> str:
    """The provider's name."""
    return "IsolaneExecutionProvider"


def get_ep_names() -> list[str]:
    """The names of all providers in the library."""
    return [get_ep_name()]


def add_to(
    options: ort.SessionOptions,
    *,
    threads: int | None = None,
    numerics: Literal["fast", "literal"] | None = None,
    backend: str | None = None,
    seed: int | None = None,
) -> ort.SessionOptions:
    """Puts isolane before the runtime's own kernels, and returns `options`.

    This gives speed only: the bits may differ between CPUs. `threads` defaults to the options'
    `intra_op_num_threads`, and sets that if it is unset.
    """
    threads = (options.intra_op_num_threads or None) if threads is None else threads
    if threads is not None and threads > 0 and not options.intra_op_num_threads:
        options.intra_op_num_threads = threads
    given = {"threads": threads, "numerics": numerics, "backend": backend, "seed": seed}
    own = {key: str(value) for key, value in given.items() if value is not None}
    options.add_provider_for_devices(_devices(), own)
    return options


def reproducible_session(
    model: str | os.PathLike[str] | bytes,
    options: ort.SessionOptions | None = None,
    *,
    threads: int | None = None,
    numerics: Literal["fast", "literal"] | None = None,
    backend: str | None = None,
    seed: int | None = None,
) -> ort.InferenceSession:
    """An `InferenceSession` with the bits of `isolane run`, on every CPU and thread count.

    Raises if any node would run on the runtime's own kernels, and logs a warning for each. The
    `options` are changed, and must name no provider.
    """
    import onnxruntime as ort

    options = options or ort.SessionOptions()
    if options.has_providers():
        raise ValueError("the options name a provider already, which would run before isolane")
    # The runtime's rewrites fold constants with kernels that differ between CPUs.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    add_to(options, threads=threads, numerics=numerics, backend=backend, seed=seed)
    if [int(part) for part in ort.__version__.split(".")[:2]] < [1, 27]:
        model = with_inputs_named(model, options)
    made = ort.InferenceSession(model, options, enable_fallback=False, read_config_from_model=False)
    made.disable_fallback()
    return made


def _devices() -> list[Any]:
    """Registers the library, unless that has been done."""
    import onnxruntime as ort

    if not hasattr(ort, "get_ep_devices"):
        raise RuntimeError(f"ONNX Runtime is {ort.__version__}, but must be 1.23 or later")

    def ours() -> list[Any]:
        return [device for device in ort.get_ep_devices() if device.ep_name == get_ep_name()]

    with _registering:
        if not ours():
            ort.register_execution_provider_library(get_ep_name(), get_library_path())
        return ours()[:1]
