"""A job's definition on each path through the daemon, and what is refused."""

import io
import json
import subprocess
from collections.abc import Callable
from typing import Any

import numpy as np
import primitive_table
import pytest
from harness import ROOT, Daemon, eventually
from test_schema import CheckedApi

Json = dict[str, Any]

ADD_NORM = {
    "inputs": [
        {"name": "x", "shape": "rows d"},
        {"name": "r", "shape": "rows d"},
        {"name": "w", "shape": "d"},
    ],
    "params": {"eps": 1e-5},
    "steps": ["total = x + r", "y = total * rsqrt(mean(total ** 2, -1, true) + eps) * w"],
    "outputs": [{"name": "y"}, {"name": "total", "shape": "rows d"}],
}
JOB = {"op": "custom:add_norm", "definition": ADD_NORM, "seed": 1}
CASE = JOB | {"shapes": [[5, 96], [5, 96], [96]], "inputs": "typical"}
PLAN = JOB | {"layouts": "contiguous", "bounds": {"rows": {"max": 2}, "d": {"max": 70}}}

# With an argument, it leaves the weight out from column 64 on.
PLUGIN = """
#include <keval/plugin.h>
#include <math.h>
#include <string.h>

int keval_run_v1(keval_call *call) {
    const DLTensor *in = call->inputs, *out = call->outputs;
    if (strcmp(call->op, "custom:add_norm") != 0 || out->dtype.bits != 32)
        return KEVAL_UNSUPPORTED;
    float *x = in[0].data, *r = in[1].data, *w = in[2].data, *y = out[0].data, *t = out[1].data;
    int64_t d = out->shape[1];
    for (int64_t row = 0; row < out->shape[0]; row++, x += d, r += d, y += d, t += d) {
        float squares = 0;
        for (int64_t i = 0; i < d; i++) {
            t[i] = x[i] + r[i];
            squares += t[i] * t[i];
        }
        float scale = 1 / sqrtf(squares / d + call->params[0].value);
        for (int64_t i = 0; i < d; i++)
            y[i] = t[i] * scale * (*call->argument && i >= 64 ? 1 : w[i]);
    }
    return KEVAL_OK;
}
"""


@pytest.fixture(scope="module")
def daemon(start_module_daemon: Any, tmp_path_factory: pytest.TempPathFactory) -> Daemon:
    plugin = tmp_path_factory.mktemp("plugin") / "add_norm.so"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/abi", "-xc", "-", "-o", plugin, "-lm"]
    subprocess.run(command, input=PLUGIN.encode(), check=True)
    return start_module_daemon(f"--plugin=sound={plugin}", f"--plugin=tiled={plugin},tiled")


def add_norm(x: np.ndarray, r: np.ndarray, w: np.ndarray, eps: float = 1e-5) -> list[np.ndarray]:
    total = x + r
    return [total / np.sqrt(np.mean(total * total, -1, keepdims=True) + np.float32(eps)) * w, total]


def load(daemon: Daemon, path: str) -> np.ndarray:
    return np.load(io.BytesIO(daemon.get(f"{path}.npy")))


def serve(daemon: Daemon, path: str, tensors: Json, kernel: Callable[..., Any]) -> Json:
    inputs = [load(daemon, f"{path}/inputs/{k}") for k in range(len(tensors["inputs"]))]
    for j, output in enumerate(kernel(*inputs)):
        job = daemon.ok("PUT", f"{path}/outputs/{j}", np.asarray(output))
    return job


def judge(daemon: Daemon, kernel: Callable[..., Any], spec: Json) -> Json:
    """An external kernel, on a single case or a plan of contiguous tensors."""
    job = daemon.post("jobs", spec)
    path = f"/v1/jobs/{job['id']}"
    if "shapes" in spec:
        return daemon.finish("jobs", serve(daemon, path, job["tensors"], kernel))
    for probe in daemon.get(f"{path}/probes")["items"]:
        job = serve(daemon, f"{path}/probes/{probe['probe']}", probe["tensors"], kernel)
    return daemon.finish("jobs", job)


def causes(job: Json) -> dict[str, str]:
    return {cause["kind"]: cause["detail"] for cause in job["diagnosis"]}


def defined(*steps: str, **shapes: Any) -> Json:
    """A job whose inputs have these shapes, or these fields, and whose output is y."""
    inputs = [
        {"name": name} | (fields if isinstance(fields, dict) else {"shape": fields})
        for name, fields in (shapes or {"x": "m n", "w": "n"}).items()
    ]
    definition = {"inputs": inputs, "steps": list(steps), "outputs": ["y"]}
    return {"op": "custom:mine", "definition": definition, "seed": 1}


