"""Samplers end to end: sound kernels pass, and each faulty one fails for its own reason."""

import numpy as np
import pytest
import scipy.stats
from harness import BUILD, pack

pytestmark = pytest.mark.numerics

# For each sound kernel in turn.
DTYPES = {
    "exponential": ["float64", "float16", "bfloat16"],
    "uniform": ["float16", "float32", "bfloat16"],
    "normal": ["bfloat16", "float64", "float32"],
    "log_normal": ["float32", "bfloat16", "float16"],
    "cauchy": ["float32", "float16", "float64"],
    "bernoulli": ["bool", "bfloat16", "int64"],
    "randint": ["int32", "uint8", "int64"],
    "geometric": ["bfloat16", "float32", "int32"],
}
SOUND = ["float24", "double52", "ziggurat"]

# Kernel, op, dtype, the diagnosis's kind, and words from its detail.
FAULTS = [
    ("scale_for_rate", "exponential", "float32", "wrong_rate", "were the scale"),
    ("rate_ignored", "exponential", "bfloat16", "wrong_rate", "lambda were ignored"),
    ("rate_ignored_in_tail", "exponential", "float32", "wrong_rate", "lambda were ignored"),
    ("rate_two_percent_off", "exponential", "float16", "wrong_rate", "the draws fit lambda"),
    ("variance_for_std", "normal", "float32", "wrong_parameter", "std were the variance"),
    ("variance_for_std", "log_normal", "float16", "wrong_parameter", "std were the variance"),
    ("location_ignored", "cauchy", "float64", "wrong_parameter", "median were ignored"),
    ("high_as_width", "uniform", "float32", "wrong_parameter", "high were the width"),
    ("p_complemented", "bernoulli", "bool", "wrong_parameter", "chance of a 0"),
    ("p_complemented", "geometric", "int64", "wrong_parameter", "chance of a failure"),
    ("counts_from_zero", "geometric", "float32", "outside_support", "the first is 0"),
    ("high_included", "randint", "int32", "excluded_bound", "high is excluded"),
    ("rounds_to_high", "uniform", "bfloat16", "excluded_bound", "high is excluded"),
    ("rounds_to_high", "uniform", "float16", "excluded_bound", "high is excluded"),
    ("one_at_p_zero", "bernoulli", "uint8", "outside_support", "the first is 1"),
    ("rare_nan", "normal", "float16", "nan_drawn", "NaN"),
    ("clipped_above", "exponential", "float32", "missing_tail", "no draw is above"),
    ("clipped_below", "normal", "float64", "missing_tail", "no draw is below"),
    ("short_log_series", "exponential", "float32", "missing_tail", "no draw is below"),
    ("computed_in_float16", "normal", "float32", "wrong_frequency", "draws lie from"),
    ("truncated_to_bfloat16", "normal", "bfloat16", "truncation", "toward zero"),
    ("modulo_8_bits", "randint", "int8", "modulo_bias", "8-bit word"),
    ("modulo_32_bits", "randint", "int64", "modulo_bias", "32-bit word"),
    ("rounded_not_floored", "randint", "int16", "wrong_distribution", "are at most"),
    ("offset_in_float", "randint", "int32", "outside_support", "the first is 2000000000"),
    ("scaled_from_24_bits", "randint", "int64", "biased_bit", "of draw - low"),
    ("stratified", "exponential", "float32", "sorted", "in order"),
    ("antithetic_pairs", "uniform", "float32", "correlated", "1 apart"),
    ("antithetic_halves", "cauchy", "float16", "correlated", "apart"),
    ("shared_radius", "normal", "float32", "correlated", "in magnitude"),
    ("low_bits_of_lcg", "randint", "int32", "correlated", "lowest bit"),
    ("blocks_share_counters", "exponential", "float16", "repeated_block", "1024 earlier"),
    ("blocks_share_counters", "bernoulli", "bool", "repeated_block", "1024 earlier"),
    ("blocks_overlap", "exponential", "float32", "repeated_block", "3 earlier"),
    ("tail_stuck", "normal", "float32", "stuck_value", "draw"),
    ("seed_ignored", "exponential", "float32", "seed_ignored", "the same draws"),
    ("seed_ignored", "bernoulli", "int8", "seed_ignored", "the same draws"),
    ("seed_through_float", "geometric", "int32", "seed_ignored", "the same draws"),
    ("seed_added_to_counter", "normal", "bfloat16", "shifted_stream", "shifted by 1 "),
    ("seed_added_to_block", "randint", "uint8", "shifted_stream", "shifted by 4096"),
    ("seed_added_to_output", "uniform", "float64", "related_streams", "correlated"),
]

