"""At a kink or a tie, any subgradient is right, and nothing else is."""

from typing import Any

import ml_dtypes
import numpy as np
import pytest
from harness import Daemon

pytestmark = pytest.mark.numerics

Json = dict[str, Any]

# An op, its params and inputs, and then gradients of the first input that are right and wrong.
KINKS = [
    ("relu", {}, [[0], [2]], [[0], [0.5], [2]], [[-0.5], [2.5]]),
    ("abs", {}, [[0], [2]], [[-2], [0], [2]], [[-2.5], [2.5]]),
    ("leaky_relu", {"negative_slope": 0.25}, [[0], [2]], [[0.5], [1], [2]], [[-0.5], [3]]),
    ("elu", {"alpha": 2}, [[0], [2]], [[2], [3], [4]], [[-0.5], [5]]),
    ("hardswish", {}, [[-3, 3], [2, 2]], [[0, 2], [-1, 3]], [[-1.5, 2], [0, 3.5]]),
    ("hardsigmoid", {}, [[-3, 3], [6, 6]], [[0, 0], [1, 1]], [[-0.5, 0], [0, 1.5]]),
    ("clamp", {"min": 0, "max": 1}, [[0, 1], [2, 2]], [[0, 0], [2, 2]], [[3, 0], [0, -1]]),
    ("amax", {}, [[5, 1, 5], 2], [[2, 0, 0], [1, 0, 1]], [[1, 1, 0], [2, 0, 2], [0, 0, 0]]),
    ("max", {}, [[5, 1, 5], 2], [[2, 0, 0], [0, 0, 2]], [[1, 1, 0], [3, 0, -1], [1, 0, 0]]),
    ("min", {}, [[1, 5, 1], 2], [[2, 0, 0], [0, 0, 2]], [[2, 0, 2], [-2, 0, 0]]),
    ("topk", {"k": 1}, [[5, 1, 5], [2]], [[2, 0, 0], [0, 0, 2]], [[0, 2, 0], [2, 0, 2]]),
    ("sort", {}, [[5, 1, 5], [1, 2, 4]], [[2, 1, 4], [4, 1, 2], [3, 1, 3]], [[4, 1, 4], [1, 2, 4]]),
]


def verdicts(daemon: Daemon, spec: Json, inputs: Any, answers: Any, dtype: Any = "f4") -> list[str]:
    spec = spec | {"backward": True, "shapes": [np.shape(x) for x in inputs], "seed": 1}
    spec["inputs"] = [{"values": np.ravel(x).tolist()} for x in inputs]
    return [daemon.judge(np.array(dx).astype(dtype), **spec)["verdict"] for dx in answers]


def expected(right: Any, wrong: Any) -> list[str]:
    return ["pass"] * len(right) + ["fail"] * len(wrong)


@pytest.mark.parametrize(
    ("op", "params", "inputs", "right", "wrong"), KINKS, ids=[k[0] for k in KINKS]
)
def test_an_op_of_the_catalogue(
    shared_daemon: Daemon, op: str, params: Json, inputs: Any, right: Any, wrong: Any
) -> None:
    spec = {"op": op, "params": params}
    assert verdicts(shared_daemon, spec, inputs, right + wrong) == expected(right, wrong)


# A step, its input and gradient, and then gradients that are right and wrong.
STEPS = [
    # Windows that overlap. The 5s tie in the first, and the 7 is the greatest of two.
    (
        "max_pool1d(x[None, None], 3, 2)[0, 0]",
        [[5, 5, 1, 2, 7, 3, 0], [2, 4, 8]],
        [[2, 0, 0, 0, 12, 0, 0], [0.5, 1.5, 0, 0, 12, 0, 0]],
        [[2, 2, 0, 0, 12, 0, 0], [0, 0, 0, 0, 12, 0, 0], [2, 0, 0, 0, 8, 0, 0]],
    ),
    # The middle one ties in both, so its gradient doesn't show either's share.
    (
        "max_pool1d(x[None, None], 3, 2)[0, 0]",
        [[5, 1, 5, 1, 5], [2, -4]],
        [[2, 0, -4, 0, 0], [0, 0, -2, 0, 0], [0, 0, 2, 0, -4], [1, 0, -1, 0, -2]],
        [[3, 0, -4, 0, 0], [2, 1, -4, 0, 0]],
    ),
    # The padding may take its share too.
    ("amax(pad(x, [1, 0]))", [[0, -1], 2], [[0, 0], [2, 0]], [[3, 0], [0, 2]]),
    # Another gradient joins the maximum's.
    ("amax(x) + sum(x)", [[5, 5], 2], [[4, 2], [2, 4], [3, 3]], [[5, 1]]),
    ("amax(x[None, :].expand(2, 2))", [[5, 5], 2], [[2, 0], [0, 2], [1, 1]], [[-3, 5]]),
    # The gradient that is shared has been worked out.
    ("3 * amin(x)", [[1, 1, 2], 2], [[6, 0, 0], [3, 3, 0]], [[6, 6, 0], [2, 0, 0]]),
    # The elements that tie have been worked out, and the rest of the row is still judged.
    (
        "topk(3 * x, 2)[0]",
        [[5, 1, 5, 9], [2, 4]],
        [[12, 0, 0, 6], [0, 0, 12, 6]],
        [[12, 0, 0, 5], [12, 1, 0, 6], [13, 0, 0, 6]],
    ),
    # A later step cancels whatever the tied elements share.
    ("amax(softmax(x))", [[1, 1], 4], [[1, -1], [-1, 1], [0, 0]], [[9, -9]]),
]


@pytest.mark.parametrize(("value", "inputs", "right", "wrong"), STEPS)
def test_a_tie_within_steps(
    shared_daemon: Daemon, value: str, inputs: Any, right: Any, wrong: Any
) -> None:
    definition = {
        "inputs": [{"name": "x", "shape": "n"}],
        "steps": [f"y = {value}"],
        "outputs": ["y"],
    }
    spec = {"op": "custom:tied", "definition": definition}
    assert verdicts(shared_daemon, spec, inputs, right + wrong) == expected(right, wrong)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize(("k", "n"), [(1, 4), (1, 700), (3, 9), (20, 60), (9, 9)])
def test_random_ties_may_be_broken_or_shared_but_must_add_up(
    shared_daemon: Daemon, dtype: str, k: int, n: int
) -> None:
    rng, own = np.random.default_rng([k, n]), getattr(ml_dtypes, dtype, dtype)
    x, g = rng.integers(0, 3, (6, n)), rng.uniform(-1, 2, (6, k)).astype(own).astype(float)
    x[0] = 1
    by_rank = np.pad(g, [(0, 0), (0, n - k)])

    def broken() -> Any:
        order = np.argsort(rng.uniform(0, 0.5, x.shape) - x)
        return np.take_along_axis(by_rank, np.argsort(order), -1)

    ties = x[:, :, None] == x[:, None, :]
    total = (ties * broken()[:, None]).sum(-1)
    right = [broken(), total / ties.sum(-1), (broken() + 2 * broken()) / 3]
    wrong = [total, broken() * np.where(np.arange(6) == 0, 0.75, 1)[:, None]]
    spec = {"op": "topk", "dtype": dtype, "params": {"k": k}}
    assert verdicts(shared_daemon, spec, [x, g], right + wrong, own) == expected(right, wrong)
