"""What a kernel says that it takes and gives: bounds, dtypes, several outputs, working in place."""

import gguf
import keval
import numpy as np
import pytest
import torch

ROWS = {"shapes": [[6, 40]], "seed": 1}
FEW = {"bounds": {"batch": 3, "n": 8}, "rank": 2, "layouts": "contiguous", "seed": 1}


def test_a_plan_keeps_within_what_is_offered():
    seen = []
    offer = {"bounds": {"n": {"multiple_of": 16, "max": 64}}, "rank": 2, "layouts": "contiguous"}
    result = keval.check(lambda x: seen.append(x) or x.max(-1), "amax", np.int8, **offer)
    assert {x.shape[1] for x in seen} >= {16, 64}
    assert all(x.ndim == 2 and x.shape[1] % 16 == 0 and x.flags.c_contiguous for x in seen)
    assert len(result["untried"]) == 3


def only_multiples(x):
    if x.ndim == 0 or x.shape[-1] % 128:
        raise NotImplementedError
    return x.max(-1)


def test_low_coverage_warns_with_keywords_that_give_a_full_plan():
    with pytest.warns(keval.LowCoverageWarning, match="PROVES LITTLE") as caught:
        keval.check(only_multiples, "amax", np.int8)
    keywords = eval(f"dict({str(caught[0].message).split('add to the call: ')[1]})")
    assert keval.check(only_multiples, "amax", np.int8, **keywords)["probes"]["skip"] == 0
    with pytest.raises(keval.KevalError, match=r"(?s)min_coverage.*multiple_of"):
        keval.check(only_multiples, "amax", np.int8, min_coverage=0.5)


def test_mixed_dtypes():
    wide = {"shapes": [[5, 300], [300, 7]], "inputs": "typical", "output": {"dtype": torch.float32}}
    keval.check(lambda a, b: a.float() @ b.float(), "matmul", torch.float16, **wide)
    with pytest.raises(keval.KernelFailure, match="elements wrong"):
        keval.check(lambda a, b: (a @ b).float(), "matmul", torch.float16, **wide)
    mixed = {"shapes": [[9], [9]], "inputs": [{"dtype": np.int8}, {"dtype": np.uint8}]}
    assert keval.check(np.add, "add", **mixed)["spec"]["dtype"] == "int16"


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_wide_unsigned_dtypes(dtype):
    keval.check(np.maximum, "maximum", dtype, **ROWS)
    keval.check(lambda x, min, max: np.clip(x, min, max), "clamp", dtype, **ROWS)
    keval.check(torch.mul, "mul", getattr(torch, dtype), **ROWS)
    with pytest.raises(keval.KernelFailure):
        keval.check(
            lambda a, b: np.maximum(a.view(dtype[1:]), b.view(dtype[1:])).view(dtype),
            "maximum",
            dtype,
            **ROWS,
        )


@pytest.mark.parametrize("op", ["max", "topk", "sort", "var_mean"])
def test_pytorch_returns_several_outputs(op):
    result = keval.check(getattr(torch, op), op, torch.float32, inputs="typical", **FEW)
    assert result["probes"]["pass"] == result["probes"]["total"]


def layer_norm(x, weight=None, bias=None, *, eps):
    return torch.native_layer_norm(x, x.shape[-1:], weight, bias, eps)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_optional_outputs_that_it_returns_are_judged(dtype):
    def variance_for_rstd(x, *, eps):
        y, mean, rstd = layer_norm(x, eps=eps)
        return y, mean, rstd**-2

    one = ROWS | {"inputs": "typical"}
    result = keval.check(layer_norm, "layer_norm", dtype, **one)
    assert [each["name"] for each in result["outputs"]] == ["y", "mean", "rstd"]
    with pytest.raises(keval.KernelFailure, match="in the output rstd"):
        keval.check(variance_for_rstd, "layer_norm", dtype, **one)
    assert "outputs" not in keval.check(variance_for_rstd, "layer_norm", dtype, outputs=1, **one)


@pytest.mark.parametrize(
    ("fn", "words"),
    [
        (lambda x: x.max(-1), "1 array, not 2"),
        (lambda x: (x.max(-1), None), "None for the output indices"),
        (lambda x: (x.max(-1), x.argmax(-1).astype(np.int32)), "int32 for the output indices"),
        (lambda x: (x.max(-1), x.argmin(-1)), "in the output indices"),
    ],
)
def test_each_output_must_be_right(fn, words):
    with pytest.raises(keval.KernelFailure, match=words):
        keval.check(fn, "max", inputs="typical", **ROWS)


def test_out_is_a_tuple_for_several_outputs():
    result = keval.check(lambda x, out: torch.max(x, -1, out=out), "max", torch.float32, **ROWS)
    assert result["verdict"] == "pass"


def test_a_kernel_that_allows_it_gets_an_input_as_its_out():
    def in_two_steps(a, b, out):
        out[...] = a
        out += b

    keval.check(lambda a, b, out: np.add(a, b, out=out), "add", np.int8, in_place=True, **FEW)
    keval.check(in_two_steps, "add", np.int8, **FEW)
    with pytest.raises(keval.KernelFailure, match="'alias': 1"):
        keval.check(in_two_steps, "add", np.int8, in_place=True, **FEW)


def test_a_kernel_without_out_may_overwrite_its_first_input_alone():
    def subtract(a, b):
        a -= b

    keval.check(subtract, "sub", np.int8, in_place=True, **FEW)
    keval.check(torch.relu_, "relu", torch.float32, in_place=True, **FEW)
    with pytest.raises(keval.KernelFailure, match="changed input 1"):
        keval.check(lambda a, b: np.subtract(a, b, out=b), "sub", np.int8, in_place=True, **ROWS)


def test_a_failure_is_shrunk_to_its_smallest_case():
    def first_hundred(x):
        return np.atleast_1d(x)[..., :100].sum(-1, np.int64)

    with pytest.raises(
        keval.KernelFailure, match=r"smallest failing case: shapes \[\[101\]\]"
    ) as caught:
        keval.check(first_hundred, "sum", np.int8, seed=1)
    assert caught.value.smallest["spec"]["shapes"] == [[101]]


@pytest.mark.parametrize("spec", [{"op": "quantize:q8_0"}, {"params": {"format": "q8_0"}}])
def test_a_quantised_format_brings_its_own_signature(spec):
    def quantize(x):
        return gguf.quantize(x, gguf.GGMLQuantizationType.Q8_0)

    spec = {"op": "quantize", "dtype": np.float32, "shapes": [[6, 64]], "seed": 1} | spec
    assert keval.check(quantize, **spec)["verdict"] == "pass"
    with pytest.raises(keval.KernelFailure):
        keval.check(lambda x: quantize(x.astype(np.float16)), shrink=False, **spec)
