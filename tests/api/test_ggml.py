"""The ggml suite, and the ggml plugin on its CPU backend where that was built."""

import json

import numpy as np
import pytest
from harness import BUILD, ROOT

pytestmark = pytest.mark.release_only
needs_ggml = pytest.mark.skipif(not (BUILD / "ggml.so").exists(), reason="built without ggml")

SUITE = json.loads((ROOT / "deploy/suites/ggml.json").read_text())
(ROPE,) = [entry["definition"] for entry in SUITE["jobs"] if "definition" in entry]
DEFECTIVE = {"relu", "leaky_relu", "hardsigmoid", "expm1", "softplus"}
DEFECTIVE |= {"gelu_tanh", "geglu", "attention"}


def test_the_suite_is_valid(shared_daemon):
    run = shared_daemon.post("runs", SUITE | {"backend": "external", "shard": "1/1000"})
    assert run["total"] == 1


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize("used", [False, True])
def test_the_suites_rope_turns_each_pair_by_its_position(shared_daemon, asked, used):
    spec = {"op": "custom:ggml_rope", "definition": ROPE, "params": {"interleaved": asked}}
    spec |= {"shapes": [[1, 5, 3, 8], [5]], "backend": "external", "seed": 1}
    job = shared_daemon.ok("POST", "/v1/jobs", spec)
    x = shared_daemon.tensor(job, "inputs/0", "float32").reshape(5, 3, 8).copy()
    positions = shared_daemon.tensor(job, "inputs/1", "int32")
    u, v = (x[..., 0::2], x[..., 1::2]) if used else (x[..., :4], x[..., 4:])
    turned = (u + 1j * v) * np.exp(1j * positions[:, None, None] * 1e4 ** -(np.arange(4) / 4))
    u[...], v[...] = turned.real, turned.imag
    job = shared_daemon.finish("jobs", shared_daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", x))
    assert job["verdict"] == ("pass" if asked == used else "fail")


@pytest.fixture(scope="module")
def ggml(start_module_daemon):
    plugins = ["--plugin", BUILD / "ggml.so", "--plugin", f"absent={BUILD / 'ggml.so'},NPU7"]
    return start_module_daemon(*plugins, env={"OMP_WAIT_POLICY": "passive"})


@needs_ggml
@pytest.mark.parametrize(
    ("spec", "verdict", "words"),
    [
        ({"op": "sub", "dtype": "bfloat16", "shapes": [[3, 1], [2, 1, 5]]}, "pass", ""),
        ({"op": "exp", "shapes": [[3, 5]], "output": {"storage": [4, 8]}}, "pass", ""),
        ({"op": "matmul", "dtype": "float16", "shapes": [[5, 7], [2, 7, 3]]}, "pass", ""),
        ({"op": "quantize:q4_k", "shapes": [[9, 512]]}, "pass", ""),
        ({"op": "dequantize:q4_k", "dtype": "bfloat16", "shapes": [[3, 288]]}, "pass", ""),
        ({"op": "quantized_matmul:q4_0", "dtype": "f16", "shapes": [[3, 64], [5, 36]]}, "pass", ""),
        ({"op": "softmax", "dtype": "float16", "shapes": [[8]]}, "skip", "in this dtype"),
        ({"op": "neg", "dtype": "int32", "shapes": [[8]]}, "skip", "in this dtype"),
        ({"op": "exp", "shapes": [[2] * 5]}, "skip", "at most 4 axes"),
        ({"op": "erf", "shapes": [[8]]}, "skip", "doesn't offer erf"),
        ({"op": "exp", "shapes": [[8]], "backend": "absent"}, "error", "CPU"),
    ],
)
def test_a_case_is_run_or_declined(ggml, spec, verdict, words):
    job = ggml.job(**{"backend": "ggml", "seed": 1} | spec)
    assert job["verdict"] == verdict, job["summary"]
    assert words in job["summary"]


@needs_ggml
@pytest.mark.full
def test_the_cpu_fails_the_suite_only_for_its_known_defects(ggml):
    run = ggml.run(**SUITE, backend="ggml", seed=1)
    for job in ggml.items(f"/v1/jobs?run={run['id']}"):
        is_known = job["verdict"] == "fail" and job["spec"]["op"] in DEFECTIVE
        assert job["verdict"] == "pass" or is_known, job["summary"]
    assert run["counts"]["pass"] >= 81
