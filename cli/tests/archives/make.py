"""Writes the two archives beside it. `tests/command/models.rs` knows their values."""

from pathlib import Path

import numpy as np

values = np.arange(6).reshape(2, 3)
arrays = {code: values.astype(code) for code in "b1 u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split()}
odd = {
    "a/b:0=é,c": np.asfortranarray(values.astype(">i2")),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "f4"),
}
np.savez(Path(__file__).with_name("plain.npz"), **arrays, **odd)
np.savez_compressed(Path(__file__).with_name("compressed.npz"), **arrays, **odd)
