"""The whole catalogue, through the daemon."""

import op_table
import pytest
from harness import ROOT

pytestmark = pytest.mark.numerics


def test_the_op_table_is_the_catalogues(shared_daemon):
    """Refresh it with: python3 tests/api/op_table.py"""
    ops = shared_daemon.get("/v1/ops")["items"]
    assert (ROOT / "docs/ops.md").read_text() == op_table.render(ops)


def test_each_op_with_inputs_has_its_generator_pinned(shared_daemon):
    pinned = (ROOT / "tests/unit/judge/generator_v1.inc").read_text()
    ops = shared_daemon.get("/v1/ops")["items"]
    assert [op["name"] for op in ops if op["inputs"] and f'"{op["name"]}"' not in pinned] == []


def failures(daemon, run):
    jobs = daemon.items(f"/v1/jobs?run={run['id']}")
    return [job["summary"] for job in jobs if job["verdict"] != "pass"]


@pytest.mark.release_only
def test_every_isa_passes_every_plan(shared_daemon):
    names = [backend["name"] for backend in shared_daemon.get("/v1/backends")["items"]]
    isas = [name for name in names if name.startswith("builtin:")]
    assert "builtin:scalar" in isas
    for isa in isas:
        run = shared_daemon.run(backend=isa, seed=7, jobs=[{"op": "*"}])
        assert failures(shared_daemon, run) == []
        assert run["counts"]["pass"] > 500
