"""The tensors that a reference works on: its arguments, then its parameters and buffers."""

import importlib
import inspect
import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keval._http import KevalError

torch = importlib.import_module("torch")
pytree = importlib.import_module("torch.utils._pytree")

_LONGEST_NAME = 56
_RESERVED = re.compile(
    r"true|false|none|newaxis|inf|nan|pi|dtype|bool|half|double|b?float\d*|u?int\d*"
)


class Names:
    """Gives out names that a definition can use, each once."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self._taken = set(taken)

    def new(self, wish: str) -> str:
        stem = re.sub(r"\W+", "_", wish, flags=re.ASCII)[-_LONGEST_NAME:].strip("_") or "x"
        stem = f"m{stem}" if stem[0].isdigit() else stem
        name, number = stem, 1
        while name in self._taken or _is_reserved(name):
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


@dataclass
class Axis:
    """A named axis, scaled; or a fixed extent, which is `times`."""

    text: str
    name: str | None
    times: int
    per: int

    def extent(self, extents: Mapping[str, Any]) -> Any:
        return extents[self.name] * self.times // self.per if self.name else self.times


@dataclass
class Input:
    name: str  # in the definition
    key: str  # the parameter's or the argument's own name
    position: int | None  # in the example; None for a module's parameter or buffer
    tensor: Any
    shape: list[Axis]
    learns: bool  # a backward pass gives its gradient


def module_of(fn: Any) -> Any:
    """The module that is `fn`, or whose method it is, or None."""
    owner = getattr(fn, "__self__", fn)
    return owner if isinstance(owner, torch.nn.Module) else None


def state_of(module: Any) -> dict[str, Any]:
    return dict([*module.named_parameters(), *module.named_buffers()]) if module is not None else {}


def tensors_in(result: Any) -> list[Any]:
    """What a function returned, flat. None is no output."""
    return [leaf for leaf in pytree.tree_leaves(result) if leaf is not None]


class _Caller(torch.nn.Module):  # type: ignore[name-defined,misc]
    """Lets any method of a module be called on other parameters than its own."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self.forward = module_of(fn), lambda *arguments: fn(*arguments)


class Example:
    """`inputs` has every tensor, and `extents` what each named axis measures in them."""

    def __init__(self, reference: Any, example: Any, axes: Sequence[str | None] | None) -> None:
        if not callable(reference):
            raise TypeError(
                f"reference must be a function or a module, not {type(reference).__name__}"
            )
        self.reference = getattr(reference, "_orig_mod", reference)
        arguments = tuple(example) if isinstance(example, list | tuple) else (example,)
        self._leaves, self._structure = pytree.tree_flatten(arguments)
        keys = _argument_names(self.reference, len(arguments))
        found = [
            (keys[position], position, leaf)
            for position, argument in enumerate(arguments)
            for leaf in pytree.tree_leaves(argument)
            if torch.is_tensor(leaf)
        ]
        if not found:
            raise TypeError("example must hold the reference's arguments, as PyTorch tensors")
        self.argument_count = len(found)
        all_learn = not any(tensor.requires_grad for _, _, tensor in found)
        self.extents: dict[str, int] = {}
        texts = _align(axes, [position for _, position, _ in found], len(arguments))
        found += [(key, None, each) for key, each in state_of(module_of(self.reference)).items()]  # type: ignore[misc]
        texts += [None] * (len(found) - len(texts))
        shapes = [self._read(text, key, t) for text, (key, _, t) in zip(texts, found, strict=True)]
        self.names = Names(list(self.extents))
        self.inputs = [
            Input(
                self.names.new(key),
                key,
                position,
                tensor.detach(),
                shape,
                _learns(tensor, all_learn and position is not None),
            )
            for (key, position, tensor), shape in zip(found, shapes, strict=True)
        ]

    def arguments(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        """The example, with these in the place of its tensors."""
        rest = iter(tensors)
        leaves = [next(rest) if torch.is_tensor(leaf) else leaf for leaf in self._leaves]
        return tuple(pytree.tree_unflatten(leaves, self._structure))

    def call_reference(self, tensors: Sequence[Any]) -> Any:
        """On one tensor for each of `inputs`."""
        arguments = self.arguments(tensors)
        pairs = zip(self.inputs, tensors, strict=True)
        state = {f"owner.{each.key}": tensor for each, tensor in pairs if each.position is None}
        if not state:
            return self.reference(*arguments)
        return torch.func.functional_call(_Caller(self.reference), state, arguments)

    def _read(self, text: str | None, key: str, tensor: Any) -> list[Axis]:
        words = [str(extent) for extent in tensor.shape] if text is None else text.split()
        axes, place = (
            [_parse_axis(word) for word in words],
            f"{key} has the shape {list(tensor.shape)}",
        )
        if len(axes) != tensor.ndim:
            raise KevalError(f'axes: "{text}" names {len(axes)} axes, but {place} in the example')
        for axis, extent in zip(axes, tensor.shape, strict=True):
            if axis.name:
                self.extents.setdefault(axis.name, extent * axis.per // axis.times)
            if axis.extent(self.extents) != extent:
                role = f", where {axis.name} is {self.extents[axis.name]}" if axis.name else ""
                raise KevalError(f'axes: "{text}" doesn\'t fit{role}: {place} in the example')
        return axes


def _learns(tensor: Any, by_default: bool) -> bool:
    is_float = tensor.is_floating_point() and tensor.element_size() > 1
    return bool(is_float and (tensor.requires_grad or by_default))


def _parse_axis(word: str) -> Axis:
    if word.isascii() and word.isdigit():
        return Axis(word, None, int(word), 1)
    match = re.fullmatch(r"([A-Za-z]\w*)(?:\*([1-9]\d*))?(?:/([1-9]\d*))?", word, re.ASCII)
    if not match:
        raise KevalError(
            f'axes: "{word}" must be a name, a number or a multiple, as in "n 64 d*2 d/2"'
        )
    if _is_reserved(match[1]):
        raise KevalError(f'axes: "{match[1]}" has another meaning, so it can\'t name an axis')
    return Axis(word, match[1], int(match[2] or 1), int(match[3] or 1))


def _is_reserved(name: str) -> bool:
    return bool(_RESERVED.fullmatch(name.lower())) or keyword.iskeyword(name)


def _align(axes: Sequence[str | None] | None, positions: list[int], count: int) -> list[str | None]:
    """A text for each tensor, from one for each tensor or for each argument."""
    if axes is None:
        return [None] * len(positions)
    axes = [axes] if isinstance(axes, str) else list(axes)
    if not all(each is None or isinstance(each, str) for each in axes):
        raise TypeError('axes must have a text for each tensor, such as ["rows d", "d"]')
    if len(axes) == len(positions):
        return list(axes)
    if len(axes) == count:
        return [axes[position] for position in positions]
    raise KevalError(f"axes has {len(axes)} items, but the example has {len(positions)} tensors")


def _argument_names(reference: Any, count: int) -> list[str]:
    try:
        fn = reference.forward if isinstance(reference, torch.nn.Module) else reference
        parameters = list(inspect.signature(fn).parameters.values())
    except (ValueError, TypeError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return names[:count] + [f"x{k}" for k in range(len(names), count)]