def refusal(daemon: Daemon, spec: Json) -> Json:
    status, problem = daemon.request("POST", "/v1/jobs?wait=0", spec)
    assert status == 422, problem
    return problem


def test_curl_uploads_the_inputs_and_outputs(daemon: Daemon, tmp_path: Any) -> None:
    def curl(path: str, *options: Any) -> Json:
        command = ["curl", "-sS", "--fail-with-body", *options, daemon.url + path]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    random = np.random.default_rng(1)
    inputs = [random.standard_normal(shape, "float32") for shape in CASE["shapes"]]
    names = ["inputs/0", "inputs/1", "inputs/2", "outputs/0", "outputs/1"]
    path = (
        "/v1/jobs/"
        + curl("/v1/jobs", "-d", json.dumps(CASE | {"inputs": [{"upload": True}] * 3}))["id"]
    )
    for name, array in zip(names, inputs + add_norm(*inputs), strict=True):
        np.save(tmp_path / "tensor.npy", array)
        job = curl(f"{path}/{name}.npy", "-T", tmp_path / "tensor.npy")
    assert job["verdict"] == "pass"
    assert [output["name"] for output in job["outputs"]] == ["y", "total"]
    assert 0 < job["stats"]["pooled"]["rms"] < job["stats"]["pooled"]["rms_limit"]
    np.testing.assert_allclose(load(daemon, f"{path}/expected/0"), add_norm(*inputs)[0], 1e-5)


def test_a_job_sets_the_params(daemon: Daemon) -> None:
    spec = CASE | {"params": {"eps": 0.5}}
    assert judge(daemon, lambda *inputs: add_norm(*inputs, 0.5), spec)["verdict"] == "pass"
    assert daemon.job(**spec, backend="sound")["verdict"] == "pass"
    job = judge(daemon, add_norm, spec)
    assert job["verdict"] == "fail"
    assert "steps[1]" in causes(job)["single_change"] and "eps" in causes(job)["single_change"]
    assert "eps" in refusal(daemon, CASE | {"params": {"esp": 1}})["detail"]


def test_the_output_that_fails_is_shown(daemon: Daemon) -> None:
    job = judge(daemon, lambda x, r, w: [add_norm(x, r, w)[0], x - r], CASE)
    assert (job["shown_output"], job["outputs"][0]["mismatches"]) == (1, 0)
    assert "steps[0]" in causes(job)["single_change"]


def test_a_plugins_failure_is_placed_mapped_and_shrunk(daemon: Daemon) -> None:
    job = CheckedApi(daemon)("POST", "/v1/jobs", CASE | {"backend": "tiled"})
    assert causes(job)["wrong_region"] == "only d >= 64 is wrong"
    error_map = job["stats"]["error_map"]
    assert error_map["rows"] == {"axis": "rows", "step": 1}
    assert error_map["columns"] == {"axis": "d", "step": 6}
    assert [[cell > 4 for cell in row] for row in error_map["cells"]] == [[0] * 10 + [1] * 6] * 5
    assert job["smallest"]["spec"]["shapes"] == [[1, 65], [1, 65], [65]]
    assert daemon.job(**job["smallest"]["spec"])["verdict"] == "fail"


def test_a_suite_runs_plans_over_a_matrix_and_history_keeps_them(daemon: Daemon) -> None:
    entry = PLAN | {"dtype": ["float32", "float16"], "matrix": {"backend": ["sound", "tiled"]}}
    run = daemon.finish(
        "runs", CheckedApi(daemon)("POST", "/v1/runs?wait=0", {"jobs": [entry]}, 202)
    )
    listed = daemon.items(f"/v1/jobs?run={run['id']}")
    jobs = [daemon.get(f"/v1/jobs/{item['id']}") for item in listed]
    jobs = {(job["spec"]["backend"], job["spec"]["dtype"]): job for job in jobs}
    assert [jobs[key]["verdict"] for key in sorted(jobs)] == ["skip", "pass", "skip", "fail"]
    tiled = jobs["tiled", "float32"]
    assert causes(tiled)["only_extents"] == "it fails only where d >= 65"
    assert daemon.job(**tiled["failures"][0]["spec"])["verdict"] == "fail"
    history = daemon.items(f"/v1/jobs?case={tiled['case']}&op=custom:add_norm")
    assert {item["verdict"] for item in history} == {"pass", "fail"}


