"""Reductions, softmax, the norms and matmul: faulty kernels fail, and sound ones pass.

Each kernel is tried on a few of its ops and dtypes. `tests/run full` tries them all.
"""

import numpy as np
import pytest
from harness import BUILD, FULL, pack

pytestmark = pytest.mark.numerics

FLOATS = "float64 float32 float16 bfloat16"
SUMS = "sum mean var softmax log_softmax layer_norm rms_norm matmul"
EXTREMES = "amax amin argmax"
NORMS = "layer_norm rms_norm"
SOFTMAXES = "softmax log_softmax"
ALL = f"{SUMS} cumsum {EXTREMES}"
SOUND = ["sequential", "reversed", "interleaved", "blocked", "pairwise", "online"]

# Each kernel of tests/mutants/rows, with the ops and dtypes in which its fault shows.
FAULTY = [
    ("drops_last", f"{SUMS} {EXTREMES}", FLOATS),
    ("drops_last", f"sum {EXTREMES}", "int8"),
    ("drops_first", f"{SUMS} {EXTREMES}", FLOATS),
    ("drops_tail", f"{SUMS} {EXTREMES}", FLOATS),
    ("drops_one_in_long_rows", f"{SUMS} {EXTREMES}", FLOATS),
    ("counts_twice", SUMS, FLOATS),
    ("short_length", f"{SUMS} {EXTREMES}", FLOATS),
    ("bfloat16_accumulator", f"{SUMS} cumsum", FLOATS),
    ("float16_accumulator", f"{SUMS} cumsum", "float32 float16"),
    ("float32_accumulator", f"{SUMS} cumsum", "float64"),
    ("int32_accumulator", "sum cumsum", "int64 int32"),
    ("integers_through_float", f"sum cumsum {EXTREMES}", "int64 int32"),
    ("truncates", f"{SUMS} cumsum", "float16 bfloat16"),
    ("flushes_subnormals", f"sum mean cumsum {EXTREMES}", FLOATS),
    ("padded_divisor", "mean var layer_norm", FLOATS),
    ("exclusive_scan", "cumsum", FLOATS),
    ("loses_carry", "cumsum", FLOATS),
    ("max_from_zero", f"{EXTREMES} {SOFTMAXES}", FLOATS),
    ("max_from_zero", EXTREMES, "int32 int8"),
    ("max_from_lowest", "amax amin", FLOATS),
    ("last_tie", "argmax", f"{FLOATS} int64 uint8"),
    ("skips_nan", EXTREMES, FLOATS),
    ("one_pass_variance", "var layer_norm", FLOATS),
    ("ignores_correction", "var", FLOATS),
    ("sample_variance", NORMS, FLOATS),
    ("no_max_subtracted", SOFTMAXES, FLOATS),
    ("log_of_softmax", "log_softmax", FLOATS),
    ("no_rescale", SOFTMAXES, FLOATS),
    ("nan_after_mask", SOFTMAXES, FLOATS),
    ("eps_outside_root", NORMS, FLOATS),
    ("ignores_eps", NORMS, FLOATS),
    ("ignores_weight", NORMS, FLOATS),
    ("ignores_bias", "layer_norm", FLOATS),
    ("rough_rsqrt", NORMS, "float64 float32"),
    ("tf32", "matmul", "float32"),
    ("skips_zeros", "matmul", FLOATS),
    ("ignores_broadcast", "matmul", FLOATS),
    ("ignores_axis", f"sum mean var cumsum {EXTREMES}", FLOATS),
    ("ignores_input_strides", ALL, FLOATS),
    ("ignores_output_strides", ALL, FLOATS),
    ("reads_output", f"{SUMS} cumsum", FLOATS),
    ("drops_last_rows", "sum argmax softmax layer_norm", FLOATS),
]


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    names = {*SOUND, *(name for name, _, _ in FAULTY)}
    flags = [f"--plugin={name}={BUILD / 'rows.so'},{name}" for name in sorted(names)]
    return start_module_daemon(*flags)


