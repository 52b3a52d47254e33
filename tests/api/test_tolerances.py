"""The vendors' rules."""

import numpy as np
import pytest
from harness import Daemon, pack

pytestmark = pytest.mark.numerics


@pytest.mark.parametrize(
    ("op", "dtype", "limit"),
    [
        *[(op, "float16", 2) for op in ("exp", "log1p", "sin", "tanh", "atan2")],
        *[(op, "float16", 4) for op in ("pow", "erf")],
        *[(op, "float16", 0) for op in ("sqrt", "true_divide", "add")],
        ("rsqrt", "float16", 1),
        ("sqrt", "float32", 3),
        ("sqrt", "float64", 0),
        ("exp", "float64", 3),
    ],
)
def test_opencl_has_its_conformance_limits(
    shared_daemon: Daemon, op: str, dtype: str, limit: int
) -> None:
    spec = {"op": op, "dtype": dtype, "shapes": [[1]], "tolerance": "opencl", "seed": 1}
    spec["inputs"] = [{"values": [0.71875]}] * (2 if op in ("atan2", "pow", "add") else 1)
    job = shared_daemon.job(**spec)
    assert job["limits"]["ulp"] == limit
    bits = shared_daemon.tensor(job, "expected", dtype).view(f"i{np.dtype(dtype).itemsize}")
    for steps, verdict in [(max(limit - 1, 0), "pass"), (limit + 1, "fail")]:
        assert shared_daemon.judge((bits + steps).tobytes(), **spec)["verdict"] == verdict


@pytest.mark.parametrize(
    ("dtype", "tiny", "verdict"),
    [("float32", 1e-40, "pass"), ("float16", 1e-6, "pass"), ("float64", 1e-310, "fail")],
)
def test_opencl_lets_all_but_float64_flush(
    shared_daemon: Daemon, dtype: str, tiny: float, verdict: str
) -> None:
    spec = {"dtype": dtype, "shapes": [[1]], "inputs": [{"values": [tiny]}]}
    for op, flushed in [("sin", 0), ("log", -np.inf), ("sum", 0)]:
        output = pack(dtype, [flushed])
        assert shared_daemon.judge(output, op=op, tolerance="opencl", **spec)["verdict"] == verdict
        assert shared_daemon.judge(output, op=op, **spec)["verdict"] == "fail"


@pytest.mark.parametrize(("dtype", "threshold"), [("float8_e4m3fn", 2**-3), ("float8_e5m2", 2**-2)])
def test_cann_has_thresholds_for_8_bits(
    shared_daemon: Daemon, dtype: str, threshold: float
) -> None:
    job = shared_daemon.job(op="cast", output={"dtype": dtype}, shapes=[[9]], tolerance="cann")
    assert (job["verdict"], job["limits"]["mean_relative"]) == ("pass", threshold)


@pytest.mark.parametrize(("right", "given", "verdict"), [(5e-7, 0, "pass"), (1e-4, 5e-7, "fail")])
def test_pto_takes_a_millionth_for_zero(
    shared_daemon: Daemon, right: float, given: float, verdict: str
) -> None:
    spec = {"op": "abs", "shapes": [[1001]], "inputs": [{"values": [right]}], "tolerance": "pto"}
    assert shared_daemon.judge(pack("float32", [given] * 1001), **spec)["verdict"] == verdict
