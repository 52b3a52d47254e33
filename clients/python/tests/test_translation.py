"""Each family of ATen ops: the daemon's values for the traced definition against PyTorch's, in
float64. Where axes are named, the two are compared at other extents than those traced."""

import math

import keval
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

TRACED = {"b": 3, "n": 12, "m": 10, "d": 8}
JUDGED = {"b": 2, "n": 9, "m": 14, "d": 12}


def draw(word, extents):
    """From axes, after "index" for one below 5 or "mask" for bools."""
    kind, *rest = word.split() or [""]
    axes = rest if kind in ("index", "mask") else word.split()
    shape = [eval(axis.replace("/", "//"), {}, extents) for axis in axes]
    if kind == "index":
        return torch.randint(5, shape)
    return torch.rand(shape) < 0.7 if kind == "mask" else torch.randn(shape, dtype=torch.float64)


def expected_outputs(definition, inputs):
    client = keval.Client()
    job = client.submit(
        op="custom:translated",
        dtype="float64",
        backend="external",
        definition=definition,
        shapes=[x.shape for x in inputs],
        inputs=[{"values": x.flatten().double()} for x in inputs],
    )
    layouts = job["tensors"]["outputs"]
    data = [client.tensor(job, f"expected/{j}") for j in range(len(layouts))]
    client.cancel(job)
    return [
        np.frombuffer(d, t["dtype"]).reshape(t["shape"]) for d, t in zip(data, layouts, strict=True)
    ]


def assert_translated(reference, words):
    torch.manual_seed(1)
    words = words.split(", ")
    axes = [word.removeprefix("index").removeprefix("mask") for word in words]
    definition = keval.define(reference, [draw(word, TRACED) for word in words], axes)
    inputs = [draw(word, JUDGED) for word in words]
    held = reference.state_dict() if isinstance(reference, nn.Module) else {}
    held = {key.replace(".", "_"): value for key, value in held.items()}
    state = [
        held[each["name"].removeprefix("m")] if each["name"] not in held else held[each["name"]]
        for each in definition["inputs"][len(words) :]
    ]
    ours = expected_outputs(definition, inputs + state)
    with torch.no_grad():
        theirs = torch.utils._pytree.tree_leaves(reference(*inputs))
    assert len(ours) == len(theirs)
    for j, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        close = (
            {"rtol": 1e-6, "atol": 1e-7}
            if b.dtype == torch.float32
            else {"rtol": 1e-9, "atol": 1e-11}
        )
        steps = "\n".join(definition["steps"])
        torch.testing.assert_close(
            torch.tensor(a), b, **close, msg=lambda m, j=j, steps=steps: f"output {j}: {m}\n{steps}"
        )


def arithmetic(x, y):
    return (
        torch.add(x, y, alpha=3) - (2 - x) * -y / 3,
        (-2) ** x.floor().abs(),
        x**3 + x.abs() ** -1.5,
        1 / x,
        x // y,
        x % y,
        torch.fmod(x, y),
        torch.div(x, y, rounding_mode="trunc"),
        torch.atan2(x, y),
        torch.max(x, y) - torch.minimum(x, y).clamp(max=0.1) + x.clamp_min(0),
        torch.lerp(x, y, 0.3),
        torch.addcmul(x, x, y, value=2),
        x.round() + x.sign(),
        (x / y).sigmoid().logit(),
    )


def activations(x):
    return (
        F.gelu(x),
        F.gelu(x, approximate="tanh"),
        F.silu(x) + F.mish(x),
        F.elu(x, 0.5) + F.selu(x),
        F.celu(x, 2),
        F.leaky_relu(x, 0.2) + F.relu6(x * 9),
        F.softplus(x, 2, 3),
        F.hardtanh(x, -0.5, 2),
        F.hardswish(x) + F.hardsigmoid(x),
        F.logsigmoid(x),
        F.softsign(x) + F.tanhshrink(x),
        F.glu(x),
        F.threshold(x, 0.1, 7),
        F.softshrink(x),
        F.prelu(x, x[0, :1]),
    )


