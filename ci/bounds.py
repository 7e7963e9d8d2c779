"""Checks that every dependency's lower bound is the version in the lock file, which CI tests."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path


def untested(workspace: Path) -> Iterator[str]:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    members = json.loads(subprocess.check_output(command, cwd=workspace))["packages"]
    lock = tomllib.loads((workspace / "Cargo.lock").read_text())["package"]
    for member in members:
        for dependency in (entry for entry in member["dependencies"] if "path" not in entry):
            name, asked = dependency["name"], dependency["req"]
            lowest = ".".join([*asked.lstrip("^=").split(".", 2), "0", "0"][:3])
            locked = [entry["version"].split("+")[0] for entry in lock if entry["name"] == name]
            if lowest not in locked:
                yield f"{member['name']} asks for {name} {asked}, but locks {', '.join(locked)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspaces", nargs="+", type=Path, help="folders with a Cargo.lock")
    if faults := [fault for folder in parser.parse_args().workspaces for fault in untested(folder)]:
        sys.exit("\n".join(f"error: {fault}" for fault in faults))
    print("Every lower bound is the locked version.")
