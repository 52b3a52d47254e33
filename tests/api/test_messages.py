"""What summaries and refusals say."""

import re

import numpy as np
import pytest
from harness import BUILD, Daemon, pack

pytestmark = pytest.mark.numerics


def kinds(job: dict) -> list[str]:
    return [entry["kind"] for entry in job["diagnosis"]]


@pytest.fixture(scope="module")
def daemon(start_module_daemon) -> Daemon:
    rows = [f"--plugin={name}={BUILD}/rows.so,{name}" for name in ("nan_after_mask", "online")]
    return start_module_daemon(
        *rows, f"--plugin={BUILD}/libm.so", f"--plugin={BUILD}/elementwise.so,cast_truncates"
    )


def test_a_row_failure_quotes_the_row(daemon: Daemon) -> None:
    spec = {"op": "sum", "shapes": [[2, 8]], "inputs": [{"values": list(range(16))}]}
    job = daemon.judge(pack("float32", [28, 77]), **spec)
    assert (
        "gave 77, not 92, for a row of 8: [8, 9, 10, 11, ..., 15], from 8 to 15" in job["summary"]
    )
    spec |= {"dtype": "int32", "shapes": [[2, 8]], "params": {"axis": 0}}
    job = daemon.judge(pack("int64", [8, 10, 12, 14, 16, 18, 20, 7]), **spec)
    assert "for a row of 2: [7, 15]" in job["summary"]


def test_a_matmul_failure_quotes_the_row_and_the_column(daemon: Daemon) -> None:
    fills = [{"values": [1, 2, 3, 4]}, {"values": [5, 6, 7, 8]}]
    job = daemon.judge(pack("float32", [19, 22, 1, 50]), op="matmul", shape=[2, 2], inputs=fills)
    assert "for a row of 2: [3, 4] and a column of 2: [5, 7]" in job["summary"]


def test_a_wrong_sum_of_nothing_says_so(daemon: Daemon) -> None:
    job = daemon.judge(pack("float32", [0, 1]), op="sum", shapes=[[2, 0]])
    assert job["summary"].endswith("gave 1, not 0, for a row of 0")


def test_a_plan_names_the_kind_of_row(daemon: Daemon) -> None:
    job = daemon.job(op="softmax", backend="nan_after_mask", seed=1)
    assert "(masked with -inf): [-inf, " in job["summary"]


@pytest.mark.parametrize("more", [{}, {"shapes": [[5000]]}])
@pytest.mark.parametrize(("op", "backend"), [("gelu", "libm"), ("layer_norm", "online")])
def test_a_pass_never_quotes_ulps_that_no_limit_holds(
    daemon: Daemon, op: str, backend: str, more: dict
) -> None:
    job = daemon.job(op=op, backend=backend, seed=1, **more)
    assert (job["verdict"], job["stats"]["max_ulp"] > 16) == ("pass", True)
    assert re.search(r"using at most \d+% of the limit$", job["summary"])


@pytest.mark.parametrize(("op", "count"), [("exp", 64), ("softmax", 64), ("sum", 8)])
def test_an_output_of_zeros_is_called_that(daemon: Daemon, op: str, count: int) -> None:
    job = daemon.judge(bytes(4 * count), op=op, shapes=[[8, 8]], seed=1)
    assert (kinds(job), job["summary"].endswith("the output is all zeros")) == (["all_zeros"], True)


@pytest.mark.parametrize("more", [{}, {"shapes": [[9]], "inputs": "typical"}, {"shapes": [[9000]]}])
@pytest.mark.heavy
def test_truncation_is_not_taken_for_two_roundings(daemon: Daemon, more: dict) -> None:
    job = daemon.job(op="cast", output={"dtype": "bfloat16"}, backend="elementwise", seed=1, **more)
    assert "truncation" in kinds(job), job["summary"]
    assert "two roundings" not in str(job)


def test_close_values_have_equal_digits(daemon: Daemon) -> None:
    def summary(actual: float, right: float) -> str:
        spec = {"op": "abs", "dtype": "float16", "shapes": [[1]], "inputs": [{"values": [right]}]}
        return daemon.judge(np.float16([actual]), **spec)["summary"]

    assert "gave 64.38, not 64.44" in summary(64.375, 64.4375)
    assert "gave 64.44, not 64.50" in summary(64.4375, 64.5)
    assert "gave 999.0, not 999.5" in summary(999, 999.5)
    assert "gave 3, not 64.44" in summary(3, 64.4375)


@pytest.mark.parametrize(
    ("spec", "ending"),
    [
        ({"op": "fft"}, "GET /v1/ops lists them"),
        ({"op": "grid_sample"}, "GET /v1/ops lists them"),
        ({"op": "sofmax"}, 'did you mean "softmax"?'),
        ({"op": "leaky"}, 'did you mean "leaky_relu"?'),
        ({"op": "elu", "params": {"x": 1}}, "the choices are alpha"),
        ({"op": "exp", "tolerance": "numpy"}, "opencl, cann, pto"),
        ({"op": "exp", "dtype": "complex64"}, "uint64"),
    ],
)
def test_only_a_similar_word_is_suggested(daemon: Daemon, spec: dict, ending: str) -> None:
    status, problem = daemon.request("POST", "/v1/jobs", spec)
    assert (status, problem["detail"].endswith(ending)) == (422, True), problem


def test_an_external_kernel_has_a_rate(daemon: Daemon) -> None:
    spec = {"op": "abs", "backend": "external", "shapes": [[500]], "inputs": [{"values": [1]}]}
    job = daemon.ok("POST", "/v1/jobs", spec)
    daemon.ok("POST", f"/v1/jobs/{job['id']}/report", {"kernel_ns": 1000})
    job = daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", pack("float32", [1] * 500))
    assert daemon.finish("jobs", job)["timing"]["gb_per_s"] == 4