def some(name, ops, dtypes, count, turn):
    """Test cases that, for rising `turn`, go round the ops and dtypes."""
    ops, dtypes = ops.split(), dtypes.split()
    if FULL:
        return [(name, op, dtype) for op in ops for dtype in dtypes]
    turns = range(turn * count, (turn + 1) * count)
    return [(name, ops[i % len(ops)], dtypes[(i + i // len(ops)) % len(dtypes)]) for i in turns]


@pytest.mark.parametrize(
    ("name", "op", "dtype"),
    [case for turn, fault in enumerate(FAULTY) for case in some(*fault, 1, turn)],
)
@pytest.mark.sampled(4)
@pytest.mark.heavy
def test_faulty_kernel_fails_its_plan(daemon, name, op, dtype):
    job = daemon.job(op=op, dtype=dtype, backend=name, seed=1)
    assert (job["verdict"], job["checks"]["values"]) == ("fail", "fail"), job["summary"]


@pytest.mark.parametrize(
    ("name", "op", "dtype"),
    [case for turn, name in enumerate(SOUND) for case in some(name, ALL, FLOATS, 4, turn)]
    + some("sequential", f"sum cumsum {EXTREMES}", "int64 int32 int16 int8 uint8", 5, 0),
)
@pytest.mark.sampled(2)
def test_sound_kernel_passes_its_plan(daemon, name, op, dtype):
    job = daemon.job(op=op, dtype=dtype, backend=name, seed=2)
    assert (job["verdict"], job["probes"]["skip"]) == ("pass", 0), job["summary"]


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("drops_last", {"op": "sum", "shapes": [[8, 100_000]]}),
        ("drops_last", {"op": "matmul", "shapes": [[16, 4096], [4096, 16]], "dtype": "bf16"}),
        ("tf32", {"op": "matmul", "shapes": [[16, 4096], [4096, 16]]}),
        ("one_pass_variance", {"op": "layer_norm", "shapes": [[4, 4096]]}),
        ("bfloat16_accumulator", {"op": "softmax", "shapes": [[4, 32_000]]}),
    ],
)
def test_one_everyday_case_shows_a_fault(daemon, name, spec):
    """The inputs are fixed, since four rows show a one-pass variance on three seeds in four."""
    assert daemon.job(**spec, backend="sequential", seed=3, generator=1)["verdict"] == "pass"
    assert daemon.job(**spec, backend=name, seed=3, generator=1)["verdict"] == "fail"


@pytest.mark.parametrize("op", ["sum", "var", "cumsum", "softmax", "rms_norm"])
@pytest.mark.parametrize("fill", [{"values": [0.1]}, {"uniform": [100, 101]}, {"class": "wide"}])
def test_errors_that_do_not_average_out_are_allowed_for(daemon, op, fill):
    for name in ("sequential", "reversed", "blocked"):
        job = daemon.job(op=op, shapes=[[50_000]], inputs=[fill], backend=name, seed=4)
        assert job["verdict"] == "pass", job["summary"]


@pytest.mark.parametrize(
    ("name", "op", "tolerance"),
    [("tf32", "matmul", {"compute": "tf32"})]
    + [("flushes_subnormals", op, {"flush_subnormals": True}) for op in ("sum", "amax", "argmax")],
)
@pytest.mark.heavy
def test_declared_arithmetic_passes(daemon, name, op, tolerance):
    job = daemon.job(op=op, backend=name, tolerance=tolerance, seed=5)
    assert job["verdict"] == "pass", job["summary"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_without_eps_only_a_row_of_equal_values_goes_unjudged(daemon, dtype):
    values = [0.1] * 11 + [0] * 11 + [0.1] * 10 + [0.2]
    spec = {"op": "layer_norm", "dtype": dtype, "shapes": [[3, 11]], "params": {"eps": 0}}
    spec["inputs"] = [{"values": values}]
    for name in SOUND:
        job = daemon.job(**spec, backend=name)
        assert (job["verdict"], job["stats"]["undefined"]) == ("pass", 11), job["summary"]
    assert daemon.job(**spec, backend="ignores_eps")["stats"]["mismatches"] == 22


@pytest.mark.heavy
def test_tf32_does_not_excuse_a_narrow_accumulator(daemon):
    job = daemon.job(op="matmul", backend="bfloat16_accumulator", tolerance={"compute": "tf32"})
    assert job["verdict"] == "fail"


@pytest.mark.parametrize(
    ("op", "dtype", "values", "wrong"),
    [
        ("softmax", "bfloat16", [1] * 512, [1 / 256] * 512),
        ("log_softmax", "bfloat16", [0, -6], [0, -6]),
        ("layer_norm", "float32", [40000, 40001, 40002, 40003], [np.nan] * 4),
    ],
)
def test_reported_faults_fail(daemon, op, dtype, values, wrong):
    spec = {"op": op, "dtype": dtype, "shapes": [[len(values)]], "inputs": [{"values": values}]}
    assert daemon.job(**spec)["verdict"] == "pass"
    assert daemon.judge(pack(dtype, wrong), **spec)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("op", "shapes", "params", "formula"),
    [
        ("sum", [[3, 4, 5]], {"dim": 1}, lambda x: x.sum(1)),
        ("cumsum", [[3, 4, 5]], {"axis": -3}, lambda x: x.cumsum(0)),
        ("var", [[3, 4, 5]], {"axis": 0, "correction": 0}, lambda x: x.var(0)),
        (
            "rms_norm",
            [[3, 5], [5]],
            {"eps": 1},
            lambda x, w: x * w / np.sqrt((x * x).mean(1)[:, None] + 1),
        ),
        ("matmul", [[2, 1, 3, 4], [5, 4, 2]], {}, np.matmul),
        ("matmul", [[4], [5, 4, 2]], {}, np.matmul),
        ("matmul", [[5, 3, 4], [4]], {}, np.matmul),
        ("matmul", [[3, 0], [0, 2]], {}, np.matmul),
    ],
)
def test_expected_agrees_with_numpy(daemon, op, shapes, params, formula):
    job = daemon.job(op=op, shapes=shapes, params=params, inputs="typical", seed=6)
    inputs = [
        daemon.tensor(job, f"inputs/{k}", "float32").reshape(shape).astype("float64")
        for k, shape in enumerate(shapes)
    ]
    wanted = formula(*inputs).astype("float32").ravel()
    np.testing.assert_array_equal(daemon.tensor(job, "expected", "float32"), wanted)


@pytest.mark.parametrize(
    ("spec", "pointer", "words"),
    [
        ({"op": "sum", "shapes": [[2, 3]], "params": {"axis": 2}}, "/params/axis", "-2 to 1"),
        ({"op": "amax", "shapes": [[2, 0]]}, "/shapes/0", "is empty"),
        ({"op": "var", "params": {"correction": -1}}, "/params/correction", "not negative"),
        ({"op": "rms_norm", "params": {"eps": -1}}, "/params/eps", "not negative"),
        (
            {"op": "layer_norm", "shapes": [[2, 3], [3], [2]]},
            "/shapes/2",
            "n must be 3, not 2",
        ),
        ({"op": "matmul", "shapes": [[2, 3], [4, 2]]}, "/shapes/1", "k must be 3, not 4"),
        ({"op": "matmul", "shapes": [[2, 3, 3], [4, 3, 3]]}, "/shapes", "don't broadcast"),
    ],
)
def test_impossible_job_is_refused_with_its_cause(daemon, spec, pointer, words):
    status, problem = daemon.request("POST", "/v1/jobs", spec)
    assert (status, problem["pointer"]) == (422, pointer)
    assert words in problem["detail"]


@pytest.mark.parametrize(("share", "verdict"), [(0.9, "pass"), (1.1, "fail")])
def test_a_large_matmul_has_the_bound_of_a_small_one(daemon, share, verdict):
    """These partial sums rise to 64 and fall back to 0, unseen by the quick screen."""
    terms = [1] * 64 + [-1] * 64 + [2**-30] * 384
    bound = 4.5 * 2**-24 * (len(terms) + 1) ** 0.5 * 64
    for side in (2, 513):
        output = np.full((side, side), sum(terms), "float32")
        output[-1, -1] += share * bound
        spec = {"op": "matmul", "shapes": [[side, 512], [512, side]], "backend": "external"}
        job = daemon.post("jobs", spec | {"inputs": [{"values": terms}, {"values": [1]}]})
        put = daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", output.tobytes())
        result = daemon.finish("jobs", put)
        assert result["verdict"] == verdict, result["summary"]
        assert result["stats"]["elements"] == side * side
        assert result["stats"]["limit_used"] == pytest.approx(share, 0.01)
