#!/usr/bin/env python3
"""The built-in kernels beside the faster of PyTorch and NumPy, on one thread.

Each figure is the best of several calls on a matrix, in ns per element. An op that has an axis is
timed along both. The copy column is the time that PyTorch takes to copy as many bytes as the kernel
reads and writes. Exits 1 if a kernel misses the target.
"""

import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from side_by_side import OPTIONS, best_times, builtin, catalogue

# isort: split
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SIDE = 1024
MATRIX = (SIDE, SIDE)
PASSES, ROUNDS = 3, 6  # passes lie seconds apart, so that a burst of other load spoils only one
TARGET = 0.9
SIGNED, POSITIVE, UNIT, WHOLE = (-4.0, 4.0), (0.5, 3.0), (-1.0, 1.0), (-1e4, 1e4)
NUMPY_NAMES = {
    "neg": "negative", "round": "rint", "asin": "arcsin", "acos": "arccos", "atan": "arctan",
    "sub": "subtract", "mul": "multiply", "pow": "power", "atan2": "arctan2", "eq": "equal",
    "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal",
}  # fmt: skip
aten = torch.ops.aten
Function = Callable[..., Any]


@dataclass
class Case:
    """The peers' functions take the inputs, and may use the outputs that they get as `out`."""

    op: str
    ranges: list[tuple[float, float]]
    in_torch: Function
    in_numpy: Function | None = None
    params: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.op + (", outer axis" if self.params.get("axis") == 0 else "")


def with_options(function: Function, *arguments: Any, **options: Any) -> Function:
    return lambda *inputs, **out: function(*inputs, *arguments, **options, **out)


def allocating(function: Function, *arguments: Any, **options: Any) -> Function:
    return lambda *inputs, out=None: function(*inputs, *arguments, **options)


def same_names(ops: str, *ranges: tuple[float, float]) -> Iterator[Case]:
    for op in ops.split():
        in_torch = getattr(torch, op, None) or getattr(aten, op)
        yield Case(op, [*ranges], in_torch, getattr(np, NUMPY_NAMES.get(op, op), None))


def along(axis: int) -> Iterator[Case]:
    def case(op: str, in_numpy: Function | None = None, **params: int) -> Case:
        in_torch = with_options(getattr(torch, op), dim=axis, **params)
        if op == "var_mean":
            in_torch = allocating(in_torch)
        in_numpy = in_numpy and with_options(in_numpy, axis=axis)
        return Case(op, [SIGNED], in_torch, in_numpy, {"axis": axis, **params})

    def extreme(find: Function) -> Function:
        def values_and_places(x: Any, axis: int, out: Any) -> Any:
            places = find(x, axis, keepdims=True)
            return np.take_along_axis(x, places, axis), places

        return values_and_places

    def sort(x: Any, axis: int, out: Any) -> Any:
        places = np.argsort(x, axis)
        return np.take_along_axis(x, places, axis), places

    yield from (case(op, getattr(np, op)) for op in ("sum", "mean", "cumsum", "amax", "amin"))
    yield case("var", with_options(np.var, ddof=1))
    yield case("aminmax", lambda x, axis, out: (x.min(axis, out[0]), x.max(axis, out[1])))
    yield case("argmax", np.argmax)
    yield case("max", extreme(np.argmax))
    yield case("min", extreme(np.argmin))
    yield case("sort", sort)
    yield case("topk", k=8)
    yield from map(case, ("var_mean", "softmax", "log_softmax"))


def sampler(op: str, *arguments: float, in_numpy: Function | None = None) -> Case:
    method = {"randint": "random_"}.get(op, op + "_")
    return Case(op, [], lambda out: getattr(out, method)(*arguments), in_numpy)


def cast(x: Tensor, out: Tensor | None = None) -> Tensor:
    return x.half() if out is None else out.copy_(x)


