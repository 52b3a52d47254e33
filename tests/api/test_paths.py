"""Kernels that are wrong on one narrow path fail their plans, and their sound twins pass.

The kernels are in tests/mutants/paths, where each one's numbers are explained. A few of each kind
are tried by default, and `tests/run full` tries them all.
"""

import pytest
from harness import BUILD, FULL

pytestmark = pytest.mark.numerics

BINARY = {"op": "add"}
MATMUL = {"op": "matmul"}
LAYER_NORM = {"op": "layer_norm", "outputs": [{}, {}, {}]}
RMS_NORM = {"op": "rms_norm", "outputs": [{}, {}]}
TO_BFLOAT16 = {"op": "cast", "output": {"dtype": "bfloat16"}}
WIDENED = {"dtype": "float16", "output": {"dtype": "float32"}}

# By kind, each kernel's argument and its job, or the name of its op.
FAULTY = {
    "broadcast": [
        ("broadcast:1:4:11:4", "add"),  # a bias per channel
        ("broadcast:2:4:6:4", "where"),
        ("broadcast:1:3:3:4", "mul"),
        ("broadcast:0:4:5:4", "sub"),
        ("broadcast:1:3:2:3", "add"),
        ("broadcast:0:2:1:2", "lt"),
        ("broadcast:1:1:0:2", "add"),
        ("broadcast:0:4:4:4", "matmul"),
        ("broadcast:1:2:0:3", "matmul"),
    ],
    "grid": [
        ("grid:0:3:2", "matmul"),
        ("grid:0:1:2", "sum"),
        ("grid:0:3:3", "matmul"),
        ("grid:0:2:2", "matmul"),
        ("grid:1:2:2", "matmul"),
        ("grid:0:2:2", "softmax"),
        ("grid:0:2:1", "rms_norm"),
        ("grid:0:2:2", "neg"),
    ],
    "high rank": [
        ("squeezed:5:2:1", "sum"),
        ("squeezed:5:0:0", "cumsum"),
        ("squeezed:5:3:0", "amax"),
        ("squeezed:5:1:1", "mean"),
        ("squeezed:6:5:0", "rms_norm"),
        ("squeezed:5:4:1", "exp"),
    ],
    "degenerate strides": [
        ("degenerate:0:1:0:1", "cumsum"),
        ("degenerate:1:1:1", "add"),
        ("degenerate:1:0", "matmul"),
        ("degenerate:2:1", "matmul"),
        ("degenerate:1:0", "rms_norm"),
        ("degenerate:1:1", "softmax"),
        ("degenerate:0:0", "sum"),
        ("degenerate:2:0", "where"),
    ],
    "cache": [
        ("cache:2", "add"),
        ("cache:4:1", "matmul"),
        ("cache:1", "exp"),
        ("cache:2", "softmax"),
        ("cache:3", "neg"),
        ("cache:4:0", "sum"),
        ("cache:4:2", "add"),
        ("cache:5", "cumsum"),
        ("cache:5", "rms_norm"),
        ("cache:6", "mul"),
    ],
    "race": [
        ("race:200:4096", "cumsum"),
        ("race:50:128:1", "matmul"),
        ("race:200:1024", "add"),
        ("race:150:2048", "matmul"),
        ("race:200:4096", "sum"),
    ],
    "NaN payloads": [
        ("payload:0:0", TO_BFLOAT16),
        ("payload:0:0", "amax"),
        ("payload:0:1", TO_BFLOAT16),
        ("payload:1:2", "maximum"),
        ("payload:0:0", {"op": "cast", "dtype": "float64", "output": {"dtype": "float32"}}),
        ("payload:0:1", {"op": "relu", "dtype": "float16"}),
        ("payload:0:2", {"op": "sum", "dtype": "bfloat16"}),
    ],
    "several tiles": [
        ("corner:256", "matmul"),
        ("transposed_tiles:1:32", "add"),
        ("corner:512", "matmul"),
        ("corner:128:128", "matmul"),
        ("corner:64:64:3", "matmul"),
        ("corner:256", "softmax"),
        ("corner:256", "add"),
        ("transposed_tiles:1:64", "matmul"),
    ],
    "round sizes": [
        ("round_without_weight:1024", "rms_norm"),
        ("round_size:768:1", "matmul"),
        ("round_without_weight:768", "layer_norm"),
        ("round_without_weight:5120", "rms_norm"),
        ("round_size:4096", "matmul"),
        ("round_size:1024:0:1", "matmul"),
        ("round_size:32000", "softmax"),
        ("round_size:2048:0:1", "softmax"),
        ("round_size:11008", "silu"),
    ],
    "in place": [
        ("clears_first:1", {"op": "sub", "in_place": True}),
        ("clears_first:0:1024", {"op": "softmax", "in_place": True}),
        ("clears_first:0:4096", {"op": "exp", "in_place": True}),
        ("clears_first:0", {"op": "rms_norm", "in_place": True}),
    ],
    "positions": [
        ("ranks:0:2", "topk"),  # a tie gives one position twice
        ("ranks:0:1:1024", "max"),
        ("ranks:0:1:65536", "max"),
        ("ranks:0:1:256", {"op": "min", "dtype": "int32"}),
        ("ranks:0:2", {"op": "sort", "dtype": "int8"}),
        ("ranks:1:3", "sort"),
        ("ranks:0:4", "topk"),
        ("ranks:0:5", "topk"),
    ],
    "statistics": [
        ("statistics:1", LAYER_NORM),
        ("statistics:5", "var_mean"),
        ("statistics:2", RMS_NORM),
        ("statistics:3", LAYER_NORM | {"dtype": "bfloat16"}),
        ("statistics:4", RMS_NORM),
        ("statistics:5", LAYER_NORM),
    ],
    "mixed dtypes": [
        ("rounds_through_inputs", MATMUL | WIDENED),
        ("rounds_through_inputs", {"op": "sum"} | WIDENED),
        ("rounds_through_inputs", MATMUL | WIDENED | {"dtype": "bfloat16"}),
        ("rounds_through_inputs", {"op": "softmax"} | WIDENED),
    ],
}

