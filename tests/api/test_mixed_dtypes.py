"""Ops whose tensors have different dtypes."""

import numpy as np
import pytest
from quirks import plugins, probes_of, typed, upload


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    return start_module_daemon(*plugins("sound", "rounds_to_input"))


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
