"""The catalogue's defined ops, held to PyTorch."""

import functools
import hashlib
import json
import re
import sys
from collections import Counter

import op_table
import pytest
import torch
import torch.nn.functional as F
from harness import ROOT
from torch_models import MODELS, as_tuple, backward_of, read_case, widened

sys.path.insert(0, str(ROOT / "clients/python"))
import keval

pytestmark = pytest.mark.numerics


@pytest.fixture(scope="module")
def ops(shared_daemon):
    return functools.cache(lambda name: shared_daemon.get(f"/v1/ops/{name}"))


@pytest.fixture(scope="module")
def check(shared_daemon):
    client = keval.Client(shared_daemon.url)
    return functools.partial(keval.check, client=client, seed=1, shrink=False, repeat=1)


# PyTorch's 16-bit CPU kernels for these have the defects in docs/derivations/calibration.md.
# Autograd adds the three terms of AdamW's gradient in 16 bits, where the op does so in float32.
FLAWED = re.compile(
    "cross_entropy|conv|adaptive_avg_pool3d"
    "|(attention|group_norm|batch_norm|embedding|pool.d|adamw)_backward"
)


def in_float32(kernel):
    def wide(*inputs, **params):
        narrow = next(x.dtype for x in inputs if x.is_floating_point())
        first, *rest = as_tuple(
            kernel(*(widened(x) if x.is_floating_point() else x for x in inputs), **params)
        )
        return (first.to(narrow), *rest) if rest else first.to(narrow)

    return wide


def kernel_of(op):
    kernel = MODELS[op["name"].removesuffix("_backward")][0]
    kernel = in_float32(kernel) if FLAWED.search(op["name"]) else kernel
    return backward_of(kernel, op) if op["name"].endswith("_backward") else kernel


