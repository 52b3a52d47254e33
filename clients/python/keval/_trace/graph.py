"""A reference as a graph of the ATen ops in the table, over symbolic sizes."""

import importlib
import math
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from keval._http import KevalError
from keval._trace.aten import entry_for
from keval._trace.example import Example, tensors_in
from keval._trace.sizes import Sizes

torch = importlib.import_module("torch")
proxy_tensor = importlib.import_module("torch.fx.experimental.proxy_tensor")
decompositions = importlib.import_module("torch._decomp")
functional = importlib.import_module("torch._subclasses.functional_tensor")
attention = importlib.import_module("torch.nn.attention")

_lock = threading.Lock()  # make_fx keeps its state in globals


@dataclass
class Traced:
    module: Any  # a GraphModule, with a placeholder for each of the example's inputs
    sizes: Sizes
    output_names: list[str]
    overwritten: list[int]  # the arguments whose new values are its last outputs
    decomposed: list[Any]  # the ops that the table lacks, as the reference called them


def trace(example: Example, hints: Mapping[str, int]) -> Traced:
    """An axis may be tied to a size only because the two are equal in the example. If another
    extent sets it free, that trace is taken."""
    traced = _trace_to_table(example, hints)
    for axis in hints:
        if axis not in traced.sizes.tied():
            continue
        try:
            other = _trace_to_table(example, traced.sizes.hints | {axis: 2 * hints[axis]})
        except KevalError:
            continue
        traced = other if len(other.sizes.tied()) < len(traced.sizes.tied()) else traced
    return traced


def _trace_to_table(example: Example, hints: Mapping[str, int]) -> Traced:
    """Ops are kept whole, as `linear` and `softmax`, unless the table lacks them."""
    table: dict[Any, Callable[..., Any]] = {torch.ops.aten.max_pool1d.default: _max_pool1d}
    first = traced = _trace(example, hints, table, None)
    overwritten = None
    while True:
        if overwritten is None and _needs_rewriting(traced.module.graph):
            overwritten = first.overwritten
        elif more := {op: way for op in _unknown(traced) if op not in table and (way := _way(op))}:
            table |= more
        else:
            traced.decomposed = _unknown(first)
            return traced
        traced = _trace(example, hints, table, overwritten)


def _max_pool1d(
    x: Any,
    size: Any,
    stride: Any = (),
    padding: Any = (0,),
    dilation: Any = (1,),
    ceil_mode: bool = False,
) -> Any:
    """PyTorch's own would fix the length at its hint."""
    window = [1, *size], [1, *(stride or size)], [0, *padding], [1, *dilation]
    return torch.max_pool2d(x.unsqueeze(-2), *window, ceil_mode).squeeze(-2)


def _unknown(traced: Traced) -> list[Any]:
    ops = [node.target for node in traced.module.graph.nodes if hasattr(node.target, "_schema")]
    return [op for op in dict.fromkeys(ops) if entry_for(op) is None]


def _way(op: Any) -> Any:
    """PyTorch's own way to spell an op in others, or None."""
    if torch.Tag.nondeterministic_seeded in op.tags and not op._can_decompose():
        return None
    return op.decompose if op._can_decompose() else decompositions.decomposition_table.get(op)


def _needs_rewriting(graph: Any) -> bool:
    """Whether it does something that the nodes' results don't show: autocast, or a write that is
    seen through another view."""
    order = {node: number for number, node in enumerate(graph.nodes)}
    for node in order:
        if "autocast" in str(node.target):
            return True
        if not (hasattr(node.target, "_schema") and node.target._schema.is_mutable):
            continue
        views = [each for each in order if order[each] < order[node] and _shares(each, node)]
        is_seen = any(order[user] > order[node] for view in views for user in view.users)
        if is_seen or entry_for(node.target) is None:
            return True
    return False


def _shares(a: Any, b: Any) -> bool:
    x, y = a.meta.get("val"), b.meta.get("val")
    return bool(torch.is_tensor(x) and torch.is_tensor(y) and torch._C._is_alias_of(x, y))


def _trace(
    example: Example, hints: Mapping[str, int], table: dict[Any, Any], overwritten: list[int] | None
) -> Traced:
    """Given `overwritten`, the ops are those below autograd, and none of them writes."""
    traced = Traced(None, Sizes(hints), [], overwritten or [], [])

    def outputs(*tensors: Any) -> list[Any]:
        copies = [tensor.clone() for tensor in tensors]
        result = example.call_reference(copies)
        if overwritten is None:
            traced.overwritten = [k for k in range(example.argument_count) if copies[k]._version]
        returned = tensors_in(result)
        traced.output_names = _names_of(result, len(returned))
        return returned + [copies[k] for k in traced.overwritten]

    tracer = proxy_tensor.make_fx(
        outputs
        if overwritten is None
        else functional.dispatch_functionalize(outputs, functional.FunctionalTensorMode()),
        decomposition_table=dict(table),
        tracing_mode="symbolic",
        pre_dispatch=overwritten is None,
        _allow_non_fake_inputs=True,
    )
    try:
        with _tracing():
            traced.module = tracer(*_stand_ins(example, traced.sizes))
    except KevalError:
        raise
    except Exception as error:
        raise KevalError(f"can't trace the reference: {_reason(error)}") from error
    return traced


def _stand_ins(example: Example, sizes: Sizes) -> list[Any]:
    with torch._subclasses.FakeTensorMode(shape_env=sizes, allow_non_fake_inputs=True):
        return [
            torch.empty(
                [axis.extent(sizes.axes) for axis in each.shape],
                dtype=each.tensor.dtype,
                device=each.tensor.device,
            )
            for each in example.inputs
        ]


@contextmanager
def _tracing() -> Iterator[None]:
    """math.sqrt(d), the usual scale of attention, would fix d at its hint."""
    with _lock, torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        root = math.sqrt
        symbolic = torch.SymInt | torch.SymFloat
        math.sqrt = lambda x: torch.sym_sqrt(x) if isinstance(x, symbolic) else root(x)
        try:
            with attention.sdpa_kernel(attention.SDPBackend.MATH):
                yield
        finally:
            math.sqrt = root


def _names_of(result: Any, count: int) -> list[str]:
    fields = getattr(result, "_fields", None) or getattr(result, "__match_args__", None)
    names = list(result if isinstance(result, Mapping) else fields or [])
    if len(names) == count:
        return [str(name) for name in names]
    return ["y"] if count == 1 else [f"y{j}" for j in range(count)]


def _reason(error: Exception) -> str:
    if "DataDependent" in type(error).__name__:
        return "it branches on a tensor's values, which a definition can't; use torch.where"
    return f"{type(error).__name__}: " + str(error).strip().partition("\n")[0]
