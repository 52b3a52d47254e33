"""Calling the user's function on one case."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from keval._arrays import Arrays, Bytes, arrays_of, lay_out
from keval._canaries import CANARY_BYTES, INPUT_CANARY, OUTPUT_CANARY, POISON
from keval._http import Document
from keval._signature import Keywords, Signature, is_about_arguments
from keval._watch import Watch


class WrongResultError(Exception):
    """The function returned, but with nothing that can be judged."""


def _number(value: Any) -> Any:
    """The API writes infinities and large integers as strings."""
    if not isinstance(value, str):
        return value
    return int(value) if value.lstrip("-").isdigit() else float(value)


class Kernel:
    """A function, and the keywords that it takes. `op` is its item in the catalogue."""

    def __init__(self, fn: Callable[..., Any], op: Document, arrays: Arrays, watch: Watch) -> None:
        self._fn, self.op, self.arrays, self._watch = fn, op, arrays, watch
        self._signature = Signature(fn, op)
        self._keywords: Keywords = {}
        self.last_call_ns = 0

    def find_keywords(self, dtype: str | None, timeout_s: float) -> None:
        """Where the signature names nothing, small calls show which keywords are taken."""
        choices = self._signature.choices()
        dtypes = self.op["dtypes"]
        dtype = (dtype or "").removeprefix("torch.")
        dtype = next(each for each in (dtype, "float32", *dtypes) if each in dtypes)
        defaults = {name: param["default"] for name, param in self.op["params"].items()}
        spec = {"dtype": dtype, "params": defaults, "timeout_s": timeout_s}
        counts = range(self.op["inputs"], self.op["inputs"] + self.op["optional_inputs"] + 1)
        for keywords in choices:
            self._keywords = keywords
            if len(choices) == 1 or any(self._takes(count, spec) for count in counts):
                return

    def _takes(self, input_count: int, spec: Document) -> bool:
        try:
            inputs = [self.arrays.ones(spec["dtype"]) for _ in range(input_count)]
            self._call(spec, inputs or [(2,)], {})
        except Exception as error:  # any other fault will show again in a probe
            return not (isinstance(error, TypeError) or is_about_arguments(error))
        return True

    @property
    def is_seeded(self) -> bool:
        return "seed" in self._signature.named

    def fix_params(self, given: Document) -> Document:
        """The job's params: those that the function can't be told stay at their defaults."""
        typed = {key.lower() for key in given}
        return given | {
            name: param["default"]
            for name, param in self.op["params"].items()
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
        if self._signature.requires("out"):
            poison = 1 if layout["dtype"] == "bool" else POISON
            storage, extras["out"] = self._place(lay_out(poison, layout), layout, OUTPUT_CANARY)
        result, tails = self._call(spec, arguments, extras)
        for tail in tails:
            self._take_back(tail, OUTPUT_CANARY, "a tensor that it allocated")
        for k, (data, (after, _)) in enumerate(zip(inputs, placed, strict=True)):
            if not np.array_equal(data, self._take_back(after, INPUT_CANARY, f"input {k}")):
                raise WrongResultError(f"it changed input {k}")
        if storage is None:
            return _storage_of(result, layout)
        return self._take_back(storage, OUTPUT_CANARY, "the output")

    def _call(
        self, spec: Document, arguments: list[Any], extras: Document
    ) -> tuple[Any, list[Any]]:
        params = self._params(spec)
        keywords = {k: self._signature.fit(k, params[name]) for name, k in self._keywords.items()}
        call = functools.partial(self._fn, *arguments, **keywords, **extras)
        with np.errstate(all="ignore"):
            outcome, self.last_call_ns = self._watch.time(
                lambda: self.arrays.call(call), spec["timeout_s"]
            )
        return outcome

    def _place(self, data: Bytes, layout: Document, canary: int) -> tuple[Any, Any]:
        return self.arrays.place(np.pad(data, (0, CANARY_BYTES), constant_values=canary), layout)

    def _take_back(self, storage: Any, canary: int, name: str) -> Bytes:
        """What lies before a storage's canaries, which must be intact."""
        data = self.arrays.packed(storage)
        changed = np.flatnonzero(data[-CANARY_BYTES:] != canary)
        if changed.size:
            raise WrongResultError(f"it wrote up to {changed[-1] + 1} bytes past the end of {name}")
        return data[:-CANARY_BYTES]

    def _extras(self, spec: Document, output: Document) -> Document:
        """What a sampler or a cast can't learn from its inputs."""
        if self.op["kind"] == "sampler":
            dtype = self.arrays.dtype(output["dtype"])
            offered = {"seed": int(spec["seed"]), "dtype": dtype, "device": self.arrays.device}
        elif self.op["name"] == "cast":
            offered = {"dtype": self.arrays.dtype(output["dtype"])}
        else:
            offered = {}
        return {name: value for name, value in offered.items() if name in self._signature.named}

    def _params(self, spec: Document) -> Document:
        params = {name: _number(value) for name, value in spec.get("params", {}).items()}
        if self.op["name"] == "clamp" and "int" in spec["dtype"]:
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
