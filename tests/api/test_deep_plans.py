"""Deep plans reach past 2^31 elements. These take minutes, and up to 5 GiB."""

import pytest
from harness import BUILD

pytestmark = [pytest.mark.full, pytest.mark.numerics, pytest.mark.release_only]

ELEMENTWISE = {"op": "neg", "dtype": "int8"}
ROW_OP = {"op": "amax", "dtype": "int8"}
MATMUL = {"op": "matmul", "dtype": "float16"}
MEMORY = ("--memory-limit", 5 << 30)


@pytest.mark.parametrize(
    "spec",
    [ELEMENTWISE, ROW_OP, MATMUL | {"dtype": "int8"}, {"op": "bernoulli", "dtype": "uint8"}],
    ids=lambda spec: spec["op"],
)
def test_a_built_in_kernel_passes_its_deep_plan(start_daemon, spec):
    job = start_daemon(*MEMORY).job(**spec, plan="deep", seed=1, timeout_s=600)
    assert job["verdict"] == "pass", job["summary"]
    # The two probes with 2^31 int32 results, which only matmul has, find no room.
    assert job["probes"]["skip"] == 2 * (spec["op"] == "matmul"), job["summary"]


@pytest.mark.parametrize(
    ("kernel", "spec", "purpose"),
    [
        ("offset_in_32_bits:0", ELEMENTWISE, "offsets past 2^31"),
        ("offset_in_32_bits:1", ELEMENTWISE, "offsets past 2^31"),
        ("offset_in_32_bits:0", ROW_OP, "offsets past 2^31"),
        ("offset_in_32_bits:1", ROW_OP, "offsets past 2^31"),
        ("offset_in_32_bits:1", MATMUL, "offsets past 2^31"),
        ("offset_in_32_bits:2", MATMUL, "offsets past 2^31"),
        ("offset_in_32_bits:0:1", ELEMENTWISE, "more than 2^31 elements"),
        ("count_in_32_bits", ROW_OP, "more than 2^31 elements"),
    ],
)
def test_only_the_deep_plan_shows_32_bit_arithmetic(start_daemon, kernel, spec, purpose):
    daemon = start_daemon("--plugin", f"mine={BUILD / 'paths.so'},{kernel}", *MEMORY)
    assert daemon.job(**spec, backend="mine", seed=1)["verdict"] == "pass"
    # A whole deep plan takes these slow kernels too long, so only the probes in question run.
    deep = daemon.post("jobs", spec | {"backend": "external", "plan": "deep", "seed": 1})
    probes = daemon.get(f"/v1/jobs/{deep['id']}/probes")["items"]
    cases = [probe["spec"] | {"backend": "mine"} for probe in probes if probe["purpose"] == purpose]
    assert any(daemon.job(**case)["verdict"] == "fail" for case in cases)
