"""Prints a crate's public API, from the signatures in its rustdoc pages."""

from __future__ import annotations

import argparse
import html
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SECTIONS = {
    "implementations",
    "trait-implementations",
    "synthetic-implementations",
    "implementors",
    "foreign-impls",
}
# The compiler's other automatic traits are unstable, or differ between its versions.
AUTO_TRAITS = re.compile(r"\b(Send|Sync|Unpin|UnwindSafe|RefUnwindSafe) for ")
HEADER = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.DOTALL)
# Items from the workspace have a source beside the pages, or none. Others link to their own site.
FOREIGN = re.compile(r'<span class="sub-heading"><a class="src" href="https://[^/]+/([\w-]+)/')


def plain(markup: str, block_edge: str) -> str:
    """Without tags, and without the page's buttons."""
    markup = re.sub(r'<summary.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup)
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</?div[^>]*>", block_edge, markup)))


def text(markup: str) -> str:
    """On one line, however rustdoc wrapped it."""
    line = " ".join(plain(markup, " ").split())
    return line.replace("( ", "(").replace(", )", ")").removesuffix(",")


def declaration(page: str) -> Iterator[str]:
    """As rustdoc lays it out, with a line for each variant, field or method."""
    markup = re.findall(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL)[0]
    lines = (line.rstrip() for line in plain(markup, "\n").splitlines())
    return (line for line in lines if line and not line.lstrip().startswith("// "))


def implementations(page: str) -> Iterator[str]:
    """Sorted, so that moving code between files changes nothing."""
    members: dict[str, set[str]] = defaultdict(set)
    _, *pieces = re.split(r'<h2 id="([\w-]+)" class="section-header"', page)
    for name, part in zip(pieces[::2], pieces[1::2], strict=True):
        if name not in SECTIONS:
            continue
        for level, markup in HEADER.findall(part):
            line = text(markup)
            if level == "3":
                kept = name != "synthetic-implementations" or AUTO_TRAITS.search(line)
                current = members[line] if kept else set()
            elif name == "implementations" or line.startswith("type "):
                current.add(line)
    for header in sorted(members):
        yield header
        yield from (f"    {member}" for member in sorted(members[header]))


def api(folder: Path) -> Iterator[str]:
    listing = (folder / "all.html").read_text()
    items = re.findall(r'<li><a href="([\w/]+\.\w+\.html)">([\w:]+)</a>', listing)
    if not items:
        raise SystemExit(f"error: {folder}/all.html lists no items")
    for path, name in sorted(items, key=lambda item: item[1]):
        page = (folder / path).read_text()
        yield f"{folder.name}::{name}"
        if (foreign := FOREIGN.search(page)) and not foreign[1].startswith(folder.name):
            yield f"    from the crate {foreign[1]}"
        else:
            yield from (f"    {line}" for line in [*declaration(page), *implementations(page)])

    for index in sorted(folder.rglob("index.html")):
        module = "::".join(index.parent.relative_to(folder.parent).parts)
        for markup in re.findall(r"<dt[^>]*><code>(pub use .*?)</code>", index.read_text()):
            yield f"{module}: {text(markup)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the crate's pages, such as target/doc/isolane")
    print(*api(parser.parse_args().folder), sep="\n")
