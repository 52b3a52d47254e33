"""Whether the daemon's expected outputs are what the reference gives, so that a slip in the trace
or the table is an error and never a verdict."""

import importlib
from collections.abc import Callable
from typing import Any

from keval._trace.definition import Definition
from keval._trace.example import tensors_in

torch = importlib.import_module("torch")
pytree = importlib.import_module("torch.utils._pytree")
dispatch = importlib.import_module("torch.utils._python_dispatch")

_NARROW = (torch.float32, torch.float16, torch.bfloat16)

# The share of the elements that must differ. A few do, at ties and steps.
_FEW, _MOST = 0.05, 0.75


class _InFloat64(dispatch.TorchDispatchMode):  # type: ignore[name-defined,misc]
    """Undoes the reference's casts, as the daemon's exact values do."""

    def __torch_dispatch__(
        self, op: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = pytree.tree_map(_widened, (args, kwargs or {}))
        return pytree.tree_map(_widened, op(*args, **kwargs))


def _widened(value: Any) -> Any:
    if torch.is_tensor(value):
        return value.double() if value.dtype in _NARROW else value
    return torch.float64 if isinstance(value, torch.dtype) and value in _NARROW else value


def run_reference(definition: Definition, drawn: list[Any], is_wide: bool = False) -> list[Any]:
    """The definition's outputs, by PyTorch, from its inputs."""
    given = dict(zip(definition.drawn, drawn, strict=True))
    tensors = [
        given.get(k, each.tensor).clone() for k, each in enumerate(definition.example.inputs)
    ]
    with torch.no_grad():
        if is_wide:
            tensors = [_widened(each) for each in tensors]
            with _InFloat64():
                result = definition.example.call_reference(tensors)
        else:
            result = definition.example.call_reference(tensors)
    return tensors_in(result) + [tensors[k] for k in definition.overwritten]


def disagreement(definition: Definition, inputs: list[Any], expected: list[Any]) -> str | None:
    """How they differ, if they do. Raises what the reference does."""
    try:
        plain = run_reference(definition, inputs)
    except NotImplementedError:  # PyTorch lacks one of its ops in this dtype
        plain = run_reference(definition, inputs, is_wide=True)
    try:
        wide = run_reference(definition, inputs, is_wide=True)
    except (RuntimeError, AssertionError):  # it insists on its dtypes
        wide = plain
    sizes = [x.double().abs().nan_to_num(0, 0, 0).max().item() for x in inputs if x.numel()]
    names = [output["name"] for output in definition.document["outputs"]]
    if len(plain) != len(names):
        return f"it has {len(names)} outputs, and the reference {len(plain)}"
    for name, ours, theirs, exact in zip(names, expected, plain, wide, strict=True):
        if ours.shape != theirs.shape:
            return f"its {name} has the shape {list(ours.shape)}, not {list(theirs.shape)}"
        if index := _first_difference(ours, theirs, exact, 1e-9 * max([1, *sizes])):
            at = tuple(index[1:])
            return f"its {name}{list(at)} is {ours[at].item():.6g}, not {theirs[at].item():.6g}"
    return None


def _gradients(definition: Definition, inputs: list[Any]) -> list[Any]:
    """By autograd. `inputs` ends with the outputs' gradients."""
    example, given = definition.example, dict(zip(definition.drawn, inputs, strict=False))
    tensors = [given.get(k, each.tensor).clone() for k, each in enumerate(example.inputs)]
    leaves = [tensors[k].requires_grad_() for k in definition.drawn if example.inputs[k].learns]
    with torch.enable_grad():
        results = [y for y in tensors_in(example.call_reference(tensors)) if y.is_floating_point()]
        pairs = zip(results, inputs[len(given) :], strict=True)
        total = sum((y.double() * g.double()).sum() for y, g in pairs)
        return list(torch.autograd.grad(total, leaves, materialize_grads=True))


def gradient_disagreement(
    definition: Definition, inputs: list[Any], expected: list[Any]
) -> str | None:
    """How the daemon's gradients differ from autograd's, if they do by more than rounding could."""
    try:
        found = _gradients(definition, inputs)
    except RuntimeError:  # autograd has no answer to compare with
        return None
    for ours, theirs in zip(expected, found, strict=True):
        error, size = (x.double().nan_to_num(0, 0, 0).norm() for x in (ours - theirs, theirs))
        if error > size / 4 + 1e-3:
            return f"one has the norm {size:.3g}, and differs by {error:.3g}"
    return None


def _first_difference(ours: Any, theirs: Any, exact: Any, floor: float) -> list[int] | None:
    """An index, after a leading 0. The reference's own noise, against its float64, is allowed."""
    is_float = ours.is_floating_point()
    unit = torch.finfo(ours.dtype).eps if is_float else 0
    floor = max(floor, torch.finfo(ours.dtype).tiny) if is_float else 0
    if exact is theirs and is_float:
        unit = max(unit, 2.0**-7)
    ours, theirs, exact = (each.cpu().double()[None] for each in (ours, theirs, exact))
    finite = ours.isfinite() & theirs.isfinite() & exact.isfinite()
    if not finite.any():
        return None
    noise, size = (x[finite].square().mean().sqrt() for x in (theirs - exact, exact))
    allowed = 2 * unit * exact.abs() + 4 * noise + (1e-6 + unit) * size * is_float + floor
    differs = finite & ((ours - exact).abs() > allowed) & (ours != theirs)
    is_many = differs.sum() > (_FEW if is_float else _MOST) * finite.sum()
    return differs.nonzero()[0].tolist() if is_many else None
