"""Norms, fused with a residual, a gate or a pool."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import TILE, padded, rounded, sigmoid_by_exp2, total, truncated, widen
from fused.family import ANY, NARROW, WIDE, Family, up_to

EPS = 1e-5


def add_rms_reference(x: Tensor, residual: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    h = x + residual
    wide = h.float()
    return w * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + EPS)).to(x.dtype), h


def add_rms(variant: str, x: Tensor, residual: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    dtype, (x, residual, w) = x.dtype, widen(x, residual, w)
    h = rounded(x + residual, dtype) if variant == "same_roundings" else x + residual
    squares = rounded(h * h, dtype) if variant == "squares_overflow" else h * h
    count = (padded(h) if variant == "padding_counted" else h).shape[-1]
    power = total(variant, squares, dtype) * (1 / count)
    if variant == "eps_outside_root":
        y = h / (power.sqrt() + EPS)
    else:
        y = h / (power + (1e-6 if variant == "wrong_eps" else EPS)).sqrt()
    y = (rounded(y, dtype) if variant == "same_roundings" else y) * w
    if variant == "truncates":
        y = truncated(y, dtype)
    return y.to(dtype), (residual.clone() if variant == "residual_not_updated" else h).to(dtype)


def moments(variant: str, x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of the last axis."""
    count = x.shape[-1]
    if variant in ("welford", "merged_tiles", "merge_ignores_means"):
        return merged_moments(variant, x)
    mean = total(variant, x) / count
    if variant == "one_pass_variance":
        return mean, (total(variant, x * x) / count - mean * mean).clamp(min=0)
    centred = (padded(x) if variant == "padding_in_variance" else x) - mean
    divisor = max(count - 1, 1) if variant == "unbiased_variance" else count
    return mean, total(variant, centred * centred) / divisor


def merged_moments(variant: str, x: Tensor) -> tuple[Tensor, Tensor]:
    """Chan's merge of tiles, which is Welford's method when a tile is one element."""
    count, mean, squares = 0, torch.zeros(()), torch.zeros(())
    for part in x.split(1 if variant == "welford" else TILE, -1):
        size, centre = part.shape[-1], part.mean(-1, keepdim=True)
        step, share = centre - mean, size / (count + size)
        squares = squares + (part - centre).square().sum(-1, keepdim=True)
        if count and variant != "merge_ignores_means":
            squares = squares + step * step * (count * share)
        count, mean = count + size, mean + step * share
    return mean, squares / count


def gated_layer_reference(x: Tensor, w: Tensor, b: Tensor, gate: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], w, b, EPS) * F.silu(gate)


def gated_layer(variant: str, x: Tensor, w: Tensor, b: Tensor, gate: Tensor) -> Tensor:
    dtype, (x, w, b, gate) = x.dtype, widen(x, w, b, gate)
    mean, variance = moments(variant, x)
    y = (x - mean) * torch.rsqrt(variance + (1e-12 if variant == "wrong_eps" else EPS)) * w
    if variant != "bias_ignored":
        y = y + b
    return (y * gate * sigmoid_by_exp2(gate)).to(dtype)


def group_reference(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.avg_pool2d(F.silu(F.group_norm(x, 2, w, b, EPS)), 3, 1, 1, count_include_pad=False)


def group(variant: str, x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    dtype, (x, w, b) = x.dtype, widen(x, w, b)
    rows = x.reshape(len(x), 6 if variant == "moments_by_channel" else 2, -1)
    mean, variance = moments(variant, rows)
    y = ((rows - mean) / (variance + EPS).sqrt()).view(x.shape) * w[:, None, None]
    y = F.silu(y + b[:, None, None])

    def box(image: Tensor) -> Tensor:
        return F.pad(image, (1, 1, 1, 1)).unfold(-1, 3, 1).sum(-1).unfold(-2, 3, 1).sum(-1)

    return (box(y) / (9 if variant == "pool_counts_padding" else box(torch.ones_like(y)))).to(dtype)


FAMILIES = [
    Family(
        "add_rms_norm",
        add_rms_reference,
        add_rms,
        axes=["rows d", "rows d", "d"],
        sizes={"rows": 5, "d": 100},
        bounds=up_to(rows=20, d=1024),
        sound=["sequential", "pairwise", "same_roundings"],
        faults={
            "eps_outside_root": ANY,
            "wrong_eps": ANY,
            "padding_counted": ANY,
            "tail_dropped": ANY,
            "16_bit_accumulator": ANY,
            "residual_not_updated": ANY,
            "truncates": NARROW,
            "squares_overflow": ("float16",),
        },
        dtypes=ANY,
    ),
    Family(
        "gated_layer_norm",
        gated_layer_reference,
        gated_layer,
        axes=["rows d", "d", "d", "rows d"],
        sizes={"rows": 5, "d": 100},
        bounds=up_to(rows=20, d=260),
        sound=["welford", "merged_tiles", "sequential"],
        faults={
            "one_pass_variance": WIDE,
            "unbiased_variance": ANY,
            "padding_in_variance": ANY,
            "merge_ignores_means": ANY,
            "wrong_eps": ANY,
            "bias_ignored": ANY,
        },
    ),
    Family(
        "group_norm_pool",
        group_reference,
        group,
        axes=["b 6 h w", "6", "6"],
        sizes={"b": 2, "h": 7, "w": 9},
        bounds=up_to(b=3) | {"h": {"min": 3, "max": 12}, "w": {"min": 3, "max": 20}},
        sound=["merged_tiles", "pairwise"],
        faults={
            "moments_by_channel": ANY,
            "pool_counts_padding": ANY,
            "unbiased_variance": ANY,
            "one_pass_variance": WIDE,
        },
    ),
]
