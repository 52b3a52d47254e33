"""Each ATen op, spelt in a definition's primitives. PyTorch decomposes those that aren't here.

A key lists ops, by name or by name.overload, and an op that works in place takes the entry of the
one that doesn't. An entry is a template over the names in the op's schema, or a function of those,
which may give a text for each of several results. `result` is the op's own result.
"""

from collections.abc import Callable
from typing import Any

from keval._trace import layers, moves
from keval._trace.operands import UntranslatableError, at, cast, cast_text, span, widened

Entry = str | Callable[[Any], str | list[str]]

_ALONG = "axis={dim}, keepdims={keepdim}"

_SAME_UNARY = """abs sign ceil floor trunc sqrt rsqrt exp exp2 expm1 log log2 log10 log1p
    sin cos tan asin acos atan sinh cosh tanh erf erfc relu sigmoid silu selu mish
    hardsigmoid hardswish log_sigmoid square isinf logical_not"""
_SAME_BINARY = "maximum minimum atan2 copysign fmod logical_and logical_or logical_xor"
_SAME_REDUCTIONS = "sum mean prod amax amin argmax argmin any all"
_OPERATORS = {
    "eq": "==", "ne not_equal": "!=", "lt less": "<", "le less_equal": "<=", "gt greater": ">",
    "ge greater_equal": ">=", "bitwise_and __and__ __iand__": "&", "bitwise_or __or__ __ior__": "|",
    "bitwise_xor __xor__ __ixor__": "^", "bitwise_left_shift __lshift__": "<<",
    "bitwise_right_shift __rshift__": ">>", "floor_divide": "//", "remainder": "%",
    "true_divide": "/", "matmul": "@",
}  # fmt: skip


def _scaled(factor: Any, x: Any) -> str:
    return f"{x}" if factor == 1 else f"{factor} * {x}"


def _divide(a: Any) -> str:
    forms = {None: "{} / {}", "floor": "{} // {}", "trunc": "({0} - fmod({0}, {1})) // {1}"}
    mode = getattr(a, "rounding_mode", None)
    form = "trunc({} / {})" if mode == "trunc" and "float" in a.result.dtype else forms[mode]
    return form.format(a.self, a.other)


def _moment(function: str) -> Callable[[Any], str]:
    def entry(a: Any) -> str:
        correction = getattr(a, "correction", getattr(a, "unbiased", None))
        correction = 1 if correction is None else correction + 0
        return f"{function}({a.self}, axis={a.dim}, keepdims={a.keepdim}, correction={correction})"

    return entry


def _with_mean(function: str) -> Callable[[Any], list[str]]:
    return lambda a: [_moment(function)(a), f"mean({a.self}, axis={a.dim}, keepdims={a.keepdim})"]


def _with_positions(end: str) -> Callable[[Any], list[str]]:
    return lambda a: [
        f"{f}{end}({a.self}, axis={a.dim}, keepdims={a.keepdim})" for f in ("a", "arg")
    ]


def _norm(a: Any) -> str:
    order, along = getattr(a, "ord", getattr(a, "p", None)), _ALONG.format(**vars(a))
    if order in (float("inf"), float("-inf")):
        return f"{'amax' if order > 0 else 'amin'}(abs({a.self}), {along})"
    if order == 0:
        return cast_text(f"sum({a.self} != 0, {along})", a.result.dtype)
    return f"norm({a.self}, {2 if order is None else order}, {along})"


def _logsumexp(a: Any) -> str:
    """PyTorch rounds each part of it to a 16-bit dtype."""
    whole = f"logsumexp({a.self}, axis={a.dim}, keepdims={a.keepdim})"
    top = f"amax({a.self}, axis={a.dim}, keepdims={{}})"
    total = f"sum(exp({a.self} - {top.format(True)}), axis={a.dim}, keepdims={a.keepdim})"
    return f"log({total}) + {top.format(a.keepdim)}" if "16" in a.self.dtype else whole


def _log_softmax(a: Any) -> str:
    """On the CPU, PyTorch keeps a 16-bit row's sum and its logarithm in that dtype."""
    dtype = a.result.dtype
    held = f", sum_dtype={dtype}" if a.self.is_on_cpu and "16" in dtype else ""
    return f"log_softmax({cast(a.self, dtype)}, axis={a.dim}{held})"


def _product_plus(left: str, right: str) -> Callable[[Any], str]:
    def entry(a: Any) -> str:
        x, y = (cast(getattr(a, name), a.result.dtype) for name in (left, right))
        bias = "" if getattr(a, "beta", 0) == 0 else f" + {_scaled(a.beta, a.self)}"
        return _scaled(getattr(a, "alpha", 1), f"({x} @ {y})") + bias

    return entry


def _elu(a: Any) -> str:
    if a.scale == a.input_scale == 1:
        return f"elu({a.self}, {a.alpha})"
    x = widened(a.self)
    curve = f"where({x} > 0, {x}, elu({_scaled(a.input_scale, x)}, {a.alpha}))"
    return cast_text(f"{a.scale} * {curve}", a.result.dtype)