# These show only in samples as large as a plan's last two.
RARE_FAULTS = [
    ("log_of_tiny", "exponential", "float16", "heavy_tail", "the furthest is 87.5"),
    ("uniforms_of_16_bits", "exponential", "bfloat16", "heavy_tail", "lie below"),
    ("sum_of_twelve", "normal", "float16", "wrong_distribution", "are at most"),
    ("counter_of_22_bits", "uniform", "float16", "repeated_block", "4194304 earlier"),
]

# Kernel, the case, and the diagnosis's kind.
WIDE = {"op": "randint", "dtype": "int32", "shape": [1000], "params": {"high": 2**30}}
FAULTS_IN_ONE_CASE = [
    ("scaled_in_float", WIDE, "biased_bit"),
    ("scaled_in_float", WIDE | {"params": {"low": -7, "high": 2**25}}, "biased_bit"),
    ("gap_between_words", WIDE, "biased_bit"),
    ("compared_in_16_bits", {"op": "bernoulli", "shape": [2**19], "params": {"p": 1e-12}}, ""),
]


def plugins(names):
    return [f"--plugin={name}={BUILD / 'samplers.so'},{name}" for name in dict.fromkeys(names)]


@pytest.fixture(scope="module")
def quick(start_module_daemon):
    """Has too little memory for a plan's two large samples, which are most of its time."""
    names = SOUND + [fault[0] for fault in FAULTS + FAULTS_IN_ONE_CASE]
    return start_module_daemon("--memory-limit", 24 << 20, *plugins(names))


@pytest.fixture(scope="module")
def full(start_module_daemon):
    return start_module_daemon(*plugins(["log_of_zero"] + [fault[0] for fault in RARE_FAULTS]))


def assert_diagnosed(job, kind, words):
    assert job["verdict"] == "fail", job["summary"]
    found = [d for result in [job, *job.get("failures", [])] for d in result["diagnosis"]]
    assert any(d["kind"] == kind and words in d["detail"] for d in found), found


@pytest.mark.parametrize("op", DTYPES)
@pytest.mark.sampled(3)
@pytest.mark.heavy
def test_sound_kernels_pass_the_plan(quick, op):
    for kernel, dtype in zip(SOUND, DTYPES[op], strict=True):
        job = quick.job(op=op, dtype=dtype, backend=kernel, seed=1)
        assert job["verdict"] == "pass", job["summary"]


@pytest.mark.parametrize(("kernel", "op", "dtype", "kind", "words"), FAULTS)
@pytest.mark.sampled(4)
@pytest.mark.heavy
def test_a_faulty_kernel_fails_the_plan(quick, kernel, op, dtype, kind, words):
    assert_diagnosed(quick.job(op=op, dtype=dtype, backend=kernel, seed=1), kind, words)


@pytest.mark.release_only
@pytest.mark.parametrize(("kernel", "op", "dtype", "kind", "words"), RARE_FAULTS)
@pytest.mark.sampled(4)
def test_a_rare_fault_fails_a_large_sample(full, kernel, op, dtype, kind, words):
    job = full.job(op=op, dtype=dtype, backend=kernel, seed=1, shape=[5 << 20], repeat=1)
    assert_diagnosed(job, kind, words)


@pytest.mark.release_only
@pytest.mark.full
def test_the_whole_plan_meets_one_bad_24_bit_uniform(full):
    job = full.job(op="exponential", backend="log_of_zero", seed=1)
    assert_diagnosed(job, "infinity_drawn", "infinite")
    assert job["checks"]["ks"] == job["checks"]["independence"] == "pass"


@pytest.mark.parametrize(("kernel", "case", "kind"), FAULTS_IN_ONE_CASE)
def test_a_fault_fails_one_case(quick, kernel, case, kind):
    job = quick.job(**case, backend=kernel, seed=1)
    assert job["checks"]["tails"] == "fail", job["summary"]
    assert not kind or job["diagnosis"][0]["kind"] == kind
    assert quick.job(**case, backend="double52", seed=1)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("op", "p", "usual", "rare", "verdict"),
    [
        ("bernoulli", 1e-14, 0, 1, "fail"),
        ("bernoulli", 1 - 1e-14, 1, 0, "fail"),
        ("geometric", 1 - 1e-14, 1, 2, "fail"),
        ("bernoulli", 1e-7, 0, 1, "pass"),
    ],
)
def test_two_rare_outcomes_are_held_to_their_own_chance(full, op, p, usual, rare, verdict):
    sample = np.full(2**20, usual, "int32")
    spec = {"op": op, "dtype": "int32", "shape": [sample.size], "params": {"p": p}}
    assert full.judge(sample, **spec)["verdict"] == "pass"
    sample[[12345, 777777]] = rare
    assert full.judge(sample, **spec)["verdict"] == verdict


