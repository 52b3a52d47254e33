"""The OpenCL plugin on whatever device there is, and the CUDA plugin, on a GPU if there is one."""

from pathlib import Path

import pytest
from harness import BUILD, FULL, ROOT, SMALL

FIRST_FIVE = ["remainder", "true_divide", "heaviside", "pow_scalar", "exponential"]
SAMPLES = ROOT / "kernels/plugins/kernels.cl"


needs_opencl = pytest.mark.skipif(not (BUILD / "opencl.so").exists(), reason="built without OpenCL")
needs_cuda = pytest.mark.skipif(not (BUILD / "cuda.so").exists(), reason="built without CUDA")
needs_gpu = pytest.mark.skipif(
    not (Path("/dev/nvidiactl").exists() and (BUILD / "cuda.so").exists()),
    reason="needs CUDA and a GPU",
)

# The kernels of tests/mutants/elementwise/cuda.cu: the check that fails, and words of the summary.
CUDA_FAULTS = {
    "unmasked_store": ("bounds", "past the end"),
    "no_last_block": ("values", "no element was written"),
    "input_as_scratch": ("inputs_intact", "changed its inputs"),
    "illegal_address": ("completed", "illegal memory access"),
    "vector_load": ("completed", "misaligned address"),
    "block_too_large": ("completed", "the kernel went wrong: invalid"),
    "hang": ("completed", "timed out after 2 s"),
}

USERS_FILE = """\
__kernel void exp_float32(__global const float *x, __global float *y, __constant keval_args *a) {
    long i = get_global_id(0);
    if (i < a->count)
        y[keval_output(a, i)] = exp(x[keval_input(a, 0, i)]);
}
__kernel void neg_float32(__global const float *x, __global float *y, __constant keval_args *a) {
    long i = get_global_id(0);
    y[a->output.offset + i] = -x[a->inputs[0].offset + i];
}
__kernel void abs_float32(__global float *x, __global float *y, __constant keval_args *a) {
    long i = get_global_id(0);
    if (i < a->count)
        y[keval_output(a, i)] = x[keval_input(a, 0, i)] = fabs(x[keval_input(a, 0, i)]);
}
__kernel void cast_to_float16_float32(__global const float *x, __global half *y,
                                      __constant keval_args *a) {
    long i = get_global_id(0);
    if (i < a->count)
        vstore_half_rte(x[keval_input(a, 0, i)], keval_output(a, i), y);
}
__kernel void sin_float32(__global float *x) {}
"""


def assert_all_pass(daemon, backend, dtype="*", plans=52):
    run = daemon.run(backend=backend, seed=1, jobs=[{"op": FIRST_FIVE, "dtype": dtype}])
    jobs = daemon.get(f"/v1/jobs?run={run['id']}&limit=100")["items"]
    assert [job["summary"] for job in jobs if job["verdict"] != "pass"] == []
    assert len(jobs) == plans
    job = daemon.job(**SMALL, backend=backend)
    assert job["checks"]["bounds"] == "pass"
    assert job["timing"]["device_ns"] > 0
    assert "driver" in job["env"]["device"]


@needs_opencl
@pytest.mark.release_only
def test_the_sample_kernels_pass_their_plans(start_daemon):
    some = {} if FULL else {"dtype": "float16", "plans": 5}
    assert_all_pass(start_daemon("--plugin", f"cl=opencl.so,{SAMPLES}"), "cl", **some)


@needs_opencl
def test_a_users_file_is_judged_and_followed_as_it_changes(start_daemon, tmp_path):
    path = tmp_path / "mine.cl"
    daemon = start_daemon("--plugin", f"cl=opencl.so,{path}")

    def judged(op, verdict, **more):
        job = daemon.job(op=op, shapes=[[61]], seed=1, backend="cl", **more)
        assert job["verdict"] == verdict, job["summary"]
        return job

    assert "mine.cl: No such file" in judged("exp", "error")["summary"]
    path.write_text("\n\nnonsense\n")
    job = judged("exp", "error")
    assert "mine.cl:3" in job["summary"] or "NVIDIA" in job["env"]["device"]  # it ignores #line
    assert "nonsense" in job["log"]

    path.write_text(USERS_FILE, encoding="utf-8-sig", newline="\r\n")
    assert judged("exp", "pass")["env"]["backend_hash"] != job["env"]["backend_hash"]
    judged("cast", "pass", output={"dtype": "float16"})
    assert "no kernel log_float32" in judged("log", "skip")["summary"]
    assert "takes 1 arguments" in judged("sin", "error")["summary"]
    assert judged("abs", "fail")["checks"]["inputs_intact"] == "fail"
    assert judged("neg", "fail")["checks"]["bounds"] == "fail"


@needs_opencl
def test_no_opencl_device_is_an_error(start_daemon):
    env = {"KEVAL_OPENCL_DEVICE": "no such device"}
    job = start_daemon("--plugin", f"cl=opencl.so,{SAMPLES}", env=env).job(**SMALL, backend="cl")
    assert job["verdict"] == "error"
    assert "no OpenCL device" in job["summary"]


@needs_cuda
def test_no_gpu_is_an_error(start_daemon):
    daemon = start_daemon("--plugin", "cuda.so", env={"CUDA_VISIBLE_DEVICES": ""})
    job = daemon.job(op="remainder", backend="cuda")
    assert job["verdict"] == "error"
    assert "no usable CUDA device" in job["summary"]
    assert daemon.job(op="exp", backend="cuda")["verdict"] == "skip"


@needs_gpu
def test_the_cuda_kernels_pass_their_plans(start_daemon):
    assert_all_pass(start_daemon("--plugin", "cuda.so"), "cuda")


@needs_gpu
def test_starting_the_gpu_is_no_part_of_the_first_call(start_daemon):
    daemon = start_daemon("--plugin", "cuda.so", env={"CUDA_CACHE_DISABLE": "1"})
    job = daemon.job(**SMALL, backend="cuda", timeout_s=0.2)
    assert job["verdict"] == "pass", job["summary"]


@needs_gpu
@pytest.mark.parametrize("name", CUDA_FAULTS)
def test_a_faulty_cuda_kernel_fails_and_the_next_job_passes(start_daemon, name):
    check, words = CUDA_FAULTS[name]
    daemon = start_daemon("--plugin", f"mine=cuda_mutants.so,{name}")
    job = daemon.job(op="true_divide", backend="mine", seed=1, timeout_s=2)
    assert (job["verdict"], job["checks"][check]) == ("fail", "fail"), job["summary"]
    assert words in job["summary"]
    assert daemon.job(op="mul", backend="mine", seed=1)["verdict"] == "pass"


@needs_gpu
def test_fast_math_fails_unless_the_tolerance_allows_for_it(start_daemon):
    daemon = start_daemon("--plugin", "sound=cuda_mutants.so", "--plugin", "fast=cuda_fast_math.so")

    def plan(backend, op, **more):
        return daemon.job(op=op, backend=backend, seed=1, **more)

    assert plan("sound", "true_divide")["verdict"] == "pass"
    assert plan("fast", "true_divide", inputs="typical")["verdict"] == "fail"
    assert plan("fast", "true_divide", inputs="typical", tolerance="opencl")["verdict"] == "pass"
    assert "subnormals_flushed" in [found["kind"] for found in plan("fast", "mul")["diagnosis"]]
    assert plan("fast", "mul", tolerance={"flush_subnormals": True})["verdict"] == "pass"