SOUND = {
    "cache": [("cache:0", "add"), ("cache:0", "matmul"), ("cache:0", "cumsum")],
    "in place": [
        ("sound", {"op": "sub", "in_place": True}),
        ("sound", {"op": "softmax", "in_place": True}),
        ("clears_first:0", "exp"),  # which doesn't offer it
    ],
    "ties": [
        ("ranks:2", "topk"),
        ("ranks:1", {"op": "max", "dtype": "int8"}),
        ("ranks:2", {"op": "sort", "dtype": "bfloat16"}),
        ("ranks:1", {"op": "topk", "dtype": "uint8"}),
        ("ranks:2", "min"),
        ("ranks:0", "sort"),
    ],
    "statistics": [
        ("statistics", LAYER_NORM | {"dtype": "bfloat16"}),
        ("statistics", "var_mean"),
        ("statistics", LAYER_NORM),
        ("statistics", RMS_NORM),
    ],
    "mixed dtypes": [
        ("sound", MATMUL | WIDENED),
        ("sound", {"op": "sum"} | WIDENED),
        ("sound", {"op": "softmax"} | WIDENED),
        ("sound", {"op": "rms_norm", "dtype": "bfloat16", "inputs": [{}, {"dtype": "float32"}]}),
    ],
}

WHOLE_TILES = {"multiple_of": 128}
IN_WHOLE_TILES = {
    "bounds": dict.fromkeys("mkn", WHOLE_TILES),
    "rank": 2,
    "layouts": "contiguous",
}


def some(kinds):
    """Test cases, from the start of each kind's list."""
    cases = [case for kind in kinds.values() for case in kind[: None if FULL else 1]]
    specs = [(kernel, {"op": job} if isinstance(job, str) else job) for kernel, job in cases]
    return [pytest.param(kernel, spec, id=f"{spec['op']}-{kernel}") for kernel, spec in specs]


@pytest.fixture
def check(start_daemon):
    """check(kernel, **spec) gives a job's result from a fresh daemon, which is check.daemon."""

    def run(kernel, *flags, **spec):
        run.daemon = start_daemon("--plugin", f"mine={BUILD / 'paths.so'},{kernel}", *flags)
        return run.daemon.job(backend="mine", seed=1, **spec)

    return run


