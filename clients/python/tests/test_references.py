"""keval.check against a PyTorch reference, and keval.define."""

import math

import keval
import pytest
import torch
import torch.nn.functional as F
from torch import nn

X, W = torch.randn(4, 16), torch.randn(16)
HELD = torch.randn(100)
ONE = {"shapes": [[5, 40], [40]], "seed": 1}
ROWS = {"example": (X, W), "axes": ["rows d", "d"]}


def norm(x, w):
    f = x.float()
    return (f * torch.rsqrt(f.square().mean(-1, keepdim=True) + 1e-5)).to(x.dtype) * w


def test_steps_are_readable_and_keep_each_cast():
    definition = keval.define(norm, (X.bfloat16(), W), ["rows d", "d"])
    assert [(each["name"], each.get("dtype")) for each in definition["inputs"]] == [
        ("x", None),
        ("w", "float32"),
    ]
    assert definition["steps"] == [
        "converted = float32(x)",
        "product = converted * rsqrt(mean(square(converted), axis=-1, keepdims=true) + 1e-05)",
        "y = bfloat16(product) * w",
    ]
    assert definition["outputs"] == [{"name": "y", "dtype": "float32"}]


def test_another_draw_of_the_example_gives_the_same_definition():
    a, b = (keval.define(nn.Linear(64, 64), torch.rand(8, 64), ["n 64"]) for _ in range(2))
    assert a == b and a["inputs"][0]["normal"] == [0.5, 0.25]


def test_a_sound_kernel_passes_and_a_fault_is_shrunk_and_replays():
    def kernel(x, w, most=None):
        return x / ((x * x)[:, :most].sum(-1, keepdim=True) / x.shape[1] + 1e-5).sqrt() * w

    call = ROWS | {"reference": norm, "bounds": {"rows": 2, "d": {"max": 70}}}
    result = keval.check(kernel, seed=1, **call)
    assert result["probes"]["pass"] == result["probes"]["total"]
    assert (result["spec"]["op"], result["spec"]["layouts"]) == (
        "custom:test_references.norm",
        "contiguous",
    )
    with pytest.raises(keval.KernelFailure) as caught:
        keval.check(lambda x, w: kernel(x, w, 32), seed=1, **call)
    assert caught.value.smallest["spec"]["shapes"][1][0] < 40
    keywords = eval(f"dict({str(caught.value).split('add to the call: ')[1]})")
    with pytest.raises(keval.KernelFailure):
        keval.check(lambda x, w: kernel(x, w, 32), **call | keywords)


def test_other_arguments_are_constants_and_each_output_is_judged():
    def moments(x, scale, w):
        return {"top": (x * w).amax(-1), "scaled": x * scale}

    call = {"reference": moments, "example": (X, 0.5, W), "axes": ["n d", None, "d"]} | ONE
    keval.check(lambda x, scale, w: tuple(moments(x, scale, w).values()), **call)
    with pytest.raises(keval.KernelFailure, match="in the output scaled"):
        keval.check(lambda x, scale, w: moments(x, 0.6, w), **call)
    with pytest.raises(keval.KernelFailure, match="1 array, not 2"):
        keval.check(lambda x, scale, w: x, **call)


def test_what_the_reference_overwrites_is_an_output():
    def add_then_sum(x, w):
        x += w
        return x.sum(-1)

    call = {"reference": add_then_sum} | ROWS | ONE
    assert [each["name"] for each in keval.check(add_then_sum, **call)["outputs"]] == ["y", "new_x"]
    with pytest.raises(keval.KernelFailure, match="in the output new_x"):
        keval.check(lambda x, w: (x + w).sum(-1), **call)
    with pytest.raises(keval.KernelFailure, match="changed input 0"):
        keval.check(torch.Tensor.mul_, reference=torch.mul, **ROWS, **ONE)
    keval.check(torch.Tensor.mul_, reference=torch.mul, in_place=True, **ROWS, **ONE)


class Affine(nn.Module):
    """nn.Linear under other names, and with its bias first."""

    def __init__(self, uses_bias=True):
        super().__init__()
        self.b, self.w = nn.Parameter(torch.zeros(3)), nn.Parameter(torch.zeros(3, 16))
        self.uses_bias = uses_bias

    def forward(self, x):
        return x @ self.w.T + self.b * self.uses_bias