def case_of(op, params, optional_inputs):
    """A job's fields. A backward pass finds the shapes of its incoming gradients from []."""
    inputs = op["signature"]["inputs"][: op["inputs"] + optional_inputs]
    name = op["name"].removesuffix("_backward")
    own = list(MODELS[name][1])
    if name == "conv_transpose2d":
        own.append([own[1][1] * params.get("groups", 1)])
    elif name.startswith("conv"):
        own[1] = [own[1][0], own[1][1] // params.get("groups", 1), *own[1][2:]]
    given, shapes, axes = iter(own), [], {}
    for each in inputs:
        pattern = (each["shape"] or "").split()
        if each["name"].startswith("grad_"):
            shapes.append([extent for axis in pattern for extent in axes[axis]])
            continue
        shapes.append(next(given))
        rest = list(shapes[-1])
        for axis in reversed(pattern):
            axes.setdefault(axis, rest if axis == "batch..." else [rest.pop()])
    fields = {"shapes": shapes, "params": params}
    if name == op["name"]:
        fields["outputs"] = [{}] * len(op["signature"]["outputs"])
    return fields


def cases_of(op):
    """The defaults with each count of inputs, then each setting with all of them."""
    most = op["optional_inputs"]
    settings = MODELS[op["name"].removesuffix("_backward")][2]
    return [case_of(op, {}, count) for count in range(most + 1)] + [
        case_of(op, params, most) for params in settings
    ]


BOTH_WAYS = [name + suffix for name in MODELS for suffix in ("", "_backward")]


def test_every_op_of_these_families_is_held_to_pytorch(shared_daemon):
    listed = shared_daemon.get("/v1/ops")["items"]
    assert {op["name"] for op in listed if op["family"] in ("model", "window")} == set(MODELS)


@pytest.mark.parametrize("name", BOTH_WAYS)
@pytest.mark.heavy
def test_expected_is_what_pytorch_gives_in_float64(shared_daemon, ops, name):
    for case in cases_of(ops(name)):
        params, inputs, expected = read_case(shared_daemon, op=name, **case)
        found = as_tuple(kernel_of(ops(name))(*inputs, **params))
        torch.testing.assert_close(expected, list(found), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", MODELS)
def test_builtin_skips_what_the_manual_says(shared_daemon, ops, name):
    verdicts = [
        shared_daemon.job(op=op, **case_of(ops(op), {}, 0))["verdict"]
        for op in (name, f"{name}_backward")
    ]
    assert verdicts == ["pass" if name in op_table.BUILT_IN else "skip", "skip"]


def test_generator_1_keeps_these_ops_inputs(shared_daemon, ops):
    """A failure means that stored jobs would replay with other inputs. Add a generator version."""
    digest = hashlib.sha256()
    for name in (
        "attention",
        "paged_attention",
        "rope",
        "batch_norm",
        "cross_entropy",
        "adamw",
        "embedding_backward",
    ):
        for kind in ("typical", "wide", "special", "mixed"):
            spec = {
                "op": name,
                "backend": "external",
                "dtype": "bfloat16",
                "inputs": kind,
                "seed": 1,
                "generator": 1,
            }
            job = shared_daemon.post("jobs", spec | cases_of(ops(name))[-1])
            for k in range(len(job["tensors"]["inputs"])):
                digest.update(shared_daemon.get(f"/v1/jobs/{job['id']}/inputs/{k}"))
    assert digest.hexdigest()[:16] == "494716ad48a08040"


@pytest.mark.full
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", BOTH_WAYS)
def test_pytorch_passes_the_plan(check, ops, name, dtype):
    assert check(kernel_of(ops(name)), name, dtype)["verdict"] == "pass"


@pytest.mark.parametrize("shared_heads", [1, 2])
def test_each_heads_gradient_may_be_rounded_before_they_are_added(check, ops, shared_heads):
    """FlashAttention's backward pass does so."""

    def kernel(q, k, v, grad_y, **params):
        wide = [x.float().repeat_interleave(4 // x.shape[1], 1) for x in (q, k, v, grad_y)]
        dq, dk, dv = (x.to(q.dtype) for x in kernel_of(ops("attention_backward"))(*wide, **params))
        return dq, *(x.unflatten(1, [shared_heads, -1]).sum(2) for x in (dk, dv))

    shapes = [[1, heads, n, 384] for heads, n in [(4, 1), *[(shared_heads, 7)] * 2, (4, 1)]]
    result = check(kernel, "attention_backward", torch.bfloat16, shapes=shapes, inputs="typical")
    assert result["verdict"] == "pass"


def test_an_adaptive_window_may_be_added_up_in_one_run(check):
    case = {"shapes": [[2, 5, 19, 131]], "params": {"output_size_h": 5, "output_size_w": 3}}
    kernel, op = MODELS["adaptive_avg_pool2d"][0], "adaptive_avg_pool2d"
    result = check(kernel, op, torch.float32, **case, inputs="wide", seed=8095610485455347)
    assert result["verdict"] == "pass"


def with_params(**changes):
    """A kernel that misreads params. Each change is a value, or a function of them all."""

    def fault(kernel, *inputs, **params):
        read = {key: new(params) if callable(new) else new for key, new in changes.items()}
        return kernel(*inputs, **params | read)

    return fault


def with_input(k, change):
    """A kernel that misreads an input, if it has that one."""
    return lambda kernel, *inputs, **params: kernel(
        *(change(x) if i == k else x for i, x in enumerate(inputs)), **params
    )


def last_update_wins(kernel, indices, weight, grad_y):
    return torch.zeros_like(weight).index_put_((indices.flatten(),), grad_y.flatten(0, -2))


def without_the_sigmoids_slope(kernel, gate, up, grad_y):
    return grad_y * up * gate.sigmoid(), grad_y * F.silu(gate)


def counts_ignored_rows(kernel, logits, target, **params):
    if params["reduction"] != 1:
        return kernel(logits, target, **params)
    return kernel(logits.float(), target, **params | {"reduction": 0}).mean().to(logits.dtype)


def nan_where_no_key_is_seen(kernel, *inputs, **params):
    y, lse = kernel(*inputs, **params)
    return y.masked_fill(lse.isinf()[..., None], torch.nan), lse


# Each op, its fault, and the number of a case in cases_of that shows it.
FAULTS = {
    "other alignment": ("attention", with_params(bottom_right=lambda p: not p["bottom_right"]), 5),
    "wide window": (
        "attention",
        with_params(window_left=lambda p: p["window_left"] + (p["window_left"] >= 0)),
        6,
    ),
    "no softcap": ("attention", with_params(softcap=0), 6),
    "wrong group": ("attention", with_input(1, lambda k: k.flip(1)), 0),
    "one key too many": ("attention", with_input(3, lambda lengths: lengths + 1), 1),
    "blind rows": ("attention", nan_where_no_key_is_seen, 2),
    "leaks past the mask": ("attention_backward", with_params(causal=False), 4),
    "sorted pages": ("paged_attention", with_input(3, lambda table: table.sort().values), 0),
    "one layout": ("rope", with_params(interleaved=False), 1),
    "missing term": ("swiglu_backward", without_the_sigmoids_slope, 0),
    "fixed eps": ("add_rms_norm", with_params(eps=1e-6), 1),
    "one group": ("group_norm", with_params(groups=1), -1),
    "momentum reversed": ("batch_norm", with_params(momentum=lambda p: 1 - p["momentum"]), -1),
    "lost updates": ("embedding_backward", last_update_wins, 0),
    "not renormalized": ("moe_route", with_params(renormalize=False), 1),
    "counts ignored rows": ("cross_entropy", counts_ignored_rows, 0),
    "no smoothing": ("cross_entropy_backward", with_params(label_smoothing=0), -1),
    "late step": ("adamw", with_params(step=lambda p: p["step"] + 1), 1),
    "flipped filter": ("conv2d", with_input(1, lambda weight: weight.flip(-1)), 0),
    "bias of the next channel": ("conv_transpose2d", with_input(2, lambda b: b.roll(1)), 1),
    "counts the padding": ("avg_pool2d", with_params(count_include_pad=True), 1),
    "pools magnitudes": ("max_pool2d_backward", with_input(0, torch.abs), 0),
}


@pytest.mark.parametrize("whole_plan", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.heavy
def test_a_faulty_kernel_fails(check, ops, fault, whole_plan):
    name, faulty, case = FAULTS[fault]
    kernel = functools.partial(faulty, kernel_of(ops(name)))
    fields = {} if whole_plan else cases_of(ops(name))[case] | {"inputs": "typical"}
    with pytest.raises(keval.KernelFailure) as failure:
        check(lambda *inputs, **params: kernel(*inputs, **params), name, torch.bfloat16, **fields)
    assert "raised" not in str(failure.value)


def plan_of(daemon, **spec):
    job = daemon.ok("POST", "/v1/jobs", {"backend": "external", "seed": 1} | spec)
    probes = daemon.get(f"/v1/jobs/{job['id']}/probes")["items"]
    daemon.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    return [probe["spec"] for probe in probes]


def test_attentions_plan_varies_every_feature(shared_daemon):
    plan = plan_of(shared_daemon, op="attention")
    settings = Counter(json.dumps(probe["params"]) for probe in plan)
    heads = Counter((probe["shapes"][0][1], probe["shapes"][1][1]) for probe in plan)
    assert len(settings) == 10 and min(settings.values()) >= 5
    assert {len(probe["shapes"]) for probe in plan} == {3, 4, 5, 6}
    assert {len(probe.get("outputs", [{}])) for probe in plan} == {1, 2}
    assert sum(count for (h, h_kv), count in heads.items() if h > h_kv > 1) >= 20


def test_a_plan_keeps_to_the_listed_tensors_and_params(shared_daemon):
    offer = {"inputs": [{}] * 3, "params": {"causal": True}, "bounds": {"h": 6, "d": 16}}
    plan = plan_of(shared_daemon, op="attention", **offer)
    assert len(plan) > 50
    assert {(len(p["shapes"]), "outputs" in p, p["params"]["causal"]) for p in plan} == {
        (3, False, True)
    }
    assert {probe["shapes"][1][1] for probe in plan} >= {1, 2, 3}


def test_each_setting_of_a_convolution_gets_probes_with_short_filters(shared_daemon):
    plan = plan_of(shared_daemon, op="conv2d", bounds={"c": {"multiple_of": 4}})
    settings = Counter(json.dumps(probe["params"]) for probe in plan)
    filters = [max(probe["shapes"][1][2:]) for probe in plan]
    assert len(settings) == 8 and min(settings.values()) >= 5
    assert max(filters) <= 11 and sum(size <= 7 for size in filters) > 0.7 * len(plan)


def test_pytorchs_own_function_takes_each_axiss_params_together(check):
    def conv(x, weight, stride, padding):
        return F.conv2d(x, weight, None, stride, padding)

    case = {"shapes": [[2, 3, 9, 8], [4, 3, 3, 2]], "params": {"stride_h": 2, "padding": 1}}
    result = check(conv, "conv2d", torch.float32, **case)
    assert result["verdict"] == "pass"
    assert [result["spec"]["params"][f"padding_{axis}"] for axis in "hw"] == [1, 1]


def test_a_function_without_the_optional_output_declines_it(check):
    case = {"shapes": [[1, 2, 3, 4]] * 3, "outputs": 2}
    with pytest.warns(match="doesn't give lse"):
        check(
            lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
            "attention",
            torch.float32,
            **case,
        )


def test_steps_call_these_ops_by_name(shared_daemon):
    definition = {
        "inputs": [{"name": "x", "shape": "2 4 5 6"}, {"name": "angle", "shape": "5 3"}],
        "steps": [
            "q = rope(x, cos(angle), sin(angle))",
            "y = group_norm(attention(q, x[:, :2], x[:, 2:], causal=true), 2)",
            "y = adaptive_avg_pool2d(y, 3) + adaptive_max_pool2d(y, [1, 3])",
        ],
        "outputs": ["y"],
    }
    spec = {"op": "custom:block", "definition": definition, "shapes": [[2, 4, 5, 6], [5, 3]]}
    _, (x, angle), (y,) = read_case(shared_daemon, **spec)
    q = MODELS["rope"][0](x, angle.cos(), angle.sin(), interleaved=False)
    seen = F.scaled_dot_product_attention(q, *x.chunk(2, 1), is_causal=True, enable_gqa=True)
    seen = F.group_norm(seen, 2)
    pooled = F.adaptive_avg_pool2d(seen, 3) + F.adaptive_max_pool2d(seen, [1, 3])
    torch.testing.assert_close(y, pooled)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"op": "attention", "shapes": [[1, 3, 2, 4], *[[1, 2, 2, 4]] * 2]}, "multiple of h_kv"),
        ({"op": "attention", "params": {"window_left": -2}}, "window_left must be at least -1"),
        ({"op": "conv2d", "params": {"stride": 0}}, "stride_h must be at least 1"),
        ({"op": "conv2d", "params": {"stride": 2, "stride_w": 1}}, "given twice"),
        ({"op": "conv1d", "shapes": [[1, 4, 5], [2, 3, 1]]}, "doesn't suit a weight"),
        ({"op": "max_pool2d", "params": {"kernel_size": 3, "padding": 2}}, "at most 1"),
        (
            {"op": "conv_transpose2d", "params": {"stride": 1, "dilation": 1, "output_padding": 1}},
            "at most 0",
        ),
        ({"op": "group_norm", "shapes": [[1, 4, 5]], "params": {"groups": 3}}, "into 3 groups"),
        ({"op": "moe_route", "shapes": [[2, 3]], "params": {"k": 4}}, "k is 4"),
        ({"op": "cross_entropy", "params": {"reduction": 3}}, "reduction must be at most 2"),
        ({"op": "adamw", "params": {"step": 0}}, "step must be at least 1"),
    ],
)
def test_what_makes_no_sense_is_refused(shared_daemon, spec, cause):
    status, reply = shared_daemon.request("POST", "/v1/jobs", spec)
    assert (status, cause in reply["detail"]) == (422, True), reply
    assert not reply["pointer"].startswith("/definition")