@pytest.mark.parametrize(("kernel", "spec"), some(FAULTY))
@pytest.mark.sampled(2)
def test_a_fault_on_one_path_is_found(check, kernel, spec):
    job = check(kernel, **spec)
    assert (job["verdict"], job["checks"]["values"]) == ("fail", "fail"), job["summary"]
    assert job["checks"]["completed"] == "pass", job["summary"]
    kinds = [found["kind"] for found in job["diagnosis"]]
    if kernel.startswith("cache"):
        assert "passes_alone" in kinds
    elif not kernel.startswith("race"):
        assert check.daemon.job(**job["smallest"]["spec"])["verdict"] == "fail"
    assert ("only_in_place" in kinds) <= ("in_place" in spec)


@pytest.mark.parametrize(("kernel", "spec"), some(SOUND))
@pytest.mark.sampled(1)
@pytest.mark.heavy
def test_a_sound_twin_passes(check, kernel, spec):
    job = check(kernel, **spec)
    assert (job["verdict"], job["probes"]["skip"]) == ("pass", 0), job["summary"]


def test_a_failure_in_a_later_output_names_it(check):
    job = check("statistics:1", **LAYER_NORM, shapes=[[4, 8]], params={"eps": 0.5})
    assert job["verdict"] == "fail"
    assert "rstd" in job["summary"]


@pytest.mark.heavy
def test_bounds_expose_a_kernel_that_ignores_its_row_index(check):
    job = check("whole_tiles:128:1", **MATMUL, **IN_WHOLE_TILES)
    assert (job["verdict"], job["probes"]["skip"]) == ("fail", 0), job["summary"]
    assert job["smallest"]["spec"]["shapes"] == [[256, 128], [128, 128]]
    assert check.daemon.job(**MATMUL, backend="mine")["verdict"] == "fail"


@pytest.mark.heavy
def test_a_pass_on_few_probes_warns_and_suggests_bounds(check):
    job = check("whole_tiles:128", **MATMUL)
    assert job["verdict"] == "pass"
    assert "WARNING: only" in job["summary"]
    assert "low_coverage" in [found["kind"] for found in job["diagnosis"]]
    assert job["suggested"]["bounds"] == IN_WHOLE_TILES["bounds"]

    strict = {"backend": "mine", "min_coverage": 1} | MATMUL
    assert check.daemon.job(**strict)["verdict"] == "error"
    # Only whole tiles can show that its rank and layouts are limited too.
    closer = check.daemon.job(**strict, **job["suggested"])
    full = check.daemon.job(**strict, **closer["suggested"])
    assert (full["verdict"], full["probes"]["skip"]) == ("pass", 0), full["summary"]
    assert full["probes"]["pass"] > 5 * job["probes"]["pass"]


@pytest.mark.parametrize(
    ("kernel", "spec", "shapes"),
    [
        ("corner:16", MATMUL | {"shapes": [[3, 50, 20], [20, 70]]}, [[17, 1], [1, 17]]),
        ("round_without_weight:8", {"op": "rms_norm", "shapes": [[9, 64], [64]]}, [[8], [8]]),
        ("broadcast:1:2:1:2", BINARY | {"shapes": [[30, 40], [30, 1]]}, [[2, 2], [2, 1]]),
    ],
)
def test_a_failing_case_comes_with_the_smallest(check, kernel, spec, shapes):
    smallest = check(kernel, **spec, inputs="typical")["smallest"]
    assert smallest["spec"]["shapes"] == shapes
    assert check.daemon.job(**smallest["spec"])["summary"] == smallest["summary"]


def test_a_client_shrinks_its_own_kernel_by_its_answers(check):
    spec = MATMUL | {"shapes": [[40, 20], [20, 70]], "inputs": "typical"}
    failed = check("corner:16", **spec)
    daemon, answers, smallest = check.daemon, "", None
    path = f"/v1/jobs/{failed['id']}/shrink?failed="
    while (step := daemon.get(path + answers))["next"]:
        fails = daemon.job(**step["next"])["checks"][step["check"]] == "fail"
        answers += str(int(fails))
        smallest = step["next"] if fails else smallest
    assert smallest == failed["smallest"]["spec"]

    assert daemon.request("GET", path + "yes")[0] in (400, 422)
    passed = daemon.job(**spec)
    assert "smallest" not in passed
    assert daemon.request("GET", f"/v1/jobs/{passed['id']}/shrink")[0] == 409
