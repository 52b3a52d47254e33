"""Attention in Triton, with its backward pass. check.py has kevald judge it.

It walks the keys tile by tile, as FlashAttention does, so the scores are never stored. Tensors are
[batch, heads, length, width], and the width is a power of two from 16 up.

It has run only in Triton's interpreter, on the CPU, and never on a GPU.
"""

import torch
import triton
import triton.language as tl

TILE = 64


@triton.jit
def load_rows(matrix, rows, length, WIDTH: tl.constexpr):
    """Rows of this program's head, with zeros for those past its end."""
    rows = rows[:, None]
    at = (tl.program_id(1) * length + rows) * WIDTH + tl.arange(0, WIDTH)
    return tl.load(matrix + at, rows < length, 0.0)


@triton.jit
def store_rows(matrix, rows, length, values, WIDTH: tl.constexpr):
    rows = rows[:, None]
    at = (tl.program_id(1) * length + rows) * WIDTH + tl.arange(0, WIDTH)
    tl.store(matrix + at, values, rows < length)


@triton.jit
def scores_of(q, k, keys, m, scale):
    """Keys past the end get no weight."""
    return tl.where(keys[None, :] < m, tl.dot(q, tl.trans(k)) * scale, -float("inf"))


@triton.jit
def forward_kernel(Q, K, V, Y, LSE, n, m, scale, WIDTH: tl.constexpr, TILE: tl.constexpr):
    queries = tl.program_id(0) * TILE + tl.arange(0, TILE)
    q = load_rows(Q, queries, n, WIDTH)
    peak = tl.full([TILE], -float("inf"), tl.float32)
    total = tl.zeros([TILE], tl.float32)
    y = tl.zeros([TILE, WIDTH], tl.float32)
    for start in range(0, m, TILE):
        keys = start + tl.arange(0, TILE)
        k, v = load_rows(K, keys, m, WIDTH), load_rows(V, keys, m, WIDTH)
        scores = scores_of(q, k, keys, m, scale)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, rescale = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = total * rescale + tl.sum(weights, 1)
        y = y * rescale[:, None] + tl.dot(weights.to(v.dtype), v)
        peak = new_peak
    store_rows(Y, queries, n, y / total[:, None], WIDTH)
    tl.store(LSE + tl.program_id(1) * n + queries, peak + tl.log(total), queries < n)


@triton.jit
def tile_gradients(q, k, v, dy, LSE, DELTA, queries, keys, n, m, scale):
    """One tile's weights, recomputed from the saved log-sum-exp, and the gradient of q @ k.T."""
    at, inside = tl.program_id(1) * n + queries, queries < n
    lse, delta = tl.load(LSE + at, inside, 0.0), tl.load(DELTA + at, inside, 0.0)
    weights = tl.exp(scores_of(q, k, keys, m, scale) - lse[:, None])
    dscores = weights * (tl.dot(dy, tl.trans(v)) - delta[:, None])
    return weights.to(q.dtype), dscores.to(q.dtype)


@triton.jit
def dq_kernel(Q, K, V, DY, LSE, DELTA, DQ, n, m, scale, WIDTH: tl.constexpr, TILE: tl.constexpr):
    queries = tl.program_id(0) * TILE + tl.arange(0, TILE)
    q, dy = load_rows(Q, queries, n, WIDTH), load_rows(DY, queries, n, WIDTH)
    dq = tl.zeros([TILE, WIDTH], tl.float32)
    for start in range(0, m, TILE):
        keys = start + tl.arange(0, TILE)
        k, v = load_rows(K, keys, m, WIDTH), load_rows(V, keys, m, WIDTH)
        _, dscores = tile_gradients(q, k, v, dy, LSE, DELTA, queries, keys, n, m, scale)
        dq += tl.dot(dscores, k)
    store_rows(DQ, queries, n, dq * scale, WIDTH)


@triton.jit
def dkv_kernel(
    Q, K, V, DY, LSE, DELTA, DK, DV, n, m, scale, WIDTH: tl.constexpr, TILE: tl.constexpr
):
    keys = tl.program_id(0) * TILE + tl.arange(0, TILE)
    k, v = load_rows(K, keys, m, WIDTH), load_rows(V, keys, m, WIDTH)
    dk, dv = tl.zeros([TILE, WIDTH], tl.float32), tl.zeros([TILE, WIDTH], tl.float32)
    for start in range(0, n, TILE):
        queries = start + tl.arange(0, TILE)
        q, dy = load_rows(Q, queries, n, WIDTH), load_rows(DY, queries, n, WIDTH)
        weights, dscores = tile_gradients(q, k, v, dy, LSE, DELTA, queries, keys, n, m, scale)
        dv += tl.dot(tl.trans(weights), dy)
        dk += tl.dot(tl.trans(dscores), q)
    store_rows(DK, keys, m, dk * scale, WIDTH)
    store_rows(DV, keys, m, dv, WIDTH)


def launch(kernel, rows, q, k, *tensors):
    """One program for each tile of `rows` in each head."""
    (batch, heads, n, width), m = q.shape, k.shape[2]
    grid = (triton.cdiv(rows, TILE), batch * heads)
    kernel[grid](q, k, *tensors, n, m, width**-0.5, WIDTH=width, TILE=TILE)


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(context, q, k, v):
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        y, lse = torch.empty_like(q), q.new_empty(q.shape[:3], dtype=torch.float32)
        launch(forward_kernel, q.shape[2], q, k, v, y, lse)
        context.save_for_backward(q, k, v, y, lse)
        return y

    @staticmethod
    def backward(context, dy):
        q, k, v, y, lse = context.saved_tensors
        dy = dy.contiguous()  # autograd may hand on any layout
        delta = (y.float() * dy.float()).sum(-1)
        dq, dk, dv = torch.empty_like(q), torch.empty_like(k), torch.empty_like(v)
        launch(dq_kernel, q.shape[2], q, k, v, dy, lse, delta, dq)
        launch(dkv_kernel, k.shape[2], q, k, v, dy, lse, delta, dk, dv)
        return dq, dk, dv
