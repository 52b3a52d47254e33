"""What each function of a definition's steps gives, and its gradients, against NumPy and PyTorch
in float64."""

import itertools
import math
import re

import numpy as np
import primitive_table
import pytest
import torch
import torch.nn.functional as F
from harness import Daemon
from step_results import check, normal, plain, spec_of

pytestmark = pytest.mark.numerics


def with_gradient(value: torch.Tensor, of: torch.Tensor) -> torch.Tensor:
    return value.detach() + (of - of.detach())


x, z, w, v = normal(3, 4) * 3, normal(4, 3).T, normal(4, 5), normal(4)
line, image, volume = normal(2, 4, 7), normal(2, 4, 5, 6), normal(1, 4, 3, 4, 5)
f1, f2, f3 = normal(4, 4, 3), normal(4, 4, 2, 3), normal(4, 4, 2, 1, 2)
i = torch.tensor([2, 0, 2])
at = torch.tensor([[3, 0], [1, 2], [0, 2]])
b = x > 0
q = torch.tensor([[-128, -7, 0, 127], [5, 5, -1, 64], [3, -90, 17, 1]], dtype=torch.int8)
u = q.view(torch.uint8)
word = torch.tensor([-(2**31), -1, 0x12345678, 2**31 - 1], dtype=torch.int32)
INPUTS = {name: value for name, value in globals().items() if isinstance(value, torch.Tensor)}
inf = math.inf

