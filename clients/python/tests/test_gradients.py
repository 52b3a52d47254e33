"""grad=True: a function's backward pass under autograd."""

import keval
import pytest
import torch
from fused.backward import BACKWARD_FAMILIES
from torch import nn

SMALL = {"axes": ["t n"], "bounds": {"t": {"max": 3}, "n": {"max": 9}}, "seed": 1, "shrink": False}
EXAMPLE = (torch.randn(3, 5, generator=torch.Generator().manual_seed(0)),)


def sine_with(backward):
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            return backward(ctx.saved_tensors[0], g)

    return lambda x: Sine.apply(x)


def check_sine(kernel, **options):
    return keval.check(kernel, reference=torch.sin, example=EXAMPLE, grad=True, **SMALL | options)


def test_both_passes_are_judged_on_gradients_of_every_layout():
    seen = set()

    def backward(x, g):
        seen.add("expanded" if 0 in g.stride() else "packed" if g.is_contiguous() else "strided")
        return g * x.cos()

    result = check_sine(sine_with(backward))
    assert result["spec"]["op"] == result["forward"]["spec"]["op"] + "_backward"
    assert (result["verdict"], result["forward"]["verdict"]) == ("pass", "pass")
    assert seen == {"expanded", "packed", "strided"}


def test_a_wrong_backward_pass_fails_and_replays_alone():
    kernel = sine_with(lambda x, g: x.cos())
    with pytest.raises(keval.KernelFailure, match="_backward") as failure:
        check_sine(kernel)
    keywords = str(failure.value).split("add to the call: ")[1]
    with pytest.raises(keval.KernelFailure) as again:
        check_sine(kernel, **eval(f"dict({keywords})"))
    assert again.value.result["worst"] == failure.value.result["failures"][0]["worst"]


def test_a_backward_pass_may_write_over_its_input_only_in_place():
    kernel = sine_with(lambda x, g: x.copy_(g * x.cos()))
    case = {"backward": True, "shapes": [[3, 5], [3, 5]]}
    with pytest.raises(keval.KernelFailure, match="changed input 0"):
        check_sine(kernel, **case)
    assert check_sine(kernel, in_place=True, **case)["verdict"] == "pass"


def test_a_result_that_autograd_does_not_know_fails():
    with pytest.raises(keval.KernelFailure, match="autograd knows no backward pass"):
        check_sine(lambda x: x.detach().sin())


def test_a_modules_parameters_get_gradients_and_its_buffers_do_not():
    class Scale(nn.Module):
        def __init__(self, learns=True):
            super().__init__()
            self.weight, self.learns = nn.Parameter(torch.ones(5)), learns
            self.register_buffer("shift", torch.zeros(5))

        def forward(self, x):
            return (x + self.shift) * (self.weight if self.learns else self.weight.detach())

    options = {"reference": Scale(), "example": EXAMPLE, "grad": True, "seed": 1, "shrink": False}
    result = keval.check(Scale(), **options)
    assert [each["name"] for each in result["outputs"]] == ["grad_x", "grad_weight"]
    with pytest.raises(keval.KernelFailure, match="in grad_weight"):
        keval.check(Scale(learns=False), **options)


def test_the_example_says_which_inputs_have_gradients_and_detach_is_kept():
    def fn(x, table):
        return x * x.detach() * table

    example = (EXAMPLE[0].clone().requires_grad_(), EXAMPLE[0])
    result = keval.check(fn, reference=fn, example=example, grad=True, seed=1)
    assert [each.get("grad") for each in result["spec"]["definition"]["inputs"]] == [None, False]


def test_a_gradient_that_the_trace_cannot_see_is_an_error_and_no_verdict():
    def fn(x):
        with torch.no_grad():
            scale = x.exp()
        return x * scale

    with pytest.raises(keval.KevalError, match="gradient isn't the reference's"):
        keval.check(fn, reference=fn, example=EXAMPLE, grad=True, seed=1)


def test_an_op_of_the_catalogue_has_its_backward_pass_judged():
    options = {"op": "sin", "dtype": torch.float32, "grad": True, "shapes": [[40]], "seed": 1}
    assert keval.check(torch.sin, **options)["spec"]["op"] == "sin_backward"
    with pytest.raises(keval.KernelFailure, match="sin_backward"):
        keval.check(sine_with(lambda x, g: -g * x.cos()), **options)


@pytest.mark.full
@pytest.mark.parametrize(
    ("family", "dtype"),
    [(family, dtype) for family in BACKWARD_FAMILIES.values() for dtype in family.dtypes],
    ids=lambda each: getattr(each, "name", each),
)
def test_backward_mutants(family, dtype):
    options = {"grad": True, "backward": True, "seed": 1, "shrink": False}
    variants = family.variants(dtype)
    passed = [v for v in variants if family.check(v, dtype, **options)["verdict"] == "pass"]
    assert passed == family.sound
