"""keval.check on PyTorch's tensors."""

import keval
import pytest

torch = pytest.importorskip("torch")


def test_true_divide_passes_in_bfloat16():
    seen = []

    def divide(a, b):
        seen.append(a)
        return torch.true_divide(a, b)

    assert keval.check(divide, op="true_divide", dtype=torch.bfloat16)["probes"]["skip"] == 0
    assert {tensor.dtype for tensor in seen} == {torch.bfloat16}
    assert any(not tensor.is_contiguous() for tensor in seen)
    assert any(tensor.storage_offset() for tensor in seen)


def test_the_unstable_remainder_fails():
    with pytest.raises(AssertionError, match="smallest failing case"):
        keval.check(lambda a, b: a - torch.floor(a / b) * b, op="remainder", dtype=torch.float32)


def test_a_compiled_function_is_told_only_what_it_takes():
    result = keval.check(torch.heaviside, op="heaviside", dtype="float16", device="cpu")
    assert result["probes"]["pass"] == result["probes"]["total"]
    assert result["spec"]["backend"] == "external:torch.heaviside"


def test_a_missing_device_is_not_the_kernels_fault():
    with pytest.raises(keval.KevalError, match="cuda:99"):
        keval.check(torch.neg, op="neg", dtype=torch.float32, device="cuda:99")


def test_assert_close_rounds_a_golden_once():
    actual = torch.tensor([1 + 2.0**-7], dtype=torch.bfloat16, requires_grad=True)
    keval.assert_close(actual, [1 + 2.0**-8 + 2.0**-40], tolerance="exact")
    with pytest.raises(AssertionError):
        keval.assert_close(actual, torch.ones(1, dtype=torch.float64), tolerance="exact")
