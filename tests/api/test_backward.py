"""The backward passes of the catalogue's ops that have no steps, and backward kernels in C and on a
board. test_primitives.py and test_models.py hold the other derivatives to PyTorch's."""

import random
import subprocess
from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from command_line import Keval
from harness import ROOT, Daemon
from torch_models import backward_of, read_case

pytestmark = pytest.mark.numerics

Json = dict[str, Any]

# Any other op has PyTorch's name and arguments.
PYTORCH: dict[str, Callable[..., Any]] = {
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "hardsigmoid": lambda x: F.relu6(x + 3) / 6,  # PyTorch's own has float32's 1/6 for a slope
    "heaviside": lambda a, b, propagate_nan: torch.where(a == 0, b, a.sign().relu()),
    "floor_divide": lambda a, b: (a / b).floor(),
    "pow_scalar": torch.pow,
    "var": lambda x, axis, correction: x.var(axis, correction=correction),
    "var_mean": lambda x, axis, correction: torch.var_mean(x, axis, correction=correction),
    "aminmax": lambda x, axis: (x.amin(axis), x.amax(axis)),
    "topk": lambda x, axis, k, largest: x.topk(k, axis, largest),
    "sort": lambda x, axis, descending: x.sort(axis, descending),
    "softmax": lambda x, axis: x.softmax(axis),
    "log_softmax": lambda x, axis: x.log_softmax(axis),
    "layer_norm": lambda x, *more, eps: F.layer_norm(x, x.shape[-1:], *more, eps=eps),
    "rms_norm": lambda x, *more, eps: F.rms_norm(x, x.shape[-1:], *more, eps=eps),
}
SHAPES = {"pow_scalar": [[4, 7], []], "matmul": [[2, 4, 7], [7, 3]]}
SETTINGS = {
    "axis": 0,
    "correction": 0,
    "k": 3,
    "largest": False,
    "descending": True,
    "eps": 0.25,
    "negative_slope": 0.3,
    "alpha": 2,
    "beta": 3,
    "threshold": 2,
    "min": -0.5,
    "max": 1,
}


def backward_shapes(daemon: Daemon, op: Json, params: Json) -> list[list[int]]:
    """Each input but the first is broadcast, and the gradients come before the optional ones."""
    shapes = SHAPES.get(op["name"], [[4, 7]] + [[7]] * (len(op["signature"]["inputs"]) - 1))
    job = daemon.post(
        "jobs", {"op": op["name"], "backend": "external", "shapes": shapes, "params": params}
    )
    outputs = job["tensors"].get("outputs") or [job["tensors"]["output"]]
    gradients = [each["shape"] for each in outputs if each["dtype"] == "float32"]
    return shapes[: op["inputs"]] + gradients + shapes[op["inputs"] :]


def test_every_float_ops_gradients_are_autograds(shared_daemon: Daemon) -> None:
    ops = [
        op for op in shared_daemon.get("/v1/ops")["items"] if op["kind"] in ("elementwise", "rows")
    ]
    lacking = [op["name"] for op in ops if "backward" not in op and "float32" in op["dtypes"]]
    assert lacking == ["eq", "ne", "lt", "le", "gt", "ge", "cast", "argmax"]
    for op in (op for op in ops if "backward" in op):
        name = op["name"]
        forward = PYTORCH.get(name) or getattr(F, name, None) or getattr(torch, name)
        backward = backward_of(forward, shared_daemon.get(f"/v1/ops/{op['backward']}"))
        setting = {key: value for key, value in SETTINGS.items() if key in op["params"]}
        for params in [setting, {}] if setting and name != "clamp" else [setting]:
            shapes = backward_shapes(shared_daemon, op, params)
            case = {"op": op["backward"], "shapes": shapes, "params": params}
            params, inputs, expected = read_case(shared_daemon, **case)
            found = backward(*inputs, **params)
            found = [found] if torch.is_tensor(found) else list(found)
            torch.testing.assert_close(
                expected, found, rtol=1e-11, atol=1e-13, equal_nan=True, msg=f"{name}: {{}}".format
            )


@pytest.mark.parametrize("op", ["mul", "atan2", "where", "matmul"])
def test_a_backward_pass_takes_the_shapes_that_its_op_takes(shared_daemon: Daemon, op: str) -> None:
    item = shared_daemon.get(f"/v1/ops/{op}_backward")
    backward, draw = backward_of(getattr(torch, op), item), random.Random(op)
    count, outcomes = len(item["signature"]["inputs"]) - 1, set()
    for _ in range(40):
        shapes = [draw.choices([0, 1, 3], [1, 4, 6], k=draw.randint(0, 3)) for _ in range(count)]
        case = {"op": op, "shapes": shapes, "backend": "external"}
        status = shared_daemon.request("POST", "/v1/jobs", case)[0]
        outcomes.add(status)
        case["op"] += "_backward"
        assert shared_daemon.request("POST", "/v1/jobs", case)[0] == status, shapes
        if status == 202:
            _, inputs, expected = read_case(shared_daemon, **case)
            torch.testing.assert_close(
                expected, list(backward(*inputs)), msg=f"{shapes}: {{}}".format
            )
    assert outcomes == {202, 422}


