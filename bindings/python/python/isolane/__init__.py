"""Runs ONNX models, with the same output bits on every CPU and thread count.

model = isolane.Model("model.onnx", threads=2)
outputs = model.run({"input": array})
"""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Output, lend

__all__ = ["Model", "Port", "backends", "digest"]
__version__: str = _native.VERSION


class Port(NamedTuple):
    """An input or an output, as the model declares it.

    An open dimension is its name, or None. The shape is None if even the rank is open.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None


class Model:
    """A planned model. Threads may share it, and a forked child may go on using it."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    backend: str
    numerics: Literal["fast", "literal"]

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | bytearray | memoryview,
        *,
        threads: int | None = None,
        numerics: Literal["fast", "literal"] | None = None,
        backend: str | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
        winograd: bool = True,
        memory_limit: int | None = None,
        trip_limit: int | None = None,
    ) -> None:
        """Loads an ONNX model or a saved one, from a path or from its bytes.

        Args:
            threads: How many a run uses. The default is every core.
            numerics: "fast", the default, or "literal", which has one result in every release.
            backend: One of `backends()`. The default is $ISOLANE_BACKEND, or the fastest.
            shapes: The usual shapes of inputs with open dimensions, which guide planning.
            winograd: Whether to allow Winograd's algorithms, whose weights take more memory.
            memory_limit: The bytes that a run may hold between nodes. The default is 16 GiB.
            trip_limit: The trips of all loops in a run. The default is 4,194,304.

        Bits may depend on `numerics`, `shapes` and `winograd`. A saved model keeps its own.
        """
        if isinstance(source, bytes | bytearray | memoryview):
            source = bytes(source)
        else:
            source = os.fsdecode(source)
            os.stat(source)  # For Python's own exception, with the path.
        options = {
            "numerics": numerics,
            "backend": backend,
            "shapes": dict(shapes or {}),
            "winograd": winograd,
            "memory_limit": None if memory_limit is None else _whole("memory_limit", memory_limit),
            "trip_limit": None if trip_limit is None else _whole("trip_limit", trip_limit),
        }
        count = None if threads is None else _whole("threads", threads, least=1)
        self._handle = _native.load(source, count, options)
        inputs, outputs, self.backend, self.numerics, was_saved = _native.describe(self._handle)
        self.inputs, self.outputs = tuple(map(_port, inputs)), tuple(map(_port, outputs))
        if was_saved and (shapes or not winograd or numerics not in (None, self.numerics)):
            raise ValueError(
                f"the model was saved with {self.numerics} numerics, and is planned already: "
                "numerics, shapes and winograd cannot change it"
            )

    def run(self, inputs: Mapping[str, ArrayLike], *, seed: int = 0) -> dict[str, NDArray[Any]]:
        """Runs on every input, and returns new arrays in the order of `outputs`.

        Inputs must have the model's own types, and must not be written to meanwhile. The model's
        random values follow from `seed`.
        """
        if not isinstance(inputs, Mapping):
            names = [port.name for port in self.inputs]
            raise TypeError(f"the inputs must be a mapping with the keys {names}")
        lent = [lend(name, value) for name, value in inputs.items()]
        given = _native.run(self._handle, list(lent), _whole("seed", seed))
        return {
            port.name: np.asarray(Output(*output))
            for port, output in zip(self.outputs, given, strict=True)
        }

    def to_bytes(self) -> bytes:
        """The planned model, which gives the same bits on any machine and in later releases."""
        return _native.save(self._handle)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_bytes()` to a file, as `isolane compile` does."""
        Path(path).write_bytes(self.to_bytes())

    def __repr__(self) -> str:
        inputs, outputs = ([port.name for port in it] for it in (self.inputs, self.outputs))
        return f"<isolane.Model {inputs} -> {outputs}, {self.numerics}, on {self.backend}>"


def backends() -> list[str]:
    """The back ends that this CPU can run, the fastest first."""
    return _native.backends()


def digest(arrays: Mapping[str, ArrayLike] | Iterable[ArrayLike]) -> str:
    """The SHA-256 of these arrays in order. For a run's outputs, `isolane run` prints it too."""
    named = arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays)
    return _native.digest([lend(str(name), value) for name, value in named])


def _port(described: tuple[str, str, list[int | str | None] | None]) -> Port:
    name, code, shape = described
    return Port(name, np.dtype(code), None if shape is None else tuple(shape))


def _whole(name: str, value: int, least: int = 0) -> int:
    number = operator.index(value)
    if not least <= number < 2**64:
        raise ValueError(f"{name} is {number}, but must be from {least} to 2**64 - 1")
    return number
