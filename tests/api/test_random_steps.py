"""Steps with random shapes and arguments, against NumPy and PyTorch."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import FULL, SAMPLED, Daemon
from step_results import check, normal

pytestmark = pytest.mark.numerics

ROUNDS = 1000 if FULL else 8 if SAMPLED else 25
Case = tuple[str, dict[str, Any], Callable[[], Any]]  # a step's value, its inputs, and the oracle


def random_shape(draw: random.Random, least_rank: int = 1, least: int = 1) -> list[int]:
    return [draw.randint(least, 5) for _ in range(draw.randint(least_rank, 4))]


def random_view(draw: random.Random, array: np.ndarray) -> tuple[str, np.ndarray]:
    """A method to append to a tensor, and what it gives."""
    rank, kind = array.ndim, draw.randrange(8)
    axis = draw.randrange(-rank, rank) if rank else 0
    if kind == 0 or rank == 0:
        sizes = [draw.choice([n for n in range(1, 9) if array.size % n == 0]), -1, 1]
        draw.shuffle(sizes)
        return f".reshape({sizes})", array.reshape(sizes)
    if kind == 1:
        order = draw.sample(range(rank), rank)
        return f".permute({order})", array.transpose(order)
    if kind == 2 and array.size < 200:
        return f".repeat(2, {axis})", array.repeat(2, axis)
    if kind == 3 and array.shape[axis] > 1 and rank < 6:
        return f".unfold({axis}, 2)", np.lib.stride_tricks.sliding_window_view(array, 2, axis)
    if kind == 4 and rank > 1:
        args = (draw.randint(-2, 2), *draw.sample(range(rank), 2))
        return f".diagonal{args}", array.diagonal(*args)
    if kind == 5 and 0 < array.size < 100:
        widths = [[draw.randrange(min(n, 3)) for _ in "ab"] for n in array.shape]
        mode = draw.choice(["constant", "reflect", "edge", "wrap"])
        return f".pad({widths}, mode='{mode}')", np.pad(array, widths, mode)
    parts: list[Any] = []
    for n in array.shape[: draw.randint(1, rank)]:
        ends = [draw.choice([None, None, draw.randint(-n - 2, n + 2)]) for _ in "ab"]
        step = draw.choice([None, 1, 2, -1, -3])
        parts.append(draw.randrange(-n, n) if n and draw.random() < 0.2 else slice(*ends, step))
    parts.insert(draw.randint(0, len(parts)), None if rank < 6 else ...)
    text = ", ".join(f"{p.start}:{p.stop}:{p.step}" if type(p) is slice else str(p) for p in parts)
    return f"[{text.replace('Ellipsis', '...')}]", array[tuple(parts)]


def views(draw: random.Random) -> Case:
    """NumPy moves the elements' numbers, among which 0 stands for padding."""
    start = normal(*random_shape(draw, least=2))
    value, array = "x", np.arange(1, start.numel() + 1).reshape(start.shape)
    for _ in range(draw.randint(1, 5)):
        method, array = random_view(draw, np.asarray(array))
        value += method
    moved = F.pad(start.flatten(), [1, 0])[torch.tensor(np.array(array))]
    return f"[{value}, {value}.sum()]", {"x": start}, lambda: (moved, moved.sum())


def random_indices(draw: random.Random, shape: list[int], low: int, high: int) -> torch.Tensor:
    return torch.tensor(draw.choices(range(low, high), k=math.prod(shape))).reshape(shape)


def subscripts(draw: random.Random) -> Case:
    source, inputs, parts = normal(*random_shape(draw, 2)), {}, []
    for axis, n in enumerate(source.shape):
        parts.append(draw.choice([":", "1:", f"i{axis}", f"i{axis}", "-1"]))
        inputs[f"i{axis}"] = random_indices(draw, draw.choice([[3], [2, 1], [1]]), -n, n)
    value, inputs["x"] = f"x[{', '.join(parts)}]", source
    return value, inputs, lambda: eval(value, dict(inputs))


def scatters(draw: random.Random) -> Case:
    base = normal(*random_shape(draw))
    axis = draw.randrange(-base.ndim, base.ndim)
    shape = [draw.randint(1, n) for n in base.shape]
    shape[axis] = draw.randint(1, 7)
    inputs = {"x": base, "s": normal(*[n + 1 for n in shape])}
    inputs["i"] = random_indices(draw, shape, 0, base.shape[axis])
    inputs["j"] = random_indices(draw, [6], 0, base.shape[axis])
    value = (
        f"[x.gather({axis}, i), x.scatter_add({axis}, i, s),"
        f" x.index_add({axis}, j, x.index_select({axis}, j.flip(0)))]"
    )
    used = inputs["s"][tuple(map(slice, shape))]  # autograd wants the source no larger
    return value, inputs, lambda: eval(value, inputs | {"s": used})


def rows(draw: random.Random) -> Case:
    source = normal(*random_shape(draw), draw.choice([1, 2, 3, 19, 40]))
    axis = draw.randrange(-source.ndim, source.ndim)
    axes = draw.sample(range(source.ndim), draw.randint(1, source.ndim))
    keep, k = draw.random() < 0.5, draw.randint(0, source.shape[axis])
    calls = [f"{name}({axes}, {keep})" for name in ("sum", "mean", "amax", "amin", "logsumexp")]
    calls += [f"{name}({axis})" for name in ("cumsum", "cumprod", "softmax", "argsort", "prod")]
    calls += [f"argmin({axis}, {keep})", f"var({axes}, keepdim={keep}, correction=0)"]
    calls += [f"topk({k}, {axis}, {keep}).{part}" for part in ("values", "indices")]
    value = f"[x.{', x.'.join(draw.sample(calls, 4))}]"
    return value, {"x": source}, lambda: eval(value, {"x": source})


