"""Fails if modules of a crate import each other in a cycle.

A folder's own files and its `mod.rs` may use each other. Between any two modules that lie side by
side, with all that is inside them, imports must go one way. Re-exports are followed to their
source.
"""

import argparse
import graphlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

NOT_CODE = re.compile(r'//[^\n]*|"(?:\\.|[^"\\])*"|#\[cfg\(test\)\]\s*mod \w+ \{.*', re.DOTALL)
USE = re.compile(r"\buse\s+([^;]+);")
PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def expand(tree: str) -> Iterator[tuple[str, list[str]]]:
    """The name and the path of each import in what follows a `use`."""
    prefixes: list[list[str]] = [[]]
    path: list[str] = []
    for token in [*re.findall(r"\w+|[{},*]", tree), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token in ",}":
            if path:
                whole = prefixes[-1] + [segment for segment in path if segment != "self"]
                yield whole[-1], whole[: whole.index("as")] if "as" in whole else whole
            if token == "}":
                prefixes.pop()
        else:
            path.append(token)
            continue
        path = []


class Crate:
    """The modules under a source folder, and the paths that each of them names."""

    def __init__(self, root: Path) -> None:
        self.imports: dict[Module, dict[str, list[str]]] = {}
        self.paths: dict[Module, list[list[str]]] = {}
        for file in sorted(root.rglob("*.rs")):
            parts = file.relative_to(root).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
            code = NOT_CODE.sub("", file.read_text())
            imports = [each for tree in USE.findall(code) for each in expand(tree)]
            self.imports[module] = dict(imports)
            inline = [path.split("::") for path in PATH.findall(USE.sub("", code))]
            self.paths[module] = [path for _, path in imports] + inline

    def source(self, module: Module, path: list[str], depth: int = 0) -> Module | None:
        """The module that defines what `path` means in `module`, if it is one of this crate."""
        for index, segment in enumerate(path):
            if segment == "crate":
                module = ()
            elif segment == "super":
                module = module[:-1]
            elif (*module, segment) in self.imports:
                module = (*module, segment)
            elif index > 0 and segment in self.imports[module] and depth < len(self.imports):
                onward = self.imports[module][segment] + path[index + 1 :]
                return self.source(module, onward, depth + 1) or module
            else:
                return module if index > 0 else None
        return module

    def cycle(self) -> list[str]:
        """The imports that make up one cycle, or nothing if there is none."""
        uses: dict[Module, dict[Module, str]] = defaultdict(dict)
        for module, paths in self.paths.items():
            for path in paths:
                target = self.source(module, path) or module
                pairs = enumerate(zip(module, target, strict=False), start=1)
                if depth := next((depth for depth, (a, b) in pairs if a != b), 0):
                    reason = f"{'::'.join(module)} uses {'::'.join(path)}"
                    uses[module[:depth]].setdefault(target[:depth], reason)
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            ring = error.args[1]
            return [uses[user][used] for used, user in itertools.pairwise(ring)]
        return []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="source folders of crates")
    for root in parser.parse_args().roots:
        crate = Crate(root)
        if not crate.imports:
            sys.exit(f"error: {root} has no modules")
        if cycle := crate.cycle():
            sys.exit("\n  ".join([f"error: {root} has a cycle of imports:", *cycle]))
        print(f"The {len(crate.imports)} modules of {root} import in no cycle.")


if __name__ == "__main__":
    main()
