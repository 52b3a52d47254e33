"""keval.check on Triton kernels, sound and with faults: in Triton's interpreter on the CPU, and
compiled on a GPU if there is one."""

import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import keval
import pytest
import torch
import triton
import triton.language as tl
from keval import _own_ops

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1" if request.param == "cpu" else "0")
    return request.param


def add(x, y, out, n, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + i, i < n).to(tl.float32) + tl.load(y + i, i < n).to(tl.float32)
    if FAULT == "unmasked_store":
        tl.store(out + i, total)
    elif FAULT == "no_last_block":
        tl.store(out + i, total, i < n // BLOCK * BLOCK)
    elif FAULT == "illegal_address":
        tl.store(out + i + (i == 4096).to(tl.int64) * (1 << 40), total, i < n)
    else:
        tl.store(out + i, total, i < n)


def check(device, fault="", dtype=torch.float32, **job):
    kernel = triton.jit(add)  # which reads TRITON_INTERPRET
    block = 16384 if device == "cpu" else 1024  # the interpreter's time goes by the blocks

    def launch(x, y):
        x, y = (t.contiguous() for t in torch.broadcast_tensors(x, y))
        out = torch.empty_like(x)
        kernel[(triton.cdiv(out.numel(), block),)](x, y, out, out.numel(), fault, BLOCK=block)
        return out

    return keval.check(launch, op="add", dtype=dtype, device=device, seed=1, **job)


@pytest.mark.parametrize(
    "dtype", [tl.float16, pytest.param(torch.float32, marks=pytest.mark.full)], ids=str
)
def test_the_sound_kernel_passes(device, dtype):
    probes = check(device, dtype=dtype)["probes"]
    assert probes["pass"] == probes["total"]


def test_a_launch_is_not_taken_for_pytorchs_own_work(device):
    kernel, x = triton.jit(add), torch.ones(16, device=device)

    def launch(x):
        out = torch.empty_like(x)
        kernel[(1,)](x, x, out, 16, "", BLOCK=16)
        return out

    result, remark = _own_ops.call_watched(functools.partial(launch, x))
    assert result.tolist() == [2] * 16 and not remark


def test_bfloat16_is_rounded_on_a_gpu_and_truncated_by_the_interpreter(device):
    if device == "cuda":
        assert check(device, dtype=torch.bfloat16)["verdict"] == "pass"
        return
    one = {"dtype": torch.bfloat16, "shapes": [[20000]], "inputs": "typical"}
    with pytest.raises(keval.KernelFailure, match="rounded toward zero"):
        check(device, **one)
    assert check(device, tolerance="torch", **one)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("fault", "words"), [("unmasked_store", "past the end"), ("no_last_block", "gave nan")]
)
def test_a_faulty_kernel_fails(device, fault, words):
    with pytest.raises(keval.KernelFailure, match=words):
        check(device, fault, layouts="contiguous", shrink=False)


def softmax_rows(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + i, i < n, -float("inf")).to(tl.float32)
    # tl.max and tl.sum are kernels themselves, and beside a GPU they aren't interpreted.
    powers = tl.exp(row - tl.reduce(row, 0, tl.standard._elementwise_max))
    total = tl.reduce(powers, 0, tl.standard._sum_combine)
    tl.store(out + tl.program_id(0) * n + i, powers / total, i < n)


def test_a_softmax_of_short_contiguous_rows_needs_no_wrapper(device):
    kernel = triton.jit(softmax_rows)

    def softmax(x):
        rows, n = x.shape
        assert n <= 4096 and x.is_contiguous()
        out = torch.empty_like(x)
        kernel[(rows,)](x, out, n, BLOCK=triton.next_power_of_2(n))
        return out

    bounds = {"n": {"max": 4096}, "batch": {"max": 3}}  # the interpreter's time goes by the rows
    offer = {"rank": 2, "layouts": "contiguous", "bounds": bounds}
    probes = keval.check(softmax, "softmax", torch.float16, device, **offer)["probes"]
    assert probes["pass"] == probes["total"]


@needs_gpu
def test_an_illegal_address_is_blamed_on_one_probe_and_on_no_later_kernel():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        failure = child.submit(check, "cuda", "illegal_address").exception()
        later = child.submit(check, "cuda").exception()
    assert "illegal memory access" in str(failure)
    assert failure.result["probes"]["fail"] == 1
    assert failure.result["failures"][0]["spec"]["shapes"][0] == [4097]
    assert isinstance(later, keval.KevalError)
