#!/usr/bin/env python3
"""The built-in kernels beside the faster of PyTorch and NumPy, on one thread.

Each figure is the best of several calls into an existing output, in ns per input element. The
copy column is the time that NumPy takes to copy as many bytes as the kernel reads and writes.
Give op names as arguments to time only those. Exits 1 if a target is missed.
"""

import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "api"))

import numpy as np
import torch
from harness import Daemon

SIDE = 1024
CALLS = 7
GEOMEAN_TARGET = 1.0
MATMUL_TARGET = 0.5
SIGNED, POSITIVE, UNIT = (-4.0, 4.0), (0.5, 3.0), (-1.0, 1.0)
NUMPY_NAMES = {
    "neg": "negative", "round": "rint", "asin": "arcsin", "acos": "arccos", "atan": "arctan",
    "sub": "subtract", "mul": "multiply", "pow": "power", "atan2": "arctan2", "eq": "equal",
    "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal",
}  # fmt: skip
aten = torch.ops.aten
Function = Callable[..., Any]


@dataclass
class Case:
    """The peers' functions take the inputs, and the output as `out`."""

    op: str
    ranges: list[tuple[float, float]]
    in_torch: Function
    in_numpy: Function | None = None
    spec: dict[str, Any] = field(default_factory=dict)


def with_options(function: Function, *arguments: Any, **options: Any) -> Function:
    return lambda *inputs, out: function(*inputs, *arguments, **options, out=out)


def same_names(ops: str, *ranges: tuple[float, float]) -> list[Case]:
    return [
        Case(op, [*ranges], getattr(aten, op), getattr(np, NUMPY_NAMES.get(op, op), None))
        for op in ops.split()
    ]


def along_rows(op: str) -> Case:
    in_torch, in_numpy = getattr(torch, op), with_options(getattr(np, op), axis=-1)
    return Case(op, [SIGNED], with_options(in_torch, dim=-1), in_numpy)


def sampler(op: str, *params: float, in_numpy: Function | None = None) -> Case:
    return Case(op, [], lambda out: getattr(out, op + "_")(*params), in_numpy)


def list_cases() -> list[Case]:
    draw = np.random.default_rng(1)
    functional = torch.nn.functional
    return [
        *same_names("abs neg sign ceil floor round trunc square exp exp2 expm1", SIGNED),
        *same_names("sin cos tan atan sinh cosh tanh erf erfc", SIGNED),
        *same_names("reciprocal sqrt rsqrt log log2 log10 log1p", POSITIVE),
        *same_names("asin acos", UNIT),
        *same_names("leaky_relu sigmoid silu gelu elu softplus mish hardsigmoid hardswish", SIGNED),
        Case("relu", [SIGNED], with_options(torch.clamp_min, 0), with_options(np.maximum, 0)),
        Case("gelu_tanh", [SIGNED], with_options(aten.gelu, approximate="tanh")),
        *same_names("add sub mul maximum minimum atan2 copysign eq ne lt le gt ge", SIGNED, SIGNED),
        *same_names("floor_divide fmod", SIGNED, POSITIVE),
        *same_names("pow", POSITIVE, SIGNED),
        Case("where", [(0, 1), SIGNED, SIGNED], torch.where),
        Case("clamp", [SIGNED], with_options(torch.clamp, -1, 1), with_options(np.clip, -1, 1),
             {"params": {"min": -1, "max": 1}}),
        Case("cast", [SIGNED], lambda x, out: out.copy_(x), lambda x, out: np.copyto(out, x),
             {"output": {"dtype": "float16"}}),
        *map(along_rows, ["sum", "mean", "amax", "amin", "argmax", "var", "cumsum"]),
        Case("softmax", [SIGNED], with_options(torch.softmax, -1)),
        Case("log_softmax", [SIGNED], with_options(torch.log_softmax, -1)),
        Case("layer_norm", [SIGNED], lambda x, out: functional.layer_norm(x, [SIDE])),
        Case("rms_norm", [SIGNED], lambda x, out: functional.rms_norm(x, [SIDE], eps=1e-6)),
        Case("matmul", [UNIT, UNIT], torch.matmul, np.matmul),
        sampler("uniform", in_numpy=with_options(draw.random, dtype=np.float32)),
        sampler("normal", in_numpy=with_options(draw.standard_normal, dtype=np.float32)),
        sampler("log_normal"),
        sampler("cauchy"),
        sampler("bernoulli", 0.5),
        sampler("geometric", 0.5),
    ]  # fmt: skip


