"""Kernels that write over an input."""

import pytest
from quirks import SHORT_ROWS, kinds, plugins, probes_of, upload


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    return start_module_daemon(*plugins("sound", "clears_output"))


def test_a_plan_works_in_place_only_when_it_may(daemon):
    spec = {"op": "add", "seed": 1, "bounds": SHORT_ROWS["bounds"]}

    def aliases(**offer):
        return {p["tensors"]["output"].get("alias") for p in probes_of(daemon, **spec, **offer)}

    assert (aliases(), aliases(in_place=True)) == ({None}, {None, 0, 1})
    assert daemon.job(**spec, backend="sound", in_place=True)["verdict"] == "pass"
    assert daemon.job(**spec, backend="clears_output")["verdict"] == "pass"
    job = daemon.job(**spec, backend="clears_output", in_place=True)
    assert job["verdict"] == "fail" and "only_in_place" in kinds(job)
    assert "alias" in job["smallest"]["spec"]["output"]


def test_one_case_works_over_the_first_input_that_fits(daemon):
    job = daemon.job(op="add", shapes=[[3], [2, 3]], in_place=True, backend="sound")
    assert (job["verdict"], job["spec"]["output"]) == ("pass", {"alias": 1})


def test_an_upload_in_place_is_judged_against_the_input_as_it_was(daemon):
    spec = {"op": "add", "shape": [9], "inputs": "typical", "output": {"alias": 1}}
    assert upload(daemon, lambda a, b: [a + b], **spec)["verdict"] == "pass"
    assert upload(daemon, lambda a, b: [b], **spec)["verdict"] == "fail"