def _dropout(a: Any) -> str:
    if a.train and a.p > 0:
        raise UntranslatableError("it is random; call .eval() on the module")
    return f"{a.input}"


def _filled(value: str) -> Entry:
    return f"full({{result.shape}}, {value}, {{result.dtype}})"


def _arange(a: Any) -> str:
    start, step = getattr(a, "start", 0), getattr(a, "step", 1)
    limits = [a.end] if (start, step) == (0, 1) else [start, a.end, step][: 2 + (step != 1)]
    text = f"arange({', '.join(map(str, limits))})"
    return text if a.result.dtype == "int64" else cast_text(text, a.result.dtype)


_ENTRIES: dict[str, Entry] = {
    # Elementwise.
    **{name: f"{name}({{self}})" for name in _SAME_UNARY.split()},
    **{name: f"{name}({{self}}, {{other}})" for name in _SAME_BINARY.split()},
    **{names: f"{{self}} {symbol} {{other}}" for names, symbol in _OPERATORS.items()},
    "add": lambda a: (
        f"{a.self} {'|' if a.result.dtype == 'bool' else '+'} {_scaled(a.alpha, a.other)}"
    ),
    "sub": lambda a: f"{a.self} - {_scaled(a.alpha, a.other)}",
    "rsub": lambda a: f"{a.other} - {_scaled(a.alpha, a.self)}",
    "mul": lambda a: f"{a.self} {'&' if a.result.dtype == 'bool' else '*'} {a.other}",
    "div": _divide,
    "pow": "({self}) ** {exponent}",
    "neg": "-{self}",
    "bitwise_not": "~{self}",
    "reciprocal": "1 / {self}",
    "round.default": "round({self})",
    "isnan": "{self} != {self}",
    "max.other": "maximum({self}, {other})",
    "min.other": "minimum({self}, {other})",
    "clamp clip": "clamp({self}, min={min}, max={max})",
    "clamp_min": "maximum({self}, {min})",
    "clamp_max": "minimum({self}, {max})",
    "where.self where.ScalarSelf where.ScalarOther where.Scalar": (
        "where({condition}, {self}, {other})"
    ),
    "masked_fill": "where({mask}, {value}, {self})",
    "lerp": "lerp({self}, {end}, {weight})",
    "gelu": lambda a: f"gelu{'_tanh' * (a.approximate == 'tanh')}({a.self})",
    "leaky_relu": "leaky_relu({self}, {negative_slope})",
    "_prelu_kernel": "leaky_relu({self}, {weight})",
    "elu": _elu,
    "softplus": "softplus({self}, beta={beta}, threshold={threshold})",
    "hardtanh": "clamp({self}, {min_val}, {max_val})",
    "log_sigmoid_forward": lambda a: [f"log_sigmoid({a.self})"],
    "dropout feature_dropout alpha_dropout feature_alpha_dropout": _dropout,
    # Casts, copies and constants.
    "to _to_copy type_as": lambda a: cast(a.self, a.result.dtype).text,
    "convert_element_type": lambda a: cast(a.a, a.result.dtype).text,
    "detach": "detach({self})",
    "clone contiguous alias lift_fresh lift_fresh_copy positive": "{self}",
    "copy": lambda a: moves.broadcast(cast(a.src, a.result.dtype), a.result.shape),
    "empty empty_like empty_strided new_empty zeros zeros_like new_zeros zero": _filled("0"),
    "ones ones_like new_ones": _filled("1"),
    "full full_like new_full": _filled("{fill_value}"),
    "fill": _filled("{value}"),
    "scalar_tensor": _filled("{s}"),
    "arange": _arange,
    "iota": lambda a: cast_text(f"{a.start} + {a.step} * arange({a.length})", a.result.dtype),
    # Views.
    "view.default reshape _unsafe_view view_as reshape_as unflatten": moves.reshape,
    "flatten": "flatten({self}, {start_dim}, {end_dim})",
    "squeeze": moves.squeeze,
    "unsqueeze": "expand_dims({self}, {dim})",
    "expand expand_as broadcast_to": lambda a: moves.broadcast(a.self, a.result.shape),
    "broadcast_in_dim": moves.broadcast_in_dim,
    "t numpy_T": "{self}.T",
    "mT": "{self}.mT",
    "transpose": "swapaxes({self}, {dim0}, {dim1})",
    "permute": "permute({self}, {dims})",
    "flip": "flip({self}, {dims})",
    "diagonal": "diagonal({self}, {offset}, {dim1}, {dim2})",
    "unfold": "unfold({self}, {dimension}, {size}, {step})",
    "select": lambda a: at(a.self, a.dim, a.index),
    "slice": lambda a: moves.part(a.self, a.dim, span(a.start, a.end, a.step)),
    "split split_with_sizes chunk": moves.split,
    "unbind": lambda a: [at(a.self, a.dim, i) for i in range(len(a.result))],
    # Copies that move elements.
    "cat": lambda a: f"concat({[x for x in a.tensors if x.shape != [0]]}, axis={a.dim})",
    "stack": "stack({tensors}, axis={dim})",
    "repeat": "tile({self}, {repeats})",
    "repeat_interleave.self_int": moves.repeat,
    "pad constant_pad_nd": moves.pad,
    "roll": moves.roll,
    "tril": "tril({self}, {diagonal})",
    "triu": "triu({self}, {diagonal})",
    "slice_scatter": lambda a: moves.overlay(a.self, a.src, a.dim, a.start, a.end, a.step),
    "select_scatter": moves.overlay_one,
    "embedding": "{weight}[{indices}]",
    "index _unsafe_index": moves.index,
    "index_select": "take({self}, flatten({index}), {dim})",
    "gather": "gather({self}, {dim}, {index})",
    "one_hot": lambda a: f"one_hot({a.self}, {a.result.shape[-1]})",
    "scatter.src": "scatter({self}, {dim}, {index}, {src})",
    "scatter.value": (
        "where(scatter_add(full({self.shape}, 0), {dim}, {index}, 1) > 0, {value}, {self})"
    ),
    "scatter_add": "scatter_add({self}, {dim}, {index}, {src})",
    "index_add": lambda a: f"index_add({a.self}, {a.dim}, {a.index}, {_scaled(a.alpha, a.source)})",
    "index_put": moves.index_put,
    # Reductions and scans.
    **{name: f"{name}({{self}}, {_ALONG})" for name in _SAME_REDUCTIONS.split()},
    **{name: f"{name}({{self}}, axis={{dim}})" for name in ("cumsum", "cumprod")},
    "max.default": "amax({self})",
    "min.default": "amin({self})",
    "max.dim": _with_positions("max"),
    "min.dim": _with_positions("min"),
    "var": _moment("var"),
    "std": _moment("std"),
    "var_mean": _with_mean("var"),
    "std_mean": _with_mean("std"),
    "norm linalg_vector_norm": _norm,
    "logsumexp": _logsumexp,
    "softmax _softmax _safe_softmax": lambda a: (
        f"softmax({cast(a.self, a.result.dtype)}, axis={a.dim})"
    ),
    "log_softmax _log_softmax": _log_softmax,
    "topk": lambda a: [f"topk({a.self}, {a.k}, {a.dim}, {a.largest})[{j}]" for j in (0, 1)],
    "sort": lambda a: [f"{f}({a.self}, {a.dim}, {a.descending})" for f in ("sort", "argsort")],
    # Products and layers.
    "mm bmm": _product_plus("self", "mat2"),
    "mv": "{self} @ {vec}",
    "dot": "{self} @ {tensor}",
    "addmm": _product_plus("mat1", "mat2"),
    "baddbmm": _product_plus("batch1", "batch2"),
    "_int_mm": "int32({self} @ int32({mat2}))",
    "linear": lambda a: f"{a.input} @ {a.weight}.T" + (f" + {a.bias}" if a.bias else ""),
    "einsum": lambda a: f"einsum({a.equation!r}, {', '.join(map(str, a.tensors))})",
    "scaled_dot_product_attention": layers.attention,
    "convolution conv1d conv2d conv3d": layers.convolution,
    "conv_transpose1d conv_transpose2d conv_transpose3d": layers.convolution,
    "max_pool2d max_pool3d": layers.max_pool,
    "max_pool2d_with_indices max_pool3d_with_indices": lambda a: [layers.max_pool(a)],
    "avg_pool1d avg_pool2d avg_pool3d": layers.average_pool,
    """adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d
    _adaptive_avg_pool3d""": layers.adaptive_average_pool,
    "adaptive_max_pool2d adaptive_max_pool3d": layers.adaptive_max_pool,
    "layer_norm": layers.layer_norm,
    "native_layer_norm": layers.layer_norm_and_moments,
    "rms_norm": layers.rms_norm,
    "group_norm": lambda a: layers.group_norm(a, a.num_groups),
    "native_group_norm": lambda a: [layers.group_norm(a, a.group)],
    "instance_norm": lambda a: layers.channel_norm(a, [], a.use_input_stats),
    "batch_norm": lambda a: layers.channel_norm(a, [0], a.training),
    "native_batch_norm _native_batch_norm_legit_functional": lambda a: [
        layers.channel_norm(a, [0], a.training)
    ],
}

_BY_NAME = {name: entry for names, entry in _ENTRIES.items() for name in names.split()}


def name_of(op: Any) -> str:
    """Without its namespace, or the underscore of one that works in place."""
    name = str(op._schema.name.split("::")[1])
    return name if name.endswith("__") else name.removesuffix("_")


def entry_for(op: Any) -> Entry | None:
    name = name_of(op)
    is_primitive = name in ("convert_element_type", "broadcast_in_dim", "iota")
    writes_elsewhere = any(argument.is_out for argument in op._schema.arguments)
    if op.namespace != ("prims" if is_primitive else "aten") or writes_elsewhere:
        return None
    return _BY_NAME.get(f"{name}.{op._overloadname}", _BY_NAME.get(name))
