"""Single cases with known right values, and what the judge says of wrong ones."""

import math

import numpy as np
import pytest
from harness import BUILD, pack

pytestmark = pytest.mark.numerics

INT32_MIN = -(2**31)
ONE_MOD_TWO = {"op": "remainder", "seed": 1, "inputs": [{"values": [1]}, {"values": [2]}]}


def kinds(job):
    return [entry["kind"] for entry in job["diagnosis"]]


@pytest.mark.parametrize(
    ("op", "dtype", "inputs", "right"),
    [
        (
            "remainder",
            "float32",
            [[-1e-10, 1e20, 1, -1], [1, 3, "inf", "inf"]],
            [1, 2, 1, math.inf],
        ),
        ("remainder", "int32", [[INT32_MIN, -1, 42309891, 7], [-1, 3, 31, -2]], [0, 2, 6, -1]),
        ("fmod", "int64", [[-1, 7], [3, -2]], [-1, 1]),
        ("floor_divide", "float64", [[1, -1, -7], [0.1, "inf", 2]], [9, -1, -4]),
        ("floor_divide", "int32", [[INT32_MIN, -7], [-1, 2]], [INT32_MIN, -4]),
        ("pow", "int16", [[3, -1, 2, 0, -5], [11, -3, -1, 0, 2]], [-19461, -1, 0, 1, 25]),
        ("pow", "float32", [[0, 1, -2, -1], [0, "nan", 3, "inf"]], [1, 1, -8, 1]),
        ("heaviside", "float16", [[-2, -0.0, 3, "nan"], [0.5]], [0, 0.5, 1, 0]),
        ("round", "float32", [[0.5, 1.5, 2.5, -3.5]], [0, 2, 2, -4]),
        ("abs", "int8", [[-128, -5]], [-128, 5]),
        ("add", "uint8", [[200], [100]], [44]),
        ("bitwise_not", "bool", [[0, 1]], [1, 0]),
        ("where", "int32", [[1, 0], [5], [6]], [5, 6]),
        ("gelu", "float64", [["-inf", 0, "inf"]], [0, 0, math.inf]),
    ],
)
def test_hard_values(shared_daemon, op, dtype, inputs, right):
    fills = [{"values": values} for values in inputs]
    job = shared_daemon.job(op=op, dtype=dtype, shapes=[[len(right)]], inputs=fills)
    assert list(shared_daemon.tensor(job, "expected", dtype)) == right
    assert job["verdict"] == "pass", job["summary"]


