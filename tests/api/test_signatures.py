"""Bounds, mixed dtypes, several outputs, in place and shrinking, by uploads and plugins."""

import itertools
import random
import subprocess

import ml_dtypes
import numpy as np
import pytest
from harness import BUILD, ROOT

QUIRKS = "sound last_tie repeats_ties forgets_last_output rounds_to_input clears_output"
QUIRKS += " whole_tiles keeps_first_length"
SHORT_ROWS = {"bounds": {"batch": {"max": 3}, "n": {"max": 40}}, "params": {"axis": -1}}


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    plugins = (f"--plugin={quirk}={BUILD}/signatures.so,{quirk}" for quirk in QUIRKS.split())
    return start_module_daemon(*plugins)


def numpy_type(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def typed(*dtypes):
    return [{"dtype": dtype} for dtype in dtypes]


def kinds(job):
    return [cause["kind"] for cause in job["diagnosis"]]


def upload(daemon, kernel, **spec):
    """Judges one contiguous case. The kernel takes float64 arrays, and gives a list of outputs."""
    job = daemon.post("jobs", {"seed": 1, **spec, "backend": "external"})
    path, tensors = f"/v1/jobs/{job['id']}", job["tensors"]
    inputs = [
        np.frombuffer(daemon.get(f"{path}/inputs/{k}"), numpy_type(tensor["dtype"]))
        .reshape(tensor["shape"])
        .astype(np.float64)
        for k, tensor in enumerate(tensors["inputs"])
    ]
    for j, (tensor, values) in enumerate(zip(tensors["outputs"], kernel(*inputs), strict=True)):
        assert job["state"] == "awaiting_upload"
        output = np.asarray(values).astype(numpy_type(tensor["dtype"]))
        job = daemon.ok("PUT", f"{path}/outputs/{j}", output)
    return daemon.finish("jobs", job)


def probes_of(daemon, **spec):
    job = daemon.post("jobs", {"seed": 1, **spec, "backend": "external"})
    return daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]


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
    again = daemon.job(**job["spec"])
    assert (again["case"], again["stats"]) == (job["case"], job["stats"])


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


def rms_norm(x, weight):
    return [x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6) * weight]


FORMULAS = {
    "matmul": ([[5, 33], [33, 7]], lambda a, b: [a @ b]),
    "sum": ([[5, 33]], lambda x: [x.sum(-1)]),
    "rms_norm": ([[5, 33], [33]], rms_norm),
    "add": ([[5, 33], [33]], lambda a, b: [a + b]),
}
MIXED = [
    ("matmul", "float16 float16", "float32"),
    ("matmul", "bfloat16 bfloat16", "float32"),
    ("matmul", "int8 int8", "int32"),
    ("matmul", "uint8 int8", "int32"),
    ("matmul", "float8_e4m3fn float8_e4m3fn", "bfloat16"),
    ("matmul", "float8_e5m2 float8_e4m3fn", "float16"),
    ("matmul", "float8_e4m3fn float8_e5m2", "float32"),
    ("sum", "int32", "int32"),
    ("sum", "bfloat16", "float32"),
    ("rms_norm", "bfloat16 float32", "bfloat16"),
    ("rms_norm", "float16 float32", "float32"),
    ("add", "float16 bfloat16", "float32"),
    ("add", "int8 uint8", "int16"),
    ("add", "int64 float16", "float16"),
    ("add", "float32 float64", "float64"),
    ("add", "uint16 uint16", "uint16"),
    ("add", "uint32 uint32", "uint32"),
    ("add", "uint64 uint64", "uint64"),
]


@pytest.mark.parametrize(("op", "inputs", "output"), MIXED)
def test_mixed_dtypes_pass_when_right_and_fail_when_not(daemon, op, inputs, output):
    shapes, formula = FORMULAS[op]
    tensors = [
        {"dtype": dtype} | ({"normal": [0, 2]} if "float" in dtype else {"integers": [0, 100]})
        for dtype in inputs.split()
    ]
    spec = {"op": op, "shapes": shapes, "inputs": tensors, "output": {"dtype": output}, "seed": 1}
    right = upload(daemon, formula, **spec)
    assert right["verdict"] == "pass", right["summary"]
    assert upload(daemon, lambda *x: [formula(*x)[0] + 1], **spec)["verdict"] == "fail"
    for backend in ("sound", "builtin"):
        job = daemon.job(**right["spec"] | {"backend": backend})
        assert (job["verdict"], job["case"]) == ("pass", right["case"]), job["summary"]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.heavy
def test_a_plan_holds_a_float32_output_to_float32(daemon, dtype):
    spec = {"op": "matmul", "dtype": dtype, "output": {"dtype": "float32"}, "rank": 2, "seed": 1}
    spec["bounds"] = {axis: {"max": 20} for axis in "mkn"}
    assert daemon.job(**spec, backend="sound")["verdict"] == "pass"
    assert daemon.job(**spec, backend="rounds_to_input")["verdict"] == "fail"


@pytest.mark.parametrize(("op", "inputs", "output"), [*MIXED, ("add", "float32 int8", "float32")])
def test_every_probe_has_the_dtypes_that_the_job_gave(daemon, op, inputs, output):
    probes = probes_of(daemon, op=op, inputs=typed(*inputs.split()), output={"dtype": output})
    assert probes
    for tensors in (probe["tensors"] for probe in probes):
        given = [tensor["dtype"] for tensor in tensors["inputs"]]
        assert (given, tensors["output"]["dtype"]) == (inputs.split()[: len(given)], output)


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


def test_bits_give_an_input_its_very_bytes(daemon):
    job = daemon.job(op="neg", dtype="half", shape=[3], inputs=[{"bits": ["0x7c01", 1]}])
    assert list(daemon.tensor(job, "inputs/0", "uint16")) == [0x7C01, 1, 0x7C01]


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


def test_a_plugin_of_the_first_revision_gets_only_the_calls_that_it_knew(start_daemon, tmp_path):
    (tmp_path / "old.c").write_text("int keval_run_v1(void *call) { return 2; }\n")
    for name, source in (("old", "old.c"), ("new", ROOT / "kernels/plugins/example.c")):
        command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/abi", source, "-o", f"{name}.so"]
        subprocess.run([*command, "-lm"], cwd=tmp_path, check=True)
    daemon = start_daemon("--plugin-dir", tmp_path)
    for spec in (
        {"op": "add", "inputs": typed("float32", "int8")},
        {"op": "add", "dtype": "uint32"},
        {"op": "add", "in_place": True},
        {"op": "sum", "dtype": "int32", "output": {"dtype": "int32"}},
        {"op": "matmul", "dtype": "int8"},
        {"op": "layer_norm", "outputs": [{}, {}]},
    ):
        old, new = (daemon.job(**spec, shape=[2, 2], backend=name) for name in ("old", "new"))
        assert old["verdict"] == new["verdict"] == "skip"
        assert "rebuild" in old["summary"] and "rebuild" not in new["summary"]
    for spec in (
        {"op": "cast", "output": {"dtype": "int8"}},
        {"op": "sum", "dtype": "uint8"},
        {"op": "true_divide", "dtype": "int32"},
        *({"op": op} for op in ("where", "argmax", "matmul", "layer_norm", "normal")),
    ):
        assert daemon.job(**spec, shape=[2, 2], backend="old")["verdict"] == "fail"
