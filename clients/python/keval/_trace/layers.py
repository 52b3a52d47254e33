"""The longer entries of the table: attention, convolutions, pools and norms."""

from typing import Any

from keval._trace.operands import Operand, UntranslatableError, cast_text, widened

_EPSILONS = {"float64": 2.0**-52}  # rms_norm's default, which is float32's for any other dtype


def attention(a: Any) -> str:
    if a.dropout_p:
        raise UntranslatableError("its dropout is random")
    q, k, v = (widened(x) for x in (a.query, a.key, a.value))
    keys, values = k.text, v.text
    if a.enable_gqa:
        keys, values = (f"repeat({x}, {q.shape[-3]} // {x.shape[-3]}, axis=-3)" for x in (k, v))
    scale = f"/ sqrt({q.shape[-1]})" if a.scale is None else f"* {a.scale}"
    scores = f"{q} @ {keys}.mT {scale}"
    if a.is_causal:
        scores = f"where(arange({k.shape[-2]}) <= arange({q.shape[-2]})[:, None], {scores}, -inf)"
    if a.attn_mask:
        is_bool = a.attn_mask.dtype == "bool"
        scores = f"where({a.attn_mask}, {scores}, -inf)" if is_bool else f"{scores} + {a.attn_mask}"
    return _narrowed(f"softmax({scores}, axis=-1) @ {values}", a.query)


def _narrowed(text: str, like: Operand) -> str:
    return text if widened(like) is like else cast_text(text, like.dtype)


def convolution(a: Any) -> str:
    axes, is_transposed = a.weight.ndim - 2, getattr(a, "transposed", "transpose" in a.op)
    is_batched = a.input.ndim == a.weight.ndim
    options = f"stride={a.stride}, padding={a.padding!r}, dilation={a.dilation}, groups={a.groups}"
    options += f", output_padding={a.output_padding}" if is_transposed else ""
    x = a.input if is_batched else f"{a.input}[None]"
    text = f"conv{'_transpose' * is_transposed}{axes}d({x}, {a.weight}, bias={a.bias}, {options})"
    return text if is_batched else f"{text}[0]"


def _pool(a: Any, options: str) -> str:
    name = a.op.removesuffix("_with_indices")
    window = f"{a.kernel_size}, {a.stride or a.kernel_size}, padding={a.padding}"
    return f"{name}({a.self}, {window}, ceil_mode={a.ceil_mode}, {options})"


def max_pool(a: Any) -> str:
    return _pool(a, f"dilation={a.dilation}")


def average_pool(a: Any) -> str:
    if getattr(a, "divisor_override", None) is not None:
        raise UntranslatableError("it has a divisor_override")
    return _pool(a, f"count_include_pad={a.count_include_pad}")


def adaptive_average_pool(a: Any) -> str:
    axes = _last(int(a.op[-2]))
    extents = a.result.shape[axes[0] :]
    if all(extent == 1 for extent in extents):
        return f"mean({a.self}, axis={axes}, keepdims=True)"
    return f"adaptive_avg_pool({a.self}, {extents})"


def adaptive_max_pool(a: Any) -> list[str]:
    return [f"{a.op}({a.self}, {a.output_size})"]


def _last(count: int) -> list[int]:
    return list(range(-count, 0))


def _normalise(x: Any, weight: Any, bias: Any, eps: Any, axes: list[int]) -> str:
    return f"layer_norm({x}, weight={weight}, bias={bias}, eps={eps}, axis={axes})"


def layer_norm(a: Any) -> str:
    return _normalise(a.input, a.weight, a.bias, a.eps, _last(len(a.normalized_shape)))


def layer_norm_and_moments(a: Any) -> list[str]:
    moments = [cast_text(f"{layer_norm(a)}[{j}]", a.result[j].dtype) for j in (1, 2)]
    return [layer_norm(a), *moments]


def rms_norm(a: Any) -> str:
    eps = _EPSILONS.get(a.input.dtype, 2.0**-23) if a.eps is None else a.eps
    return (
        f"rms_norm({a.input}, weight={a.weight}, eps={eps}, axis={_last(len(a.normalized_shape))})"
    )


def group_norm(a: Any, groups: Any) -> str:
    batch, channels, *rest = a.input.shape
    x = f"reshape({a.input}, [{batch}, {groups}, {channels} // {groups}, -1])"
    weight, bias = (each and f"reshape({each}, [{groups}, -1, 1])" for each in (a.weight, a.bias))
    return f"reshape({_normalise(x, weight, bias, a.eps, [2, 3])}, {[batch, channels, *rest]})"


def channel_norm(a: Any, batch_axes: list[int], uses_own_moments: bool) -> str:
    """Batch norm and instance norm, whose parameters lie along axis 1."""
    x, axes = a.input, [*batch_axes, *range(2, a.input.ndim)]
    spread = f"[:{', None' * (x.ndim - 2)}]" if x.ndim > 2 else ""
    weight, bias = (each and f"{each}{spread}" for each in (a.weight, a.bias))
    held = a.weight or a.running_mean or x
    if not uses_own_moments:
        centre, rstd = (
            f"{a.running_mean}{spread}",
            f"rsqrt({widened(a.running_var)} + {a.eps}){spread}",
        )
    elif x.is_on_cpu and "16" in held.dtype:  # there PyTorch keeps the moments in that dtype
        centre = f"mean({x}, axis={axes}, keepdims=True)"
        variance = f"var({widened(x)}, axis={axes}, keepdims=True, correction=0)"
        rstd = f"float32({cast_text(f'rsqrt({variance} + {a.eps})', x.dtype)})"
    else:
        return _normalise(x, weight, bias, a.eps, axes)
    # Kernels fold the moments into one factor and one offset, which may cancel.
    factor = f"({rstd} * {weight})" if weight else rstd
    offset = f"({bias} - {centre} * {factor})" if bias else f"-({centre} * {factor})"
    return _narrowed(f"{widened(x)} * {factor} + {offset}", x)
