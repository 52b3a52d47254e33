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


def test_a_worker_that_dies_fails_its_job(run_pytest):
    source = "import keval, os\ndef test_crash(): keval.check(lambda x: os._exit(1), op='neg')"
    assert "run crash: fail (1 fail)" in run_pytest(source, "--keval-run", "crash", *WORKERS)


def test_an_interrupted_run_is_not_a_pass(run_pytest):
    run_pytest(TESTS + "def test_stop(): raise KeyboardInterrupt", "--keval-run", "cut")
    assert [run["state"] for run in keval.Client().runs(name="cut")] == ["cancelled"]
