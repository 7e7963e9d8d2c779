"""NumPy's arrays as the native module takes and gives them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def lend(name: str, value: ArrayLike) -> tuple[str, str, tuple[int, ...], NDArray[Any]]:
    """Copies only what is not dense, aligned and in the machine's byte order."""
    if not isinstance(name, str):
        raise TypeError(f"an input's name is {name!r}, but must be a string")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise TypeError(f"input `{name}` is not an array: {error}") from error
    dtype = array.dtype
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise TypeError(f"input `{name}` holds {dtype}, which no model takes")
    if not (dtype.isnative and array.flags.c_contiguous and array.flags.aligned):
        array = np.array(array, dtype.newbyteorder("="), order="C")
    return name, f"{dtype.kind}{dtype.itemsize}", array.shape, array.reshape(-1).view(np.uint8)


class Output:
    """The base of an output's array, which keeps its memory alive."""

    def __init__(self, owner: object, address: int, code: str, shape: list[int]) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "typestr": f"={code}",
            "shape": tuple(shape),
        }
