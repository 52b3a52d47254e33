"""Calling the user's function on one case."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from keval._arrays import Arrays, Bytes, arrays_of, lay_out
from keval._canaries import CANARY_BYTES, INPUT_CANARY, OUTPUT_CANARY, POISON
from keval._http import Document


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
    public = [part for part in (module or "").split(".") if part and not part.startswith("_")]
    full = ".".join([*public, name])
    return re.sub(r"[^\w.]", "", full.replace(".<locals>", ""), flags=re.ASCII)[-60:] or "python"


def _number(value: Any) -> Any:
    """The API writes infinities and large integers as strings."""
    if not isinstance(value, str):
        return value
    return int(value) if value.lstrip("-").isdigit() else float(value)


def _parameters(fn: Callable[..., Any]) -> list[inspect.Parameter]:
    """A compiled function has no signature, and is taken as one that accepts anything."""
    try:
        return list(inspect.signature(fn).parameters.values())
    except (ValueError, TypeError):
        return _parameters(lambda *arguments, **keywords: None)


class Kernel:
    """A function, and the keywords that it takes. `op` is its item in the catalogue."""

    def __init__(
        self, fn: Callable[..., Any], op: Document, arrays: Arrays, dtype: str | None
    ) -> None:
        self._fn, self._op, self._arrays = fn, op, arrays
        parameters = _parameters(fn)
        self._named = {
            p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._keywords: dict[str, str] = {}  # each param that it takes, and its name for it
        for name, param in op["params"].items():
            spellings = [s for s in (name, f"{name}_", *param["aliases"]) if s in self._named]
            if spellings or takes_any:
                self._keywords[name] = spellings[0] if spellings else name
        if not self._named:
            self._try_keywords((dtype or "").removeprefix("torch."))

    def _try_keywords(self, dtype: str) -> None:
        """Where the signature names nothing, only a call shows which keywords are refused."""
        dtype = next(d for d in (dtype, "float32", *self._op["dtypes"]) if d in self._op["dtypes"])
        for name in list(self._keywords):
            try:
                inputs = [self._arrays.ones(dtype) for _ in range(self._op["inputs"])]
                self._fn(*inputs or [(2,)], **{name: _number(self._op["params"][name]["default"])})
            except Exception as error:  # any other fault will show again in a probe
                if isinstance(error, TypeError) and f"keyword argument '{name}'" in str(error):
                    del self._keywords[name]

    def fix_params(self, given: Document) -> Document:
        """The job's params: those that the function can't be told stay at their defaults."""
        typed = {key.lower() for key in given}
        return given | {
            name: param["default"]
            for name, param in self._op["params"].items()
            if name not in self._keywords and not typed & {name, *param["aliases"]}
        }

    def run(self, spec: Document, tensors: Document, inputs: list[Bytes]) -> Bytes:
        """The output's whole storage. NotImplementedError stands for a skip."""
        layout = tensors["output"]
        pairs = zip(inputs, tensors["inputs"], strict=True)
        placed = [self._place(*pair, INPUT_CANARY) for pair in pairs]
        arguments = [view for _, view in placed] or [tuple(layout["shape"])]
        extras = self._extras(spec, layout)
        storage = None
        if "out" in self._named and self._named["out"].default is inspect.Parameter.empty:
            poison = 1 if layout["dtype"] == "bool" else POISON
            storage, extras["out"] = self._place(lay_out(poison, layout), layout, OUTPUT_CANARY)
        params = self._params(spec)
        keywords = {keyword: params[name] for name, keyword in self._keywords.items()}
        with np.errstate(all="ignore"):
            result, tails = self._arrays.call(lambda: self._fn(*arguments, **keywords, **extras))
        for tail in tails:
            self._take_back(tail, OUTPUT_CANARY, "a tensor that it allocated")
        for k, (data, (after, _)) in enumerate(zip(inputs, placed, strict=True)):
            if not np.array_equal(data, self._take_back(after, INPUT_CANARY, f"input {k}")):
                raise WrongResultError(f"it changed input {k}")
        if storage is None:
            return _storage_of(result, layout)
        return self._take_back(storage, OUTPUT_CANARY, "the output")

    def _place(self, data: Bytes, layout: Document, canary: int) -> tuple[Any, Any]:
        return self._arrays.place(np.pad(data, (0, CANARY_BYTES), constant_values=canary), layout)

    def _take_back(self, storage: Any, canary: int, name: str) -> Bytes:
        """What lies before a storage's canaries, which must be intact."""
        data = self._arrays.packed(storage)
        changed = np.flatnonzero(data[-CANARY_BYTES:] != canary)
        if changed.size:
            raise WrongResultError(f"it wrote up to {changed[-1] + 1} bytes past the end of {name}")
        return data[:-CANARY_BYTES]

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
