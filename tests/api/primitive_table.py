"""Reads the table of primitives from its source, and copies it to docs/reference/definitions.md."""

import re
from dataclasses import dataclass

from harness import ROOT

PAGE = ROOT / "docs/reference/definitions.md"
HEADER = "| Kind | Functions |\n|---|---|\n"


@dataclass
class Primitive:
    kind: str
    name: str
    usage: str
    aliases: list[str]


def read() -> list[Primitive]:
    source = (ROOT / "daemon/definition/trace/primitives.c").read_text().replace("\\\n", "")
    for macro, text in re.findall(r'#define (\w+)\s+(".*")', source):
        source = re.sub(rf'(?<=") {macro}\b', f" {text}", source)
    source = re.sub(r'"\s+"', "", source)
    entries = r'^    (?:/\* ([^*]+)\. \*/|\{"((\w+)\(.*?\))",\s*(?:"(.*?)")?)'
    kind, found = "", []
    for heading, usage, name, aliases in re.findall(entries, source, re.MULTILINE):
        kind = heading or kind
        if usage:
            found.append(Primitive(kind, name, usage, aliases.split()))
    return found


def render(page: str) -> str:
    """The page with today's table."""
    cells: dict[str, list[str]] = {}
    for each in read():
        aliases = f" (also {', '.join(each.aliases)})" if each.aliases else ""
        cells.setdefault(each.kind, []).append(f"`{each.usage}`{aliases}")
    rows = "".join(f"| {kind} | {'<br>'.join(usages)} |\n" for kind, usages in cells.items())
    before, rest = page.split(HEADER)
    return before + HEADER + rows + rest[rest.index("\n\n") + 1 :]


if __name__ == "__main__":
    PAGE.write_text(render(PAGE.read_text()))
