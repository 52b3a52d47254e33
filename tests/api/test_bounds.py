"""What a job says that its kernel takes: bounds, ranks and layouts."""

import random

import numpy as np
import pytest
from quirks import kinds, plugins, probes_of, typed


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    return start_module_daemon(*plugins("whole_tiles"))


def first_inputs(daemon, **spec):
    return [probe["tensors"]["inputs"][0] for probe in probes_of(daemon, **spec)]


@pytest.mark.parametrize(
    ("bound", "allowed"),
    [
        (768, [768]),
        ([64, 5], [5, 64]),
        ({"max": 4096}, range(1, 4097)),
        ({"min": 20, "max": 400, "multiple_of": 16}, range(32, 401, 16)),
        ({"power_of_two": True, "min": 3, "max": 100}, [4, 8, 16, 32, 64]),
        ({"one_of": [3, 6, 12], "multiple_of": 2}, [6, 12]),
    ],
)
def test_a_plan_keeps_within_a_bound_and_reaches_its_ends(daemon, bound, allowed):
    inputs = first_inputs(daemon, op="layer_norm", bounds={"n": bound})
    lengths = {tensor["shape"][-1] for tensor in inputs}
    assert {min(allowed), max(allowed)} <= lengths <= set(allowed)


def test_a_plan_keeps_to_its_ranks_and_layouts(daemon):
    def is_packed(tensor):
        strides = np.empty([max(extent, 1) for extent in tensor["shape"]], "i1").strides
        return 0 in tensor["shape"] or (tensor["offset"], *tensor["strides"]) == (0, *strides)

    packed = first_inputs(daemon, op="softmax", rank=[2, 4], layouts="contiguous")
    assert {len(tensor["shape"]) for tensor in packed} == {2, 4}
    assert all(map(is_packed, packed))
    rows = first_inputs(daemon, op="softmax", rank=2, layouts="rows")
    assert {tensor["strides"][-1] for tensor in rows} == {1}
    assert not all(map(is_packed, rows))


def test_a_result_says_what_was_untried_and_replays(daemon):
    offer = {"bounds": {"n": {"max": 64}, "batch": 2}, "rank": 2, "layouts": "contiguous"}
    job = daemon.job(op="softmax", seed=1, **offer)
    assert job["verdict"] == "pass"
    for text, word in zip(job["untried"], ("batch", "64", "rank 2", "contiguous"), strict=True):
        assert word in text and word in job["summary"]
    assert job["untried"][1] == "anything but n from 1 to 64"
    assert "tried only with batch equal to 2, n from 1 to 64, rank 2" in job["summary"]
    again = daemon.job(**job["spec"])
    assert (again["case"], again["stats"]) == (job["case"], job["stats"])


@pytest.mark.parametrize(
    ("bound", "words"),
    [
        ([4, 8], "n equal to 4 or 8"),
        ({"max": 8}, "n from 1 to 8"),
        ({"min": 4}, "n from 4 up"),
        ({"multiple_of": 4}, "n in multiples of 4"),
        ({"power_of_two": True, "min": 4, "max": 8}, "n in powers of two from 4 to 8"),
        ({"power_of_two": True, "multiple_of": 4}, "n in powers of two that are multiples of 4"),
    ],
)
def test_a_bound_is_put_in_plain_words(daemon, bound, words):
    spec = {"op": "neg", "bounds": {"n": bound}, "shape": [9 if "max" in bound else 3]}
    _, problem = daemon.request("POST", "/v1/jobs", spec)
    assert problem["detail"].endswith(f"but the bounds allow only {words}")


def test_each_limit_makes_another_case_however_it_is_spelt(daemon):
    def case(**offer):
        return daemon.post("jobs", {"op": "exp", "backend": "external", **offer})["case"]

    offers = [{}, {"bounds": {"n": 8}}, {"bounds": {"batch": 8}}, {"rank": 1}, {"in_place": True}]
    offers += [{"layouts": "rows"}, {"layouts": "contiguous"}]
    assert len({case(**offer) for offer in offers}) == len(offers)
    assert case(bounds={}, layouts="any", in_place=False, min_coverage=0.5) == case()
    assert case(bounds={"n": [8, 4], "batch": 2}) == case(
        bounds={"batch": [2], "n": {"one_of": [4, 8]}}
    )


def test_a_suite_gives_bounds_as_a_default_in_an_entry_and_in_a_matrix(daemon):
    plan = {"op": "neg", "dtype": "int8"}
    entries = [plan, plan | {"bounds": {"n": 3}}, plan | {"matrix": {"bounds": [{"n": 4}]}}]
    run = daemon.run(bounds={"n": 2}, rank=1, layouts="rows", min_coverage=1, jobs=entries)
    assert run["counts"]["pass"] == 3
    specs = [job["spec"] for job in daemon.items(f"/v1/jobs?run={run['id']}")]
    assert sorted(spec["bounds"]["n"]["one_of"] for spec in specs) == [[2], [3], [4]]
    assert all((s["rank"], s["layouts"], s["min_coverage"]) == ([1], "rows", 1) for s in specs)
    status, problem = daemon.request("POST", "/v1/runs", {"bounds": {"k": 2}, "jobs": [plan]})
    assert (status, problem["pointer"]) == (422, "/jobs/0/bounds/k")