def logic_and_casts(x, mask, i):
    return (
        (x > 0) & ~mask | (x <= -1),
        mask + (x > 1),
        mask * x,
        torch.where(mask, 1.0, x),
        torch.where(mask, 1.0, 0.5),
        x.masked_fill(mask, -math.inf),
        (x * 4).int(),
        i / 2,
        (i << 2) ^ 5,
        torch.div(i - 3, 2, rounding_mode="trunc"),
        x.sum(-1, dtype=torch.float32),
        mask.sum(0),
        mask.any(1),
        mask.all(),
        x.isnan().logical_not(),
        x.type_as(i),
    )


def views(x):
    n, d = x.shape[1:]
    a, b = x.chunk(2, -1)
    return (
        torch.cat([-b, a], -1),
        x.view(-1, n, 4, d // 4).transpose(1, 2).flatten(2),
        x.permute(2, 0, 1)[1:, -1, ::2],
        x.mT[..., None].expand(-1, -1, -1, 3),
        x.flip(0, 2).roll((1, -2), (1, 2)),
        x.roll(5),
        x.unfold(1, 3, 2),
        x.diagonal(1, 1, 2),
        x[:, :1].squeeze(1).T,
        torch.stack(x.split([2, d - 4, 2], -1)[::2]),
        x.repeat(2, 1, 2),
        x.repeat_interleave(2, 1),
        x.tril(-1) + x.triu(2),
        x.unflatten(2, (2, -1)).unbind(2)[1],
        x.movedim(0, -1).narrow(0, 1, 3),
    )


def padding_and_constants(x):
    n = x.shape[1]
    return (
        F.pad(x, (1, 2, -1, 3), value=4),
        *(F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")),
        torch.arange(n),
        torch.arange(1, 2 * n, 3.0),
        x.new_ones(n) * torch.tensor(0.5),
        torch.full_like(x, 2.5),
        x[:, :3, 0] * torch.tensor([1, 2.5, 3]),
        torch.eye(n),
        x / math.sqrt(n) * n**-0.5 + n / 7,
        x[0].diag(),
    )


def indexing(x, i):
    columns = i[:, None].expand(-1, x.shape[1])
    order = torch.arange(3).flip(0)
    return (
        x[i],
        x[:, i],
        x[i, i],
        F.embedding(i, x),
        x.index_select(1, i),
        x.gather(0, columns),
        F.one_hot(i, 5),
        x.scatter_add(0, columns, x[i]),
        x.index_add(0, i, x[i], alpha=2),
        x.scatter(0, columns, 9.0),
        x.index_put((i,), x[i], accumulate=True),
        x.index_put((order,), x[4:7]),
        x.index_copy(0, order, x[4:7]),
    )


def reductions(x):
    return (
        x.sum(),
        x.mean((0, 2), keepdim=True),
        x.prod(1),
        x.amax((1, 2)) - x.min(),
        *x.max(1),
        x.argmin(),
        x.var(1, unbiased=False),
        *torch.std_mean(x, (0, 1)),
        x.norm(dim=1),
        torch.linalg.vector_norm(x, math.inf, 2),
        x.norm(p=1),
        x.logsumexp((1, 2)),
        F.normalize(x, dim=-1),
    )


def rows(x):
    return (
        x.softmax(1),
        x.log_softmax(-1),
        x.cumsum(0),
        x.cumprod(-1),
        *x.topk(3),
        *x.sort(1, descending=True),
        x.argsort(),
        x.topk(2, 1, largest=False)[1],
        F.softmin(x, 0),
        *torch.aminmax(x, dim=1),
    )


def products(x, w, bias):
    return (
        x @ w.T,
        F.linear(x, w, bias),
        torch.addmm(bias, x[0], w.T, beta=2, alpha=0.5),
        torch.bmm(x, x.mT),
        w @ x[0, 0],
        torch.einsum("bnd,md->bmn", x, w),
        torch.outer(bias, bias),
        torch.tensordot(x, w, ([2], [1])),
        bias.dot(bias),
    )


def attention(q, k, mask):
    attend = F.scaled_dot_product_attention
    return (
        attend(q, k, k),
        attend(q, k, k, is_causal=True, scale=0.3),
        attend(q, k, k, mask),
        attend(q, k, k, mask.double()),
        attend(q, k[:, :2], k[:, 2:], enable_gqa=True),
    )


def convolutions(x, w):
    return (
        F.conv2d(x, w, w[:, 0, 0, 0], (2, 1), 1, groups=2),
        F.conv2d(x[0, :2], w, padding="same", dilation=(2, 1)),
        F.conv1d(x[:, :2, 0], w[:, :, 0]),
        F.conv3d(x[:, None], w[:, None], padding=(1, 0, 1)),
        F.conv_transpose2d(x, w, None, 2, 1, 1, 2, (1, 2)),
        F.conv_transpose1d(x[:, :, 0], w[:, :, 0], stride=3),
    )


def pools(x):
    return (
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool1d(x[0], 2, dilation=2),
        F.max_pool3d(x, 2),
        F.avg_pool1d(x[0], 3, 1),
        F.avg_pool2d(x, (3, 2), padding=1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, 1),
        F.adaptive_avg_pool2d(x, (4, 5)),
        F.adaptive_max_pool2d(x, (4, 5)),
        F.adaptive_max_pool1d(x[0], 3),
        F.pixel_shuffle(x, 2),
    )


def norms(x, w):
    last = x.shape[-1:]
    return (
        F.layer_norm(x, x.shape[1:]),
        *torch.native_layer_norm(x, last, x[0, 0], x[0, 1], 0.1),
        F.rms_norm(x, last, x[0, 0]),
        F.group_norm(x, 2, w, -w),
        F.instance_norm(x, weight=w),
        F.batch_norm(x, None, None, w, w, training=True),
        F.batch_norm(x, w, w * w, w + 1, w - 1),
    )


def losses(x, y, target):
    return (
        F.cross_entropy(x, target),
        F.cross_entropy(x, target, y[0].abs(), ignore_index=2, reduction="sum"),
        F.mse_loss(x, y),
        F.smooth_l1_loss(x, y),
        F.l1_loss(x, y),
        F.huber_loss(x, y),
        F.cosine_similarity(x, y),
        F.kl_div(x, y.softmax(-1), reduction="batchmean"),
        F.binary_cross_entropy_with_logits(x, y.sigmoid()),
        F.triplet_margin_loss(x, y, x * y),
    )


def writes(x, w):
    y = x * 2
    y += 1
    out = torch.empty_like(x)
    out[..., 0::2] = y[..., 1::2].relu_()
    out[..., 1::2] = x[..., 0::2]
    out[:, 1] = 5
    out[:, 2:4].mul_(y[:, :2])
    out[out > 4] = 0
    below_autograd = F.layer_norm(F.linear(out, w, w[:, 0]), (5,)).softmax(-1)
    return out, y, below_autograd, F.scaled_dot_product_attention(out, y, y, is_causal=True)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (arithmetic, "n d, d"),
        (activations, "n d"),
        (logic_and_casts, "n d, mask n d, index d"),
        (views, "b n d"),
        (padding_and_constants, "b n d"),
        (indexing, "n d, index m"),
        (reductions, "b n d"),
        (rows, "b n d"),
        (products, "b n d, m d, m"),
        (attention, "b 4 n d, b 4 m d, mask n m"),
        (convolutions, "b 4 n m, 4 2 3 2"),
        (pools, "b 4 n m"),
        (norms, "b 6 d, 6"),
        (losses, "n d, n d, index n"),
        (writes, "b n d, 5 d"),
        (lambda x, cos: (x[..., : cos.shape[1]] * cos).sum(0), "n d, n d/2"),
        (
            nn.Sequential(nn.Conv1d(3, 4, 2), nn.BatchNorm1d(4), nn.ReLU(True)).double().eval(),
            "b 3 n",
        ),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_definition_gives_what_pytorch_does(reference, words):
    assert_translated(reference, words)