def test_bits_raise_no_more_false_alarms_than_alpha(quick):
    random = np.random.default_rng(1)
    failures = 0
    for _ in range(100):
        high = int(2 ** random.uniform(0, 62))
        spec = {"op": "randint", "dtype": "int64", "shape": [500], "tolerance": {"alpha": 0.05}}
        spec["params"] = {"low": str(-high), "high": str(high)}
        failures += quick.judge(random.integers(-high, high, 500), **spec)["verdict"] != "pass"
    assert failures <= 5


@pytest.mark.heavy
def test_a_plan_shares_its_alpha_and_a_failure_replays(quick):
    job = quick.job(op="exponential", backend="scale_for_rate", seed=1, tolerance={"alpha": 0.01})
    spec = job["failures"][0]["spec"]
    waiting = quick.post("jobs", job["spec"] | {"backend": "external"})
    probes = quick.get(f"/v1/jobs/{waiting['id']}/probes")["items"]
    shares = [probe["spec"]["tolerance"]["alpha"] for probe in probes]
    assert sum(shares) == pytest.approx(0.01)
    assert min(shares) >= 0.01 / 2 / len(shares)
    assert spec["tolerance"]["alpha"] in shares
    assert quick.job(**spec)["diagnosis"] == job["failures"][0]["diagnosis"]


LAWS = [
    ("exponential", {"lambda": 0.5}, scipy.stats.expon(scale=2)),
    ("uniform", {"low": -1, "high": 3}, scipy.stats.uniform(-1, 4)),
    ("normal", {"mean": 2, "std": 3}, scipy.stats.norm(2, 3)),
    ("log_normal", {"mean": 1, "std": 0.5}, scipy.stats.lognorm(0.5, scale=np.e)),
    ("cauchy", {"median": 1, "sigma": 2}, scipy.stats.cauchy(1, 2)),
]


@pytest.mark.parametrize(("op", "params", "law"), LAWS, ids=[law[0] for law in LAWS])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_ks_matches_scipy(quick, op, params, law, dtype):
    for n, stretch in [(1, 1), (7, 1), (150, 1), (3000, 0.8), (96000, 1), (96000, 0.98)]:
        sample = (stretch * law.rvs(n, random_state=n)).astype(dtype)
        tolerance = {"alpha": 0.05, "tests": ["ks"]}
        job = quick.judge(sample, op=op, dtype=dtype, shape=[n], params=params, tolerance=tolerance)
        expected = scipy.stats.kstest(sample.astype("float64"), law.cdf)
        assert job["stats"]["ks"]["statistic"] == pytest.approx(expected.statistic, rel=1e-9)
        assert job["stats"]["ks"]["p_value"] == pytest.approx(expected.pvalue, rel=1e-3, abs=0)
        assert job["verdict"] == ("pass" if expected.pvalue > 0.05 else "fail")
        assert job["checks"]["tails"] == "skipped"


def test_a_nan_fails_ks_alone(quick):
    sample = np.append(np.random.default_rng(1).exponential(size=999), np.nan)
    job = quick.judge(
        pack("float32", sample), op="exponential", shape=[1000], tolerance={"tests": ["ks"]}
    )
    assert job["checks"]["ks"] == "fail"


@pytest.mark.parametrize(
    ("op", "dtype", "params", "field"),
    [
        ("exponential", "float32", {"lambda": 0}, "lambda"),
        ("exponential", "float32", {"lambda": "inf"}, "lambda"),
        ("uniform", "float32", {"low": 1}, "high"),
        ("uniform", "float16", {"high": 1e6}, "high"),
        ("uniform", "bfloat16", {"low": 0.9999}, "high"),
        ("normal", "float32", {"std": -1}, "std"),
        ("cauchy", "float32", {"median": "-inf"}, "median"),
        ("bernoulli", "bool", {"p": 1.5}, "p"),
        ("randint", "uint8", {"low": -1}, "low"),
        ("randint", "int8", {"high": 129}, "high"),
        ("geometric", "int32", {"p": 1e-9}, "p"),
    ],
)
def test_senseless_parameters_are_refused(quick, op, dtype, params, field):
    status, problem = quick.request(
        "POST", "/v1/jobs", {"op": op, "dtype": dtype, "params": params}
    )
    assert (status, problem["pointer"]) == (422, f"/params/{field}")