def best_ns(function: Function, *inputs: Any, out: Any) -> int:
    def once() -> int:
        start = time.perf_counter_ns()
        function(*inputs, out=out)
        return time.perf_counter_ns() - start

    return min(once() for _ in range(CALLS))


def make_tensors(case: Case, dtype: str) -> tuple[list[torch.Tensor], torch.Tensor]:
    kind = getattr(torch, dtype)
    inputs = [torch.empty(SIDE, SIDE, dtype=kind).uniform_(*bounds) for bounds in case.ranges]
    if case.op == "where":
        inputs[0] = inputs[0] < 0.5
    if case.op in ("eq", "ne", "lt", "le", "gt", "ge"):
        kind = torch.bool
    kind = {"argmax": torch.int64, "cast": torch.float16}.get(case.op, kind)
    is_reduction = case.op in ("sum", "mean", "amax", "amin", "argmax", "var")
    return inputs, torch.zeros([SIDE] if is_reduction else [SIDE, SIDE], dtype=kind)


def time_peers(case: Case, dtype: str) -> tuple[int, int]:
    """The faster library's time, and the copy's."""
    inputs, output = make_tensors(case, dtype)
    times = [best_ns(case.in_torch, *inputs, out=output)]
    if case.in_numpy and dtype == "float32":
        times.append(best_ns(case.in_numpy, *(x.numpy() for x in inputs), out=output.numpy()))
    source = np.ones(sum(x.nbytes for x in [*inputs, output]) // 2, np.uint8)
    return min(times), best_ns(lambda x, out: np.copyto(out, x), source, out=source.copy())


def time_builtin(daemon: Daemon, case: Case, dtype: str) -> int:
    spec = {"op": case.op, "dtype": dtype, "shapes": [[SIDE, SIDE]], "repeat": CALLS} | case.spec
    if case.ranges:
        spec["inputs"] = [{"uniform": bounds} for bounds in case.ranges]
    job = daemon.job(**spec)
    assert job["verdict"] == "pass", job["summary"]
    return int(job["timing"]["kernel_ns"])


def compare(daemon: Daemon, cases: list[Case], dtype: str) -> dict[str, float]:
    """Prints a table, and gives each op's speed-up."""
    print(f"\n| {dtype} | Built in | Peer | Speed-up | Copy |\n|---|---|---|---|---|")
    ratios = {}
    for case in cases:
        times = time_builtin(daemon, case, dtype), *time_peers(case, dtype)
        ours, theirs, copy = (ns / SIDE**2 for ns in times)
        ratios[case.op] = theirs / ours
        print(f"| {case.op} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} | {copy:.2f} |")
    return ratios


def summarise(dtype: str, ratios: dict[str, float]) -> bool:
    geomean = math.prod(ratios.values()) ** (1 / len(ratios))
    slowest = min(ratios, key=ratios.__getitem__)
    print(
        f"\n{dtype}: geometric mean {geomean:.2f}x over {len(ratios)} ops"
        f" (target {GEOMEAN_TARGET}); slowest {slowest}, {ratios[slowest]:.2f}x"
    )
    return geomean >= GEOMEAN_TARGET and ratios.get("matmul", 1) >= MATMUL_TARGET


def main() -> int:
    torch.set_num_threads(1)
    cases = [case for case in list_cases() if case.op in sys.argv[1:] or not sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, "--threads", 1).start()
        try:
            met = [summarise(d, compare(daemon, cases, d)) for d in ("float32", "bfloat16")]
        finally:
            daemon.close()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