def matmul(a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    """Where oneDNN lacks bfloat16, PyTorch's own loop takes seconds, and a user would widen."""
    if a.dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return (a.float() @ b.float()).to(a.dtype)
    return torch.matmul(a, b, out=out)


def float_cases() -> list[Case]:
    draw = np.random.default_rng(1)
    return [
        *same_names("abs neg sign ceil floor round trunc square exp exp2 expm1", SIGNED),
        *same_names("sin cos tan atan sinh cosh tanh erf erfc", SIGNED),
        *same_names("reciprocal sqrt rsqrt log log2 log10 log1p", POSITIVE),
        *same_names("asin acos", UNIT),
        *same_names("leaky_relu sigmoid silu gelu elu softplus mish hardsigmoid hardswish", SIGNED),
        Case("relu", [SIGNED], with_options(torch.clamp_min, 0), with_options(np.maximum, 0)),
        Case("gelu_tanh", [SIGNED], with_options(aten.gelu, approximate="tanh")),
        *same_names("add sub mul maximum minimum atan2 copysign heaviside", SIGNED, SIGNED),
        *same_names("eq ne lt le gt ge", SIGNED, SIGNED),
        *same_names("true_divide floor_divide remainder fmod", SIGNED, POSITIVE),
        *same_names("pow", POSITIVE, SIGNED),
        Case("pow_scalar", [POSITIVE, (1.75, 1.75)], torch.pow, np.power),
        Case("where", [UNIT, SIGNED, SIGNED], torch.where, allocating(np.where)),
        Case("clamp", [SIGNED], with_options(torch.clamp, -1, 1), with_options(np.clip, -1, 1),
             {"min": -1, "max": 1}),
        Case("cast", [SIGNED], cast, lambda x, out: np.copyto(out, x)),
        *along(-1),
        *along(0),
        Case("layer_norm", [SIGNED], allocating(functional.layer_norm, [SIDE])),
        Case("rms_norm", [SIGNED], allocating(functional.rms_norm, [SIDE], eps=1e-6)),
        Case("matmul", [UNIT, UNIT], matmul, np.matmul),
        sampler("uniform", in_numpy=lambda out: draw.random(out=out, dtype=out.dtype)),
        sampler("normal", in_numpy=lambda out: draw.standard_normal(out=out, dtype=out.dtype)),
        sampler("exponential",
                in_numpy=lambda out: draw.standard_exponential(out=out, dtype=out.dtype)),
        sampler("log_normal"),
        sampler("cauchy"),
        sampler("bernoulli", 0.5),
        sampler("geometric", 0.5),
    ]  # fmt: skip


def integer_cases() -> list[Case]:
    """The ops that take no floats, and the reductions that have loops of their own for integers."""
    draw = np.random.default_rng(1)
    return [
        *same_names("bitwise_and bitwise_or bitwise_xor", WHOLE, WHOLE),
        *same_names("bitwise_not", WHOLE),
        *(case for case in (*along(-1), *along(0)) if case.op in ("sum", "cumsum", "amax", "amin")),
        sampler("randint", 100, in_numpy=lambda out: draw.integers(0, 100, MATRIX, out.dtype)),
    ]


def make_tensors(case: Case, dtype: str) -> tuple[list[Tensor], list[Tensor]]:
    """The outputs hold PyTorch's results, save for a sampler."""
    kind = getattr(torch, dtype)
    inputs = [
        torch.empty(MATRIX if low < high else ()).uniform_(low, high).to(kind)
        for low, high in case.ranges
    ]
    if not inputs:
        return [], [torch.empty(MATRIX, dtype=kind)]
    if case.op == "where":
        inputs[0] = inputs[0] < 0
    result = case.in_torch(*inputs)
    return inputs, [result] if isinstance(result, Tensor) else [*result]


def bind(function: Function, inputs: list[Any], outputs: list[Any]) -> Callable[[], Any]:
    return partial(function, *inputs, out=outputs[0] if len(outputs) == 1 else tuple(outputs))


def time_case(case: Case, dtype: str) -> tuple[int, int, int]:
    """The times of the built-in kernel, the faster peer and the copy."""
    inputs, outputs = make_tensors(case, dtype)
    ours = builtin(case.op, inputs, outputs, case.params)
    if inputs:  # both must be doing the same work
        expected = outputs[0].clone()
        outputs[0].zero_()
        ours()
        assert torch.allclose(outputs[0].float(), expected.float(), 0.02, 0.02), case.name
    peers = [bind(case.in_torch, inputs, outputs)]
    if case.in_numpy and dtype != "bfloat16":
        peers.append(bind(case.in_numpy, *([x.numpy() for x in xs] for xs in (inputs, outputs))))
    own, *others = best_times([ours, *peers], ROUNDS)
    source, target = torch.ones(2, sum(x.nbytes for x in inputs + outputs) // 8)
    return own, min(others), best_times([partial(target.copy_, source)], 3)[0]


def compare(cases: list[Case], dtype: str) -> bool:
    """Prints a table and its summary, and says whether every case meets the target."""
    print(f"\n| {dtype} | Built in | Peer | Speed-up | Copy |\n|---|--:|--:|--:|--:|")
    ratios = {}
    passes = [[time_case(case, dtype) for case in cases] for _ in range(PASSES)]
    for case, (ours, theirs, copy) in zip(cases, np.min(passes, 0) / SIDE**2, strict=True):
        ratios[case.name] = theirs / ours
        print(f"| {case.name} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} | {copy:.2f} |")
    slowest = min(ratios, key=ratios.__getitem__)
    misses = [f"{name} {ratio:.2f}x" for name, ratio in ratios.items() if ratio < TARGET]
    print(
        f"\n{dtype}: geometric mean {statistics.geometric_mean(ratios.values()):.2f}x over"
        f" {len(ratios)} cases; slowest {slowest}, {ratios[slowest]:.2f}x;"
        f" under {TARGET}: {'; '.join(misses) or 'none'}"
    )
    return not misses


def main() -> int:
    groups = dict.fromkeys(OPTIONS.dtype, float_cases()) | {"int32": integer_cases()}
    known = {case.op for case in float_cases() + integer_cases()}
    native = {name for name, op in catalogue().items() if op["kind"] != "defined"}
    assert known >= native | {*OPTIONS.ops}, f"no case for {(native | {*OPTIONS.ops}) - known}"
    met = []
    for dtype, cases in groups.items():
        chosen = [case for case in cases if case.op in (OPTIONS.ops or known)]
        met.append(not chosen or compare(chosen, dtype))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
