"""The ways in which kernels add, multiply and round. All take and give float32."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

TILE = 32
LOG2_E = math.log2(math.e)


def widen(*tensors: Tensor) -> list[Tensor]:
    return [tensor.float() for tensor in tensors]


def rounded(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype).float()


def in_16_bits(x: Tensor, dtype: torch.dtype) -> Tensor:
    return rounded(x, torch.bfloat16 if dtype == torch.float32 else dtype)


def truncated(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Drops the bits that `dtype` lacks. With float16, this is also what TF32 does."""
    dropped = 23 + round(math.log2(torch.finfo(dtype).eps))
    return (x.contiguous().view(torch.int32) & -(1 << dropped)).view(torch.float32)


def padded(x: Tensor, tile: int = TILE) -> Tensor:
    return F.pad(x, (0, -x.shape[-1] % tile))


def whole_tiles(length: int, tile: int = TILE) -> int:
    """How far a loop gets that always runs once, and forgets a last, partial tile."""
    return length if length < tile else length - length % tile


def tiles(length: int, tile: int = TILE) -> list[slice]:
    return [slice(start, min(start + tile, length)) for start in range(0, length, tile)]


def running_sums(x: Tensor) -> Tensor:
    # PyTorch's cumsum would carry a float64.
    return torch.from_numpy(np.cumsum(x.numpy(), axis=-1, dtype=np.float32))


def total(variant: str, x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """The sum of the last axis, which is kept. Any other variant gets PyTorch's own order."""
    if variant == "sequential":
        return running_sums(x)[..., -1:]
    if variant == "pairwise":
        while x.shape[-1] > 1:
            x = padded(x, 2)
            x = x[..., ::2] + x[..., 1::2]
        return x
    if variant == "16_bit_accumulator":
        sums = torch.zeros(())
        for part in x.split(4, -1):
            sums = in_16_bits(sums + part.sum(-1, keepdim=True), dtype)
        return sums
    if variant == "tail_dropped":
        x = x[..., : whole_tiles(x.shape[-1])]
    return x.sum(-1, keepdim=True)


def product(variant: str, a: Tensor, b: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """a @ b. Any other variant gets PyTorch's own order."""
    depth = a.shape[-1]
    if variant in ("sequential", "pairwise"):
        return total(variant, a.unsqueeze(-2) * b.mT.unsqueeze(-3)).squeeze(-1)
    if variant == "split_k":
        return sum(a[..., part] @ b[..., part, :] for part in reversed(tiles(depth)))
    if variant == "16_bit_accumulator":
        sums = torch.zeros(())
        for part in tiles(depth, 8):
            sums = in_16_bits(sums + a[..., part] @ b[..., part, :], dtype)
        return sums
    if variant == "tail_dropped":
        return a[..., : whole_tiles(depth)] @ b[..., : whole_tiles(depth), :]
    if variant == "tf32":
        return truncated(a, torch.float16) @ truncated(b, torch.float16)
    return a @ b


def sigmoid_by_exp2(x: Tensor) -> Tensor:
    return (1 + torch.exp2(-LOG2_E * x)).reciprocal()


def log_sum_exp(variant: str, x: Tensor) -> Tensor:
    """Of the last axis, which is kept, in one pass over its tiles."""
    if variant == "no_max":
        return x.exp().sum(-1, keepdim=True).log()
    if variant in ("sequential", "tail_dropped"):
        peak = x.amax(-1, keepdim=True)
        return peak + total(variant, (x - peak).exp()).log()
    if variant == "padding_counted":
        x = padded(x)
    peak, sums = torch.tensor(-math.inf), torch.zeros(())
    for part in x.split(TILE, -1):
        higher = torch.maximum(peak, part.amax(-1, keepdim=True))
        if variant != "no_rescale":
            sums = sums * torch.exp2((peak - higher) * LOG2_E)
        sums = sums + torch.exp2((part - higher) * LOG2_E).sum(-1, keepdim=True)
        peak = higher
    return peak + sums.log2() / LOG2_E