def test_a_job_joins_an_open_run(daemon: Daemon) -> None:
    run = daemon.post("runs", {"open": True, "backend": "sound", "jobs": []})
    assert daemon.job(**CASE, run=run["id"])["verdict"] == "pass"
    assert (
        refusal(daemon, defined("y = z") | {"run": run["id"]})["pointer"] == "/definition/steps/0"
    )


def test_a_client_runs_a_plan_and_shrinks_its_failure(daemon: Daemon) -> None:
    def first_eight(x: np.ndarray) -> list[np.ndarray]:
        return [x[:8].sum(dtype="float32")]

    spec = defined("y = sum(x)", x="n") | {"layouts": "contiguous", "bounds": {"n": {"max": 12}}}
    assert judge(daemon, lambda x: [x.sum()], spec)["verdict"] == "pass"
    spec |= {"shapes": [[12]], "inputs": "typical"}
    path, answers = f"/v1/jobs/{judge(daemon, first_eight, spec)['id']}/shrink", ""
    while (step := daemon.get(f"{path}?failed={answers}"))["next"]:
        failed = judge(daemon, first_eight, step["next"])["verdict"] == "fail"
        spec = step["next"] if failed else spec
        answers += "01"[failed]
    assert spec["shapes"] == [[9]]


def test_a_restart_an_export_and_a_replay_keep_the_definition(start_daemon: Any) -> None:
    first, second = start_daemon(), start_daemon()
    waiting = first.post("jobs", CASE)
    path = f"/v1/jobs/{waiting['id']}"
    outputs = add_norm(*(load(first, f"{path}/inputs/{k}") for k in range(3)))
    first.ok("PUT", f"{path}/outputs/1", outputs[1])
    first.restart()
    job = first.finish("jobs", first.ok("PUT", f"{path}/outputs/0", outputs[0]))
    assert (job["verdict"], job["spec"]["definition"]) == ("pass", ADD_NORM)
    second.ok("POST", "/v1/import", first.get("/v1/export"))
    assert second.get(path) == job
    assert second.get(f"{path}/expected/0") == first.get(f"{path}/expected/0")
    again = judge(second, add_norm, job["spec"])
    assert (again["case"], again["stats"]) == (job["case"], job["stats"])


