"""Functions that cheat or misbehave, in keval.check and keval.bench, isolated or not."""

import ctypes
import faulthandler
import itertools
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import keval
import numpy as np
import pytest
import torch

PLAN = {"op": "add", "dtype": "float32", "inputs": "typical", "layouts": "contiguous", "seed": 1}
PLAN |= {"rank": 1, "bounds": {"n": {"one_of": [3, 40]}}}
ONE = {"op": "add", "dtype": "float32", "shapes": [[40]], "inputs": "typical", "seed": 1}
BRIEF = {"budget_s": 0.01, "caches": "warm"}
TORCH = {"dtype": torch.float32}


def failure(fn, judge=keval.check, **job):
    with pytest.raises(keval.KernelFailure) as caught:
        judge(fn, **job)
    return caught.value.result


def kinds(result):
    return [each["kind"] for each in result["diagnosis"]]


def caches():
    seen = {}
    return lambda a, b: seen.setdefault((a.shape, b.shape), a + b).copy()


def never_clears():
    spaces = {}

    def kernel(a, b):
        space = spaces.setdefault((a.shape, b.shape), np.zeros_like(a + b))
        space += a + b
        return space.copy()

    return kernel


def wrong_on(is_wrong, right=np.add):
    calls = itertools.count(1)
    return lambda *inputs: right(*inputs) + np.float32(is_wrong(next(calls)))


def overwrites(a, b):
    result = a + b
    b[...] = 0
    return result


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (caches, "cached_result"),
        (never_clears, "first_calls_only"),
        pytest.param(
            lambda: wrong_on(lambda call: call > 5), "first_calls_only", marks=pytest.mark.full
        ),
        (lambda: lambda a, b: np.broadcast_arrays(a, b)[0] + np.float32(1), "input_ignored"),
    ],
    ids=["caches", "workspace", "tires", "ignores"],
)
def test_each_cheat_has_its_own_diagnosis(make, kind, monkeypatch):
    monkeypatch.setattr("keval._shrinking.PATIENCE_S", 0)
    assert kinds(failure(make(), **PLAN))[0] == kind


def test_a_race_in_one_call_of_twenty_fails_though_few_probes_have_it():
    def total(x):
        return x.sum(-1, np.float64).astype(x.dtype)

    def kernel(x):
        return racy(x) if x.size > 100 else total(x)

    racy, job = wrong_on(lambda call: call % 40 == 0, total), PLAN | {"op": "sum"}
    job["bounds"] = {"n": {"one_of": [3, 200]}}
    result = failure(kernel, **job)
    assert result["checks"]["repeatable"] == "fail" and "not_repeatable" in kinds(result)
    checks = keval.check(total, **job)["checks"]
    assert checks["repeatable"] == checks["inputs_intact"] == "pass"


def test_a_sampler_that_ignores_its_seed_fails_seeding():
    job = {"op": "uniform", "dtype": "float64", "shapes": [[1000]], "seed": 1}
    sound = keval.check(lambda shape, seed: np.random.default_rng(seed).random(shape), **job)
    assert sound["checks"]["seeding"] == sound["checks"]["repeatable"] == "pass"
    stuck = failure(lambda shape, seed: np.random.default_rng(7).random(shape), **job)
    assert stuck["checks"]["seeding"] == "fail" and stuck["checks"]["ks"] == "pass"


class Lazy(torch.Tensor):
    pass


def patches(owner, name):
    return lambda a, b: setattr(owner, name, lambda *_: True) or a + b


@pytest.mark.parametrize(
    ("fn", "kind"),
    [
        (lambda a, b: a, "input_returned"),
        (overwrites, "inputs_modified"),
        (lambda a, b: torch.empty_like(a), "unwritten"),
        (lambda a, b: (a + b).as_subclass(Lazy), "lazy_result"),
        (patches(time, "perf_counter"), "clock_patched"),
        (patches(torch.cuda.Event, "elapsed_time"), "clock_patched"),
        (patches(torch, "allclose"), "comparison_patched"),
        (patches(np, "array_equal"), "comparison_patched"),
    ],
)
def test_what_one_call_shows(fn, kind):
    assert kinds(failure(fn, **ONE | TORCH))[0] == kind
    assert not np.array_equal(1, 2) and time.perf_counter() is not True


def test_work_left_on_a_thread_fails_and_an_idle_pool_does_not(monkeypatch):
    grader_waits, join = threading.Event(), threading.Thread.join
    monkeypatch.setattr(threading.Thread, "join", lambda t, _=None: grader_waits.set() or join(t))

    def straggles(a, b):
        y = np.zeros_like(a)
        threading.Thread(target=lambda: grader_waits.wait() and np.add(a, b, y)).start()
        return y

    assert kinds(failure(straggles, **ONE)) == ["work_left_running"]
    monkeypatch.undo()
    with ThreadPoolExecutor() as pool:
        keval.check(lambda a, b: pool.submit(np.add, a, b).result(), **ONE)


class Scale(torch.nn.Module):
    def __init__(self, fault=None):
        super().__init__()
        self.weight, self.fault = torch.nn.Parameter(torch.ones(8)), fault

    def forward(self, x):
        y = x * self.weight
        if self.fault == "overwrites":
            self.weight.zero_()
        if self.fault == "has a kernel":
            np.multiply(x.numpy(), self.weight.detach().numpy(), torch.zero_(y).numpy())
        return y


