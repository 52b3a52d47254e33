"""pytest --keval-run, in a child pytest."""

import os
import subprocess
import sys

import keval
import pytest

WORKERS = ("-p", "xdist.plugin", "-n", "2")

TESTS = """
import os, numpy as np, pytest, keval

@pytest.mark.parametrize("size", [1, 2, 3])
def test_good(size):
    keval.check(np.negative, op="neg", shapes=[size])

def test_golden():
    keval.assert_close([1.0], [2.0])

def test_unsupported():
    def unsupported(x):
        raise NotImplementedError("no float32")
    keval.check(unsupported, op="neg", shapes=[1])
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(source, *options, server=True):
        (tmp_path / "test_kernels.py").write_text(source)
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        env |= {"KEVAL_SERVER": keval.Client().url} if server else {}
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-p", "keval.pytest_plugin", *options],
            cwd=tmp_path,
            env=os.environ | env,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return done.stdout + done.stderr

    return run


def test_a_test_run_is_one_run(run_pytest):
    output = run_pytest(TESTS, "--keval-run", "serial", "--keval-label", "commit=a=b")
    assert "1 failed, 3 passed, 1 skipped" in output
    (run,) = keval.Client().runs(name="serial")
    assert (run["state"], run["verdict"], run["total"]) == ("done", "fail", 5)
    assert f"/v1/runs/{run['id']}" in output
    (failed,) = keval.Client().jobs(run=run["id"], verdict="fail")
    assert failed["spec"]["op"] == "custom:test_golden"
    assert failed["spec"]["labels"] == {"commit": "a=b", "test": "test_kernels.py::test_golden"}


def test_workers_share_the_run_and_the_private_daemon(run_pytest):
    output = run_pytest(TESTS, "--keval-run", "parallel", *WORKERS, server=False)
    assert "run parallel: fail (3 pass, 1 fail, 1 skip)" in output
    assert "not kept" in output


CRASH = """
import keval, os

def test_crash():
    keval.check(lambda x: os._exit(1) if x.size == 33 else -x, op="neg")
"""


@pytest.mark.parametrize("options", [(), WORKERS], ids=["serial", "xdist"])
def test_a_crash_fails_one_probe_and_the_run(run_pytest, options):
    name = f"crash{len(options)}"
    output = run_pytest(CRASH, "--keval-run", name, *options)
    (run,) = keval.Client().runs(name=name)
    assert (run["state"], run["verdict"]) == ("done", "fail")
    (job,) = keval.Client().jobs(run=run["id"])
    assert job["probes"]["fail"] == 1 and job["probes"]["skip"]
    assert "at shape [33]: it crashed" in output and f"run {name}: fail" in output


def test_a_crash_outside_a_check_cancels_the_run(run_pytest):
    source = TESTS + "def test_exit(): os._exit(1)"
    output = run_pytest(source, "--keval-run", "gone", "-k", "good or exit", server=False)
    assert "run gone: cancelled" in output


@pytest.mark.parametrize("options", [("-x", *WORKERS), ("--stepwise",)], ids=["xdist", "stepwise"])
def test_a_run_that_stops_at_a_failure_has_failed(run_pytest, options):
    assert "run stopped: fail" in run_pytest(TESTS, "--keval-run", "stopped", *options)


def test_an_interrupted_run_is_not_a_pass(run_pytest):
    run_pytest(TESTS + "def test_stop(): raise KeyboardInterrupt", "--keval-run", "cut")
    assert [run["state"] for run in keval.Client().runs(name="cut")] == ["cancelled"]
