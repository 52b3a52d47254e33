"""The catalogue's defined ops as PyTorch computes them, and small cases of each."""

import math

import torch
import torch.nn.functional as F

torch.set_num_threads(1)


def widened(x):
    return x if x.dtype == torch.float64 else x.float()


def visible_keys(q, k, kv_lengths, q_lengths, p):
    """[b, 1, n, m], by the rules of FlashAttention's README."""
    (b, _, n, _), m = q.shape, k.shape[2]
    keys, queries = (
        (torch.full([b], most) if given is None else given.clamp(max=most)).view(b, 1, 1, 1)
        for given, most in ((kv_lengths, m), (q_lengths, n))
    )
    i, j = torch.arange(n)[:, None], torch.arange(m)
    ahead = j - i - (keys - queries if p["bottom_right"] else 0)
    visible = (j < keys) & (i < queries)
    if p["causal"]:
        visible = visible & (ahead <= 0)
    if p["window_left"] >= 0:
        visible = visible & (ahead >= -p["window_left"])
    if p["window_right"] >= 0:
        visible = visible & (ahead <= p["window_right"])
    return visible


def attention(q, k, v, kv_lengths=None, q_lengths=None, bias=None, **p):
    """PyTorch's fused kernel has no softcap, and keeps its lse to itself."""
    scale, groups = p["scale"] or q.shape[-1] ** -0.5, q.shape[1] // k.shape[1]
    visible = visible_keys(q, k, kv_lengths, q_lengths, p)
    mask = torch.where(visible, torch.zeros([], dtype=q.dtype) if bias is None else bias, -math.inf)
    scores = widened(q) @ widened(k).repeat_interleave(groups, 1).mT * scale
    if p["softcap"]:
        scores = p["softcap"] * torch.tanh(scores / p["softcap"])
        weights = torch._safe_softmax(scores + mask, -1).to(q.dtype)
        y = weights @ v.repeat_interleave(groups, 1)
    else:
        y = F.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)
    return y, (scores + mask).logsumexp(-1)


def paged_attention(q, k_cache, v_cache, page_table, kv_lengths, **p):
    k, v = (
        widened(cache)[page_table].to(q.dtype).flatten(1, 2).transpose(1, 2)
        for cache in (k_cache, v_cache)
    )
    p |= {"causal": True, "bottom_right": True, "window_right": -1}
    return tuple(each[:, :, 0] for each in attention(q[:, :, None], k, v, kv_lengths, **p))


def rope(x, cos, sin, *, interleaved):
    """As the transformers library writes GPT-J's and Llama's."""
    if interleaved:
        turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
        return x * cos.repeat_interleave(2, -1) + turned * sin.repeat_interleave(2, -1)
    first, second = x.chunk(2, -1)
    return x * cos.tile(2) + torch.cat([-second, first], -1) * sin.tile(2)


def add_rms_norm(x, residual, weight, *, eps):
    total = x + residual
    return F.rms_norm(total, weight.shape, weight, eps), total


def group_norm(x, weight=None, bias=None, *, eps, groups):
    return torch.group_norm(x, groups, weight, bias, eps)


def batch_norm(x, mean, var, weight=None, bias=None, *, eps, momentum, training):
    if training and x.numel() == x.shape[1]:
        raise NotImplementedError("one value has no variance")
    mean, var = (each.detach().clone() for each in (mean, var))
    weight, bias = (each if each is None else each.to(mean.dtype) for each in (weight, bias))
    return F.batch_norm(x, mean, var, weight, bias, training, momentum, eps), mean, var


def moe_route(logits, *, k, renormalize):
    weights, chosen = widened(logits).softmax(-1).topk(k)
    return weights / weights.sum(-1, keepdim=True) if renormalize else weights, chosen


def cross_entropy(logits, target, *, reduction, **p):
    return F.cross_entropy(logits, target, reduction=["none", "mean", "sum"][reduction], **p)


def adamw(param, gradient, exp_avg, exp_avg_sq, *, step, **p):
    from torch.optim.adamw import adamw as take_step

    new = [x.clone(memory_format=torch.contiguous_format) for x in (param, exp_avg, exp_avg_sq)]
    before = torch.tensor(step - 1.0, dtype=widened(param).dtype)
    p |= {"amsgrad": False, "maximize": False, "differentiable": param.requires_grad}
    take_step(new[:1], [gradient], new[1:2], new[2:], [], [before], foreach=False, **p)
    return tuple(new)


def windowed(name):
    """Gathers stride_h and stride_w into stride, and so on."""

    def kernel(*inputs, **params):
        keywords = {}
        for key, value in params.items():
            if key[-2] == "_":
                keywords.setdefault(key[:-2], []).append(value)
            else:
                keywords[key] = value if key in ("groups", *FLAGS) else [value]
        if "kernel_size" in keywords:
            pairs = zip(keywords["stride"], keywords["kernel_size"], strict=True)
            keywords["stride"] = [stride or size for stride, size in pairs]
        if name != "avg_pool3d":
            return getattr(F, name)(*inputs, **keywords)
        if any(map(int.__lt__, inputs[0].shape[2:], keywords["kernel_size"])):
            raise NotImplementedError("PyTorch refuses a window that only fits with its padding")
        return F.avg_pool3d(widened(inputs[0]), **keywords).to(inputs[0].dtype)  # none in 16 bits

    return kernel


FLAGS = ("ceil_mode", "count_include_pad")
ROWS, HEADS, KEYS = [3, 5, 19], [3, 4, 9, 8], [3, 2, 13, 8]
IMAGES = {"1d": [2, 6, 11], "2d": [2, 6, 9, 11], "3d": [2, 6, 7, 9, 8]}
FILTERS = {"1d": [3], "2d": [2, 3], "3d": [3, 1, 2]}

