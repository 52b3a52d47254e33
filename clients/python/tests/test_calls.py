"""A check's calls: repeats, time limits, crashes and progress."""

import itertools
import os
import pty
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import keval
import numpy as np
import pytest

ONE = {"shapes": [[4, 8]], "inputs": "typical", "seed": 1}


def on_call(number, usual, odd):
    count = itertools.count(1)
    return lambda x: odd(x) if next(count) == number else usual(x)


def row_sums(x):
    return x.sum(-1, np.float64).astype(x.dtype)


def test_repeat_is_the_number_of_calls():
    seen = []
    result = keval.check(lambda x: seen.append(x) or -x, op="neg", repeat=5, **ONE)
    assert len(seen) == result["spec"]["repeat"] == 5
    assert result["timing"]["kernel_ns"] > 0
    assert keval.check(np.negative, op="neg", **ONE)["spec"]["repeat"] == 1


def test_a_later_call_that_differs_fails():
    with pytest.raises(keval.KernelFailure, match=r"(?s)calls 1 and 3 .*repeat=4"):
        keval.check(on_call(3, np.negative, np.abs), op="neg", repeat=4, **ONE)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_row_op_may_differ_from_call_to_call_but_must_be_right_in_each(number):
    nudged = on_call(number, row_sums, lambda x: np.nextafter(row_sums(x), np.float32(0)))
    assert keval.check(nudged, op="sum", repeat=3, **ONE)["verdict"] == "pass"
    for error in (1, np.nan):
        wrong = on_call(number, row_sums, lambda x, error=error: row_sums(x) + error)
        with pytest.raises(keval.KernelFailure, match="4 of 4 elements wrong"):
            keval.check(wrong, op="sum", repeat=3, **ONE)


def test_a_sampler_must_repeat_only_if_it_takes_a_seed():
    generator = np.random.default_rng(1)
    one = {"op": "uniform", "dtype": "float64", "shapes": [[1000]], "repeat": 2}
    assert keval.check(lambda shape: generator.random(shape), **one)["verdict"] == "pass"
    with pytest.raises(keval.KernelFailure, match="same seed"):
        keval.check(lambda shape, seed: generator.random(shape), **one)


def test_a_call_that_hangs_is_interrupted_and_ends_the_plan():
    def hangs(x):
        while x.size == 33:
            time.sleep(60)
        return -x

    with pytest.raises(keval.KernelFailure, match=r"\[33\]: it timed out after 1 s") as caught:
        keval.check(hangs, op="neg", timeout_s=1)
    probes = caught.value.result["probes"]
    assert probes["fail"] == 1 and probes["pass"] and probes["skip"]
    assert signal.getsignal(signal.SIGURG) == signal.SIG_DFL


def test_a_late_call_fails_on_another_thread_too():
    def slow(x):
        time.sleep(0.05)
        return -x

    with ThreadPoolExecutor() as pool, pytest.raises(keval.KernelFailure, match="timed out"):
        pool.submit(keval.check, slow, op="neg", timeout_s=0.01, **ONE).result()


def check_in_a_child(tmp_path, body, call):
    """Its stderr, and the job that its private daemon stored."""
    source = f"""
import ctypes, keval, os, resource, signal, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
keval._watch.GRACE_S = 0.1
def kernel(*inputs, **params):
    x = inputs[0]
    {body}
    return -x
keval.check(kernel, {call})
"""
    options = {"env": os.environ | {"KEVAL_DB": str(tmp_path / "db")}, "text": True, "timeout": 120}
    stderr = subprocess.run([sys.executable, "-c", source], capture_output=True, **options).stderr
    listing = "import keval; (job,) = keval.Client().jobs(); print(keval.Client().job(job))"
    return stderr, eval(subprocess.check_output([sys.executable, "-c", listing], **options))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("ctypes.string_at(0)", "it crashed"),
        ("signal.pthread_sigmask(0, [signal.SIGURG]), time.sleep(60)", "it timed out after 1 s"),
    ],
    ids=["crash", "hang"],
)
def test_the_probe_under_way_is_blamed_for_a_death(tmp_path, fault, words):
    stderr, job = check_in_a_child(tmp_path, f"if x.size == 33: {fault}", "'neg', timeout_s=1")
    assert f"at shape [33]: {words}" in job["summary"]
    assert job["summary"] in stderr
    assert job["probes"]["fail"] == 1 and job["probes"]["pass"] and job["probes"]["skip"]


def test_a_failure_that_was_yet_to_be_sent_outlasts_a_death(tmp_path):
    body = "if x.size in (3, 33): return x + 1 if x.size == 3 else ctypes.string_at(0)"
    _, job = check_in_a_child(tmp_path, body, "'neg'")
    assert job["checks"]["values"] == job["checks"]["completed"] == "fail"


def test_a_change_anywhere_in_a_large_input_is_seen():
    for place in (0, 16383, 16384, 39999):

        def changes(x, place=place):
            y = -x
            x[place] += 1
            return y

        with pytest.raises(keval.KernelFailure, match="changed input 0"):
            keval.check(changes, op="neg", **ONE | {"shapes": [[40000]]})


def test_a_crash_in_a_trial_call_is_recorded(tmp_path):
    _, job = check_in_a_child(tmp_path, "ctypes.string_at(0)", "'softmax'")
    assert (job["verdict"], job["spec"]["shapes"]) == ("fail", [[2]])


def test_a_death_between_calls_is_not_the_kernels_fault(tmp_path):
    _, job = check_in_a_child(
        tmp_path, "keval.Client.upload = lambda *_, **__: os._exit(1)", "'neg'"
    )
    assert job["verdict"] == "error"


def test_a_long_check_shows_its_progress_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr("keval._session.current.stderr", None)
    keval.check(np.negative, op="neg", **ONE)
    monkeypatch.setattr("keval._progress.LOG_PACE_S", (0, 0))
    keval.check(np.negative, op="neg", progress=False, **ONE)
    assert capsys.readouterr().err == ""
    total = keval.check(np.negative, op="neg", dtype=np.int8)["probes"]["total"]
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == total
    assert lines[-1].startswith(f"keval: neg int8: probe {total} of {total}")


def test_progress_on_a_terminal_is_erased_at_the_end(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setattr("keval._session.current.stderr", terminal)
    monkeypatch.setattr("keval._session.current.shares_stderr", False)
    monkeypatch.setattr("keval._progress.TERMINAL_PACE_S", (0, 0))
    keval.check(np.negative, op="neg", **ONE)
    os.write(terminal, b"\n")
    with open(screen, "rb") as reader, open(terminal, "wb"):
        shown = reader.readline()
    assert b"probe 1 of 1" in shown and shown.endswith(b"\x1b[K\r\n")
