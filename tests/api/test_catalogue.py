"""The whole catalogue, through the daemon."""

import op_table
import pytest
from harness import FULL, ROOT

pytestmark = pytest.mark.numerics


def test_the_op_table_is_the_catalogues(shared_daemon):
    """Refresh it with: python3 tests/api/op_table.py"""
    ops = shared_daemon.get("/v1/ops")["items"]
    assert (ROOT / "docs/reference/ops.md").read_text() == op_table.render(ops)


@pytest.fixture(scope="module")
def ops(shared_daemon):
    """Those that have steps are left to test_models.py and test_model_kernels.py."""
    return [op for op in shared_daemon.get("/v1/ops")["items"] if op["kind"] != "defined"]


def test_each_op_with_inputs_has_its_generator_pinned(ops):
    pinned = (ROOT / "tests/unit/judge/generator_v1.inc").read_text()
    assert [op["name"] for op in ops if op["inputs"] and f'"{op["name"]}"' not in pinned] == []


def failures(daemon, run):
    jobs = daemon.items(f"/v1/jobs?run={run['id']}")
    return [job["summary"] for job in jobs if job["verdict"] != "pass"]


@pytest.mark.release_only
def test_every_isa_passes_its_plans(shared_daemon, ops):
    """Every plan in a full run. Otherwise the ops go round the instruction sets and the dtypes."""
    names = [backend["name"] for backend in shared_daemon.get("/v1/backends")["items"]]
    isas = [name for name in names if name.startswith("builtin:")]
    assert "builtin:scalar" in isas
    for rank, isa in enumerate(isas):
        in_turn = [
            {"op": op["name"], "dtype": [op["dtypes"][i % len(op["dtypes"])]]}
            for i, op in enumerate(ops[rank :: len(isas)])
        ]
        jobs = [{"op": op["name"], "dtype": op["dtypes"]} for op in ops] if FULL else in_turn
        run = shared_daemon.run(backend=isa, seed=7, jobs=jobs)
        assert failures(shared_daemon, run) == []
        assert run["counts"]["pass"] == sum(len(job["dtype"]) for job in jobs)
