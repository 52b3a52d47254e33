"""Kernels whose forward pass is right, and whose backward pass is written out, or miswritten."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import log_sum_exp, product, sigmoid_by_exp2, tiles, total
from fused.attention import SCALE, causal_reference, lags
from fused.family import ANY, Family, up_to
from fused.indexed import add_rows
from fused.norms import EPS, moments

IGNORED = 0
Gradients = tuple[Tensor | None, ...]


def as_if_contiguous(x: Tensor) -> Tensor:
    """What a kernel reads that ignores strides. It wraps where that would leave the storage."""
    storage = x.new_empty(0).set_(x.untyped_storage())
    return storage[(x.storage_offset() + torch.arange(x.numel())) % len(storage)].view(x.shape)


def differentiated(
    name: str, reference: Callable[..., Tensor], backward: Callable[..., Gradients], **fields: Any
) -> Family:
    """`backward` takes the variant, the dtype, and in float32 the gradient, output and inputs."""

    def wide(tensors: tuple[Tensor, ...]) -> list[Tensor]:
        return [x.detach().float() if x.is_floating_point() else x for x in tensors]

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, variant: str, *inputs: Tensor) -> Tensor:
            out = reference(*wide(inputs)).to(inputs[0].dtype)
            ctx.variant = variant
            ctx.save_for_backward(out, *inputs)
            return out

        @staticmethod
        def backward(ctx: Any, grad: Tensor) -> Gradients:
            if ctx.variant == "gradient_assumed_contiguous":
                grad = as_if_contiguous(grad)
            if ctx.variant == "gradient_assumed_ones":
                grad = torch.ones_like(grad)
            grads = backward(ctx.variant, grad.dtype, *wide((grad, *ctx.saved_tensors)))
            return None, *(x if x is None else x.to(grad.dtype) for x in grads)

    return Family(f"{name}_backward", reference, Kernel.apply, **fields)


def softmax(variant: str, _: torch.dtype, dy: Tensor, y: Tensor, x: Tensor) -> Gradients:
    if variant == "recomputed":
        y = x.softmax(-1)
    if variant == "diagonal_only":
        return (dy * y * (1 - y),)
    return (y * (dy - total(variant, dy * y)),)


def rms_norm(
    variant: str, dtype: torch.dtype, dy: Tensor, _: Tensor, x: Tensor, w: Tensor
) -> Gradients:
    scale = torch.rsqrt(x.square().mean(-1, keepdim=True) + EPS)
    normed, weighted = x * scale, dy * w
    along = (dy if variant == "weight_left_out_of_sum" else weighted) * normed
    along = 0 if variant == "scale_held_constant" else along.mean(-1, keepdim=True)
    return scale * (weighted - normed * along), total(variant, (dy * normed).T, dtype)[:, 0]


def layer_norm(
    variant: str, _: torch.dtype, dy: Tensor, y: Tensor, x: Tensor, w: Tensor, b: Tensor
) -> Gradients:
    mean, variance = moments(variant, x)
    scale = torch.rsqrt(variance + (0 if variant == "eps_forgotten" else EPS))
    normed, weighted = (x - mean) * scale, dy * w
    dx = weighted - normed * total(variant, weighted * normed) / x.shape[-1]
    if variant != "mean_held_constant":
        dx = dx - total(variant, weighted) / x.shape[-1]
    rows = tiles(len(x))[-1] if variant == "bias_from_last_tile" else slice(None)
    return dx * scale, (dy * normed).sum(0), dy[rows].sum(0)


def attention(
    variant: str, dtype: torch.dtype, do: Tensor, o: Tensor, q: Tensor, k: Tensor, v: Tensor
) -> Gradients:
    hidden = lags(q) < (1 if variant == "diagonal_masked" else 0)
    scores = q @ k.mT * SCALE
    p = scores.masked_fill(lags(q) < 0, -math.inf).softmax(-1).masked_fill(hidden, 0)
    dp = do @ v.mT
    delta = (p * dp if variant == "rowsum_of_weights" else do * o).sum(-1, keepdim=True)
    ds = p * (dp - (0 if variant == "rowsum_left_out" else delta))
    if variant == "factors_rounded":
        p, ds = p.to(dtype).float(), ds.to(dtype).float()
    keys = tiles(k.shape[-2])[0] if variant == "dq_from_first_tile" else slice(None)
    dq = ds[..., keys] @ k[..., keys, :] * SCALE
    return dq, ds.mT @ q * (1 if variant == "dk_not_scaled" else SCALE), p.mT @ do


def swiglu(
    variant: str, _: torch.dtype, dy: Tensor, y: Tensor, gate: Tensor, up: Tensor
) -> Gradients:
    s = sigmoid_by_exp2(gate) if variant == "exp2" else gate.sigmoid()
    if variant == "slope_is_sigmoid":
        slope = s
    else:
        slope = s * (1 + gate * (1 - s)) if variant == "exp2" else s + gate * s * (-gate).sigmoid()
    return dy * up * slope, dy * gate * s


def cross_entropy(
    variant: str, _: torch.dtype, dy: Tensor, loss: Tensor, x: Tensor, labels: Tensor
) -> Gradients:
    x = x - x.amax(-1, keepdim=True)
    dx = (x - log_sum_exp(variant, x)).exp() - F.one_hot(labels, x.shape[1])
    kept = labels[:, None] != IGNORED
    dx = dx * (dy / (len(x) if variant == "ignored_rows_counted" else kept.sum()))
    return dx if variant == "ignored_rows_get_gradient" else dx.where(kept, 0), None


def embedding(
    variant: str, dtype: torch.dtype, dy: Tensor, _: Tensor, table: Tensor, ids: Tensor
) -> Gradients:
    return add_rows(variant, torch.zeros_like(table), ids, dy, dtype), None


def convolution(
    variant: str, _: torch.dtype, dy: Tensor, y: Tensor, x: Tensor, w: Tensor
) -> Gradients:
    if variant == "col2im":
        dx = F.fold(w.flatten(1).T @ dy.flatten(2), x.shape[2:], 3, padding=1)
    else:
        turned = w if variant == "filter_not_flipped" else w.flip(2, 3)
        dx = F.conv2d(dy, turned.transpose(0, 1), padding=1)
    dw = product(variant, dy.flatten(2), F.unfold(x, 3, padding=1).mT)
    return dx, (dw[0] if variant == "filter_from_first_image" else dw.sum(0)).view(w.shape)


def max_pool(variant: str, _: torch.dtype, dy: Tensor, y: Tensor, x: Tensor) -> Gradients:
    shares = (x.unfold(-1, 3, 2) == y[..., None]).float()
    if variant == "ties_share":
        shares = shares / shares.sum(-1, keepdim=True)
    elif variant != "each_tie_gets_all":
        shares = shares * (shares.cumsum(-1) == shares.sum(-1, keepdim=True))
    dx = torch.zeros_like(x)
    for tap in range(3):
        taken = dx[..., tap::2][..., : y.shape[-1]]
        (taken.copy_ if variant == "overlaps_overwritten" else taken.add_)(dy * shares[..., tap])
    return (dx,)


def relu(variant: str, _: torch.dtype, dy: Tensor, y: Tensor, x: Tensor, b: Tensor) -> Gradients:
    before = {"mask_from_output": y, "mask_without_bias": x}.get(variant, x + b)
    dx = dy * torch.heaviside(before, torch.tensor(0.5 if variant == "half_at_kink" else 1.0))
    return dx, dx.sum(0)


BACKWARD_FAMILIES = {
    family.name: family
    for family in [
        differentiated(
            "softmax",
            lambda x: torch.softmax(x, -1),
            softmax,
            axes=["rows n"],
            sizes={"rows": 5, "n": 70},
            bounds=up_to(rows=20, n=300),
            sound=["sequential", "recomputed"],
            faults={"diagonal_only": ANY, "tail_dropped": ANY, "gradient_assumed_contiguous": ANY},
        ),
        differentiated(
            "rms_norm",
            lambda x, w: F.rms_norm(x, x.shape[-1:], w, EPS),
            rms_norm,
            axes=["rows d", "d"],
            sizes={"rows": 40, "d": 24},
            bounds=up_to(rows=520, d=70),
            sound=["sequential", "pairwise"],
            faults={
                "scale_held_constant": ANY,
                "weight_left_out_of_sum": ANY,
                "16_bit_accumulator": ANY,
                "tail_dropped": ANY,
            },
        ),
        differentiated(
            "layer_norm",
            lambda x, w, b: F.layer_norm(x, x.shape[-1:], w, b, EPS),
            layer_norm,
            axes=["rows d", "d", "d"],
            sizes={"rows": 40, "d": 24},
            bounds=up_to(rows=70, d=130),
            sound=["merged_tiles", "pairwise"],
            faults={"mean_held_constant": ANY, "eps_forgotten": ANY, "bias_from_last_tile": ANY},
        ),
        differentiated(
            "attention",
            causal_reference,
            attention,
            axes=["b 2 n 32"] * 3,
            sizes={"b": 3, "n": 40},
            bounds=up_to(b=3, n=100),
            sound=["rowsum_of_output", "rowsum_of_weights", "factors_rounded"],
            faults={
                "rowsum_left_out": ANY,
                "dk_not_scaled": ANY,
                "dq_from_first_tile": ANY,
                "diagonal_masked": ANY,
                "gradient_assumed_contiguous": ANY,
            },
        ),
        differentiated(
            "swiglu",
            lambda gate, up: F.silu(gate) * up,
            swiglu,
            axes=["rows d", "rows d"],
            sizes={"rows": 5, "d": 70},
            bounds=up_to(rows=20, d=130),
            sound=["exp2", "two_sigmoids"],
            faults={"slope_is_sigmoid": ANY, "gradient_assumed_contiguous": ANY},
        ),
        differentiated(
            "cross_entropy",
            lambda x, labels: F.cross_entropy(x, labels, ignore_index=IGNORED),
            cross_entropy,
            axes=["n v", "n"],
            sizes={"n": 40, "v": 12},
            bounds=up_to(n=40) | {"v": {"min": 2, "max": 200}},
            index_ranges={1: [0, "v"]},
            sound=["online", "sequential"],
            faults={
                "gradient_assumed_ones": ANY,
                "ignored_rows_counted": ANY,
                "ignored_rows_get_gradient": ANY,
            },
        ),
        differentiated(
            "embedding",
            lambda table, ids: F.embedding(ids, table),
            embedding,
            axes=["v d", "n"],
            sizes={"v": 9, "d": 12, "n": 40},
            bounds=up_to(v=70, d=40, n=200),
            index_ranges={1: [0, "v"]},
            sound=["one_hot", "reversed_atomics"],
            faults={"lost_updates": ANY, "neighbours_race": ANY},
        ),
        differentiated(
            "conv2d",
            lambda x, w: F.conv2d(x, w, padding=1),
            convolution,
            axes=["b c h w", "o c 3 3"],
            sizes={"b": 2, "c": 5, "h": 7, "w": 10, "o": 4},
            bounds=up_to(b=3, c=9, h=12, w=20, o=9),
            sound=["col2im", "split_k"],
            faults={"filter_not_flipped": ANY, "filter_from_first_image": ANY, "tail_dropped": ANY},
        ),
        differentiated(
            "max_pool",
            lambda x: F.max_pool1d(x, 3, 2),
            max_pool,
            axes=["b c n"],
            sizes={"b": 2, "c": 5, "n": 71},
            bounds=up_to(b=3, c=9) | {"n": {"min": 3, "max": 200}},
            sound=["last_tie_wins", "ties_share"],
            faults={"each_tie_gets_all": ANY, "overlaps_overwritten": ANY},
        ),
        differentiated(
            "bias_relu",
            lambda x, b: F.relu(x + b),
            relu,
            axes=["rows d", "d"],
            sizes={"rows": 40, "d": 24},
            bounds=up_to(rows=70, d=130),
            sound=["one_at_kink", "half_at_kink"],
            faults={"mask_from_output": ANY, "mask_without_bias": ANY},
        ),
    ]
}
