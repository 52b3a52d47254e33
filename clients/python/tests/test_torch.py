"""keval.check on PyTorch's tensors: on the CPU, and on a GPU if there is one."""

import keval
import pytest
import torch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

SHORT_NEG = {"op": "neg", "dtype": torch.float32, "shapes": [[5]], "inputs": "typical"}


@on_each_device
def test_true_divide_passes_in_bfloat16(device):
    seen = []

    def divide(a, b):
        seen.append(a)
        return torch.true_divide(a, b)

    result = keval.check(divide, op="true_divide", dtype=torch.bfloat16, device=device)
    assert result["probes"]["skip"] == 0
    assert {(tensor.dtype, tensor.device.type) for tensor in seen} == {(torch.bfloat16, device)}
    assert any(not tensor.is_contiguous() for tensor in seen)
    assert any(tensor.storage_offset() for tensor in seen)


@on_each_device
def test_the_unstable_remainder_fails(device):
    with pytest.raises(AssertionError, match="smallest failing case"):
        keval.check(lambda a, b: a - torch.floor(a / b) * b, "remainder", torch.float32, device)


@on_each_device
def test_a_compiled_function_is_told_only_what_it_takes(device):
    result = keval.check(torch.heaviside, op="heaviside", dtype="float16", device=device)
    assert result["probes"]["pass"] == result["probes"]["total"]
    assert result["spec"]["backend"] == "external:torch.heaviside"


@on_each_device
@pytest.mark.parametrize("allocate", [torch.empty_like, lambda x: x.new_zeros(x.shape)])
def test_a_store_past_a_tensor_that_it_allocated_fails(device, allocate):
    def unmasked(x):
        out = allocate(x)
        out.as_strided((8,), (1,)).zero_()
        return out.copy_(-x).clone()

    with pytest.raises(keval.KernelFailure, match="12 bytes past the end of a tensor that it"):
        keval.check(unmasked, device=device, **SHORT_NEG)


@on_each_device
def test_reading_an_empty_tensor_fails(device):
    with pytest.raises(keval.KernelFailure, match="5 of 5 elements"):
        keval.check(lambda x: 0 * torch.empty_like(x) - x, device=device, **SHORT_NEG)


@on_each_device
def test_bool_tensors_keep_their_canaries(device):
    one = {"shapes": [[9], [9], [9]]}
    assert keval.check(torch.where, "where", torch.float32, device, **one)["verdict"] == "pass"


def into_empty(x):
    return torch.empty_like(x).copy_(-x)


@on_each_device
@pytest.mark.parametrize(
    "fn",
    [
        into_empty,
        torch.vmap(into_empty),
        lambda x: torch.compile(into_empty, backend="eager", fullgraph=True)(x),
        lambda x: torch.neg(x, out=x.new_empty(0)),
        lambda x: torch.zeros(5, out=x.clone()) - x,
        lambda x: torch.zeros_like(x, requires_grad=True) - x,
        lambda x: torch.func.grad(lambda y: (torch.zeros_like(y) - y * y / 2).sum())(x),
    ],
    ids=["plain", "vmap", "compile", "resized", "out", "leaf", "grad"],
)
def test_guarding_allocations_fails_no_sound_function(device, fn):
    assert keval.check(fn, device=device, **SHORT_NEG)["verdict"] == "pass"


@needs_gpu
def test_tf32_passes_only_where_the_tolerance_allows_it(monkeypatch):
    job = {"op": "matmul", "dtype": torch.float32, "device": "cuda", "seed": 1}
    assert keval.check(torch.matmul, **job)["verdict"] == "pass"
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    assert keval.check(torch.matmul, tolerance={"compute": "tf32"}, **job)["verdict"] == "pass"
    with pytest.raises(keval.KernelFailure):
        keval.check(torch.matmul, **job)


def test_a_missing_device_is_not_the_kernels_fault():
    with pytest.raises(keval.KevalError, match="cuda:99"):
        keval.check(torch.neg, op="neg", dtype=torch.float32, device="cuda:99")


@on_each_device
def test_assert_close_rounds_a_golden_once(device):
    actual = torch.tensor([1 + 2.0**-7], dtype=torch.bfloat16, device=device, requires_grad=True)
    keval.assert_close(actual, [1 + 2.0**-8 + 2.0**-40], tolerance="exact")
    with pytest.raises(AssertionError):
        keval.assert_close(actual, torch.ones(1, dtype=torch.float64), tolerance="exact")