def test_a_restart_with_less_memory_ends_a_job_that_no_longer_fits(start_daemon: Any) -> None:
    daemon = start_daemon()
    job = daemon.post("jobs", defined("y = sum(exp(x[:, None] * x))", x="n") | {"shape": [4096]})
    daemon.flags += ["--memory-limit", str(64 << 20)]
    daemon.restart()
    job = daemon.finish("jobs", daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", bytes(4)))
    assert job["verdict"] == "error" and "--memory-limit" in job["summary"]


def test_spacing_and_comments_are_no_part_of_the_case(daemon: Daemon) -> None:
    def case(step: str) -> str:
        return daemon.post("jobs", defined(step))["case"]

    assert case("y = x * w") == case("y=x*w\t# scaled\r\n") == case(" y = x # first\n * w")
    assert case("y = x # first\n * w") != case("y = x # first\n + w")


def test_indices_masks_and_ranges_are_drawn_as_declared(daemon: Daemon) -> None:
    spec = defined(
        "y = where(keep[:, None], table[at], 0) * share / scale",
        table="vocab d",
        at={"shape": "t", "range": [1, "vocab - 1"], "dtype": "int32"},
        keep={"shape": "t", "domain": "mask"},
        share={"shape": "d", "range": [0.25, 0.5]},
        scale={"shape": "d", "domain": "positive"},
    )
    spec["shapes"] = [[9, 40], [300], [300], [40], [40]]

    def kernel(*inputs: np.ndarray) -> list[np.ndarray]:
        table, at, keep, share, scale = inputs
        assert (at.dtype, set(at), set(keep)) == ("int32", set(range(1, 8)), {False, True})
        assert 0.25 <= share.min() < share.max() <= 0.5 and scale.min() > 0
        return [np.where(keep[:, None], table[at], 0) * share / scale]

    assert judge(daemon, kernel, spec | {"inputs": "typical"})["verdict"] == "pass"
    del spec["shapes"]
    probes = daemon.get(f"/v1/jobs/{daemon.post('jobs', spec)['id']}/probes")["items"]
    assert min(probe["spec"]["shapes"][0][0] for probe in probes) == 3


def test_a_plan_keeps_to_scaled_axes_and_varies_a_batch(daemon: Daemon) -> None:
    steps = ["a, b = split(x, 2, -1)", "y = a * b * repeat(s, 32, 0)"]
    job = daemon.post("jobs", defined(*steps, x="batch... d*2", s="d/32"))
    shapes = [
        probe["spec"]["shapes"] for probe in daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]
    ]
    assert all(x[-1] == 64 * s[0] for x, s in shapes)
    assert {len(x) for x, _ in shapes} >= {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("step", "culprit", "words"),
    [
        ("y = rsqtr(x)", "rsqtr", 'did you mean "rsqrt"?'),
        ("y = x * W", "W", 'did you mean "w"?'),
        ("y = y + x", "y + x", 'earlier step named "y"'),
        ("y = (x * w", "", 'expected ")", but the step ends'),
        ("y = x * w)", ")", "expected an operator"),
        ("y = 2x", "x", "expected an operator"),
        ("y = x * 0.5f", "f", "expected an operator"),
        ("y = x \N{MINUS SIGN} w", "\N{MINUS SIGN}", "beyond ASCII"),
        ("x * w", "*", "as in y = x * 2"),
        ("y += x", "+", "as in y = x * 2"),
        ("x[0] = 1", "[", "can't change part of a tensor"),
        ("return x", "return", "list that name in outputs"),
        ("t = x; y = t", ";", "a text of its own"),
        ("y = x if w else 0", "if", "write where(condition, a, b)"),
        ("y = x > 0 and x < 1", "and", "write (a) & (b)"),
        ("y = (x > 0) || (x < 1)", "||", "write (a) | (b)"),
        ("y = not x", "not", "write ~(a)"),
        ("y = 0 < x < 1", "< 1", "comparisons don't chain"),
        ("y = x ^ 2", "^", "a power is written **"),
        ("y = gelu(x, 'tanh)", "'", "never closed"),
        ("y = np.var(x)", "np", "correction=0"),
        ("y = F.pad(x, (1, 0))", "F", "[[before, after], ...]"),
        ("y = sum(x, axis=2)", "sum", "axis 2 is out of range for a tensor of rank 2"),
        ("y = sum(x, axes=1)", "sum", "sum(x, axis=None, keepdims=false) doesn't take axes"),
        ("y = x + exp()", "exp", "exp takes 1 operand, not 0"),
        ("y = take(x)", "take", "needs its indices"),
        ("y = x[w]", "[", "indices must be integers, not float32"),
        ("y = x[x > 0]", "[", "choose by a mask with where"),
        ("y = x[0, 0, 0]", "[", "too many subscripts"),
        ("y = concat(x, w)", "concat", "concat([a, b], axis=-1)"),
        ("y = einsum('ij,j', x)", "einsum", "doesn't have 1 operands"),
        ("y, z = exp(x)", "exp", "gives 1 value, for 2 names"),
        ("y = x - mean(x, -1)", "- mean", "the shapes [3,4] and [3] don't broadcast together"),
        ("y = x @ x", "@", "can't multiply [3,4] by [3,4]"),
        ("y = x.reshape(5, -1)", "reshape", "the shape [3,4] can't be reshaped"),
    ],
)
def test_a_mistake_in_a_step_is_pointed_at(
    daemon: Daemon, step: str, culprit: str, words: str
) -> None:
    problem = refusal(daemon, defined("u = x", step) | {"shapes": [[3, 4], [4]]})
    column = step.index(culprit) + 1 if culprit else len(step) + 1
    assert problem["pointer"] == "/definition/steps/1"
    assert problem["detail"].startswith(f"steps[1], column {column}: ")
    assert words in problem["detail"]


def changed(**parts: Any) -> Json:
    return JOB | {"definition": ADD_NORM | parts}


