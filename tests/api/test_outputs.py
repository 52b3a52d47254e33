"""Ops with several outputs, and the positions of elements that tie."""

import itertools

import numpy as np
import pytest
from quirks import SHORT_ROWS, kinds, plugins, typed, upload


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    return start_module_daemon(*plugins("sound", "last_tie", "repeats_ties", "forgets_last_output"))


ROW = [7, 1, 7, 3, 7]


@pytest.mark.parametrize(
    ("op", "params", "values"),
    [
        ("max", {}, [7]),
        ("topk", {"k": 1, "largest": False}, [1]),
        ("min", {}, [1]),
        ("topk", {"k": 2}, [7, 7]),
    ],
)
def test_every_right_choice_among_ties_passes_and_no_other(daemon, op, params, values):
    spec = {"op": op, "params": params, "shape": [5], "inputs": [{"values": ROW}]}
    for indices in itertools.product(range(-1, 6), repeat=len(values)):
        held = [ROW[index] for index in set(indices) if 0 <= index < 5]
        right = len(held) == len(values) and [ROW[index] for index in indices] == values
        job = upload(daemon, lambda _, indices=indices: [values, indices], **spec)
        assert job["verdict"] == ("pass" if right else "fail"), indices


def test_ties_sort_in_any_order_unless_the_sort_is_stable(daemon):
    def verdict(indices, **params):
        spec = {"op": "sort", "params": params, "shape": [5], "inputs": [{"values": ROW}]}
        return upload(daemon, lambda _: [sorted(ROW), indices], **spec)["verdict"]

    for ties in itertools.permutations([0, 2, 4]):
        assert verdict([1, 3, *ties]) == "pass"
        assert verdict([1, 3, *ties], stable=True) == ("pass" if ties == (0, 2, 4) else "fail")
    assert verdict([1, 3, 0, 2, 2]) == verdict([3, 1, 0, 2, 4]) == "fail"


def test_an_unsorted_topk_takes_any_order_that_its_indices_share(daemon):
    def verdict(outputs, **params):
        spec = {"op": "topk", "shape": [4], "inputs": [{"values": [5, 1, 9, 3]}]}
        return upload(daemon, lambda _: outputs, **spec, params={"k": 2, **params})["verdict"]

    assert verdict([[5, 9], [0, 2]], sorted=False) == "pass"
    assert verdict([[5, 9], [0, 2]]) == "fail"
    assert verdict([[5, 9], [2, 0]], sorted=False) == "fail"
    assert verdict([[9, 3], [2, 3]], sorted=False) == "fail"


def layer_norm(x):
    mean, rstd = x.mean(-1), 1 / np.sqrt(x.var(-1) + 1e-5)
    return [(x - mean[:, None]) * rstd[:, None], mean, rstd]


@pytest.mark.parametrize(
    ("op", "names", "formula"),
    [
        ("layer_norm", ["y", "mean", "rstd"], layer_norm),
        ("var_mean", ["var", "mean"], lambda x: [x.var(-1, ddof=1), x.mean(-1)]),
        ("aminmax", ["min", "max"], lambda x: [x.min(-1), x.max(-1)]),
    ],
)
def test_each_output_is_judged_and_the_wrong_one_is_named(daemon, op, names, formula):
    spec = {"op": op, "shape": [4, 33], "inputs": [{"normal": [1, 2]}]}
    spec["outputs"] = [{}] * len(names)
    assert upload(daemon, formula, **spec)["verdict"] == "pass"
    for wrong, name in enumerate(names):

        def kernel(x, wrong=wrong):
            return [y * (1.001 if j == wrong else 1) for j, y in enumerate(formula(x))]

        job = upload(daemon, kernel, **spec)
        assert (job["verdict"], job["shown_output"]) == ("fail", wrong)
        assert [output["name"] for output in job["outputs"]] == names
        assert [output["name"] for output in job["outputs"] if output["mismatches"]] == [name]
        assert name in job["summary"].partition(": ")[2]


@pytest.mark.parametrize(
    "spec",
    [
        {"op": "layer_norm", "dtype": "bfloat16", "outputs": [{}, {}, {}], "params": {}},
        {"op": "rms_norm", "outputs": [{}, {}], "params": {}},
        {"op": "var_mean"},
        {"op": "max", "outputs": typed("float32", "int32")},
        {"op": "topk"},
        {"op": "sort", "dtype": "int8"},
    ],
    ids=lambda spec: spec["op"],
)
@pytest.mark.heavy
def test_a_plugin_writes_several_outputs(daemon, spec):
    spec = SHORT_ROWS | spec | {"seed": 1, "rank": [1, 2]}
    job = daemon.job(**spec, backend="sound")
    assert (job["verdict"], kinds(job)) == ("pass", []), job["summary"]
    job = daemon.job(**spec, backend="forgets_last_output")
    assert (job["verdict"], job["shown_output"]) == ("fail", len(job["outputs"]) - 1)


@pytest.mark.heavy
def test_a_plugin_may_break_ties_as_it_likes_but_not_repeat_one(daemon):
    def verdict(op, backend, **params):
        spec = SHORT_ROWS | {"params": {"axis": -1, **params}, "rank": 2}
        return daemon.job(op=op, backend=backend, seed=1, **spec)["verdict"]

    assert verdict("max", "last_tie") == verdict("topk", "last_tie") == "pass"
    assert verdict("sort", "last_tie", stable=False) == "pass"
    assert verdict("sort", "last_tie") == verdict("topk", "repeats_ties") == "fail"


def test_each_output_is_kept_and_the_first_has_two_names(daemon):
    spec = {"op": "topk", "params": {"k": 2}, "shape": [4], "inputs": [{"values": [5, 1, 9, 3]}]}
    job = daemon.job(**spec, keep=True)
    for name in ("output", "outputs/0", "expected", "expected/0"):
        assert list(daemon.tensor(job, name, "float32")) == [9, 5]
    for name in ("outputs/1", "expected/1"):
        assert list(daemon.tensor(job, name, "int64")) == [2, 0]
    status, problem = daemon.request("GET", f"/v1/jobs/{job['id']}/outputs/2")
    assert status == 404 and "2 outputs" in problem["detail"]