@pytest.mark.parametrize("op", ["mul", "where", "matmul"])
def test_a_backward_plan_broadcasts_each_operand(shared_daemon: Daemon, op: str) -> None:
    job = shared_daemon.post("jobs", {"op": op, "backward": True, "backend": "external", "seed": 1})
    summed = set()
    for probe in shared_daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]:
        *_, a, b, g = (each["shape"] for each in probe["tensors"]["inputs"])
        axis = -3 if op == "matmul" else -1
        for name, shape in {"a": a, "b": b}.items():
            if len(g) >= len(shape) >= -axis and shape[axis] == 1 < g[axis]:
                summed.add(name)
    assert summed == {"a", "b"}


# With an argument, it stores where it should add.
PLUGIN = """
#include <keval/plugin.h>
#include <string.h>

int keval_run_v1(keval_call *call) {
    const DLTensor *in = call->inputs, *out = call->outputs;
    if (!strstr(call->op, "embedding_backward") || out->dtype.bits != 32)
        return KEVAL_UNSUPPORTED;
    int64_t *indices = in[0].data, d = out->shape[1];
    float *grad_y = in[2].data, *grad_weight = out->data;
    memset(grad_weight, 0, out->shape[0] * d * sizeof(float));
    for (int64_t i = 0; i < in[0].shape[0] * d; i++) {
        float *sum = &grad_weight[indices[i / d] * d + i % d];
        *sum = grad_y[i] + (*call->argument ? 0 : *sum);
    }
    return KEVAL_OK;
}
"""
LOOKUP = {
    "inputs": [
        {"name": "at", "shape": "n", "range": [0, "vocabulary"]},
        {"name": "table", "shape": "vocabulary d"},
    ],
    "steps": ["y = table[at]"],
    "outputs": ["y"],
}


@pytest.mark.parametrize(
    "op", [{"op": "embedding", "rank": 1}, {"op": "custom:embedding", "definition": LOOKUP}]
)
def test_a_plugin_is_called_for_name_backward(start_daemon: Any, tmp_path: Any, op: Json) -> None:
    plugin = tmp_path / "embedding.so"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/abi", "-xc", "-", "-o", plugin]
    subprocess.run(command, input=PLUGIN.encode(), check=True)
    daemon = start_daemon(f"--plugin=sound={plugin}", f"--plugin=lossy={plugin},lossy")
    spec = op | {"backward": True, "layouts": "contiguous", "seed": 1, "repeat": 1}
    spec["bounds"] = {"n": {"max": 9}, "vocabulary": {"max": 9}, "d": 3}
    sound, lossy = (daemon.job(**spec, backend=backend) for backend in ("sound", "lossy"))
    assert (sound["verdict"], sound["probes"]["skip"], lossy["verdict"]) == ("pass", 0, "fail")
    assert lossy["spec"]["op"] == op["op"] + "_backward"
    assert daemon.job(**lossy["failures"][0]["spec"])["verdict"] == "fail"


BOARD = """
assert job["op"] == "mul_backward"
assert [t["name"] for t in job["tensors"]["inputs"]] == ["a", "b", "grad_y"]
assert [t["name"] for t in job["tensors"]["outputs"]] == ["grad_a", "grad_b"]
a, b, g = read(0), read(1), read(2)
write(0, [v * b[0] for v in g])
write(1, [sum([u * v for u, v in zip(a, g)][:TERMS])])
"""


def test_a_board_is_called_for_name_backward(shared_daemon: Daemon, tmp_path: Any) -> None:
    keval = Keval(tmp_path, shared_daemon.url)
    case = {"op": "mul_backward", "shapes": [[9, 1], [1], [9, 1]], "inputs": "typical", "seed": 1}
    keval("submit", case, "--exec", keval.board("TERMS = 9" + BOARD))
    report = keval("submit", case, "--exec", keval.board("TERMS = 8" + BOARD), status=1)
    assert "in grad_b" in report.stdout


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"op": "argmax", "backward": True}, "backward"),
        ({"op": "conv1d_backward", "shapes": [[1, 1, 5], [1, 1, 2], [1, 1, 5]]}, "[1,1,4]"),
        (
            {
                "op": "custom:mine",
                "backward": True,
                "definition": LOOKUP
                | {"inputs": [LOOKUP["inputs"][0], LOOKUP["inputs"][1] | {"grad": False}]},
            },
            "an input and an output that are floats",
        ),
    ],
)
def test_a_backward_pass_that_makes_no_sense_is_refused(
    shared_daemon: Daemon, spec: Json, words: str
) -> None:
    status, problem = shared_daemon.request("POST", "/v1/jobs", spec)
    assert (status, words in problem["detail"]) == (422, True), problem
