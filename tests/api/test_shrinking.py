"""The smallest case that still fails."""

import numpy as np
import pytest
from quirks import SHORT_ROWS, kinds, plugins, upload


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    return start_module_daemon(
        *plugins("repeats_ties", "forgets_last_output", "keeps_first_length")
    )


def test_the_smallest_case_comes_with_a_plan_and_with_one_case(daemon):
    spec = {"op": "topk", "backend": "repeats_ties", "seed": 1}
    case = {"shape": [30, 50], "params": {"k": 9}, "inputs": [{"values": [1]}]}
    for job in (daemon.job(**spec, **case), daemon.job(**spec, **SHORT_ROWS)):
        smallest = job["smallest"]
        assert np.prod(smallest["spec"]["shapes"][0]) <= 40
        assert daemon.job(**smallest["spec"])["summary"] == smallest["summary"]
    assert daemon.job(**spec, **case)["smallest"]["spec"]["shapes"] == [[2]]


def test_the_smallest_case_keeps_within_the_bounds(daemon):
    bounds = {"n": {"multiple_of": 8}}
    job = daemon.job(op="max", backend="forgets_last_output", shape=[6, 64], bounds=bounds)
    assert job["smallest"]["spec"]["shapes"] == [[8]]


def test_a_failure_that_needs_earlier_calls_says_so(daemon):
    job = daemon.job(op="sum", backend="keeps_first_length", seed=1, **SHORT_ROWS)
    assert job["verdict"] == "fail" and "passes_alone" in kinds(job)


def test_a_client_shrinks_an_external_kernels_failure(daemon):
    def drops_past_twenty(x):
        return [x[..., :20].sum(-1)]

    spec = {"op": "sum", "shapes": [[7, 300]], "inputs": [{"uniform": [1, 2]}]}
    path = f"/v1/jobs/{upload(daemon, drops_past_twenty, **spec)['id']}/shrink"
    answers = ""
    while (step := daemon.get(f"{path}?failed={answers}"))["next"]:
        failed = (
            upload(daemon, drops_past_twenty, **step["next"])["checks"][step["check"]] == "fail"
        )
        spec = step["next"] if failed else spec
        answers += "01"[failed]
    assert spec["shapes"] == [[21]]
    assert daemon.request("GET", f"{path}?failed=yes")[0] == 422
    passed = daemon.job(op="neg", shape=[1])
    assert daemon.request("GET", f"/v1/jobs/{passed['id']}/shrink")[0] == 409
