"""Finds the inner loops of the NEON kernels in assembly, counts spills, and models their speed."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The vector multiply-adds that each core can start in a cycle.
PIPES = {"neoverse-n1": 2, "neoverse-v1": 4}
MAIN_GEMM = "f32_gemm::<4, 5>"
LEAST_GEMM_SHARE = 0.9
ITERATIONS = 200

KERNEL = re.compile(r"^isolane_kernels::aarch64::\w+::(\w+_(?:gemm|depthwise)::<.*>):$")
MULTIPLY = re.compile(r"^\s+fmla\s")
BRANCH = re.compile(r"^\s+(?:b|b\.\w+|cbn?z|tbn?z)\s.*(\.LBB\w+)$")
# A store to the stack, or a vector load from it. Reading a constant scalar there costs no more than
# reading it from the kernel's arguments.
SPILL = re.compile(r"^\s+(?:st\w+\s.*|ld\w+\s+[qdsv{].*)\[(?:sp|x29, #-)")


@dataclass(frozen=True)
class Kernel:
    name: str
    loops: list[list[str]]  # the innermost ones that multiply

    @property
    def spills(self) -> int:
        return sum(bool(SPILL.match(line)) for loop in self.loops for line in loop)

    @property
    def main_loop(self) -> list[str]:
        return max(self.loops, key=multiplies)


def multiplies(loop: list[str]) -> int:
    return sum(bool(MULTIPLY.match(line)) for line in loop)


def inner_loops(lines: list[str]) -> list[list[str]]:
    labels = {line[:-1]: index for index, line in enumerate(lines) if line.endswith(":")}
    jumps = [(labels[m[1]], end) for end, line in enumerate(lines) if (m := BRANCH.match(line))]
    # An outer loop's latch may be laid out in front of the inner loop, and jump back too. Of the
    # loops around the same multiplies, the inner one starts last.
    loops = {
        body: lines[start : end + 1]
        for start, end in sorted(jumps)
        if (body := frozenset(i for i in range(start, end) if MULTIPLY.match(lines[i])))
    }
    return [loop for body, loop in loops.items() if not any(other < body for other in loops)]


def kernels(assembly: str) -> Iterator[Kernel]:
    for function in assembly.split(".cfi_endproc"):
        lines = function.splitlines()
        for index, line in enumerate(lines):
            if match := KERNEL.match(line):
                yield Kernel(match[1], inner_loops(lines[index:]))


def tool(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def share_of_limit(loop: list[str], cpu: str, suffix: str) -> float:
    """The least cycles that the multiplies need, over the modelled cycles."""
    instructions = "\n".join(line for line in loop if re.match(r"\s+[a-z]", line))
    options = ["-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
    report = tool([f"llvm-mca{suffix}", *options], instructions)
    cycles = int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS
    return multiplies(loop) / PIPES[cpu] / cycles


def largest_of_each_family(found: list[Kernel]) -> list[Kernel]:
    """The last generic argument of a kernel is its size."""
    by_size = sorted(found, key=lambda kernel: multiplies(kernel.main_loop))
    largest = {kernel.name.rpartition(",")[0]: kernel for kernel in by_size}
    return [largest[family] for family in sorted(largest)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assembly", type=Path)
    parser.add_argument("--llvm-suffix", default="")
    args = parser.parse_args()
    found = list(kernels(tool([f"llvm-cxxfilt{args.llvm_suffix}"], args.assembly.read_text())))

    faults = [f"{k.name} has no loop that multiplies" for k in found if not k.loops]
    faults += [f"{k.name} has {k.spills} spills in its inner loops" for k in found if k.spills]
    if MAIN_GEMM not in {kernel.name for kernel in found}:
        faults.append(f"{MAIN_GEMM} is not in the assembly")

    print(f"{len(found)} kernels, {sum(kernel.spills for kernel in found)} spills in inner loops")
    print("Modelled share of the multiply-add limit, for the largest tile of each family:")
    print(f"{'':44}{'multiplies':>11}", *(f"{cpu:>12}" for cpu in PIPES))
    for kernel in largest_of_each_family([kernel for kernel in found if kernel.loops]):
        loop = kernel.main_loop
        shares = [share_of_limit(loop, cpu, args.llvm_suffix) for cpu in PIPES]
        print(f"{kernel.name:44}{multiplies(loop):11}", *(f"{share:12.0%}" for share in shares))
        if kernel.name == MAIN_GEMM and min(shares) < LEAST_GEMM_SHARE:
            faults.append(f"{MAIN_GEMM} is modelled below {LEAST_GEMM_SHARE:.0%} of the limit")
    if faults:
        sys.exit("\n".join(f"error: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
