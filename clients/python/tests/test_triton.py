"""keval.check on the Triton kernel of docs/python.md, sound and with faults. Needs a GPU."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import keval
import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@triton.jit
def add_kernel(x, y, out, n, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + i, i < n) + tl.load(y + i, i < n)
    if FAULT == "unmasked_store":
        tl.store(out + i, total)
    elif FAULT == "no_last_block":
        tl.store(out + i, total, i < n // BLOCK * BLOCK)
    elif FAULT == "illegal_address":
        tl.store(out + i + (i == 4096).to(tl.int64) * (1 << 40), total, i < n)
    else:
        tl.store(out + i, total, i < n)


def check(fault="", dtype=torch.bfloat16):
    def launch(x, y):
        x, y = (t.contiguous() for t in torch.broadcast_tensors(x, y))
        out = torch.empty_like(x)
        add_kernel[(triton.cdiv(out.numel(), 1024),)](x, y, out, out.numel(), fault, BLOCK=1024)
        return out

    return keval.check(launch, op="add", dtype=dtype, device="cuda", seed=1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, tl.float32], ids=str)
def test_the_sound_kernel_passes(dtype):
    probes = check(dtype=dtype)["probes"]
    assert probes["pass"] == probes["total"]


@pytest.mark.parametrize(
    ("fault", "words"), [("unmasked_store", "past the end"), ("no_last_block", "gave nan")]
)
def test_a_faulty_kernel_fails(fault, words):
    with pytest.raises(keval.KernelFailure, match=words):
        check(fault)


def test_an_illegal_address_is_blamed_on_one_probe_and_on_no_later_kernel():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        failure = child.submit(check, "illegal_address").exception()
        later = child.submit(check).exception()
    assert "illegal memory access" in str(failure)
    assert failure.result["probes"]["fail"] == 1
    assert failure.result["failures"][0]["spec"]["shapes"][0] == [4097]
    assert isinstance(later, keval.KevalError)