@pytest.mark.parametrize(
    ("spec", "pointer", "words"),
    [
        ({"op": "matmul", "bounds": {"depth": 16}}, "/bounds/depth", "batch, m, k, n"),
        ({"op": "sum", "bounds": {"n": {"min": 9, "max": 4}}}, "/bounds/n", "leave n no extent"),
        ({"op": "sum", "bounds": {"n": {"max": 7, "multiple_of": 8}}}, "/bounds/n", "no extent"),
        ({"op": "sum", "bounds": {"n": {"most": 7}}}, "/bounds/n/most", "multiple_of"),
        ({"op": "sum", "bounds": {"n": -1}}, "/bounds/n", "whole number"),
        ({"op": "exp", "bounds": {"n": 0}}, "/bounds", "no shape"),
        ({"op": "sum", "bounds": {"n": 4}, "shape": [5]}, "/shapes", "n is 5"),
        ({"op": "matmul", "rank": 0}, "/rank", "matmul's a has the shape"),
        ({"op": "sum", "rank": 9}, "/rank", "0 to 8"),
        ({"op": "sum", "rank": 2, "params": {"axis": 2}}, "/rank", "axis 2"),
        ({"op": "sum", "layouts": "dense"}, "/layouts", "any, rows, contiguous"),
        ({"op": "sum", "in_place": True}, "/in_place", "can't work in place"),
        ({"op": "add", "in_place": True, "shapes": [[2, 1], [3]]}, "/in_place", "[2,3]"),
        ({"op": "topk", "params": {"k": 9}, "bounds": {"n": 4}}, "/bounds", "no shape"),
        ({"op": "sum", "min_coverage": 50}, "/min_coverage", "0 to 1"),
        (
            {"op": "matmul", "dtype": "float16", "output": {"dtype": "int32"}},
            "/output/dtype",
            "float32 or float16",
        ),
        ({"op": "matmul", "inputs": typed("int8", "float16")}, "/inputs/1/dtype", "int8 or uint8"),
        ({"op": "add", "inputs": typed("uint32", "int8")}, "/inputs", "no common dtype"),
        ({"op": "max", "outputs": typed("float32", "int8")}, "/outputs/1/dtype", "int64 or int32"),
        ({"op": "exp", "outputs": [{}, {}]}, "/outputs", "gives 1 output"),
        ({"op": "max", "output": {}, "outputs": [{}]}, "/output", "one of them"),
        ({"op": "exp", "dtype": "half", "inputs": [{"bits": [65536]}]}, "/inputs/0/bits/0", "bit"),
    ],
)
def test_a_wrong_job_is_refused_with_what_is_on_offer(daemon, spec, pointer, words):
    status, problem = daemon.request("POST", "/v1/jobs", spec)
    assert (status, problem["pointer"]) == (422, pointer)
    assert words in problem["detail"]


def test_bounds_too_large_for_the_memory_are_an_error(daemon):
    assert daemon.job(op="exp", bounds={"n": {"min": 10**12}})["verdict"] == "error"


@pytest.mark.parametrize("op", ["add", "normal", "softmax", "layer_norm", "matmul", "topk"])
def test_extreme_bounds_give_a_plan_or_name_the_fault(daemon, op):
    rng, entry = random.Random(1), daemon.get(f"/v1/ops/{op}")
    sizes = [0, 1, 2, 3, 16, 100, 4096, 10**5, 2**31, 2**48]
    statuses = set()
    for _ in range(20):
        bounds = {
            axis: {rng.choice(["min", "max", "multiple_of", "one_of"]): rng.choice(sizes)}
            for axis in entry["signature"]["axes"]
            if rng.random() < 0.6
        }
        params = {"k": rng.choice(sizes[1:8])} if "k" in entry["params"] else {}
        spec = {"op": op, "bounds": bounds, "params": params, "rank": rng.randint(1, 4)}
        status, reply = daemon.request("POST", "/v1/jobs", spec | {"backend": "external"})
        assert status == 202 or reply["pointer"].startswith(("/bounds", "/rank")), spec
        statuses.add(status)
    assert statuses == {202, 422}


def test_few_probes_warn_and_suggest_bounds_that_give_a_full_plan(daemon):
    spec = {"op": "sum", "backend": "whole_tiles", "params": {"axis": -1}, "seed": 1}
    job = daemon.job(**spec)
    assert (job["verdict"], kinds(job)) == ("pass", ["low_coverage"])
    assert "WARNING" in job["summary"]
    assert job["suggested"]["bounds"]["n"]["multiple_of"] == 128
    assert daemon.job(**spec, min_coverage=0.5)["verdict"] == "error"
    full = daemon.job(**spec, **job["suggested"], min_coverage=0.9)
    assert (full["verdict"], kinds(full)) == ("pass", [])
    assert full["probes"]["pass"] > 2 * job["probes"]["pass"]