@pytest.mark.parametrize("dtype", ["int64", "int32", "int8"])
@pytest.mark.parametrize(
    ("op", "in_numpy"),
    [
        ("remainder", np.remainder),
        ("fmod", np.fmod),
        ("floor_divide", np.floor_divide),
        ("mul", np.multiply),
        ("maximum", np.maximum),
        ("bitwise_xor", np.bitwise_xor),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_integer_references_agree_with_numpy(shared_daemon, op, in_numpy, dtype):
    job = shared_daemon.job(op=op, dtype=dtype, shapes=[[61, 1], [67]], seed=4)
    names = ("inputs/0", "inputs/1", "expected")
    a, b, expected = (np.array(shared_daemon.tensor(job, name, dtype), dtype) for name in names)
    assert np.array_equal(expected, in_numpy(a[:, None], b).ravel())


def test_statistics_and_worst_elements(shared_daemon):
    step = 2.0**-23
    output = pack("float32", [1, 1 + step, 1, 1 + 4 * step, math.nan, 1])
    job = shared_daemon.judge(output, shapes=[[2, 3]], tolerance={"ulp": 1}, **ONE_MOD_TWO)
    stats = job["stats"]
    assert (job["verdict"], stats["mismatches"], stats["max_ulp"]) == ("fail", 2, 4)
    assert (stats["max_abs_error"], stats["mean_signed_ulp"]) == (4 * step, 1)
    assert stats["rmse"] == pytest.approx(step * math.sqrt(17 / 5))
    assert [(w["index"], w["inputs"], w["ulp"]) for w in job["worst"]] == [
        ([1, 1], [1, 2], "inf"),
        ([1, 0], [1, 2], 4),
    ]


def test_a_failure_names_the_rules_that_it_meets(shared_daemon):
    job = shared_daemon.judge(pack("float32", [1.00005] * 4), shapes=[[4]], **ONE_MOD_TWO)
    assert job["passes_under"] == ["flaggems", "cann", "pto"]


@pytest.mark.parametrize(("wrong", "verdict"), [(2, "pass"), (3, "fail")])
def test_pto_lets_one_in_a_thousand_be_wrong(shared_daemon, wrong, verdict):
    output = pack("float32", [7] * wrong + [1] * (2999 - wrong))
    job = shared_daemon.judge(output, shapes=[[2999]], tolerance="pto", **ONE_MOD_TWO)
    assert job["verdict"] == verdict


def test_a_vacuous_tolerance_is_called_so(shared_daemon):
    spec = {"op": "exp", "shapes": [[100]], "inputs": [{"uniform": [-30, -20]}]}
    assert kinds(shared_daemon.job(tolerance=1e-5, **spec)) == ["vacuous_tolerance"]
    assert kinds(shared_daemon.job(**spec)) == []


def test_undefined_elements_are_counted_and_not_judged(shared_daemon):
    fills = [{"values": [7]}, {"values": [0, 4]}]
    spec = {"op": "remainder", "dtype": "int32", "shapes": [[4]], "inputs": fills}
    job = shared_daemon.judge(pack("int32", [99, 3, -5, 3]), **spec)
    assert (job["verdict"], job["stats"]["undefined"]) == ("pass", 2)
    assert shared_daemon.job(**spec)["verdict"] == "pass"


def test_an_upload_may_not_write_outside_its_view(shared_daemon):
    def bounds(values, **padding):
        spec = {"backend": "external", "shapes": [[2, 2]], "output": {"storage": [2, 3], **padding}}
        job = shared_daemon.ok("POST", "/v1/jobs", ONE_MOD_TWO | spec)
        job = shared_daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", pack("float32", values))
        return job["verdict"], job["checks"]["bounds"]

    assert bounds([1, 1, 0, 1, 1, 0]) == ("pass", "pass")
    assert bounds([1, 1, 0, 1, 1, 1]) == ("fail", "fail")
    assert bounds([1, 1, 0, 1, 1, 1], padding="ignore") == ("pass", "skipped")


def test_results_do_not_depend_on_threads(start_daemon):
    spec = {"op": "pow", "shapes": [[700, 1], [501]], "seed": 9}
    one, four = (start_daemon("--threads", threads).job(**spec) for threads in (1, 4))
    assert (one["stats"], one["worst"]) == (four["stats"], four["worst"])
    assert one["stats"]["max_ulp"] > 0


def test_a_sweep_covers_each_pattern_once(shared_daemon):
    fills = [{"class": "exhaustive"}, {"class": "exhaustive"}]
    job = shared_daemon.job(op="sub", dtype="int8", inputs=fills)
    a, b = (shared_daemon.tensor(job, f"inputs/{k}", "int8") for k in range(2))
    assert (job["verdict"], len(set(zip(a, b, strict=True)))) == ("pass", 65536)


@pytest.mark.parametrize(
    ("change", "pointer", "words"),
    [
        ({"shapes": [[2, 3], [4, 5]]}, "/shapes", "don't broadcast"),
        ({"shapes": [[2], [2], [2]]}, "/shapes", "takes 2 inputs"),
        ({"dtype": "bool"}, "/dtype", "it takes float64"),
        ({"dtype": "int8", "scalar": 300}, "/scalar", "not a value of int8"),
        ({"dtype": "int32", "inputs": [{"values": [1, 1.5]}]}, "/inputs/0/values/1", "1.5"),
        ({"dtype": "float16", "inputs": [{"uniform": [0, 1e6]}]}, "/inputs/0/uniform", "float16"),
        ({"inputs": [{"uniform": [2, 1]}]}, "/inputs/0/uniform", "low end"),
        ({"inputs": [{"storage": [3]}]}, "/inputs/0/storage", "no smaller"),
        ({"inputs": [{}, {"dtype": "float8_e5m2"}]}, "/inputs", "no common dtype"),
        ({"output": {"strides": [0]}}, "/output/strides", "overlap"),
        ({"output": {"dtype": "float16"}}, "/output/dtype", "gives float32"),
        ({"inputs": "exhaustive"}, "/inputs", "2^64"),
        ({"plan": "deep"}, "/plan", "omit shapes"),
        ({"op": "exp", "scalar": 2}, "/scalar", "binary"),
        ({"generator": 3}, "/generator", "from 1 to 2"),
        ({"tolerance": {"max_mismatch_ratio": 2}}, "/tolerance/max_mismatch_ratio", "above 1"),
    ],
)
def test_an_invalid_job_names_the_field_and_the_cause(shared_daemon, change, pointer, words):
    spec = {"op": "remainder", "dtype": "float32", "shapes": [[4]]} | change
    status, problem = shared_daemon.request("POST", "/v1/jobs", spec)
    assert (status, problem["pointer"]) == (422, pointer)
    assert words in problem["detail"]


def test_a_pass_never_uses_more_than_its_limit(shared_daemon):
    job = shared_daemon.job(op="remainder", shapes=[[9603]], seed=1, tolerance=1e-5)
    assert job["verdict"] == "pass"
    assert 0 < job["stats"]["limit_used"] <= 1 < job["stats"]["max_abs_error"]


def test_a_probe_takes_as_many_of_the_jobs_values_as_it_has_elements(shared_daemon):
    values = list(range(3000))
    spec = {"op": "neg", "backend": "external", "inputs": [{"values": values}]}
    job = shared_daemon.ok("POST", "/v1/jobs", spec)
    for probe in shared_daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]:
        elements = math.prod(probe["spec"]["shapes"][0])
        assert probe["spec"]["inputs"][0]["values"] == values[: max(elements, 2)]
    shared_daemon.ok("POST", f"/v1/jobs/{job['id']}/cancel")


# An output of this size is poisoned, and its inputs checksummed, by other code than a probe's.
@pytest.mark.parametrize(
    ("mutant", "kind"),
    [("no_tail_loop", "tail_unwritten"), ("input_as_scratch", "inputs_modified")],
)
def test_a_large_case_has_the_same_guards(start_daemon, mutant, kind):
    daemon = start_daemon("--plugin", f"mine={BUILD}/elementwise.so,{mutant}")
    job = daemon.job(op="add", backend="mine", shapes=[[(3 << 20) + 5]], inputs="typical", seed=1)
    assert (job["verdict"], kinds(job)) == ("fail", [kind]), job["summary"]
