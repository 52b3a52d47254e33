"""Specs and .npy files as clients meet them."""

import io

import numpy as np
import pytest

pytestmark = pytest.mark.numerics


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize(
    "spec",
    [
        {"op": "TPOWS", "dtype": "half", "shape": [33, 5], "output": {"storage": [40, 8]}},
        {"op": "where", "dtype": "int64", "shapes": [[3, 1], [4], []], "inputs": "special"},
        {"op": "layer_norm", "shapes": [[3, 17], [17]], "params": {"eps": "1e-3"}},
        {"op": "geometric", "shape": [999], "tolerance": {"alpha": 1e-9}},
        {"op": "leaky_relu", "dtype": "bf16"},
        {"op": "cast", "dtype": "int8", "inputs": "typical"},
    ],
    ids=lambda spec: spec["op"],
)
def test_a_spec_replays(shared_daemon, spec):
    first = shared_daemon.job(**spec)
    again = shared_daemon.job(**first["spec"])
    for field in ("spec", "case", "stats", "worst", "probes"):
        assert again.get(field) == first.get(field)


def test_minus_zero_keeps_its_sign(shared_daemon):
    body = '{"op":"neg","shape":[2],"inputs":[{"values":[0,-0]}]}'
    job = shared_daemon.ok("POST", "/v1/jobs", body)
    assert np.signbit(shared_daemon.tensor(job, "inputs/0", "float32")).tolist() == [False, True]


@pytest.mark.parametrize("dtype", ["float64", "float16", "int16", "uint8", "bool", "bfloat16"])
@pytest.mark.parametrize("shape", [[], [0, 2], [5], [2, 3]], ids=str)
def test_numpy_reads_a_download(shared_daemon, dtype, shape):
    job = shared_daemon.job(op="eq", dtype=dtype, shapes=[shape])
    path = f"/v1/jobs/{job['id']}/inputs/0"
    array = np.load(io.BytesIO(shared_daemon.get(path + ".npy")))
    assert array.dtype == np.dtype("V2" if dtype == "bfloat16" else dtype)
    assert (list(array.shape), array.tobytes()) == (shape, shared_daemon.get(path))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_whatever_numpy_saves_can_be_uploaded(shared_daemon, version, order, dtype):
    values = np.arange(24).reshape(2, 3, 4)
    spec = {"op": "neg", "shape": [2, 3, 4], "inputs": [{"values": values.ravel().tolist()}]}
    output = saved(np.array(-values.astype(float), dtype, order=order), version)
    job = shared_daemon.judge(output, output={"storage": [2, 4, 5]}, **spec)
    assert job["verdict"] == "pass", job["summary"]
