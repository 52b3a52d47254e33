"""uint16, uint32 and uint64, against Python's own integers."""

import io
import operator
import random

import numpy as np
import pytest
from harness import pack

pytestmark = pytest.mark.numerics

DTYPES = ["uint16", "uint32", "uint64"]
TOP = 2**64 - 1

SAME_NAME = ["add", "sub", "mul", "lt", "le", "gt", "ge", "eq", "ne"]
BINARY = {name: getattr(operator, name) for name in SAME_NAME} | {
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "fmod": operator.mod,
    "maximum": max,
    "minimum": min,
    "bitwise_xor": operator.xor,
    "heaviside": lambda a, b: 1 if a else b,
    "pow": lambda a, b: pow(a, b, 2**64),
}
UNARY = {
    "abs": abs,
    "relu": abs,
    "neg": operator.neg,
    "sign": bool,
    "bitwise_not": operator.invert,
    "square": lambda a: a * a,
}
ROWS = {"amax": max, "amin": min, "sum": sum, "argmax": lambda row: row.index(max(row))}


def operands(dtype, seed, count=200):
    """Never zero, and half of them with the top bit set."""
    end, draw = np.iinfo(dtype).max + 1, random.Random(seed)
    edges = [1, 2, end // 2 - 1, end // 2, end // 2 + 1, end - 2, end - 1]
    return [draw.choice([draw.choice(edges), draw.randrange(1, end)]) for _ in range(count)]


def given(op, dtype, *inputs, **more):
    fills = [{"values": [str(value) for value in values]} for values in inputs]
    return {"op": op, "dtype": dtype, "shapes": [[len(inputs[0])]], "inputs": fills, **more}


def expected(daemon, spec):
    """The reference's answer, which the built-in kernel must match."""
    job = daemon.job(**spec)
    assert job["verdict"] == "pass", job["summary"]
    return np.load(io.BytesIO(daemon.get(f"/v1/jobs/{job['id']}/expected.npy")))


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_op_gives_the_wrapped_exact_result(shared_daemon, dtype):
    a, b, end = [0, *operands(dtype, 1)], [7, *operands(dtype, 2)], np.iinfo(dtype).max + 1
    for op, function in (BINARY | UNARY).items():
        inputs = (a, b) if op in BINARY else (a,)
        right = [int(value) % end for value in map(function, *inputs)]
        assert expected(shared_daemon, given(op, dtype, *inputs)).tolist() == right, op
    for op, function in ROWS.items():
        assert expected(shared_daemon, given(op, dtype, b)).item() == function(b) % 2**64, op
    low, high = end // 2 + 1, end - 2
    clamp = given("clamp", dtype, a, params={"min": str(low), "max": str(high)})
    assert expected(shared_daemon, clamp).tolist() == [min(max(x, low), high) for x in a]
    quotients = np.array(a, dtype).astype("f4") / np.array(b, dtype).astype("f4")
    assert np.array_equal(expected(shared_daemon, given("true_divide", dtype, a, b)), quotients)


def test_casts_round_once_and_reach_the_top(shared_daemon):
    def cast(dtype, values, output):
        spec = given("cast", dtype, values, output={"dtype": output}, tolerance="exact")
        return expected(shared_daemon, spec).tolist()

    tie = 2**63 + 2**39
    assert cast("uint64", [tie, tie + 1, TOP], "float32") == [2**63, 2**63 + 2**40, 2**64]
    assert cast("uint64", [TOP, 2**63], "int64") == [-1, -(2**63)]
    assert cast("int8", [-1], "uint64") == [TOP]
    assert cast("float64", [2**64 - 2048, -0.5], "uint64") == [2**64 - 2048, 0]
    assert cast("float32", [2**32 - 256], "uint32") == [2**32 - 256]


def test_a_large_value_keeps_every_digit_in_results_and_replays(shared_daemon):
    spec = given("maximum", "uint64", [TOP - 1], scalar=str(2**63 + 1))
    job = shared_daemon.judge(pack("uint64", [TOP]), **spec)
    (worst,) = job["worst"]
    assert (job["verdict"], job["stats"]["max_abs_error"]) == ("fail", 1)
    assert (worst["expected"], worst["actual"]) == (str(TOP - 1), str(TOP))
    assert all(str(value) in job["summary"] for value in (TOP, TOP - 1, 2**63 + 1))
    assert job["spec"]["scalar"] == str(2**63 + 1)
    assert shared_daemon.job(**job["spec"] | {"backend": "builtin"})["case"] == job["case"]
    assert shared_daemon.job(**spec | {"scalar": str(2**63 + 2)})["case"] != job["case"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("fill", ["uniform", "integers"])
def test_a_range_at_the_top_is_drawn_exactly(shared_daemon, dtype, fill):
    top = np.iinfo(dtype).max
    inputs = [{fill: [str(top - 2), str(top)]}]
    spec = {"op": "abs", "dtype": dtype, "shapes": [[99]], "seed": 1, "inputs": inputs}
    assert set(expected(shared_daemon, spec).tolist()) == {top - 2, top - 1, top}


@pytest.mark.parametrize(("low", "high"), [(0, TOP - 4), (2**63 - 3, 2**63 + 3), (TOP - 5, TOP)])
def test_randint_covers_uint64(shared_daemon, low, high):
    params = {"low": str(low), "high": str(high)}
    spec = {"op": "randint", "dtype": "uint64", "shapes": [[9999]], "seed": 1, "params": params}
    assert shared_daemon.job(**spec)["verdict"] == "pass"
    draws = np.random.default_rng(1).integers(low, high, 9999, "uint64")
    assert shared_daemon.judge(draws.tobytes(), **spec)["verdict"] == "pass"
    draws[5] = high
    job = shared_daemon.judge(draws.tobytes(), **spec)
    assert (job["checks"]["support"], job["worst"][0]["actual"]) == ("fail", str(high))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (given("neg", "uint64", [2**64]), "not a value of uint64"),
        (given("neg", "uint64", [-1]), "-1 is not a value of uint64"),
        (given("neg", "uint32", [2**32]), "4294967296 is not a value of uint32"),
        (given("neg", "int64", [2**63]), "9223372036854775808 is not a value of int64"),
        ({"op": "neg", "dtype": "u64", "inputs": [{"integers": [str(TOP), str(TOP - 1)]}]}, "low"),
        ({"op": "randint", "dtype": "int64", "params": {"high": str(2**63)}}, "at most"),
        ({"op": "sum", "shapes": [[3]], "params": {"axis": str(TOP)}}, "axis"),
    ],
)
def test_a_value_out_of_range_is_refused(shared_daemon, spec, words):
    status, problem = shared_daemon.request("POST", "/v1/jobs", spec)
    assert (status, words in problem["detail"]) == (422, True), problem
