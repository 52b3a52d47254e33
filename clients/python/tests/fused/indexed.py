"""Kernels that gather, scatter and route by index."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import TILE, in_16_bits, tiles, total, widen
from fused.family import ANY, NARROW, Family, up_to

EXPERTS = 4


def bag_reference(table: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    return (F.embedding(ids, table) * weights[..., None]).sum(1)


def bag(variant: str, table: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    dtype, (table, weights) = table.dtype, widen(table, weights)
    if variant == "last_row_unreachable":
        ids = ids.clamp(max=max(len(table) - 2, TILE))
    if variant == "8_bit_ids":
        ids = ids % 256
    if variant == "zero_is_padding":
        weights = weights * (ids != 0)
    if variant in ("counts_times_table", "repeats_count_once"):
        counts = torch.zeros(len(ids), len(table))
        scatter = counts.scatter if variant == "repeats_count_once" else counts.scatter_add
        return (scatter(1, ids, weights) @ table).to(dtype)
    return total(variant, table[ids].mT * weights[:, None], dtype)[..., 0].to(dtype)


def add_rows(variant: str, base: Tensor, ids: Tensor, rows: Tensor, dtype: torch.dtype) -> Tensor:
    """base, with each of `rows` added to the row that `ids` names."""
    if variant == "one_hot":
        return base + F.one_hot(ids, len(base)).T.float() @ rows
    out = base.clone()
    if variant in ("reversed_atomics", "16_bit_atomics"):
        for at, row in zip(ids.tolist()[::-1], rows.flip(0), strict=True):
            out[at] = (
                in_16_bits(out[at] + row, dtype) if variant == "16_bit_atomics" else out[at] + row
            )
    elif variant in ("lost_updates", "neighbours_race"):
        for part in tiles(len(ids), 2 if variant == "neighbours_race" else len(ids)):
            out[ids[part]] += rows[part]
    else:
        order = ids.argsort()
        out.index_add_(0, ids[order], rows[order])
    return out


def scatter_reference(base: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    return base.float().index_add(0, ids, rows.float()).to(base.dtype)


def scatter(variant: str, base: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    dtype, (base, rows) = base.dtype, widen(base, rows)
    if variant == "base_overwritten":
        base = base.index_fill(0, ids, 0)
    return add_rows(variant, base, ids, rows, dtype).to(dtype)


def router_reference(logits: Tensor) -> tuple[Tensor, Tensor]:
    weights, experts = torch.softmax(logits.float(), -1).topk(2)
    return weights / weights.sum(-1, keepdim=True), experts


def router(variant: str, logits: Tensor) -> tuple[Tensor, Tensor]:
    x = logits.float()
    rest = x[:, :TILE] if variant == "first_32_experts" else x
    if variant == "sorted_last_tie_first":
        experts = x.argsort(stable=True)[:, [-1, -2]]
    else:
        best, first = rest.max(-1, keepdim=True)
        taken = (
            rest == best if variant == "ties_struck_out" else torch.arange(rest.shape[1]) == first
        )
        rest = rest.masked_fill(taken, 0 if variant == "winner_zeroed" else -math.inf)
        experts = torch.cat([first, rest.argmax(-1, keepdim=True)], -1)
    if variant == "not_renormalised":
        return x.softmax(-1).gather(1, experts), experts
    chosen = x.gather(1, experts)
    return torch.sigmoid(chosen - chosen.flip(1)), experts


def experts_reference(x: Tensor, w: Tensor, experts: Tensor, gates: Tensor) -> Tensor:
    return (F.silu(torch.einsum("nd,nkdf->nkf", x, w[experts])) * gates[..., None]).sum(1)


def experts_layer(variant: str, x: Tensor, w: Tensor, experts: Tensor, gates: Tensor) -> Tensor:
    dtype, (x, w, gates) = x.dtype, widen(x, w, gates)
    if variant == "every_expert":
        dense = torch.zeros(len(x), EXPERTS).scatter_add(1, experts, gates)
        return (F.silu(x @ w) * dense.T[..., None]).sum(0).to(dtype)
    out = torch.zeros(len(x), w.shape[-1])
    capacity = max(TILE, len(x)) if variant == "over_capacity_dropped" else None
    for expert in range(EXPERTS):
        tokens, slots = (experts == expert).nonzero()[:capacity].T
        y, gate = x[tokens] @ w[expert], gates[tokens, slots, None]
        y = F.silu(y * gate) if variant == "gate_before_activation" else F.silu(y) * gate
        if variant == "lost_updates":
            out[tokens] += y
        else:
            out.index_add_(0, tokens, y)
    return out.to(dtype)


FAMILIES = [
    Family(
        "embedding_bag",
        bag_reference,
        bag,
        axes=["v d", "bags n", "bags n"],
        sizes={"v": 50, "d": 12, "bags": 5, "n": 40},
        bounds=up_to(v=300, d=20, bags=9, n=300),
        index_ranges={1: [0, "v"]},
        sound=["sequential", "counts_times_table"],
        faults={
            "repeats_count_once": ANY,
            "last_row_unreachable": ANY,
            "8_bit_ids": ANY,
            "zero_is_padding": ANY,
            "16_bit_accumulator": ANY,
        },
    ),
    Family(
        "scatter_add",
        scatter_reference,
        scatter,
        axes=["v d", "n", "n d"],
        sizes={"v": 9, "d": 12, "n": 40},
        bounds=up_to(v=70, d=40, n=200),
        index_ranges={1: [0, "v"]},
        sound=["one_hot", "sorted", "reversed_atomics"],
        faults={
            "lost_updates": ANY,
            "neighbours_race": ANY,
            "base_overwritten": ANY,
            "16_bit_atomics": ANY,
        },
    ),
    Family(
        "moe_router",
        router_reference,
        router,
        axes=["n e"],
        sizes={"n": 40, "e": 12},
        bounds=up_to(n=130) | {"e": {"min": 2, "max": 64}},
        sound=["argmax_twice", "sorted_last_tie_first"],
        faults={
            "not_renormalised": ANY,
            "first_32_experts": ANY,
            "winner_zeroed": ANY,
            "ties_struck_out": NARROW,
        },
    ),
    Family(
        "moe_experts",
        experts_reference,
        experts_layer,
        axes=["n 16", f"{EXPERTS} 16 12", "n 2", "n 2"],
        sizes={"n": 40},
        bounds=up_to(n=100),
        domains={3: [0, 1]},
        index_ranges={2: [0, EXPERTS]},
        sound=["grouped_by_expert", "every_expert"],
        faults={"over_capacity_dropped": ANY, "gate_before_activation": ANY, "lost_updates": ANY},
    ),
]
