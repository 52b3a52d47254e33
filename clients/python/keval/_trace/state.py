"""A reference's parameters and buffers, as the kernel's module holds them."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from keval._http import KevalError
from keval._trace.example import Example, module_of, state_of

torch = importlib.import_module("torch")


def counterparts(fn: Any, example: Example, drawn: list[int]) -> list[Any]:
    """The kernel's tensor for each one drawn: of the same name, or else the next of that shape.
    A plain function can only be reading the reference's own."""
    wanted = {each.key: each.tensor for each in example.inputs[example.argument_count :]}
    module = module_of(fn)
    held = state_of(module_of(example.reference) if module is None else module)
    spare = {key.replace("_orig_mod.", ""): tensor for key, tensor in held.items()}
    found = {
        key: spare.pop(key)
        for key in wanted
        if key in spare and spare[key].shape == wanted[key].shape
    }
    for same_ending in (True, False):
        for key in (key for key in wanted if key not in found):
            ending = key.rsplit(".", 1)[-1] if same_ending else ""
            fitting = [
                k for k, t in spare.items() if k.endswith(ending) and t.shape == wanted[key].shape
            ]
            found |= {key: spare.pop(fitting[0])} if fitting else {}
    keys = [example.inputs[k].key for k in drawn[example.argument_count :]]
    for key in keys:
        if key not in found:
            raise KevalError(
                f"the kernel's module has no parameter or buffer for the reference's {key}, of "
                f"shape {list(wanted[key].shape)}; give it one of that name and shape"
            )
    return [found[key] for key in keys]


@contextmanager
def preserved(*fns: Any) -> Iterator[None]:
    """Afterwards their modules have the parameters and buffers that they had before."""
    held = [tensor for fn in fns for tensor in state_of(module_of(fn)).values()]
    before = [tensor.detach().clone() for tensor in held]
    try:
        yield
    finally:
        load(held, before)


def load(held: list[Any], values: list[Any]) -> None:
    with torch.no_grad():
        for tensor, value in zip(held, values, strict=True):
            tensor.copy_(value)
