"""The vendors' rules, and the arithmetic of GPUs."""

import numpy as np
import pytest
from harness import BUILD, FULL, Daemon, pack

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


FAST = {"compute": "fast"}
APPROXIMATED = (
    "sigmoid exp exp2 log log2 log10 pow pow_scalar sin cos tan tanh silu softplus mish gelu_tanh "
    "true_divide reciprocal sqrt rsqrt mul"
)
ROW_OPS = "softmax log_softmax layer_norm rms_norm mean var argmax"
# Kernel, op and dtype. Those of row ops start with "rows_".
NOT_EXCUSED = [
    *[("gpu_through_half", op, "float32") for op in ("sigmoid", "log", "sin", "pow", "rsqrt")],
    ("gpu_short_constant", "exp", "float32"),
    ("gpu_expm1_by_subtraction", "expm1", "float32"),
    ("tanh_overflows", "tanh", "float32"),
    ("exp_overflows_early", "exp", "float32"),
    ("gelu_tanh_for_gelu", "gelu", "float32"),
    ("truncates", "exp", "bfloat16"),
    ("float_for_double", "exp", "float64"),
    ("subnormal_results_flushed", "mul", "float64"),
    ("subnormal_results_flushed", "mul", "float16"),
    ("rows_rough_rsqrt", "rms_norm", "float32"),
    ("rows_float16_accumulator", "softmax", "float32"),
    ("rows_bfloat16_accumulator", "matmul", "float32"),
]


@pytest.fixture(scope="module")
def kernels(start_module_daemon) -> Daemon:
    names = {"gpu", "rows_gpu", "rows_tf32", *(c[0] for c in NOT_EXCUSED)}
    library = {name: "rows" if name.startswith("rows_") else "elementwise" for name in names}
    return start_module_daemon(
        *(f"--plugin={n}={BUILD}/{library[n]}.so,{n.removeprefix('rows_')}" for n in names)
    )


def some_cases(ops: str, dtypes: list[str]) -> list[tuple[str, str]]:
    """Every op in float32, and a few in each other dtype."""
    cases = [(op, "float32") for op in ops.split()]
    for turn, dtype in enumerate(dtypes):
        cases += [(op, dtype) for op in ops.split()[:: 1 if FULL else 6 + turn]]
    return cases


@pytest.mark.parametrize(
    ("backend", "op", "dtype"),
    [("gpu", *case) for case in some_cases(APPROXIMATED, ["float16", "bfloat16"])]
    + [("rows_gpu", *case) for case in some_cases(ROW_OPS, ["bfloat16"])]
    + [("rows_tf32", "matmul", "float32")],
)
@pytest.mark.sampled(4)
def test_fast_arithmetic_passes_when_declared(
    kernels: Daemon, backend: str, op: str, dtype: str
) -> None:
    job = kernels.job(op=op, dtype=dtype, backend=backend, tolerance=FAST, seed=1)
    assert (job["verdict"], job["limits"]["compute"]) == ("pass", "fast"), job["summary"]


@pytest.mark.parametrize("more", [{}, {"shapes": [[64, 64]]}])
@pytest.mark.parametrize(
    ("backend", "op", "compute"),
    [("gpu", "sigmoid", "fast"), ("gpu", "log", "fast"), ("rows_tf32", "matmul", "tf32")],
)
@pytest.mark.sampled(1)
@pytest.mark.heavy
def test_undeclared_it_fails_and_says_what_would_pass(
    kernels: Daemon, backend: str, op: str, compute: str, more: dict
) -> None:
    job = kernels.job(op=op, backend=backend, seed=1, **more)
    start = f'{op} float32 on {backend}: fails, but would pass with "compute":"{compute}"'
    assert (job["verdict"], job["summary"][: len(start)]) == ("fail", start)
    assert job["diagnosis"][-1]["kind"] == f"needs_{compute}"
    declared = kernels.job(op=op, backend=backend, seed=1, tolerance={"compute": compute}, **more)
    assert (declared["verdict"], declared["case"]) == ("pass", job["case"])


@pytest.mark.parametrize(("backend", "op", "dtype"), NOT_EXCUSED)
@pytest.mark.sampled(6)
@pytest.mark.heavy
def test_fast_excuses_no_fault(kernels: Daemon, backend: str, op: str, dtype: str) -> None:
    spec = {"op": op, "dtype": dtype, "backend": backend, "seed": 1}
    assert kernels.job(**spec, tolerance=FAST)["verdict"] == "fail"
    assert "would pass" not in kernels.job(**spec)["summary"]
