"""Matrix products with epilogues, gated MLPs, and a stack of layers."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import (
    TILE,
    product,
    rounded,
    sigmoid_by_exp2,
    total,
    truncated,
    whole_tiles,
    widen,
)
from fused.family import ANY, NARROW, WIDE, Family, up_to

LAYERS = 4


def linear_reference(x: Tensor, w: Tensor, b: Tensor, residual: Tensor) -> Tensor:
    return F.relu(F.linear(x, w, b)) + residual


def linear(variant: str, x: Tensor, w: Tensor, b: Tensor, residual: Tensor) -> Tensor:
    dtype, (x, w, b, residual) = x.dtype, widen(x, w, b, residual)
    if variant == "bias_in_each_split":
        b = b * math.ceil(x.shape[-1] / 256)
    if variant == "bias_of_first_tile":
        b = b[torch.arange(len(b)) % TILE]
    y = product(variant, x, w.T, dtype) + b
    y = (y + residual).relu() if variant == "relu_last" else y.relu() + residual
    if variant == "corner_tile_unwritten":
        y[whole_tiles(len(x)) :, whole_tiles(len(w)) :] = 0
    return (truncated(y, dtype) if variant == "truncates" else y).to(dtype)


def swiglu_reference(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return (F.silu(x @ gate) * (x @ up)) @ down


def swiglu(variant: str, x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    dtype, (x, gate, up, down) = x.dtype, widen(x, gate, up, down)
    a, b = (x @ torch.cat([gate, up], 1)).chunk(2, 1)
    if variant == "halves_swapped":
        a, b = b, a
    if variant == "sigmoid_overflows":
        hidden = a * b * (a.exp() / (1 + a.exp()))
    elif variant == "hard_sigmoid":
        hidden = F.hardswish(a) * b
    else:
        hidden = a * sigmoid_by_exp2(a) * b
    if variant == "hidden_rounded":
        hidden = rounded(hidden, dtype)
    return product(variant, hidden, down, dtype).to(dtype)


def gelu(variant: str, x: Tensor) -> Tensor:
    if variant == "tanh_gelu":
        return F.gelu(x, approximate="tanh")
    if variant == "quick_gelu":
        return x * torch.sigmoid(1.702 * x)
    if variant == "erfc":
        return 0.5 * x * torch.erfc(-x * math.sqrt(0.5))
    return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))


def geglu_reference(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.gelu(x @ gate) * (x @ up)


def geglu(variant: str, x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    dtype, (x, gate, up) = x.dtype, widen(x, gate, up)
    return (gelu(variant, product(variant, x, gate)) * product(variant, x, up)).to(dtype)


def stack_reference(x: Tensor, weights: Tensor) -> Tensor:
    for layer in range(LAYERS):
        x = x + F.gelu(F.rms_norm(x, (48,), eps=1e-5) @ weights[layer])
    return x


def stack(variant: str, x: Tensor, weights: Tensor) -> Tensor:
    dtype, (x, weights) = x.dtype, widen(x, weights)
    order = variant if variant in ("sequential", "split_k") else ""
    for layer in range(LAYERS):
        slip = variant.removesuffix("_in_layer_2") if layer == 2 else variant
        count = 47 if slip == "wrong_count" else 48
        scale = torch.rsqrt(total(order, x * x) / count + 1e-5)
        w = weights[layer - (slip == "stale_weights")]
        y = x @ w * scale if variant == "norm_after_product" else product(slip, x * scale, w)
        x = x + gelu(slip, y)
        if variant in ("stream_rounded", "truncates"):
            x = truncated(x, dtype) if variant == "truncates" else rounded(x, dtype)
    return x.to(dtype)


FAMILIES = [
    Family(
        "linear_relu_residual",
        linear_reference,
        linear,
        axes=["m k", "n k", "n", "m n"],
        sizes={"m": 5, "k": 100, "n": 9},
        bounds=up_to(m=40, k=1024, n=40),
        sound=["split_k", "sequential", "pairwise"],
        faults={
            "tail_dropped": ANY,
            "bias_in_each_split": ANY,
            "bias_of_first_tile": ANY,
            "corner_tile_unwritten": ANY,
            "relu_last": ANY,
            "16_bit_accumulator": ANY,
            "tf32": WIDE,
            "truncates": NARROW,
        },
        dtypes=ANY,
    ),
    Family(
        "swiglu_mlp",
        swiglu_reference,
        swiglu,
        axes=["n d", "d f", "d f", "f d"],
        sizes={"n": 5, "d": 24, "f": 70},
        bounds=up_to(n=20, d=48, f=1024),
        sound=["split_k", "sequential", "hidden_rounded"],
        faults={
            "halves_swapped": ANY,
            "sigmoid_overflows": ANY,
            "hard_sigmoid": ANY,
            "tail_dropped": ANY,
            "16_bit_accumulator": ANY,
        },
    ),
    Family(
        "geglu",
        geglu_reference,
        geglu,
        axes=["n d", "d f", "d f"],
        sizes={"n": 5, "d": 24, "f": 70},
        bounds=up_to(n=20, d=100, f=100),
        sound=["erfc", "split_k"],
        faults={"tanh_gelu": WIDE, "quick_gelu": ANY, "tf32": WIDE},
    ),
    Family(
        "layer_stack",
        stack_reference,
        stack,
        axes=["n 48", f"{LAYERS} 48 48"],
        sizes={"n": 9},
        bounds=up_to(n=70),
        sound=["sequential", "norm_after_product", "stream_rounded"],
        faults={
            "stale_weights_in_layer_2": ANY,
            "tail_dropped_in_layer_2": ANY,
            "wrong_count_in_layer_2": WIDE,
            "tanh_gelu_in_layer_2": WIDE,
            "tf32_in_layer_2": WIDE,
            "truncates": NARROW,
        },
    ),
]
