"""Calling the user's function on one case."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from keval._arrays import Arrays, Bytes, arrays_of, lay_out
from keval._http import Document

_POISON = 0xFF  # a NaN in every float dtype


class WrongResultError(Exception):
    """The function returned, but with nothing that can be judged."""


def name_of(fn: Any) -> str:
    """A backend's name for a function, so that each has its own history."""
    while isinstance(fn, functools.partial):
        fn = fn.func
    name = getattr(fn, "__qualname__", None) or getattr(fn, "__name__", type(fn).__name__)
    if inspect.isbuiltin(fn):
        name = fn.__name__
    module = getattr(fn, "__module__", None)
    full = f"{module}.{name}" if module not in (None, "__main__") else name
    return re.sub(r"[^\w.]", "", full.replace(".<locals>", ""), flags=re.ASCII)[-60:] or "python"


def _number(value: Any) -> Any:
    """The API writes infinities and large integers as strings."""
    if not isinstance(value, str):
        return value
    return int(value) if value.lstrip("-").isdigit() else float(value)


class Kernel:
    """A function, and the keywords that it takes. `op` is its item in the catalogue."""

    def __init__(self, fn: Callable[..., Any], op: Document, arrays: Arrays) -> None:
        self._fn, self._op, self._arrays = fn, op, arrays
        try:
            parameters = list(inspect.signature(fn).parameters.values())
            takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        except (ValueError, TypeError):
            parameters, takes_any = [], True
        self._named = {
            p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
        self._keywords: dict[str, str] = {}
        for name, param in op["params"].items():
            spellings = [s for s in (name, f"{name}_", *param["aliases"]) if s in self._named]
            if spellings or takes_any:
                self._keywords[name] = spellings[0] if spellings else name
        self._fixed: set[str] = set()

    def fix_params(self, given: Document) -> Document:
        """The job's params: those that the function can't be told stay at their defaults."""
        params = dict(given)
        typed = {key.lower() for key in given}
        for name, param in self._op["params"].items():
            if typed & {name, *param["aliases"]}:
                self._fixed.add(name)
            elif name not in self._keywords:
                params[name] = param["default"]
                self._fixed.add(name)
        return params

    def run(self, spec: Document, tensors: Document, inputs: list[Bytes]) -> Bytes:
        """The output's whole storage. NotImplementedError stands for a skip."""
        layout = tensors["output"]
        placed = [self._arrays.place(*pair) for pair in zip(inputs, tensors["inputs"], strict=True)]
        arguments = [view for _, view in placed] or [tuple(layout["shape"])]
        extras = self._extras(spec, layout)
        storage = None
        if "out" in self._named and self._named["out"].default is inspect.Parameter.empty:
            poison = 1 if layout["dtype"] == "bool" else _POISON
            storage, extras["out"] = self._arrays.place(lay_out(poison, layout), layout)
        with np.errstate(all="ignore"):
            result = self._call(arguments, self._params(spec), extras)
        for k, (data, (after, _)) in enumerate(zip(inputs, placed, strict=True)):
            if not np.array_equal(data, self._arrays.packed(after)):
                raise WrongResultError(f"it changed input {k}")
        return _storage_of(result, layout) if storage is None else self._arrays.packed(storage)

    def _extras(self, spec: Document, output: Document) -> Document:
        """What a sampler or a cast can't learn from its inputs."""
        if self._op["kind"] == "sampler":
            dtype = self._arrays.dtype(output["dtype"])
            offered = {"seed": int(spec["seed"]), "dtype": dtype, "device": self._arrays.device}
        elif self._op["name"] == "cast":
            offered = {"dtype": self._arrays.dtype(output["dtype"])}
        else:
            offered = {}
        return {name: value for name, value in offered.items() if name in self._named}

    def _params(self, spec: Document) -> Document:
        params = {name: _number(value) for name, value in spec.get("params", {}).items()}
        if self._op["name"] == "clamp" and "int" in spec["dtype"]:
            limits = np.iinfo(spec["dtype"])  # a float bound would promote the result to a float
            return {name: int(min(max(v, limits.min), limits.max)) for name, v in params.items()}
        return params

    def _call(self, arguments: list[Any], params: Document, extras: Document) -> Any:
        for name in params.keys() - self._keywords.keys() - self._fixed:
            if params[name] != _number(self._op["params"][name]["default"]):
                raise NotImplementedError(f"it takes no {name}")
        keywords = {keyword: params[name] for name, keyword in self._keywords.items()}
        try:
            return self._fn(*arguments, **keywords, **extras)
        except TypeError as error:
            # A compiled function has no signature, so only a call shows what it doesn't take.
            refused = re.search(r"unexpected keyword argument '(\w+)'", str(error))
            if not refused or refused[1] in self._named or not self._keywords.pop(refused[1], None):
                raise
        return self._call(arguments, params, extras)


def _storage_of(result: Any, layout: Document) -> Bytes:
    if result is None or isinstance(result, tuple):
        raise WrongResultError(
            f"it returned {'None' if result is None else 'a tuple'}, not an array"
        )
    arrays = arrays_of(result)
    array = arrays.adopt(result)
    if arrays.name_of(array) != layout["dtype"]:
        raise WrongResultError(f"it returned {arrays.name_of(array)}, not {layout['dtype']}")
    if list(array.shape) != layout["shape"]:
        raise WrongResultError(f"it returned the shape {list(array.shape)}, not {layout['shape']}")
    return lay_out(arrays.packed(array), layout)
