"""How a function is called and named: by its signature, by its schema, or by trial."""

import functools

import keval
import numpy as np
import pytest
import torch
from keval._names import name_of

aten = torch.ops.aten


@torch.library.custom_op("keval_tests::heaviside", mutates_args=())
def heaviside(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.heaviside(x, y)


@torch.library.custom_op("keval_tests::var", mutates_args=("out",))
def var(x: torch.Tensor, out: torch.Tensor, dim: int, ddof: int) -> None:
    out.copy_(x.double().var(dim, correction=ddof))


class Step(torch.nn.Module):
    def forward(self, x, y):
        return torch.heaviside(x, y)


class Negate(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return -x


def like_pybind11(function):
    """No signature, and a refusal that doesn't say which argument is wrong."""

    def bound(*arguments, **keywords):
        try:
            return function(*arguments, **keywords)
        except TypeError:
            raise TypeError("f(): incompatible function arguments.") from None

    return bound


@pytest.mark.parametrize(
    "fn",
    [
        aten.heaviside,
        aten.heaviside.default,
        heaviside,
        torch.ops.keval_tests.heaviside,
        functools.partial(aten.heaviside),
        torch._C._jit_get_operation("aten::heaviside")[0],  # made by pybind11
        lambda *arguments, **keywords: heaviside(*arguments, **keywords),
        like_pybind11(torch.heaviside),
        Step(),
    ],
    ids=range(9),
)
def test_a_function_is_not_told_a_param_that_it_lacks(fn):
    one = {"op": "heaviside", "dtype": torch.float32, "shapes": [[64]], "inputs": "special"}
    assert keval.check(fn, **one)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("fn", "op", "params"),
    [
        (aten.sum, "sum", {"axis": 0}),
        (aten.softmax, "softmax", {"axis": 0}),
        (aten.softmax.int, "softmax", {"axis": 0}),
        (aten.var, "var", {"axis": 0, "correction": 0}),
        (var, "var", {"axis": 0, "correction": 0}),
        (aten.clamp, "clamp", {"min": -0.5, "max": 0.5}),
        (aten.neg.out, "neg", {}),
        (like_pybind11(lambda x, dim: x.amax(dim)), "amax", {"axis": 0}),
    ],
    ids=range(8),
)
def test_a_function_is_told_the_params_that_it_has(fn, op, params):
    one = {"shapes": [[5, 7]], "inputs": "typical", "seed": 1}
    assert keval.check(fn, op, torch.float32, params=params, **one)["verdict"] == "pass"


def test_a_fault_in_a_trial_call_does_not_hide_a_param():
    def broken(*arguments, **keywords):
        if keywords:
            raise ValueError("no such axis")
        return arguments[0].max(-1)

    with pytest.raises(keval.KernelFailure, match="no such axis"):
        keval.check(broken, op="amax", shapes=[[3, 4]])


@pytest.mark.parametrize(
    ("fn", "name"),
    [
        (aten.heaviside, "torch.ops.aten.heaviside"),
        (aten.heaviside.default, "torch.ops.aten.heaviside"),
        (aten.softmax.int, "torch.ops.aten.softmax.int"),
        (heaviside, "torch.ops.keval_tests.heaviside"),
        (torch.ops.keval_tests.heaviside, "torch.ops.keval_tests.heaviside"),
        (functools.partial(var, ddof=1), "torch.ops.keval_tests.var"),
        (Negate.apply, "test_signatures.Negate.apply"),
        (Step(), "test_signatures.Step"),
        (Step().forward, "test_signatures.Step.forward"),
        (np.maximum.reduce, "numpy.maximum.reduce"),
    ],
    ids=range(10),
)
def test_each_function_has_its_own_name(fn, name):
    assert name_of(fn) == name


def rms_norm(x, w, eps):
    x = x.astype(np.float64)
    return (x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * w).astype(w.dtype)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("fn", [rms_norm, like_pybind11(rms_norm)], ids=["plain", "opaque"])
def test_probes_without_an_input_that_it_requires_are_skipped(fn):
    with pytest.warns(UserWarning, match="signature doesn't take 1 input"):
        result = keval.check(fn, op="rms_norm", seed=1)
    assert result["verdict"] == "pass" and result["probes"]["skip"]
    assert "params" not in result["spec"]


@pytest.mark.parametrize(
    "fn", [lambda x: x, lambda x, y, tile: x, torch.neg, aten.neg, var, Negate.apply], ids=range(6)
)
def test_a_signature_that_fits_no_case_is_not_the_kernels_fault(fn):
    with pytest.raises(keval.KevalError, match="signature doesn't take 2 inputs"):
        keval.check(fn, op="add", dtype=torch.int8, shapes=[[3]], name="misfit")
    assert next(keval.Client().jobs(backend="external:misfit"))["verdict"] == "error"


def test_a_type_error_from_within_is_the_kernels_fault():
    def at_one_size(*inputs):
        return np.negative(*inputs) if inputs[0].size != 1 else np.negative()

    with pytest.raises(keval.KernelFailure, match="TypeError"):
        keval.check(lambda x: np.negative(), op="neg", shapes=[[3]])
    with pytest.raises(keval.KernelFailure, match="TypeError"):
        keval.check(at_one_size, op="neg", dtype=np.int8)