EXAMPLES = {
    # The language.
    "-x ** 2 + 2 ** -1 * z / 3 - 1e-1": -(x**2) + 0.5 * z / 3 - 0.1,
    "2 ** 3 ** 2 + 7 // -2 + -7 % 3 + (1 << 4) + (37 >> 2) + 0x10": 512 - 4 + 2 + 16 + 9 + 16,
    "(x > 0) & ~(z >= 1) | (x == z) ^ (x != 1)": (x > 0) & ~(z >= 1) | (x == z) ^ (x != 1),
    "torch.nn.functional.softmax(x, dim=0) * np.pi * math.sqrt(2)": x.softmax(0) * np.pi * 2**0.5,
    "x.sum(dim=1, keepdim=True).T  # a row\n + 1": x.sum(1)[None] + 1,
    "[x.max(1).values, x.min(0).indices, x.max(1)[1]]": (x.amax(1), x.argmin(0), x.argmax(1)),
    "x.reshape(x.shape[:-1] + (2, -1))": x.reshape(3, 2, 2),
    "[where(x == None, x[9], x), where(x.dtype != int8, x, x[9])]": (x, x),
    # Numbers, shapes and dtypes.
    "[cast(x, int8), cast(x, 'bool'), cast(word, uint8)]": (x.char(), x.bool(), word.byte()),
    "[cast(x * 20, float8_e4m3fn).double(), cast(x, float8_e5m2).double()]": (
        with_gradient((x * 20).to(torch.float8_e4m3fn).double(), x * 20),
        with_gradient(x.to(torch.float8_e5m2).double(), x),
    ),
    "[float64(q), float32(q), float16(q), bfloat16(q)]": [q.double()] * 4,
    "[int64(x), int32(x), x.int(), int(2.7), bool(q)]": (x.long(), x.int(), x.int(), 2, q.bool()),
    "[cast(full([2], inf), bool), cast(2, bool)]": (np.ones(2, bool), True),
    "[type_as(x, word), cast(u, dtype(q))]": (x.int(), q),
    "[shape(x, -1), ndim(image), len(w), len(shape(w)), count(image, [0, 1])]": (4, 4, 4, 2, 8),
    "[default(None, x), default(z, x)]": (x, z),
    "[tensor([[1, 2], [3, 4]]), tensor([0.1, 2]), tensor([-1], int8)]": (
        np.array([[1, 2], [3, 4]]),
        np.array([0.1, 2]),
        np.array([-1], "int8"),
    ),
    "[arange(4), arange(9, 2, -3), arange(1, 2, 0.3), arange(3, 1), arange(3, dtype=int8)]": (
        *(np.arange(*args) for args in [(4,), (9, 2, -3), (1, 2, 0.3), (3, 1)]),
        np.arange(3, dtype="int8"),
    ),
    "[linspace(-1, 2, 7), linspace(3, 5, 1)]": (np.linspace(-1, 2, 7), np.linspace(3, 5, 1)),
    "[eye(3), eye(2, 4)]": (np.eye(3), np.eye(2, 4)),
    "[full([2, 1], 7), zeros(3), ones([], int8)]": (np.full((2, 1), 7), np.zeros(3), np.int8(1)),
    "[full_like(q, 3), zeros_like(b), ones_like(x), copy(z)]": (q * 0 + 3, b & ~b, x * 0 + 1, z),
    "require(len(x) == 3)": True,
    # Gradients.
    "[with_gradient(x, z), detach(x) * x]": (with_gradient(x, z), x.detach() * x),
    "[step(q, 5), step(x, z)]": (np.heaviside(q.numpy() - 5.0, 0.5), (x > z).double()),
    # Elementwise.
    "[where(b, x, v), where(b, 1, 0), where(q, -inf, x)]": (
        x.where(b, v),
        b.long(),
        torch.where(q != 0, -inf, x),
    ),
    "[add(x, v), add(q, q), q + u, q * 0.5]": (x + v, q + q, q + u, q * 0.5),
    "[pow(x, 3), pow(abs(x), -0.5), pow(abs(x), z), pow(2, x), pow(q, 3)]": (
        *(x**3, x.abs() ** -0.5, x.abs() ** z, 2**x),
        q**3,
    ),
    "[gt(q, 5), ge(q, 5), ne(q, 5), q < 4.5, u < 300]": (q > 5, q >= 5, q != 5, q < 4.5, u == u),
    "[logical_not(q), logical_and(q, b), logical_or(q, b), logical_xor(q, b)]": (
        *(q.logical_not(), q.logical_and(b)),
        *(q.logical_or(b), q.logical_xor(b)),
    ),
    "isinf(masked_fill(x, b, -inf))": b,
    "[left_shift(q, 7), right_shift(q, 7), right_shift(word, 31), word >> arange(4) * 8 & 255]": (
        *(q << 7, q >> 7, word >> 31),
        word >> torch.arange(4) * 8 & 255,
    ),
    "[square(x), square(q), reciprocal(x), lerp(x, z, v)]": (x * x, q * q, 1 / x, x.lerp(z, v)),
    "[clamp(x, -1, 2), clamp(x, max=z), clamp(q, 0), clamp_min(x, 1), clamp_max(x, 1)]": (
        *(x.clamp(-1, 2), x.clamp(max=z), q.clamp(0)),
        *(x.clamp_min(1), x.clamp_max(1)),
    ),
    "logaddexp(x, z)": x.logaddexp(z),
    "[relu(q), relu6(x * 2), leaky_relu(x, 0.2)]": (q.relu(), F.relu6(x * 2), F.leaky_relu(x, 0.2)),
    "[prelu(image, v), prelu(v, v[:1])]": (F.prelu(image, v), F.prelu(v, v[:1])),
    "[elu(x, 2), selu(x), silu(x), mish(x)]": (F.elu(x, 2), F.selu(x), F.silu(x), F.mish(x)),
    "[glu(x), glu(image, 1), softsign(x)]": (F.glu(x), F.glu(image, 1), F.softsign(x)),
    "[gelu(x), gelu(x, 'tanh'), gelu_tanh(x)]": (F.gelu(x), *[F.gelu(x, approximate="tanh")] * 2),
    "[softplus(x, 2, 3), log_sigmoid(x)]": (F.softplus(x, 2, 3), F.logsigmoid(x)),
    "[hardtanh(x), hardsigmoid(x), hardswish(x)]": (
        F.hardtanh(x),
        F.relu6(x + 3) / 6,  # PyTorch's hardsigmoid has float32's 1/6 for a slope
        F.hardswish(x),
    ),
    # Views and copies.
    "[index(x, 1, -1), x[[2, 0], 1:], image[:, i, :, i], image[..., i[:, None], at]]": (
        *(x[1, -1], x[[2, 0], 1:], image[:, i, :, i]),
        image[..., i[:, None], at],
    ),
    "[reshape(z, 2, -1), flatten(image, 1, 2), unflatten(image, -1, [2, -1])]": (
        *(z.reshape(2, -1), image.flatten(1, 2)),
        image.unflatten(-1, (2, -1)),
    ),
    "[reshape_as(x.T, z), expand_as(v, q), broadcast_to(v, [2, 1, -1])]": (
        *(x.T.reshape_as(z), v.expand_as(q)),
        v.expand(2, 1, -1),
    ),
    "[transpose(line), transpose(line, 0, -1), transpose(line, [1, 2, 0]), permute(x, 0, 1)]": (
        *(line.permute(2, 1, 0), line.transpose(0, -1)),
        *(line.permute(1, 2, 0), x),
    ),
    "[swapaxes(image, 0, 2), mT(line), moveaxis(image, -1, 1)]": (
        *(image.swapaxes(0, 2), line.mT),
        image.movedim(-1, 1),
    ),
    "[expand_dims(x, -1), squeeze(volume), squeeze(x, 0)]": (x[..., None], volume[0], x),
    "[flip(x), flip(line, [0, 2]), roll(x, -5, 1)]": (x.flip(0, 1), line.flip(0, 2), x.roll(-5, 1)),
    "[unfold(line, 2, 3, 2), unfold(v, 0, 2, 1, 2)]": (line.unfold(2, 3, 2), v.view(2, 2).T),
    "[diagonal(x), diagonal(image, -1, 3, 1)]": (x.diagonal(), image.diagonal(-1, 3, 1)),
    "[repeat(x, 2, 0), tile(x, [2, 1, 3])]": (x.repeat_interleave(2, 0), x.tile(2, 1, 3)),
    "[concat([x, q, z[:, :0]], -1), stack([x, z], 1)]": (
        torch.cat([x, q], -1),
        torch.stack([x, z], 1),
    ),
    "split(x, 2, 1) + split(line, [1, -2], -1)": x.chunk(2, 1) + line.tensor_split([1, -2], -1),
    "unbind(x, -1)": x.unbind(-1),
    "[pad(x, 1), pad(line, [[2, -1]], 0.5)]": (F.pad(x, [1] * 4), F.pad(line, (2, -1), value=0.5)),
    "[tril(line), triu(q, -1), tril(b, 1)]": (line.tril(), q.triu(-1), b.tril(1)),
    # Gathers and scatters.
    "[take(x, at - 4, 1), index_select(x, 1, i), embedding(at, w)]": (x[:, at], x[:, i], w[at]),
    "[gather(x, 1, at), take_along_axis(x, at, 1)]": [x.gather(1, at)] * 2,
    "one_hot(at, 5)": F.one_hot(at, 5),
    "[scatter_add(x, 1, at // 2, z), index_add(x, 0, i, z)]": (
        x.scatter_add(1, at // 2, z[:, :2]),
        x.index_add(0, i, z),
    ),
    "[scatter(x, 1, at, z), scatter(q, 1, at, 9)]": (
        x.scatter(1, at, z[:, :2]),
        q.scatter(1, at, 9),
    ),
    "[x[i + 1, i][0], x[i + 1, 0][0]]": (math.nan, math.nan),
    # Reductions, scans and norms.
    "[sum(x), sum(q, 0), sum(b, -1, true), prod(x, 1), prod(q, 0), mean(image, [0, 2])]": (
        *(x.sum(), q.sum(0), b.sum(-1, True)),
        *(x.prod(1), q.prod(0), image.mean((0, 2))),
    ),
    "[squared_deviations(x), var(x, 1), std(x, 0, ddof=0), var(x, 1, unbiased=False)]": (
        *(x.var() * 11, x.var(1)),
        *(x.std(0, correction=0), x.var(1, correction=0)),
    ),
    "var_mean(x, 1) + aminmax(q, 0)": (*torch.var_mean(x, 1), *q.aminmax(dim=0)),
    "[norm(x), norm(x, 1, 0), norm(x, 2.5), norm(x, inf, 1), norm(x, -inf), norm(x * b, 0)]": (
        *(x.norm(), x.norm(1, 0), x.norm(2.5)),
        *(x.norm(inf, 1), x.norm(-inf), (x * b).norm(0)),
    ),
    "normalize(image)": F.normalize(image),
    "[amax(x), amin(u, 1), amin(b, 0), argmax(q, 1), argmin(image), max(x, z), min(3, 2)]": (
        *(x.amax(), u.amin(1), b.amin(0), q.argmax(1)),
        *(image.argmin(), x.maximum(z), 2),
    ),
    "max(x, 1, true)": x.max(1, True),
    "[any(b, 0), all(q, 1)]": (b.any(0), q.bool().all(1)),
    "sort(x, 0)": x.sort(0),
    "topk(x, 2) + [argsort(q, -1, true)]": (
        *x.topk(2),
        q.argsort(dim=-1, descending=True, stable=True),
    ),
    "[cumsum(q, 0), cumprod(x), cumsum(q, 1, float64)]": (
        *(q.cumsum(0), x.cumprod(-1)),
        q.double().cumsum(1),
    ),
    "[softmax(x.masked_fill(q < 0, -inf)), log_softmax(x, 0), logsumexp(line, [0, 2])]": (
        *(x.masked_fill(q < 0, -inf).softmax(-1), x.log_softmax(0)),
        line.logsumexp((0, 2)),
    ),
    "layer_norm(x, v, w[:, 0], 0.1)": torch.native_layer_norm(x, [4], v, w[:, 0], 0.1),
    "[layer_norm(image, axis=[-2, -1]), rms_norm(x, v)]": (
        F.layer_norm(image, [5, 6]),
        F.rms_norm(x, [4], v, 1e-6),
    ),
    "[group_norm(image, 2, v, -v), instance_norm(line)]": (
        F.group_norm(image, 2, v, -v),
        F.instance_norm(line),
    ),
    "batch_norm(image, detach(v), detach(v * v), -v, v)": (
        F.batch_norm(image, v.detach(), v.detach() ** 2, -v, v)
    ),
    "[batch_norm(x, v, v, training=true), batch_norm(x)]": (
        [F.batch_norm(x, None, None, training=True)] * 2
    ),
    # Products and windows.
    "[matmul(x, w), v @ line, x @ v, v @ v, q @ q.T]": (
        *(x @ w, v @ line, x @ v, v @ v),
        q.int() @ q.int().T,
    ),
    "[einsum('ij,jk,i', x, w, z[:, 0]), outer(v, w[0]), linear(x, w.T, w[0])]": (
        *(z[:, 0] @ x @ w, v.outer(w[0])),
        x @ w + w[0],
    ),
    "[conv1d(line, f1, v), conv2d(image, f2, padding='same', dilation=2), conv3d(volume, f3)]": (
        *(F.conv1d(line, f1, v), F.conv2d(image, f2, padding="same", dilation=2)),
        F.conv3d(volume, f3),
    ),
    "[conv_transpose1d(line, f1, v), conv_transpose2d(image, f2), conv_transpose3d(volume, f3)]": (
        *(F.conv_transpose1d(line, f1, v), F.conv_transpose2d(image, f2)),
        F.conv_transpose3d(volume, f3),
    ),
    "[max_pool1d(line, 2), max_pool2d(image, 3, 1, 1), max_pool3d(volume, 2)]": (
        *(F.max_pool1d(line, 2), F.max_pool2d(image, 3, 1, 1)),
        F.max_pool3d(volume, 2),
    ),
    "[avg_pool1d(line, 2), avg_pool2d(image, 3, 1, 1), avg_pool3d(volume, 2)]": (
        *(F.avg_pool1d(line, 2), F.avg_pool2d(image, 3, 1, 1)),
        F.avg_pool3d(volume, 2),
    ),
    "[adaptive_avg_pool(image, [2, 4]), adaptive_avg_pool1d(line, 9)]": (
        F.adaptive_avg_pool2d(image, (2, 4)),
        F.adaptive_avg_pool1d(line, 9),
    ),
    "[adaptive_avg_pool2d(image, 1), adaptive_avg_pool3d(volume, 2)]": (
        F.adaptive_avg_pool2d(image, 1),
        F.adaptive_avg_pool3d(volume, 2),
    ),
    "[adaptive_max_pool1d(line, 9), adaptive_max_pool2d(image, 3)]": (
        F.adaptive_max_pool1d(line, 9),
        F.adaptive_max_pool2d(image, 3),
    ),
    "adaptive_max_pool3d(volume, [1, 3, 2])": F.adaptive_max_pool3d(volume, [1, 3, 2]),
    "[attention(image, image, -image, causal=true), cross_entropy(x, i)]": (
        F.scaled_dot_product_attention(image, image, -image, is_causal=True),
        F.cross_entropy(x, i),
    ),
    "[resize(line, 2, 3, true), interpolate(image, scale_factor=2)]": (
        F.interpolate(line, 3, mode="linear"),
        F.interpolate(image, scale_factor=2),
    ),
}


@pytest.mark.parametrize("value", EXAMPLES)
def test_an_example(shared_daemon: Daemon, value: str) -> None:
    inputs = {name: INPUTS[name] for name in re.findall(r"\w+", value) if name in INPUTS}
    check(shared_daemon, value, inputs, EXAMPLES[value])


def test_every_primitive_has_an_example() -> None:
    called = set(re.findall(r"(\w+)\(", " ".join(EXAMPLES)))
    names = [primitive.name for primitive in primitive_table.read()]
    assert {"cast", "conv_transpose3d", "batch_norm"} < set(names)
    assert [name for name in names if name not in called] == []


def test_no_two_primitives_share_a_name() -> None:
    names = [name for each in primitive_table.read() for name in (each.name, *each.aliases)]
    assert sorted(names) == sorted(set(names))


def test_every_op_of_the_catalogue_is_a_function(shared_daemon: Daemon) -> None:
    """The elementwise ones that are no primitives have PyTorch's names and meanings."""
    primitives = {name for each in primitive_table.read() for name in (each.name, *each.aliases)}
    pairs = [(x, z), (x.abs() / 10, z), (q, q.flip(0) | 1), (u, u.flip(0) | 1), (b, b.flip(0))]
    for op in shared_daemon.get("/v1/ops")["items"]:
        name = op["name"]
        if name in primitives or op["kind"] == "sampler" or name.endswith("_backward"):
            continue
        if op["kind"] == "defined":
            refusal = shared_daemon.request("POST", "/v1/jobs", spec_of(f"{name}()", {}, 1))[1]
            assert f"{name} needs its {op['signature']['inputs'][0]['name']}" in refusal["detail"]
            continue
        count, tried = len(op["signature"]["inputs"]), 0
        for pair in pairs:
            if plain(pair[0]).dtype.name not in op["dtypes"]:
                continue
            operands = [each.double() if name == "true_divide" else each for each in pair[:count]]
            value = f"{name}({', '.join('ab'[:count])})"
            inputs = dict(zip("ab", pair, strict=True))
            with torch.set_grad_enabled(name not in ("heaviside", "floor_divide")):
                wanted = getattr(torch, name)(*operands)
            check(shared_daemon, value, inputs, wanted)
            tried += 1
        assert tried, name


DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", "bfloat16", "float32", "float64"]


@pytest.mark.parametrize("first", DTYPES)
def test_promotion_is_pytorchs(shared_daemon: Daemon, first: str) -> None:
    """In a float64 job, as if that were PyTorch's default dtype."""
    own = torch.ones(2, dtype=getattr(torch, first))
    others = {"2": 2, "true": True, "2.5": 2.5 if own.is_floating_point() else x}
    for dtype, shape in itertools.product(DTYPES, ([2], [])):
        others[f"ones({shape}, {dtype})"] = torch.ones(shape, dtype=getattr(torch, dtype))
    claims = [
        f"dtype(maximum(ones(2, {first}), {text})) == {torch.result_type(own, other)}"
        for text, other in others.items()
    ]
    check(shared_daemon, f"tensor([{', '.join(claims)}])", {}, np.ones(len(claims), bool))


def test_long_rows_and_products_span_chunks(shared_daemon: Daemon) -> None:
    grid = "sin(arange(400 * 2100) * 0.37).reshape(400, -1)"
    wanted = torch.sin(torch.arange(400 * 2100).double() * 0.37).reshape(400, -1)
    rolled = f"{grid}[:, ::-1]"
    value = f"[({grid}[:, :300] @ {rolled}[:, :300].T)[::57] / 300, {rolled}.softmax()[::99]]"
    product = wanted[:, :300] @ wanted.flip(1)[:, :300].T
    check(shared_daemon, value, {}, (product[::57] / 300, wanted.flip(1).softmax(-1)[::99]))
