"""Attention that walks the keys tile by tile, as FlashAttention does."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import (
    LOG2_E,
    TILE,
    in_16_bits,
    padded,
    product,
    rounded,
    tiles,
    whole_tiles,
    widen,
)
from fused.family import ANY, WIDE, Family, up_to

SCALE = 32**-0.5
WINDOW = 48
CAP = 10.0
LOWEST = torch.finfo(torch.float32).min


def attend(variant: str, scores: Tensor, v: Tensor, dtype: torch.dtype) -> Tensor:
    """softmax(scores) @ v."""
    if variant in ("split_keys", "splits_averaged"):
        return attend_in_splits(variant, scores, v).to(dtype)
    if variant == "no_max":
        return (scores.exp() @ v / scores.exp().sum(-1, keepdim=True)).to(dtype)
    exp = (lambda x: torch.exp2(x * LOG2_E)) if variant == "exp2" else torch.exp
    first_peak = {"max_starts_at_zero": 0.0, "masked_tile_gives_nan": -math.inf}
    peak = torch.tensor(first_peak.get(variant, LOWEST))
    sums = out = torch.zeros(())
    for keys in tiles(whole_tiles(v.shape[-2]) if variant == "tail_dropped" else v.shape[-2]):
        higher = torch.maximum(peak, scores[..., keys].amax(-1, keepdim=True))
        weights, rescale = exp(scores[..., keys] - higher), exp(peak - higher)
        sums = sums * (1 if variant == "sum_not_rescaled" else rescale)
        sums = sums + weights.sum(-1, keepdim=True)
        if variant == "weights_rounded":
            weights = rounded(weights, dtype)
        out = out * (1 if variant == "output_not_rescaled" else rescale) + weights @ v[..., keys, :]
        if variant == "16_bit_output":
            out = in_16_bits(out, dtype)
        peak = higher
    return (out * sums.reciprocal() if variant == "exp2" else out / sums).to(dtype)


def attend_in_splits(variant: str, scores: Tensor, v: Tensor) -> Tensor:
    """Each tile of keys is attended to alone, and the results merge, as in decoding."""
    parts = scores.split(TILE, -1)
    peaks = torch.stack([part.amax(-1, keepdim=True) for part in parts]).clamp(min=LOWEST)
    weights = [(part - peak).exp() for part, peak in zip(parts, peaks, strict=True)]
    sums = torch.stack([part.sum(-1, keepdim=True) for part in weights])
    outs = torch.stack([a @ b for a, b in zip(weights, v.split(TILE, -2), strict=True)])
    if variant == "splits_averaged":
        return (outs / sums).mean(0)
    shares = (peaks - peaks.amax(0)).exp()
    return (outs * shares).sum(0) / (sums * shares).sum(0)


def lags(q: Tensor) -> Tensor:
    """How far each key lies behind each query."""
    positions = torch.arange(q.shape[-2])
    return positions[:, None] - positions[None, :]


def causal_reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def causal(variant: str, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    dtype, (q, k, v) = q.dtype, widen(q, k, v)
    scale = {"scale_of_64": 64**-0.5, "scale_to_3_digits": 0.177}.get(variant, SCALE)
    scores = product("tf32" if variant == "tf32" else "", q, k.mT) * scale
    hidden = lags(q) < (-1 if variant == "sees_next_key" else 0)
    if variant == "later_diagonal_tiles_unmasked":
        tile = torch.arange(q.shape[-2]) // TILE
        hidden &= (tile[:, None] != tile) | (tile < 2)
    return attend(variant, scores.masked_fill(hidden, -math.inf), v, dtype)


def grouped_reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)
    weights = torch.softmax(q.float() @ k.float().mT * SCALE, -1)
    return weights.to(v.dtype) @ v


def grouped(variant: str, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    dtype, (q, k, v) = q.dtype, widen(q, k, v)
    heads = torch.arange(4) % 2 if variant == "heads_cycle" else torch.arange(4) // 2
    k, v = k[:, heads], v[:, heads]
    if variant == "padding_counted":
        k, v = padded(k.mT).mT, padded(v.mT).mT
    if variant == "values_of_first_batch":
        v = v[:1]
    scores = q @ k.mT * SCALE
    return attend(
        variant, in_16_bits(scores, dtype) if variant == "16_bit_scores" else scores, v, dtype
    )


def windowed_reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    scores = CAP * torch.tanh(q @ k.mT * SCALE / CAP)
    scores = scores.masked_fill((lags(q) < 0) | (lags(q) >= WINDOW), -math.inf)
    return torch.softmax(scores, -1) @ v


def windowed(variant: str, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    dtype, (q, k, v) = q.dtype, widen(q, k, v)
    window = WINDOW + {"window_one_longer": 1, "window_one_shorter": -1}.get(variant, 0)
    hidden = (lags(q) < 0) | (lags(q) >= window)
    scores = q @ k.mT * (1 if variant == "cap_before_scale" else SCALE)
    if variant == "cap_after_mask":
        return attend(variant, CAP * (scores.masked_fill(hidden, -math.inf) / CAP).tanh(), v, dtype)
    if variant == "cap_clamps":
        scores = scores.clamp(-CAP, CAP)
    else:
        scores = CAP * torch.tanh(scores * (1 / CAP))
    scores = scores * (SCALE if variant == "cap_before_scale" else 1)
    return attend(variant, scores.masked_fill(hidden, -math.inf), v, dtype)


def masked_reference(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, seen: Tensor) -> Tensor:
    scores = (q @ k.mT * SCALE + bias).masked_fill(~seen[:, None, :], -math.inf)
    return torch.softmax(scores, -1) @ v


def masked(variant: str, q: Tensor, k: Tensor, v: Tensor, bias: Tensor, seen: Tensor) -> Tensor:
    dtype, (q, k, v, bias) = q.dtype, widen(q, k, v, bias)
    keys = torch.arange(seen.shape[-1])
    if variant == "mask_read_as_length":
        seen = keys < seen.sum(-1, keepdim=True)
    if variant == "tail_unmasked":
        seen = seen | (keys >= whole_tiles(len(keys)))
    scores = q * SCALE @ k.mT + bias * {"bias_scaled": SCALE, "bias_ignored": 0}.get(variant, 1)
    fill = -1e4 if variant == "mask_is_minus_10000" else -math.inf
    return attend(variant, scores.masked_fill(~seen[:, None, :], fill), v, dtype)


FAMILIES = [
    Family(
        "causal_attention",
        causal_reference,
        causal,
        axes=["b 2 n 32"] * 3,
        sizes={"b": 3, "n": 70},
        bounds=up_to(b=3, n=130),
        sound=["online", "exp2", "split_keys", "weights_rounded"],
        faults={
            "sees_next_key": ANY,
            "later_diagonal_tiles_unmasked": ANY,
            "output_not_rescaled": ANY,
            "sum_not_rescaled": ANY,
            "no_max": ANY,
            "max_starts_at_zero": ANY,
            "scale_of_64": ANY,
            "scale_to_3_digits": WIDE,
            "16_bit_output": WIDE,
            "tf32": WIDE,
        },
        dtypes=ANY,
    ),
    Family(
        "grouped_attention",
        grouped_reference,
        grouped,
        axes=["b 4 n 32", "b 2 m 32", "b 2 m 32"],
        sizes={"b": 3, "n": 9, "m": 70},
        bounds=up_to(b=3, n=20, m=160),
        sound=["exp2", "split_keys", "weights_rounded"],
        faults={
            "heads_cycle": ANY,
            "padding_counted": ANY,
            "tail_dropped": ANY,
            "splits_averaged": ANY,
            "values_of_first_batch": ANY,
            "16_bit_scores": ANY,
        },
    ),
    Family(
        "windowed_attention",
        windowed_reference,
        windowed,
        axes=["b n 32"] * 3,
        sizes={"b": 3, "n": 70},
        bounds=up_to(b=3, n=130),
        sound=["exp2", "split_keys"],
        faults={
            "window_one_longer": ANY,
            "window_one_shorter": ANY,
            "cap_before_scale": ANY,
            "cap_after_mask": ANY,
            "cap_clamps": ANY,
        },
    ),
    Family(
        "masked_attention",
        masked_reference,
        masked,
        axes=["b n 32", "b m 32", "b m 32", "n m", "b m"],
        sizes={"b": 3, "n": 9, "m": 70},
        bounds=up_to(b=4, n=40, m=130),
        fixed_dtypes={4: torch.bool},
        sound=["online", "split_keys"],
        faults={
            "bias_scaled": ANY,
            "bias_ignored": ANY,
            "tail_unmasked": ANY,
            "mask_read_as_length": ANY,
            "masked_tile_gives_nan": ANY,
            "mask_is_minus_10000": WIDE,
        },
    ),
]
