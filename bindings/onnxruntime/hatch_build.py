"""Builds the library and puts it in the wheel. ISOLANE_EP_LIBRARY may name one that is built."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "onnxruntime_ep_isolane"


def build_library(folder: str) -> str:
    cargo = [os.environ.get("CARGO", "cargo"), "build", "--release", "--locked"]
    report = subprocess.check_output(
        [*cargo, "--message-format=json-render-diagnostics"], cwd=folder
    )
    for message in map(json.loads, report.splitlines()):
        if message["reason"] == "compiler-artifact" and message["target"]["name"] == PACKAGE:
            return str(message["filenames"][0])
    raise RuntimeError("cargo built no library")


class LibraryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        library = os.environ.get("ISOLANE_EP_LIBRARY") or build_library(self.root)
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["force_include"][library] = f"{PACKAGE}/{Path(library).name}"
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
