"""Checks that the models of benches/models are right, and give the same bits everywhere."""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import compare
import numpy as np
import zoo

Arrays = dict[str, Any]

RECORD = Path(__file__).with_name("models-digests.txt")
THREADS = [1, 2, 7]
# These run under emulation too.
SMALL = {"mobilenetv3", "mobilenetv3-int8", "minilm-int8", "silero-vad"}
# On x86-64, `portable` has its FMA in software. So only the small models run on it at every count
# of threads, and these not at all.
TOO_SLOW_FOR_PORTABLE = {"kokoro", "whisper-encoder"}
# Dynamic quantization takes one scale for a whole batch, and the voices say one sentence at a time.
WITHOUT_SEPARATE_SAMPLES = {"minilm-int8", "piper", "kokoro"}
# One byte that rounds the other way at a near tie grows to a tenth of MobileNetV3's output, and
# where ONNX Runtime's do depends on the CPU. So this catches only gross faults, and
# onnx_differential.py holds each int8 operator to exact results.
INT8_ERROR = 0.25
BATCH_AXES = {"state": 1, "stateN": 1}


def require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(f"error: {fault}")


def output_of(*words: object) -> str:
    return subprocess.check_output([str(word) for word in words], text=True)


class Model:
    """Each check yields what it has shown, or ends the script."""

    def __init__(self, command: str, folder: Path, scratch: Path) -> None:
        self.command, self.folder, self.scratch = command, folder, scratch
        self.name, self.file = folder.name, folder / "model.onnx"
        self.inputs = dict(np.load(folder / "inputs.npz"))
        self.digest = self.run()
        self.outputs = self.latest_outputs()

    def run(
        self,
        *options: object,
        command: str | None = None,
        file: Path | None = None,
        inputs: Arrays | None = None,
    ) -> str:
        """Returns the digest."""
        given, saved = self.scratch / "inputs.npz", self.scratch / "outputs.npz"
        np.savez(given, **(inputs or self.inputs))
        words = [*(shlex.split(command) if command else [self.command]), "run", file or self.file]
        words += ["--inputs", given, "--outputs", saved, "--once", "--json"]
        return str(json.loads(output_of(*words, *options))["digest"])

    def latest_outputs(self) -> Arrays:
        return dict(np.load(self.scratch / "outputs.npz"))

    def expect(self, digest: str, how: str) -> None:
        require(digest == self.digest, f"{self.name} gives {digest} {how}, but else {self.digest}")

    def check_values(self, record: dict[str, str]) -> Iterator[str]:
        """For floats by the rule of compare.py, with one peer less. Adds to the record."""
        digest = self.run("--numerics", "literal")
        results = [{"arrays": self.outputs}, {"arrays": self.latest_outputs()}]
        peer, reference = (
            compare.run([*compare.PEER, name], self.folder, 2) for name in ("ort", "ort-literal")
        )
        require("error" not in reference, f"ONNX Runtime fails on {self.name}: {reference}")
        is_unstable = self.name in compare.UNSTABLE
        *errors, peers = (compare.distance(it, reference, is_unstable) for it in [*results, peer])
        most = (
            INT8_ERROR if self.name.endswith("int8") else max(1e-3, 2 * peers if peers < 0.5 else 0)
        )
        fault = f"the errors of {self.name} are {errors}, but must be at most {most}"
        require(max(errors) <= most, fault)
        if is_unstable:
            yield "finite, and shaped as by ONNX Runtime"
        else:
            yield f"off by {errors[0]:.1e} of at most {most:.1e}, and by {errors[1]:.1e} if literal"
        if self.name in zoo.PUBLISHED:
            record[self.name] = f"{hashlib.sha256(self.file.read_bytes()).hexdigest():.16} {digest}"

    def check_backend(self, backend: str, is_thorough: bool) -> Iterator[str]:
        counts = THREADS
        if backend == "portable" and not is_thorough and self.name not in SMALL:
            counts = [] if self.name in TOO_SLOW_FOR_PORTABLE else THREADS[-1:]
        for count in counts:
            digest = self.run("--backend", backend, "--threads", count)
            self.expect(digest, f"on {backend} with {count} threads")
        skipped = [count for count in THREADS if count not in counts]
        yield f"{backend}: the same on {counts} threads" + f", SKIPPED on {skipped}" * bool(skipped)

    def check_saved(self, emulated: list[str]) -> Iterator[str]:
        saved = self.scratch / "saved"
        output_of(self.command, "compile", self.file, "--output", saved)
        self.expect(self.run(file=saved), "once saved")
        yield "the same once saved"
        if self.name in SMALL and emulated:
            for command in emulated:
                self.expect(self.run("--threads", 2, command=command), f"under {command}")
            self.expect(self.run(command=emulated[0], file=saved), "once saved, under emulation")
            yield f"the same on {len(emulated)} emulated CPUs, and as saved on the first"

    def check_batch(self) -> Iterator[str]:
        if self.name in WITHOUT_SEPARATE_SAMPLES:
            return
        batch = {
            name: np.concatenate([np.flip(x), x], BATCH_AXES.get(name, 0)) if x.ndim else x
            for name, x in self.inputs.items()
        }
        self.run(inputs=batch)
        for name, both in self.latest_outputs().items():
            second = both.take([1], BATCH_AXES.get(name, 0))
            is_same = second.tobytes() == self.outputs[name].tobytes()
            require(is_same, f"the output {name} of {self.name} depends on the batch")
        yield "the same within a batch"

    def check_noise(self) -> Iterator[str]:
        if self.name != "piper":
            return
        noisy = self.inputs | {"scales": np.array([0.667, 1, 0.8], "f4")}
        first, again, other = (
            self.run("--seed", seed, "--threads", count, inputs=noisy)
            for seed, count in [(1, 1), (1, 7), (2, 7)]
        )
        require(first == again != other, f"the seeds 1, 1 and 2 give {first}, {again} and {other}")
        yield "its noise depends on the seed alone"


