"""Running sums, and the decaying recurrence of state-space models."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import TILE, in_16_bits, running_sums, sigmoid_by_exp2, tiles, widen
from fused.family import ANY, WIDE, Family, up_to


def doubling_scan(x: Tensor, decay: Tensor) -> Tensor:
    """Hillis and Steele's scan of h = decay * h + x, along the last axis."""
    for level in range((x.shape[-1] - 1).bit_length()):
        shift = (1 << level, -(1 << level))
        x, decay = x + decay * F.pad(x, shift), decay * F.pad(decay, shift)
    return x


def gated_sum_reference(x: Tensor, gate: Tensor) -> Tensor:
    return torch.cumsum(x * torch.sigmoid(gate), -1)


def gated_sum(variant: str, x: Tensor, gate: Tensor) -> Tensor:
    dtype, terms = x.dtype, x.float() * sigmoid_by_exp2(gate.float())
    if variant == "doubling":
        return doubling_scan(terms, torch.ones_like(terms)).to(dtype)
    if variant == "sequential":
        return running_sums(terms).to(dtype)
    carry, parts = torch.zeros(()), []
    for part in terms.split(4 if variant == "16_bit_carry" else TILE, -1):
        local = running_sums(part)
        parts.append(carry + (local - part if variant == "exclusive" else local))
        carry = local[:, -1:] + (0 if variant == "carry_of_one_tile" else carry)
        if variant == "16_bit_carry":
            carry = in_16_bits(carry, dtype)
    return torch.cat(parts, -1).to(dtype)


def decay_matrix(log_decay: Tensor) -> Tensor:
    """What is left at each step of what each earlier step added."""
    steps, sums = torch.arange(log_decay.shape[-1]), log_decay.cumsum(-1)
    return (sums[:, None] - sums[None, :]).masked_fill(steps[:, None] < steps, -math.inf).exp()


def recurrence_reference(x: Tensor, log_decay: Tensor) -> Tensor:
    return (x.float() @ decay_matrix(log_decay.float()).T).to(x.dtype)


def recurrence(variant: str, x: Tensor, log_decay: Tensor) -> Tensor:
    dtype, (x, log_decay) = x.dtype, widen(x, log_decay)
    if variant == "decay_one_step_late":
        log_decay = log_decay.roll(1)
    if variant == "doubling":
        return doubling_scan(x, log_decay.exp()).to(dtype)
    if variant == "quotient_overflows":
        left = log_decay.cumsum(0).exp()
        return (left * (x / left).cumsum(1)).to(dtype)
    state, parts = torch.zeros(()), []
    for part in tiles(x.shape[1]):
        left = log_decay[part].cumsum(0)
        if variant == "state_skips_a_decay":
            left = left - left[0]
        parts.append(x[:, part] @ decay_matrix(log_decay[part]).T + state * left.exp())
        state = parts[-1][:, -1:]
        if variant == "16_bit_state":
            state = in_16_bits(state, dtype)
    return torch.cat(parts, 1).to(dtype)


FAMILIES = [
    Family(
        "gated_cumsum",
        gated_sum_reference,
        gated_sum,
        axes=["rows n", "rows n"],
        sizes={"rows": 5, "n": 100},
        bounds=up_to(rows=9, n=1024),
        sound=["sequential", "doubling", "tiled"],
        faults={"exclusive": ANY, "carry_of_one_tile": ANY, "16_bit_carry": ANY},
    ),
    Family(
        "decaying_scan",
        recurrence_reference,
        recurrence,
        axes=["d n", "n"],
        sizes={"d": 5, "n": 70},
        bounds=up_to(d=20, n=130),
        domains={1: [-2, 0]},
        sound=["doubling", "chunked"],
        faults={
            "decay_one_step_late": ANY,
            "state_skips_a_decay": ANY,
            "quotient_overflows": ANY,
            "16_bit_state": WIDE,
        },
    ),
]
