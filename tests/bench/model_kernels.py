#!/usr/bin/env python3
"""The built-in kernels of the models' ops beside PyTorch's, on one thread.

Each figure is the best of many short calls, in microseconds, so that other load barely shows.
PyTorch runs its fused kernel where it has one, and otherwise the usual eager code. Exits 1 if a
case runs at under half of PyTorch's speed.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from side_by_side import OPTIONS, best_times, builtin

# isort: split
import torch
from torch import Tensor
from torch.nn import functional

ROUNDS = 30
GOAL = 0.5


@dataclass
class Case:
    op: str
    kind: str
    shapes: list[list[int]]
    in_torch: Callable[..., Any]
    params: dict[str, Any] = field(default_factory=dict)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return functional.rms_norm(total, weight.shape, weight, 1e-6), total


def attention(kind: str, q: list[int], kv: list[int], causal: bool = False) -> Case:
    fused = partial(functional.scaled_dot_product_attention, is_causal=causal, enable_gqa=q != kv)
    return Case("attention", kind, [q, kv, kv], fused, {"causal": causal})


def conv2d(kind: str, x: list[int], weight: list[int], groups: int = 1, **window: int) -> Case:
    in_torch = partial(functional.conv2d, groups=groups, **window)
    params = {f"{name}_{axis}": value for name, value in window.items() for axis in "hw"}
    return Case("conv2d", kind, [x, weight, weight[:1]], in_torch, params | {"groups": groups})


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
    conv2d("depthwise", [1, 64, 56, 56], [64, 1, 3, 3], padding=1, groups=64),
]


def time_case(case: Case, dtype: str) -> list[int]:
    """The built-in kernel's time, and PyTorch's."""
    inputs = [torch.randn(shape).to(getattr(torch, dtype)) for shape in case.shapes]
    if case.op == "cross_entropy":
        inputs[1] = torch.randint(case.shapes[0][1], case.shapes[1])
    result = case.in_torch(*inputs)
    expected = [result] if isinstance(result, Tensor) else [*result]
    outputs = [torch.zeros_like(x) for x in expected]
    ours = builtin(case.op, inputs, outputs, case.params)
    ours()  # both must be doing the same work
    assert torch.allclose(outputs[0], expected[0], 0.05, 0.05), case.op
    return best_times([ours, partial(case.in_torch, *inputs)], ROUNDS)


def compare(case: Case) -> bool:
    """Prints the case's row, and says whether it meets the goal."""
    times = [time_case(case, dtype) for dtype in OPTIONS.dtype]
    shapes = ", ".join("x".join(map(str, shape)) for shape in case.shapes[:2])
    cells = [f"{ours / 1e3:.0f} | {peer / 1e3:.0f} | {peer / ours:.2f}x" for ours, peer in times]
    print(f"| {case.op} {case.kind} | {shapes} | {' | '.join(cells)} |", flush=True)
    return all(peer / ours >= GOAL for ours, peer in times)


def main() -> int:
    print("| Case | Shapes |", *(f"{dtype} | PyTorch | Ratio |" for dtype in OPTIONS.dtype))
    print("|---|---|" + "--:|" * 3 * len(OPTIONS.dtype))
    met = [compare(case) for case in CASES if case.op in OPTIONS.ops or not OPTIONS.ops]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