def read_record() -> dict[str, str]:
    lines = RECORD.read_text().splitlines()
    return dict(line.split(" ", 1) for line in lines if not line.startswith("#"))


def write_record(record: dict[str, str]) -> None:
    heading = "# A model, the start of its file's SHA-256, and the digest of a literal run.\n"
    RECORD.write_text(heading + "".join(f"{name} {record[name]}\n" for name in sorted(record)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the path of isolane")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--emulated", action="append", default=[], metavar="COMMAND")
    parser.add_argument("--filter", default="", metavar="REGEX")
    parser.add_argument("--all", action="store_true", help="skip nothing on `portable`")
    parser.add_argument("--write", action="store_true", help=f"rewrite {RECORD.name}")
    args = parser.parse_args()
    backends = re.findall(r"^back ends +(.*)", output_of(args.command, "info"), re.MULTILINE)[0]
    recorded, record = read_record(), read_record()
    for name in filter(re.compile(args.filter).search, zoo.MODELS):
        if name not in zoo.PUBLISHED and not (args.folder / name).exists():
            print(f"{name} SKIPPED: it has not been exported, which needs PyTorch")
            continue
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            model = Model(args.command, args.folder / name, Path(scratch))
            shown = [*model.check_values(record), *model.check_batch(), *model.check_noise()]
            for backend in backends.split(", "):
                shown += model.check_backend(backend, args.all)
            shown += model.check_saved(args.emulated)
        heading = f"{name} {model.digest} ({time.monotonic() - start:.0f} s)"
        print(heading, *shown, sep="\n    ", flush=True)
    if args.write:
        write_record(record)
        return
    changed = {name: line for name, line in record.items() if recorded.get(name) != line}
    require(not changed, f"these files or literal digests differ from {RECORD.name}: {changed}")


if __name__ == "__main__":
    main()