def test_parameters_are_redrawn_copied_into_the_kernel_and_put_back():
    linear, kernel = nn.Linear(16, 3), Affine()
    nn.init.zeros_(linear.bias)
    call = {"reference": linear, "example": X, "shapes": [[4, 16], [3, 16], [3]], "seed": 1}
    keval.check(kernel, **call)
    keval.check(lambda x: F.linear(x, linear.weight, linear.bias), **call)
    with pytest.raises(keval.KernelFailure):
        keval.check(Affine(uses_bias=False), **call)
    assert not kernel.w.any() and not linear.bias.any()
    with pytest.raises(
        keval.KevalError, match=r"no parameter or buffer for the reference's weight"
    ):
        keval.check(nn.Linear(16, 4), **call)


def test_a_running_variance_is_positive_and_unread_buffers_are_left_out():
    inputs = keval.define(nn.BatchNorm1d(16).eval(), X)["inputs"]
    assert {each["name"]: each.get("domain") for each in inputs} == {
        "input": None,
        "weight": None,
        "bias": None,
        "running_mean": None,
        "running_var": "positive",
    }
    assert len(keval.define(nn.BatchNorm1d(16), X)["inputs"]) == 3


def test_domains_and_index_ranges():
    def lookup(table, i, scale):
        return table[i.flatten()] * scale

    call = (lookup, (X, torch.tensor([[1, 2]]), W), ["v d", "1 n", "d"])
    assert keval.define(*call)["inputs"][1]["range"] == [0, "v"]
    table, i, scale = keval.define(
        *call, domains={0: [-1, 1], "scale": "positive"}, index_ranges={1: [1, "v"]}
    )["inputs"]
    assert (table["range"], i["range"], scale["domain"]) == ([-1, 1], [1, "v"], "positive")
    with pytest.raises(keval.KevalError, match="domains: 7 is no tensor"):
        keval.define(*call, domains={7: "positive"})


@pytest.mark.parametrize(
    ("reference", "bound", "words"),
    [
        (lambda x: x * 2 if x.shape[1] > 100 else x, {"max": 100}, "only d <= 100 is checked"),
        (
            lambda x: sum(x[:, i] for i in range(x.shape[1])),
            {"one_of": [16]},
            "fixes the axis d at 16",
        ),
        (lambda x: x * math.log(x.shape[1]), {"one_of": [16]}, "fixes the axis d at 16"),
    ],
    ids=["branch", "loop", "number"],
)
def test_what_a_trace_assumes_becomes_a_bound_and_a_step(reference, bound, words):
    call = {"reference": reference, "example": X, "axes": ["4 d"]}
    with pytest.warns(UserWarning, match=words):
        assert keval.check(reference, shapes=[[4, 16]], **call)["spec"]["bounds"] == {"d": bound}
        definition = keval.define(**call)
    with pytest.raises(keval.KevalError, match="requires"):
        keval.Client().submit(
            op="custom:f", backend="external", definition=definition, shapes=[[4, 101]]
        )


def test_a_branch_on_a_length_of_one_is_seen():
    definition = keval.define(lambda x: x if x.shape[0] == 1 else -x, X, ["n 16"])
    assert definition["steps"][0] == "traced = require(n != 1)"


def test_sizes_that_are_equal_by_chance_stay_apart():
    square = torch.randn(4, 4)
    steps = keval.define(
        lambda x: x.T if x.shape[0] == x.shape[1] else x.T.clone(), square, ["n m"]
    )["steps"]
    assert steps[-1] == "y = x.T"


def test_shapes_that_the_reference_treats_otherwise_are_skipped():
    def squeezed(x):
        return -x.squeeze()

    with pytest.warns(UserWarning, match="where n is 1"):
        result = keval.check(
            squeezed, reference=squeezed, example=X, axes=["n 16"], bounds={"n": [1, 2]}
        )
    assert result["probes"]["skip"] and result["probes"]["pass"]


def test_a_mistranslation_is_an_error_and_no_verdict(monkeypatch):
    from keval._trace import aten

    monkeypatch.setitem(aten._BY_NAME, "tanh", "sigmoid({self})")
    for kernel in (torch.tanh, torch.sigmoid):
        with pytest.raises(keval.KevalError, match=r"(?s)isn't the reference.*sigmoid\(x0\)"):
            keval.check(kernel, reference=torch.tanh, example=X)


