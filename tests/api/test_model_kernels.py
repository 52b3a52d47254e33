"""The built-in kernels of the models' ops, before the tolerances that their steps derive."""

from typing import Any

import pytest
from harness import Daemon

pytestmark = pytest.mark.numerics

DTYPES = ["float64", "float32", "float16", "bfloat16"]
SHORT = {"max": 70}

# Each op's dtype in a quick run, and bounds that keep its plan short.
QUICK_PLANS = {
    "attention": ("float32", {"n": SHORT, "m": {"max": 140}, "d": {"max": 40}}),
    "rope": ("bfloat16", {"b": {"max": 3}, "h": {"max": 5}, "n": {"max": 20}, "d": SHORT}),
    "swiglu": ("float16", {"batch": {"max": 5}, "n": SHORT}),
    "add_rms_norm": ("float64", {"batch": {"max": 5}, "n": SHORT}),
    "cross_entropy": ("bfloat16", {"rows": SHORT, "classes": SHORT}),
    "conv2d": ("float32", {"b": {"max": 3}, "h": {"max": 20}, "w": {"max": 20}}),
}

RAGGED = [[2, 4, 140, 8], [2, 2, 300, 8], [2, 2, 300, 8], [2], [2], [2, 4, 140, 300]]

# Each crosses an edge of its driver's bands, blocks, patches or chunks.
ACROSS_TILES = [
    ("attention", RAGGED, {"causal": True, "bottom_right": True, "softcap": 2}),
    ("attention", RAGGED[:3], {"window_left": 130, "window_right": 3}),
    ("attention", [[1, 1, 7, 300], [1, 1, 133, 300], [1, 1, 133, 300]], {}),
    ("rope", [[1, 2, 3, 4202], [3, 2101], [3, 2101]], {"interleaved": False}),
    ("rope", [[1, 2, 3, 4202], [3, 2101], [3, 2101]], {"interleaved": True}),
    ("add_rms_norm", [[17, 4133], [17, 4133], [4133]], {}),
    ("cross_entropy", [[17, 4133], [17]], {"label_smoothing": 0.1, "reduction": 0}),
    ("cross_entropy", [[17, 4133], [17]], {"reduction": 1}),
    ("conv2d", [[2, 30, 19, 17], [7, 30, 3, 3], [7]], {"padding": 1}),
    ("conv2d", [[1, 2, 5, 9], [2, 2, 3, 3]], {"padding_h": 12, "padding_w": 11, "dilation_w": 11}),
    ("conv2d", [[1, 2, 3, 5000], [4, 1, 2, 3]], {"stride_w": 9, "padding": 2, "groups": 2}),
    ("conv2d", [[1, 2, 6, 6], [260, 2, 3, 3], [260]], {"stride": 2}),
    ("conv2d", [[2, 3, 110, 107], [6, 1, 3, 2], [6]], {"padding": 2, "dilation": 3, "groups": 3}),
]


@pytest.fixture(scope="module")
def backends(shared_daemon: Daemon) -> list[str]:
    names = [backend["name"] for backend in shared_daemon.get("/v1/backends")["items"]]
    assert "builtin:scalar" in names
    return [name for name in names if name.startswith("builtin:")]


def check(daemon: Daemon, **spec: Any) -> None:
    job = daemon.job(**spec, seed=1)
    assert job["verdict"] == "pass", job["summary"]


def check_plan(daemon: Daemon, op: str, **spec: Any) -> None:
    in_place = op not in ("cross_entropy", "conv2d")
    check(daemon, op=op, in_place=in_place, min_coverage=1, **spec)


@pytest.mark.release_only
@pytest.mark.parametrize("op", QUICK_PLANS)
def test_a_short_plan_passes(shared_daemon: Daemon, op: str) -> None:
    dtype, bounds = QUICK_PLANS[op]
    check_plan(shared_daemon, op, dtype=dtype, bounds=bounds)


@pytest.mark.parametrize("case", range(len(ACROSS_TILES)))
def test_a_case_across_tiles_passes(shared_daemon: Daemon, backends: list[str], case: int) -> None:
    op, shapes, params = ACROSS_TILES[case]
    for rank, backend in enumerate(backends):
        dtype = DTYPES[(case + rank) % len(DTYPES)]
        spec = {"op": op, "shapes": shapes, "params": params, "inputs": "typical"}
        check(shared_daemon, **spec, dtype=dtype, backend=backend)


@pytest.mark.full
@pytest.mark.release_only
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", QUICK_PLANS)
def test_every_isa_passes_the_whole_plan(
    shared_daemon: Daemon, backends: list[str], op: str, dtype: str
) -> None:
    for backend in backends:
        check_plan(shared_daemon, op, dtype=dtype, backend=backend)
