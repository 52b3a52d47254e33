"""Rotary embedding, an optimiser's step and quantising, which have no long sums."""

import math

import torch
from torch import Tensor

from fused.arithmetic import TILE, in_16_bits, truncated, whole_tiles, widen
from fused.family import ANY, NARROW, WIDE, Family, up_to

RATE, BETA1, BETA2, EPS, DECAY, STEP = 1e-2, 0.9, 0.999, 1e-8, 0.1, 3


def rope_reference(x: Tensor, angles: Tensor) -> Tensor:
    both = torch.cat([angles, angles], -1)
    turned = torch.cat([-x[..., 16:], x[..., :16]], -1)
    return x * both.cos().to(x.dtype) + turned * both.sin().to(x.dtype)


def rope(variant: str, x: Tensor, angles: Tensor) -> Tensor:
    dtype, x = x.dtype, x.float()
    if variant == "positions_restart":
        angles = angles[torch.arange(len(angles)) % (2 * TILE)]
    if variant == "16_bit_angles":
        angles = in_16_bits(angles, dtype)
    cos, sin = angles.cos(), (-angles if variant == "turns_backwards" else angles).sin()
    a, b = (x[..., ::2], x[..., 1::2]) if variant == "pairs_interleaved" else x.chunk(2, -1)
    if variant == "complex":
        turned = torch.complex(a, b) * torch.polar(torch.ones_like(angles), angles)
        return torch.cat([turned.real, turned.imag], -1).to(dtype)
    first = torch.addcmul(a * cos, b, -sin)
    second = torch.addcmul(b * cos, first if variant == "reads_its_own_output" else a, sin)
    return torch.cat([first, second], -1).to(dtype)


def adamw_reference(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    g = g.float()
    m = BETA1 * m + (1 - BETA1) * g
    v = BETA2 * v + (1 - BETA2) * g * g
    update = m / (1 - BETA1**STEP) / ((v / (1 - BETA2**STEP)).sqrt() + EPS)
    return (p.float() * (1 - RATE * DECAY) - RATE * update).to(p.dtype), m, v


def adamw(variant: str, p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    dtype, (p, g) = p.dtype, widen(p, g)
    if variant == "decay_joins_gradient":
        g = g + DECAY * p
    m = m.lerp(g, 1 - BETA1) if variant == "lerp" else torch.add(BETA1 * m, g, alpha=1 - BETA1)
    square = in_16_bits(g * g, dtype) if variant == "16_bit_square" else g * g
    v = torch.add(BETA2 * v, square, alpha=1 - BETA2)
    step = STEP + (variant == "step_off_by_one")
    root = math.sqrt(1 - BETA2**step)
    if variant == "eps_inside_root":
        divisor = (v + EPS * root**2).sqrt()
    else:
        divisor = v.sqrt() + EPS * (1 if variant == "eps_not_corrected" else root)
    change = RATE * root / (1 - BETA1**step) * m * divisor.reciprocal()
    if variant == "decay_after_update":
        p = (p - change) * (1 - RATE * DECAY)
    else:
        p = p - change - (0 if variant == "decay_joins_gradient" else RATE * DECAY * p)
    return (truncated(p, dtype) if variant == "truncates" else p).to(dtype), m, v


def quantise_reference(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10) / 127
    return (x.float() / scale).round().clamp(-127, 127).to(torch.int8), scale


def quantise(variant: str, x: Tensor) -> tuple[Tensor, Tensor]:
    dtype, x = x.dtype, x.float()
    seen = x[:, : whole_tiles(x.shape[1])] if variant == "tail_dropped" else x
    peak = seen.amax(-1, keepdim=True)
    if variant != "max_without_abs":
        peak = torch.maximum(peak, -seen.amin(-1, keepdim=True))
    scale = peak.clamp(min=1e-10) * (1 / (128 if variant == "scale_of_128" else 127))
    steps = x * (in_16_bits(scale, dtype) if variant == "16_bit_scale" else scale).reciprocal()
    if variant == "truncates":
        steps = steps.trunc()
    elif variant == "adds_half_and_truncates":
        steps = (steps + 0.5).trunc()
    elif variant == "ties_away":
        steps = (steps + 0.5 * steps.sign()).trunc()
    return steps.round().clamp(-127, 127).to(torch.int8), scale


FAMILIES = [
    Family(
        "rope",
        rope_reference,
        rope,
        axes=["h n 32", "n 16"],
        sizes={"h": 3, "n": 70},
        bounds=up_to(h=4, n=130),
        domains={1: [0, 500]},
        fixed_dtypes={1: torch.float32},
        sound=["complex", "multiply_add"],
        faults={
            "pairs_interleaved": ANY,
            "turns_backwards": ANY,
            "positions_restart": ANY,
            "reads_its_own_output": ANY,
            "16_bit_angles": ANY,
        },
        dtypes=ANY,
    ),
    Family(
        "adamw",
        adamw_reference,
        adamw,
        axes=["n"] * 4,
        sizes={"n": 300},
        bounds=up_to(n=4096),
        domains={3: "positive"},
        fixed_dtypes={2: torch.float32, 3: torch.float32},
        sound=["folded_constants", "lerp"],
        faults={
            "decay_joins_gradient": ANY,
            "decay_after_update": WIDE,
            "step_off_by_one": ANY,
            "eps_inside_root": ANY,
            "eps_not_corrected": WIDE,
            "16_bit_square": ANY,
            "truncates": NARROW,
        },
    ),
    Family(
        "quantise_int8",
        quantise_reference,
        quantise,
        axes=["rows d"],
        sizes={"rows": 5, "d": 100},
        bounds=up_to(rows=20, d=300),
        sound=["reciprocal", "ties_away"],
        faults={
            "truncates": ANY,
            "adds_half_and_truncates": ANY,
            "max_without_abs": ANY,
            "scale_of_128": ANY,
            "16_bit_scale": ANY,
            "tail_dropped": ANY,
        },
    ),
]
