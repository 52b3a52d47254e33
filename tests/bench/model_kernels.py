#!/usr/bin/env python3
"""The built-in kernels of the models' ops beside PyTorch's, on one thread.

Each figure is the best of many short calls, in microseconds, so that other load barely shows.
PyTorch runs its fused kernel where it has one, and otherwise the usual eager code. Give op names as
arguments to time only those. Exits 1 if a case with a goal runs at under half of PyTorch's speed.
"""

import ctypes
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))

import torch
from harness import Daemon
from torch import Tensor
from torch.nn import functional

CALLS = 100
GOAL = 0.5
DTYPES = ("float32", "bfloat16")


@dataclass
class Case:
    op: str
    kind: str
    shapes: list[list[int]]
    in_torch: Callable[..., Any]
    params: dict[str, Any] = field(default_factory=dict)
    has_goal: bool = True


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return functional.rms_norm(total, weight.shape, weight, 1e-6), total


def attention(kind: str, q: list[int], kv: list[int], causal: bool = False) -> Case:
    fused = partial(functional.scaled_dot_product_attention, is_causal=causal, enable_gqa=q != kv)
    return Case("attention", kind, [q, kv, kv], fused, {"causal": causal})


def conv2d(
    kind: str, x: list[int], weight: list[int], has_goal: bool = True, **params: int
) -> Case:
    in_torch = partial(functional.conv2d, **params)
    return Case("conv2d", kind, [x, weight, weight[:1]], in_torch, params, has_goal)


CASES = [
    attention("full", [1, 1, 512, 128], [1, 1, 512, 128]),
    attention("causal", [1, 2, 512, 64], [1, 2, 512, 64], causal=True),
    attention("decoding", [1, 8, 1, 128], [1, 2, 2048, 128]),
    Case("rope", "halves", [[1, 8, 512, 128], [512, 64], [512, 64]], rope),
    Case("swiglu", "", [[128, 4096]] * 2, lambda gate, up: functional.silu(gate) * up),
    Case("add_rms_norm", "", [[128, 4096], [128, 4096], [4096]], add_rms_norm),
    Case("cross_entropy", "mean", [[32, 32000], [32]], functional.cross_entropy),
    conv2d("3x3", [1, 64, 56, 56], [64, 64, 3, 3], padding=1),
    conv2d("3x3, stride 2", [1, 64, 56, 56], [128, 64, 3, 3], padding=1, stride=2),
    conv2d("1x1", [1, 256, 28, 28], [256, 256, 1, 1]),
    conv2d("depthwise", [1, 64, 56, 56], [64, 1, 3, 3], has_goal=False, padding=1, groups=64),
]


def time_torch(case: Case, dtype: str) -> int:
    inputs = [torch.randn(shape).to(getattr(torch, dtype)) for shape in case.shapes]
    if case.op == "cross_entropy":
        inputs[1] = torch.randint(case.shapes[0][1], case.shapes[1])

    def once() -> int:
        start = time.perf_counter_ns()
        case.in_torch(*inputs)
        return time.perf_counter_ns() - start

    return min(once() for _ in range(CALLS))


def time_builtin(daemon: Daemon, case: Case, dtype: str) -> int:
    spec = {"op": case.op, "shapes": case.shapes, "params": case.params, "inputs": "typical"}
    job = daemon.job(**spec, dtype=dtype, repeat=CALLS)
    assert job["verdict"] == "pass", job["summary"]
    return int(job["timing"]["kernel_ns"])


def compare(daemon: Daemon, case: Case) -> bool:
    """Prints the case's row, and says whether it meets its goal."""
    times = [(time_builtin(daemon, case, dtype), time_torch(case, dtype)) for dtype in DTYPES]
    shapes = ", ".join("x".join(map(str, shape)) for shape in case.shapes[:2])
    cells = [f"{ours / 1e3:.0f} | {peer / 1e3:.0f} | {peer / ours:.2f}x" for ours, peer in times]
    print(f"| {case.op} {case.kind} | {shapes} | {' | '.join(cells)} |", flush=True)
    return not case.has_goal or all(peer / ours >= GOAL for ours, peer in times)


def keep_freed_memory() -> None:
    """Otherwise PyTorch pays page faults for each result, which the daemon's outputs don't."""
    trim_threshold, mmap_max = -1, -4  # from malloc.h
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 1 << 30)
    libc.mallopt(mmap_max, 0)


def main() -> int:
    keep_freed_memory()
    torch.set_num_threads(1)
    cases = [case for case in CASES if case.op in sys.argv[1:] or not sys.argv[1:]]
    print("| Case | Shapes |", *(f"{dtype} | PyTorch | Ratio |" for dtype in DTYPES))
    print("|---|---|" + "--:|" * 3 * len(DTYPES))
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, "--threads", 1).start()
        try:
            met = [compare(daemon, case) for case in cases]
        finally:
            daemon.close()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