# Each op's kernel, the shapes of all its inputs, and settings of its params.
MODELS = {
    "attention": (
        attention,
        [HEADS, KEYS, KEYS, [3], [3], [3, 4, 9, 13]],
        [
            {"causal": True},
            {"causal": True, "bottom_right": True, "scale": 0.3},
            {"window_left": 2, "window_right": 1, "softcap": 1.5},
            {"window_left": 0, "bottom_right": True},
        ],
    ),
    "paged_attention": (
        paged_attention,
        [[3, 4, 8], [5, 4, 2, 8], [5, 4, 2, 8], [3, 3], [3]],
        [{"window_left": 2, "softcap": 1.5, "scale": 0.3}],
    ),
    "rope": (rope, [HEADS, [9, 4], [9, 4]], [{"interleaved": True}]),
    "swiglu": (lambda gate, up: F.silu(gate) * up, [ROWS] * 2, []),
    "geglu": (
        lambda gate, up, approximate: F.gelu(gate, approximate=["none", "tanh"][approximate]) * up,
        [ROWS] * 2,
        [{"approximate": True}],
    ),
    "add_rms_norm": (add_rms_norm, [ROWS, ROWS, [19]], [{"eps": 0.25}]),
    "group_norm": (group_norm, [IMAGES["1d"], [6], [6]], [{"groups": 3, "eps": 0.25}]),
    "batch_norm": (
        batch_norm,
        [IMAGES["1d"], *[[6]] * 4],
        [{"training": True, "eps": 0.25, "momentum": 0.3}],
    ),
    "linear": (lambda x, w, bias=None: F.linear(x, w, bias), [ROWS, [7, 19], [7]], []),
    "embedding": (lambda indices, weight: F.embedding(indices, weight), [[3, 9], [5, 7]], []),
    "moe_route": (moe_route, [ROWS], [{"k": 4, "renormalize": True}]),
    "cross_entropy": (
        cross_entropy,
        [[40, 7], [40]],
        [
            {"reduction": 0, "ignore_index": 2},
            {"reduction": 2, "label_smoothing": 0.1},
            {"label_smoothing": 0.3, "ignore_index": -1},
        ],
    ),
    "adamw": (
        adamw,
        [ROWS] * 4,
        [{"lr": 0.1, "beta1": 0.5, "beta2": 0.75, "eps": 0.25, "weight_decay": 2, "step": 3}],
    ),
    "conv_transpose2d": (
        windowed("conv_transpose2d"),
        [IMAGES["2d"], [6, 2, 2, 3]],
        [
            {"stride": 2, "padding": 1, "output_padding": 1, "groups": 3},
            {"stride_h": 3, "padding_w": 2, "dilation_w": 2, "output_padding_h": 2},
        ],
    ),
}
for axes, image in IMAGES.items():
    last = "" if axes == "1d" else "_w"
    stepping = {"stride": 2, "padding": 1}
    MODELS[f"conv{axes}"] = (
        windowed(f"conv{axes}"),
        [image, [4, 6, *FILTERS[axes]], [4]],
        [stepping, {f"stride{last}": 3, f"padding{last}": 2, f"dilation{last}": 2}],
    )
    ragged = {f"kernel_size{last}": 3, f"padding{last}": 1, "ceil_mode": True}
    for kind, settings in {
        "max": [stepping | {"kernel_size": 3}, ragged | {f"dilation{last}": 2}],
        "avg": [stepping | {"kernel_size": 3, "count_include_pad": False}, ragged],
        "adaptive_max": [{"output_size": 4}, {f"output_size{last}": 13}],
        "adaptive_avg": [{"output_size": 4}, {f"output_size{last}": 13}],
    }.items():
        MODELS[f"{kind}_pool{axes}"] = (windowed(f"{kind}_pool{axes}"), [image], settings)


def backward_of(kernel, op):
    """`op` is the backward pass's item in the catalogue."""
    names = [each["name"] for each in op["signature"]["inputs"]]
    wanted = [each["name"].removeprefix("grad_") for each in op["signature"]["outputs"]]

    def backward(*tensors, **params):
        given = dict(zip(names, tensors, strict=False))
        seeds = [given.pop(name) for name in names if name.startswith("grad_")]
        given = {name: x.detach().requires_grad_(name in wanted) for name, x in given.items()}
        with torch.enable_grad():
            outputs = as_tuple(kernel(*given.values(), **params))[: len(seeds)]
        leaves = [x for x in given.values() if x.requires_grad]
        gradients = torch.autograd.grad(outputs, leaves, seeds, materialize_grads=True)
        return gradients if len(wanted) > 1 else gradients[0]

    return backward


def as_tuple(result):
    return (result,) if torch.is_tensor(result) else tuple(result)


def read_case(daemon, **spec):
    """A float64 case's params, inputs and expected outputs."""
    spec = {"seed": 1, "dtype": "float64", "backend": "external", "inputs": "typical"} | spec
    job = daemon.ok("POST", "/v1/jobs", spec)
    tensors = job["tensors"]

    def read(kind, layouts):
        return [
            torch.tensor(daemon.tensor(job, f"{kind}/{k}", each["dtype"])).reshape(each["shape"])
            for k, each in enumerate(layouts)
        ]

    inputs = read("inputs", tensors["inputs"])
    expected = read("expected", tensors.get("outputs") or [tensors["output"]])
    daemon.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    return job["spec"].get("params", {}), inputs, expected