@pytest.mark.parametrize(
    ("reference", "arguments", "words"),
    [
        (lambda x, w: torch.lgamma(x), {}, "aten.lgamma"),
        (lambda x, w: torch.fft.rfft(x).abs(), {}, "complex"),
        (lambda x, w: x + torch.rand_like(x), {}, "aten.rand_like"),
        (lambda x, w: F.dropout(x), {}, r"aten.dropout.*\.eval\(\)"),
        (lambda x, w: x if x.sum() > 0 else -x, {}, "branches on a tensor's values"),
        (lambda x, w: x[x > 0], {}, "depends on"),
        (lambda x, w: w @ x, {}, "can't trace the reference"),
        (lambda x, w: 3, {}, "must return tensors"),
        (lambda x, w: x * HELD[:16], {}, "pass it in the example"),
        (norm, {"axes": ["n d"]}, "axes has 1 items"),
        (norm, {"axes": ["n", "d"]}, r"names 1 axes, but x has the shape \[4, 16\]"),
        (norm, {"axes": ["n d", "n"]}, "where n is 4"),
        (norm, {"axes": ["n d", "d+1"]}, "must be a name"),
        (norm, {"axes": ["n d", "e"]}, "give equal axes one name"),
        (norm, {"axes": ["n d", "16"], "bounds": {"d": {"max": 99}}}, "fixes the axis d at 16"),
    ],
    ids=range(15),
)
def test_what_cannot_be_defined_is_named(reference, arguments, words):
    with pytest.raises(keval.KevalError, match=words):
        keval.define(reference, (X, W), **arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"op": "neg", "example": X},
        {"reference": norm},
        {"reference": norm, "example": (X, W), "dtype": "float16"},
    ],
    ids=range(4),
)
def test_arguments_that_do_not_go_together(arguments):
    with pytest.raises(TypeError):
        keval.check(norm, **arguments)


def test_a_kernel_that_takes_other_arguments_is_not_judged():
    with pytest.raises(keval.KevalError, match="signature doesn't take 2 inputs"):
        keval.check(lambda x: x, reference=norm, **ROWS, **ONE)


@pytest.mark.full
def test_a_dropped_last_key_is_not_taken_for_a_narrow_accumulator():
    def attention(q, k, v):
        return (torch.softmax(q.float() @ k.float().mT / 8, -1) @ v.float()).to(q.dtype)

    def drops_lone_key(q, k, v):
        m = k.shape[-2]
        kept = m - (m > 64 and m % 64 == 1)
        return attention(q, k[..., :kept, :], v[..., :kept, :])

    example = (torch.randn(8, 64, generator=torch.Generator().manual_seed(0)).bfloat16(),) * 3
    options = {"axes": ["n 64", "m 64", "m 64"], "bounds": {"n": {"max": 9}, "m": {"max": 300}}}
    with pytest.raises(keval.KernelFailure, match="m % 64 = 1") as failure:
        keval.check(
            drops_lone_key, reference=attention, example=example, seed=1, shrink=False, **options
        )
    assert "adding up" not in str(failure.value)


@pytest.mark.full
@pytest.mark.parametrize("fault", ["one tile", "narrow"])
def test_only_a_narrow_accumulator_is_called_one(fault):
    def project(y, g):
        y, g = torch.softmax(y.float(), -1), g.float()
        return (y * (g - (g * y).sum(-1, keepdim=True))).bfloat16()

    def kernel(y, g):
        y, g = torch.softmax(y.float(), -1), g.float()
        terms = g * y
        if fault == "one tile":
            total = terms[:, :128].sum(-1)
        else:
            total = sum(terms.bfloat16().unbind(-1), torch.zeros(len(y)).bfloat16())
        return (y * (g - total[:, None])).bfloat16()

    example = (torch.randn(4, 64, generator=torch.Generator().manual_seed(0)).bfloat16(),) * 2
    options = {"axes": ["t n", "t n"], "bounds": {"t": {"max": 9}, "n": {"max": 600}}}
    with pytest.raises(keval.KernelFailure) as failure:
        keval.check(kernel, reference=project, example=example, seed=1, shrink=False, **options)
    assert ("adding up" in str(failure.value)) == (fault == "narrow")
