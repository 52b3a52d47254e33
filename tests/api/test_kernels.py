"""The built-in kernels before the judge, on each instruction set that this processor has."""

import pytest

pytestmark = pytest.mark.numerics


@pytest.fixture(scope="module")
def backends(shared_daemon):
    names = [backend["name"] for backend in shared_daemon.get("/v1/backends")["items"]]
    assert "builtin:scalar" in names
    return [name for name in names if name.startswith("builtin:")]


def test_every_op_and_dtype_passes(shared_daemon, backends):
    jobs = [
        {"op": op["name"], "dtype": op["dtypes"], "shapes": [[5, 77]], "backend": backend}
        for op in shared_daemon.get("/v1/ops")["items"]
        if op["kind"] != "defined"  # test_model_kernels.py has those
        for backend in backends
    ]
    run = shared_daemon.run(seed=1, jobs=jobs)
    failed = shared_daemon.get(f"/v1/jobs?run={run['id']}&verdict=fail")["items"]
    assert [job["summary"] for job in failed] == []
    assert run["counts"]["pass"] == sum(len(job["dtype"]) for job in jobs)


@pytest.mark.parametrize(
    ("op", "params"),
    [
        ("softplus", {"beta": 0.001}),
        ("softplus", {"beta": -1.7}),
        ("softplus", {"beta": 0.1, "threshold": 3}),
        ("clamp", {"min": 0.1, "max": 1e300}),
        ("exponential", {"lambda": 1e-39}),
        ("normal", {"mean": 1000.1, "std": 0.001}),
        ("uniform", {"low": -3e38, "high": 3e38}),
        ("bernoulli", {"p": 1}),
        ("geometric", {"p": 1e-9}),
    ],
)
def test_parameters_that_float32_cannot_hold(shared_daemon, backends, op, params):
    for backend in backends:
        job = shared_daemon.job(op=op, params=params, shapes=[[1 << 15]], seed=1, backend=backend)
        assert job["verdict"] == "pass", job["summary"]