def einsums(draw: random.Random) -> Case:
    sizes = {letter: draw.choice([0, *[1, 2, 3, 4] * 6]) for letter in "abcdE"}
    terms = [
        "".join(draw.choices("abcdE", k=draw.randint(0, 3))) for _ in range(draw.randint(1, 3))
    ]
    dots = draw.choice(["", "..."])
    inputs = {
        f"x{k}": normal(*(draw.choice([[], [2], [3, 1]]) if dots else []), *map(sizes.get, term))
        for k, term in enumerate(terms)
    }
    letters = sorted(set("".join(terms)))
    result = "".join(draw.sample(letters, draw.randint(0, len(letters))))
    equation = ",".join(dots + term for term in terms) + draw.choice(["", f"->{result}{dots}"])
    value = f"einsum('{equation}', {', '.join(inputs)})"
    return value, inputs, lambda: torch.einsum(equation, *inputs.values())


def matmuls(draw: random.Random) -> Case:
    m, k, n = (draw.choice([0, 1, 2, 5, 9]) for _ in "mkn")
    left = normal(*draw.choice([[k], [m, k], [3, m, k], [2, 1, m, k]]))
    right = normal(*draw.choice([[n, k], [3, n, k], [1, n, k]]))
    return "a @ b.mT", {"a": left, "b": right}, lambda: left @ right.mT


def spelt(name: str, inputs: dict[str, Any], options: dict[str, Any]) -> Case:
    arguments = [*inputs, *(f"{key}={value!r}" for key, value in options.items())]
    oracle = getattr(F, name)
    return f"{name}({', '.join(arguments)})", inputs, lambda: oracle(*inputs.values(), **options)


def convolutions(draw: random.Random) -> Case:
    axes, groups, c, o = (draw.randint(1, 3) for _ in range(4))

    def each(low: int, high: int) -> list[int]:
        return [draw.randint(low, high) for _ in range(axes)]

    options = {
        "stride": each(1, 3),
        "padding": each(0, 2),
        "dilation": each(1, 2),
        "groups": groups,
    }
    name, channels = f"conv{axes}d", (o * groups, c)
    if draw.random() < 0.5:
        name, channels = f"conv_transpose{axes}d", (c * groups, o)
        options["output_padding"] = [draw.randrange(stride) for stride in options["stride"]]
    source = normal(draw.randint(1, 2), c * groups, *each(2, 8 - axes))
    inputs = {"x": source, "w": normal(*channels, *each(1, 3)), "b": normal(o * groups)}
    return spelt(name, inputs, options)


def pools(draw: random.Random) -> Case:
    axes, kind = draw.randint(1, 3), draw.choice(["max", "avg"])
    size = [draw.randint(1, 4) for _ in range(axes)]
    options = {"kernel_size": size, "stride": [draw.randint(1, 3) for _ in size]}
    options |= {
        "padding": [draw.randint(0, n // 2) for n in size],
        "ceil_mode": draw.random() < 0.6,
    }
    if kind == "max":
        options["dilation"] = draw.randint(1, 2)
    else:
        options["count_include_pad"] = draw.random() < 0.5
    source = normal(1, 2, *[draw.randint(2, 7) for _ in size])
    return spelt(f"{kind}_pool{axes}d", {"x": source}, options)


def resizes(draw: random.Random) -> Case:
    axes = draw.randint(1, 3)
    inputs = {"x": normal(2, 1, *[draw.randint(1, 7) for _ in range(axes)])}
    size = [draw.randint(1, 9) for _ in range(axes)]
    linear = {"mode": ["linear", "bilinear", "trilinear"][axes - 1]}
    options = draw.choice([None, {}, linear, linear | {"align_corners": True}])
    if options is None:
        return spelt(f"adaptive_avg_pool{axes}d", inputs, {"output_size": size})
    return spelt("interpolate", inputs, {"size": size} | options)


def integers(draw: random.Random) -> Case:
    def operand() -> torch.Tensor:
        dtype = draw.choice([torch.uint8, torch.int8, torch.int16, torch.int32])
        return random_indices(draw, [9], -(2**20), 2**20).to(dtype)

    inputs = {"a": operand(), "b": operand()}
    values = [f"a {sign} b" for sign in [*"+-*&|^<", "=="]]
    values += ["a // (b | 1)", "a % (b | 1)", "a.fmod(b | 1)", "a >> (b & 7)", "a << (b & 7)"]
    values += ["-a", "~a", "a.abs()", "a * 100 + 99", "a.type_as(b)", "a.maximum(b)", "a.cumsum(0)"]
    value = f"[{', '.join(draw.sample(values, 4))}]"
    return value, inputs, lambda: eval(value, dict(inputs))


def with_answers(make: Callable[[random.Random], Case]) -> Iterator[tuple[str, Any, Any]]:
    """Leaves out the cases that PyTorch refuses, such as a window that doesn't fit."""
    draw = random.Random(make.__name__)
    while True:
        value, inputs, oracle = make(draw)
        try:
            yield value, inputs, oracle()
        except RuntimeError as refusal:
            assert make in (convolutions, pools), refusal


@pytest.mark.parametrize(
    "make",
    [views, subscripts, scatters, rows, einsums, matmuls, convolutions, pools, resizes, integers],
)
def test_random_cases(daemon: Daemon, make: Callable[[random.Random], Case]) -> None:
    """Its jobs stay waiting for an output, and a full run's would overfill one daemon's queue."""
    for value, inputs, wanted in itertools.islice(with_answers(make), ROUNDS):
        check(daemon, value, inputs, wanted)
