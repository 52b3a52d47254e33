"""A function that stands for an op of the catalogue."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from keval._arrays import Arrays, arrays_of
from keval._bounds import least_extent
from keval._http import Document
from keval._kernel import Kernel, miscount, outputs_of
from keval._signature import Keywords, Signature, is_about_arguments
from keval._watch import Watch


def _number(value: Any) -> Any:
    """The API writes infinities and large integers as strings."""
    if not isinstance(value, str):
        return value
    return int(value) if value.lstrip("-").isdigit() else float(value)


class OpKernel(Kernel):
    """A function, and the keywords that it takes. `op` is its item in the catalogue."""

    def __init__(self, fn: Callable[..., Any], op: Document, arrays: Arrays, watch: Watch) -> None:
        super().__init__(arrays, watch)
        self._fn, self._op = fn, op
        self._signature = Signature(fn, op)
        self._keywords: Keywords = {}
        self._destination: int | None = None  # the input that a function without `out` overwrites
        self._outputs: list[Document] = op.get("signature", {}).get("outputs", [{}])
        self.takes_out = self._signature.requires("out")
        self.is_sampler = op["kind"] == "sampler"
        self._has_steps = op["kind"] == "defined"  # its plan asks for optional outputs unbidden
        is_seeded = "seed" in self._signature.named
        self.may_vary = not is_seeded if self.is_sampler else op["kind"] != "elementwise"

    def fit(self, spec: Document, timeout_s: float) -> Document:
        """The job's fields that follow from the function. Finding them may take small calls."""
        dtypes = self._op["dtypes"]
        dtype = (spec["dtype"] or "").removeprefix("torch.")
        dtype = next(each for each in (dtype, "float32", *dtypes) if each in dtypes)
        defaults = {name: param["default"] for name, param in self._op["params"].items()}
        trial = {"dtype": dtype, "params": defaults, "timeout_s": timeout_s}
        shape = self._trial_shape(spec)
        self._find_keywords(trial, shape)
        fields: Document = {"params": self._fix_params(spec.get("params") or {})}
        self.in_place = bool(spec.get("in_place"))
        if self.in_place and not self.takes_out and not self.is_sampler:
            inputs = self._op["signature"]["inputs"]
            self._destination = next(k for k, each in enumerate(inputs) if each["domain"] != "mask")
        is_open = self._outputs[-1].get("optional") and not (self.takes_out or self._has_steps)
        if is_open and spec.get("outputs") is None and spec.get("output") is None:
            fields["outputs"] = self._find_outputs(trial, shape)
        return fields

    def _trial_shape(self, spec: Document) -> list[int]:
        """Of a first input that keeps within what the function offers."""
        bounds = spec["bounds"] if isinstance(spec.get("bounds"), Mapping) else {}
        ranks = spec["rank"] if isinstance(spec.get("rank"), list | tuple) else [spec.get("rank")]
        rank = min((each for each in ranks if isinstance(each, int) and 0 < each <= 8), default=1)
        return [least_extent(bounds.get("batch"))] * (rank - 1) + [least_extent(bounds.get("n"))]

    def _try(self, trial: Document, shape: list[int]) -> list[Any]:
        """What a call with each number of inputs returned or raised, up to the first that fits."""
        outcomes: list[Any] = []
        least = self._op["inputs"]
        for count in range(least, least + self._op["optional_inputs"] + 1):
            shapes = [shape if k < least else shape[-1:] for k in range(count)]
            try:
                inputs = [self.arrays.ones(each, trial["dtype"]) for each in shapes]
                return [*outcomes, self._call(trial, inputs or [tuple(shape)], {})]
            except Exception as error:
                outcomes.append(error)
        return outcomes

    def _find_keywords(self, trial: Document, shape: list[int]) -> None:
        """Where the signature names nothing, small calls show which keywords are taken."""
        choices = self._signature.choices()
        for keywords in choices:
            self._keywords = keywords
            if len(choices) == 1 or not all(map(_is_misfit, self._try(trial, shape))):
                return  # any other fault will show again in a probe

    def _find_outputs(self, trial: Document, shape: list[int]) -> list[Document] | None:
        """The optional outputs that it returns, each in its own dtype if the op offers that."""
        result = self._try(trial, shape)[-1]
        if not isinstance(result, tuple):
            return None
        outputs: list[Document] = [{}]
        for each, declared in zip(result[1:], self._outputs[1:], strict=False):
            if not hasattr(each, "dtype"):
                break
            dtype = arrays_of(each).name_of(arrays_of(each).adopt(each))
            is_offered = dtype in declared.get("dtypes", {}).get(trial["dtype"], [])
            outputs.append({"dtype": dtype} if is_offered else {})
        return outputs

    def _fix_params(self, given: Document) -> Document:
        """The job's params: those that the function can't be told stay at their defaults."""
        typed = {key.lower() for key in given}
        return given | {
            name: param["default"]
            for name, param in self._op["params"].items()
            if name not in self._keywords and not typed & {name, *param["aliases"]}
        }

    def overwritten(self, case: Document) -> set[int]:
        return super().overwritten(case) if self._destination is None else {self._destination}

    def call(self, case: Document, inputs: list[Any], out: list[Any]) -> list[Any]:
        spec, outputs = case["spec"], outputs_of(case["tensors"])
        extras = self._extras(spec, outputs[0])
        if out:
            self._call(spec, inputs or [tuple(outputs[0]["shape"])], extras | {"out": _one(out)})
            return out
        if self._destination is not None:
            _require_room(case["tensors"]["inputs"][self._destination], outputs[0])
        result = self._call(spec, inputs or [tuple(outputs[0]["shape"])], extras)
        if result is None and self._destination is not None:
            result = inputs[self._destination]
        return self._split(result, outputs)

    def call_recorded(self, case: Document, inputs: list[Any]) -> list[Any]:
        """A backward pass lacks the params that only order ties."""
        defaults = {name: param["default"] for name, param in self._op["params"].items()}
        spec = case["spec"] | {"params": defaults | case["spec"].get("params", {})}
        return self.call(case | {"spec": spec}, inputs, [])

    def _split(self, result: Any, outputs: list[Document]) -> list[Any]:
        """It may return optional outputs that the job didn't ask for."""
        results = list(result) if isinstance(result, tuple) and self._outputs[1:] else [result]
        is_short = 0 < len(results) < len(outputs)
        if is_short and self._has_steps and self._outputs[len(results)].get("optional"):
            raise NotImplementedError(f"it doesn't give {self._outputs[len(results)]['name']}")
        if not len(outputs) <= len(results) <= len(self._outputs):
            raise miscount(len(results), len(outputs))
        return [
            _as_shape(each, layout["shape"]) if declared.get("optional") else each
            for each, layout, declared in zip(results, outputs, self._outputs, strict=False)
        ]

    def _call(self, spec: Document, arguments: list[Any], extras: Document) -> Any:
        params = self._params(spec)
        shared: dict[str, list[Any]] = {}  # "stride" stands for stride_h and stride_w
        for name, keyword in self._keywords.items():
            shared.setdefault(keyword, []).append(self._signature.fit(keyword, params[name]))
        keywords = {keyword: _one(values) for keyword, values in shared.items()}
        call = functools.partial(self._fn, *arguments, **keywords, **extras)
        return self._guarded(call, spec["timeout_s"])

    def _extras(self, spec: Document, output: Document) -> Document:
        """What a sampler or a cast can't learn from its inputs."""
        if self.is_sampler:
            dtype = self.arrays.dtype(output["dtype"])
            offered = {"seed": int(spec["seed"]), "dtype": dtype, "device": self.arrays.device}
        elif self._op["name"] == "cast":
            offered = {"dtype": self.arrays.dtype(output["dtype"])}
        else:
            offered = {}
        return {name: value for name, value in offered.items() if name in self._signature.named}

    def _params(self, spec: Document) -> Document:
        params = {name: _number(value) for name, value in spec.get("params", {}).items()}
        if self._op["name"] == "clamp" and "int" in spec["dtype"]:
            limits = np.iinfo(spec["dtype"])  # a float bound would promote the result to a float
            return {name: int(min(max(v, limits.min), limits.max)) for name, v in params.items()}
        return params


def _is_misfit(outcome: Any) -> bool:
    return isinstance(outcome, Exception) and (
        isinstance(outcome, TypeError) or is_about_arguments(outcome)
    )


def _one(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def _as_shape(array: Any, shape: list[int]) -> Any:
    """Libraries give a norm's statistics flat, or with the reduced axis kept."""
    fits = hasattr(array, "reshape") and math.prod(array.shape) == math.prod(shape)
    return array.reshape(shape) if fits else array


def _require_room(destination: Document, output: Document) -> None:
    reach = 1
    for stride, extent in sorted(
        zip(map(abs, destination["strides"]), destination["shape"], strict=True)
    ):
        if extent > 1 and stride < reach:
            raise NotImplementedError("the input that it overwrites overlaps itself")
        reach += stride * max(extent - 1, 0)
    if any(destination[key] != output[key] for key in ("shape", "dtype")):
        raise NotImplementedError("the input that it overwrites can't hold the output")
