"""Includes point one way, as docs/architecture.md draws them."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from harness import ROOT

pytestmark = pytest.mark.release_only

MAY_USE = {
    "kernels/abi": "",
    "kernels/tensor": "",
    "kernels/builtin": "tensor",
    "kernels/plugins": "",
    "daemon/base": "",
    "daemon/model": "base tensor",
    "daemon/stats": "base tensor",
    "daemon/ops": "base tensor model stats",
    "daemon/definition": "base tensor model ops",
    "daemon/runner": "base",
    "daemon/backend": "base tensor model builtin runner",
    "daemon/judge": "base tensor model stats ops definition backend",
    "daemon/wire": "base tensor model ops definition",
    "daemon/store": "base model",
    "daemon/jobs": "base tensor model ops definition backend judge wire store",
    "daemon/http": "base tensor model ops backend judge wire store jobs",
    "clients/cli": "base tensor wire",  # for its .npy reader
}


@pytest.mark.parametrize("layer", MAY_USE)
def test_a_layer_includes_only_those_below_it(layer):
    sources = list((ROOT / layer).rglob("*.[ch]"))
    used = {
        found
        for source in sources
        for found in re.findall(r'#include "(?:daemon|kernels|clients)/(\w+)/', source.read_text())
    }
    assert sources
    assert used - {layer.split("/")[1], *MAY_USE[layer].split()} == set()


LAYERS = sorted({"daemon", *MAY_USE})


@pytest.mark.parametrize(
    ("layer", "unit"),
    [(layer, "module") for layer in LAYERS]
    + [(layer, "folder") for layer in LAYERS if layer.startswith("daemon/")],
)
def test_includes_form_no_circle_inside_a_layer(layer, unit):
    """A module is a source file with its header."""

    def unit_of(path):
        return path.with_suffix("") if unit == "module" else path.parent

    uses = defaultdict(set)
    for source in (ROOT / layer).glob("*.[ch]" if layer == "daemon" else "**/*.[ch]"):
        user = unit_of(source.relative_to(ROOT))
        included = re.findall(rf'#include "({layer}/.+)"', source.read_text())
        uses[user] |= {unit_of(Path(path)) for path in included} - {user}
    assert uses
    TopologicalSorter(uses).prepare()  # which raises at a circle, and names it