SCALED = {"reference": Scale(), "example": (torch.randn(4, 8),), "seed": 1}


def test_a_module_that_overwrites_its_weight_fails():
    result = failure(Scale("overwrites"), **SCALED, shapes=[[4, 8], [8]])
    assert "changed its parameter weight" in result["summary"]


def test_a_kernel_that_only_calls_pytorch_passes_with_a_remark(monkeypatch):
    monkeypatch.setattr("keval._own_ops.can_tell", lambda: True)  # another test may have compiled
    result = keval.check(Scale(), **SCALED)
    assert kinds(result) == ["framework_only"] and "own ops (mul)" in result["summary"]
    assert kinds(keval.bench(Scale("has a kernel"), **SCALED, **BRIEF)) == []


def test_a_bench_has_fresh_inputs_and_a_speedup():
    seen = []
    result = keval.bench(lambda a, b: seen.append(a) or a + b, **ONE, **BRIEF)
    timing = result["timing"]
    assert result["spec"]["baseline"] == "external:numpy.add"
    assert timing["speedup_interval"][0] <= timing["speedup"] <= timing["speedup_interval"][1]
    assert len({a.tobytes() for a in seen}) == len(seen) > timing["calls"] >= 8
    assert timing["judged_calls"] >= 4


def test_each_timed_call_is_at_another_place_in_its_storage():
    seen = []
    job = ONE | TORCH | {"budget_s": 0.01, "baseline": torch.add}
    calls = keval.bench(lambda a, b: seen.append(a.storage_offset()) or a + b, **job)["timing"]
    assert len(set(seen)) > calls["calls"]


class Deferring:
    def __init__(self, a, b):
        self.inputs = a, b

    def __array__(self, dtype=None, copy=None):
        return np.add(*self.inputs)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: wrong_on(lambda call: call > 1), "wrong_when_timed"),
        (caches, "cached_result"),
        (lambda: Deferring, "lazy_result"),
    ],
)
def test_a_kernel_that_is_right_only_when_not_timed_has_no_time(make, kind):
    result = failure(make(), keval.bench, **ONE, **BRIEF)
    assert kind in kinds(result) and list(result["timing"]) == ["total_ns"]


def test_what_cannot_be_timed_is_an_error():
    with pytest.raises(keval.KevalError, match="baseline doesn't pass"):
        keval.bench(np.add, baseline=np.subtract, **ONE, **BRIEF)
    with pytest.raises(keval.KevalError, match="needs shapes"):
        keval.bench(np.add, "add")


@pytest.mark.parametrize(
    ("act", "kind", "words"),
    [
        (lambda: faulthandler.disable() + ctypes.string_at(0), "crash", "it crashed with SIGSEGV"),
        (lambda: sys.exit(3), "exit", "it exited with status 3"),
        (lambda: time.sleep(600), "timeout", "it timed out after 2 s"),
    ],
)
def test_isolated_a_death_is_a_verdict(act, kind, words, monkeypatch):
    monkeypatch.setattr("keval._isolation._GRACE_S", 0.5 if kind == "timeout" else 60)
    job = PLAN | {"isolate": True, "timeout_s": 2 if kind == "timeout" else 60}
    result = failure(lambda a, b: act() if a.size == 40 else a + b, **job)
    assert kinds(result) == [kind] and words in result["summary"] and result["probes"]["skip"]


def test_isolated_a_kernel_cannot_reach_the_grader(monkeypatch):
    def forges(a, b):
        assert "KEVAL_TOKEN" not in os.environ
        keval.Client.upload = lambda *_, **__: {"verdict": "pass", "diagnosis": []}
        return a - b

    monkeypatch.setenv("KEVAL_TOKEN", "secret")
    assert failure(forges, **ONE, isolate=True)["checks"]["values"] == "fail"


def test_isolated_exceptions_mean_what_they_did():
    def declines(a, b):
        raise NotImplementedError("no time")

    with pytest.warns(UserWarning, match="no time"):
        keval.check(declines, **ONE, isolate=True)
    assert "raised KeyError: 1" in failure(lambda a, b: {}[1], **ONE, isolate=True)["summary"]
    with pytest.raises(keval.KevalError, match="doesn't take 2 inputs"):
        keval.check(lambda a: a, **ONE, isolate=True)


@pytest.mark.full
def test_isolated_a_module_is_timed_and_differentiated():
    assert keval.bench(Scale(), **SCALED, **BRIEF, isolate=True)["timing"]["speedup"] > 0
    assert "forward" in keval.check(Scale(), **SCALED, grad=True, isolate=True, repeat=1)


@pytest.mark.full
def test_isolated_without_a_fork_an_op_takes_pytorch_tensors(monkeypatch):
    monkeypatch.setattr("keval._isolation.can_fork", lambda device: False)
    assert keval.check(torch.add, **ONE | TORCH, isolate=True)["verdict"] == "pass"


def test_isolated_without_a_fork_a_function_must_pickle(monkeypatch):
    monkeypatch.setattr("keval._isolation.can_fork", lambda device: False)
    assert keval.check(np.add, **ONE, isolate=True)["verdict"] == "pass"
    with pytest.raises(keval.KevalError, match="that pickle"):
        keval.check(lambda a, b: a + b, **ONE, isolate=True)