@pytest.mark.parametrize(
    ("spec", "pointer", "words"),
    [
        (JOB | {"op": "add"}, "/definition", "custom:my_add"),
        (JOB | {"definition": "add_norm.json"}, "/definition", "object"),
        (changed(step=[]), "/definition/step", '"steps"'),
        (changed(steps="y = x"), "/definition/steps", "must be a list"),
        (changed(outputs=["z"]), "/definition", 'no step gives a tensor named "z"'),
        (changed(outputs=["y", "y"]), "/definition/outputs/1/name", "twice"),
        (changed(outputs=[{"name": "y", "shape": "d"}]), "/definition/outputs/0/shape", "[d] is"),
        (changed(outputs=[{"name": "y", "shape": "k"}]), "/definition/outputs", "no input's shape"),
        (changed(params={"eps": "small"}), "/definition/params/eps", "number"),
        (changed(params={"w": 1}), "/definition/inputs/2/name", "a param's name"),
        (defined("y = x", x={}), "/definition/inputs/0/shape", "is missing"),
        (defined("y = x", x="n+1"), "/definition/inputs/0/shape", "rows d*2 64"),
        (defined("y = x", **{"x.a": "n"}), "/definition/inputs/0/name", "letters"),
        (
            defined("y = x", x={"shape": "n", "domain": "index"}),
            "/definition/inputs/0/range",
            "needed",
        ),
        (
            defined("y = x", x={"shape": "n", "range": [0, "v"]}),
            "/definition/inputs/0/range",
            '"v"',
        ),
        (
            defined("y = x", x={"shape": "n", "range": [2, 1]}),
            "/definition/inputs/0/range",
            "empty",
        ),
        (JOB | {"shapes": [[5, 8], [5, 8], [9]]}, "/shapes/2", "d must be 8, not 9"),
        (JOB | {"bounds": {"row": 4}}, "/bounds/row", "rows"),
    ],
)
def test_a_mistake_outside_the_steps_is_named(
    daemon: Daemon, spec: Json, pointer: str, words: str
) -> None:
    problem = refusal(daemon, spec)
    assert (problem["pointer"], words in problem["detail"]) == (pointer, True), problem


def many_axes(count: int) -> dict[str, str]:
    return {f"x{k}": f"a{k}" for k in range(count)}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (defined(*["y = x"] * 1001), "1000 steps"),
        (defined("y = x" + " " * 4096), "4095"),
        (defined(*["y = x" + " " * 4000] * 33), "131072 bytes"),
        (defined("y = " + "(" * 2000 + "x" + ")" * 2000), "100 deep"),
        (defined("y = " + "-" * 2000 + "x"), "100 deep"),
        (defined("y = x" + " + x" * 1000), "100 deep"),
        (defined("y = x" + ".T" * 1000), "100 deep"),
        (defined(f"y = stack([{'x, ' * 65}])"), "64 items"),
        (
            defined("y = x", *["y = gelu(gelu(gelu(gelu(y))))"] * 999) | {"shapes": [[1, 1], [1]]},
            "20000 operations",
        ),
        (defined("y = x" + "[None]" * 11), "12 axes"),
        (defined("y = x" + "[None]" * 7), "8 axes"),
        (defined("y = x0", **many_axes(23)), "22 axes"),
        (defined("y = x0", **dict.fromkeys(many_axes(33), "n")), "32 tensors"),
        (defined("y = sum(x.expand(2 ** 45, m, n))"), "2^44 elements"),
        (defined("y = x @ x", x="n n") | {"shape": [1 << 17] * 2}, "2^42"),
        (defined("y = sum(exp(x[:, None] * x))", x="n") | {"shape": [1 << 19]}, "--memory-limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_past_a_limit_it_is_refused(daemon: Daemon, spec: Json, words: str) -> None:
    assert words in refusal(daemon, spec)["detail"]


@pytest.mark.heavy
@pytest.mark.numerics
def test_the_largest_definition_gets_a_plan(daemon: Daemon) -> None:
    inputs = {f"x{k}": f"a{k % 20} a{(k + 1) % 20}" for k in range(32)}
    steps = ["y = x0", *(f"y = y + sum(x{i % 32})" for i in range(1, 1000))]
    job = daemon.post("jobs", defined(*steps, **inputs))
    probes = daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]
    assert len({str(probe["spec"]["shapes"]) for probe in probes}) >= 8


def test_cancelling_stops_a_case_that_would_take_hours(daemon: Daemon) -> None:
    spec = defined("t = x.expand(1 << 34, 64)", "y = t.T @ t", x="64")
    job = daemon.post("jobs", spec | {"shape": [64]})
    path = f"/v1/jobs/{job['id']}"
    daemon.ok("PUT", f"{path}/output?wait=0", np.zeros((64, 64), "float32"))
    eventually(lambda: daemon.get(path)["state"] == "running")
    assert daemon.ok("POST", f"{path}/cancel")["state"] == "cancelled"


def test_the_manual_lists_the_primitives() -> None:
    """Refresh it with: python3 tests/api/primitive_table.py"""
    page = primitive_table.PAGE.read_text()
    assert page == primitive_table.render(page)


def test_the_manuals_example_is_a_definition(daemon: Daemon) -> None:
    example = json.loads(primitive_table.PAGE.read_text().split("```json")[1].split("```")[0])
    spec = {"op": "custom:norm_gate", "definition": example}
    assert CheckedApi(daemon)("POST", "/v1/jobs", spec, 202)["state"] == "awaiting_upload"
