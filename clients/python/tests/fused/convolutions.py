"""Convolutions, fused with a norm, an activation and a pool."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import TILE, product, sigmoid_by_exp2, total, widen
from fused.family import ANY, WIDE, Family, up_to

EPS = 1e-5
TAPS = 4


def block_reference(x: Tensor, w: Tensor, mean: Tensor, var: Tensor, gain: Tensor) -> Tensor:
    y = F.batch_norm(F.conv2d(x, w, padding=1), mean, var, gain, eps=EPS)
    return F.max_pool2d(F.relu(y), 2)


def convolve(variant: str, x: Tensor, w: Tensor) -> Tensor:
    height, width = x.shape[2:]
    x = F.pad(x, (1, 1, 1, 1), "replicate" if variant == "edges_repeated" else "constant")
    if variant == "rows_wrap":
        x[..., 1:, 0] = x[..., :-1, -2]
    if variant == "filter_flipped":
        w = w.flip(2, 3)
    if variant == "shifted_taps":
        return sum(
            torch.einsum("bchw,oc->bohw", x[..., i : i + height, j : j + width], w[..., i, j])
            for i in range(3)
            for j in range(3)
        )
    return product(variant, w.flatten(1), F.unfold(x, 3)).unflatten(-1, (height, width))


def block(variant: str, x: Tensor, w: Tensor, mean: Tensor, var: Tensor, gain: Tensor) -> Tensor:
    dtype, (x, w, mean, var, gain) = x.dtype, widen(x, w, mean, var, gain)
    scale = (gain * torch.rsqrt(var + (1e-3 if variant == "wrong_eps" else EPS)))[:, None, None]
    mean = mean[:, None, None]

    def pool(y: Tensor) -> Tensor:
        return y.unfold(2, 2, 2).unfold(3, 2, 2).amax((-2, -1))

    if variant == "norm_folded_into_filter":
        y = pool(convolve(variant, x, w * scale[..., None]) - mean * scale)
    elif variant == "pool_before_norm":
        y = (pool(convolve(variant, x, w)) - mean) * scale
    else:
        y = pool((convolve(variant, x, w) - mean) * scale)
    return y.relu().to(dtype)


def depthwise_reference(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.silu(F.conv1d(F.pad(x, (TAPS - 1, 0)), w[:, None], b, groups=6))


def depthwise(variant: str, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    dtype, (x, w, b) = x.dtype, widen(x, w, b)
    before = TAPS - (2 if variant == "sees_next_step" else 1)
    history = F.pad(x, (before, TAPS - 1 - before))
    if variant == "state_leaks_between_batches":
        history[1:, :, :before] = history[:-1, :, -before:].clone()
    terms = history.unfold(-1, TAPS, 1) * w[:, None]
    if variant == "halo_lost":
        terms = terms * (
            torch.arange(x.shape[-1])[:, None] % (2 * TILE) >= before - torch.arange(TAPS)
        )
    y = total(variant, terms)[..., 0] + b[:, None]
    return (y * sigmoid_by_exp2(y)).to(dtype)


FAMILIES = [
    Family(
        "conv_norm_pool",
        block_reference,
        block,
        axes=["b c h w", "o c 3 3", "o", "o", "o"],
        sizes={"b": 2, "c": 5, "h": 7, "w": 10, "o": 4},
        bounds=up_to(b=2, c=12, o=9) | {"h": {"min": 2, "max": 12}, "w": {"min": 2, "max": 20}},
        domains={3: "positive"},
        sound=["im2col", "shifted_taps", "norm_folded_into_filter"],
        faults={
            "edges_repeated": ANY,
            "rows_wrap": ANY,
            "filter_flipped": ANY,
            "tail_dropped": ANY,
            "pool_before_norm": ANY,
            "wrong_eps": ANY,
            "tf32": WIDE,
        },
    ),
    Family(
        "causal_conv1d",
        depthwise_reference,
        depthwise,
        axes=["b 6 n", f"6 {TAPS}", "6"],
        sizes={"b": 2, "n": 70},
        bounds=up_to(b=3, n=200),
        sound=["sequential", "pairwise"],
        faults={"sees_next_step": ANY, "halo_lost": ANY, "state_leaks_between_batches": ANY},
    ),
]
