"""Calling the user's function on one case."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from keval._arrays import Arrays, Bytes, arrays_of, lay_out
from keval._canaries import CANARY_BYTES, INPUT_CANARY, OUTPUT_CANARY, POISON
from keval._case_data import CaseData
from keval._http import Document
from keval._watch import Watch


class WrongResultError(Exception):
    """The function returned, but with nothing that can be judged."""


def outputs_of(tensors: Document) -> list[Document]:
    return list(tensors.get("outputs") or [tensors["output"]])


class Kernel(ABC):
    """Lays a case's tensors out, and guards them. A subclass knows how its function is called."""

    takes_out = False  # it is given its outputs, rather than returning them
    may_vary = True  # from call to call on the same inputs, as a sum in any order does
    is_sampler = False
    in_place = False  # the check said that it may overwrite an input
    caveat = ""  # what a pass leaves out

    def __init__(self, arrays: Arrays, watch: Watch) -> None:
        self.arrays, self._watch = arrays, watch
        self.last_call_ns = 0

    @abstractmethod
    def call(self, case: Document, inputs: list[Any], out: list[Any]) -> list[Any]:
        """What the function gave for each output. It makes its one call through `_guarded`."""

    def overwritten(self, case: Document) -> set[int]:
        """The inputs that the function may write to."""
        return {each["alias"] for each in outputs_of(case["tensors"]) if "alias" in each}

    def admit(self, case: Document, data: CaseData) -> None:
        """Raises NotImplementedError for a case that must not be held against the function."""
        return

    def confirm(self, case: Document, data: CaseData) -> None:
        """Raises KevalError if the daemon expects something else than the user means."""
        return

    def admit_backward(self, case: Document, data: CaseData) -> None:
        """As `admit`, for a case of its backward pass."""
        return

    def call_recorded(self, case: Document, inputs: list[Any]) -> list[Any]:
        """A call that autograd may record."""
        return self.call(case, inputs, [])

    def leaves(self, inputs: list[Any]) -> list[Any]:
        """The tensors that such a call reads in the place of its inputs."""
        return inputs

    def run(self, case: Document, inputs: list[Bytes]) -> list[Bytes]:
        """Each output's whole storage. NotImplementedError stands for a skip."""
        layouts, outputs = case["tensors"]["inputs"], outputs_of(case["tensors"])
        placed = [self._place(*pair, INPUT_CANARY) for pair in zip(inputs, layouts, strict=True)]
        out = [self._place_output(each, placed) for each in outputs if self.takes_out]
        results = self.call(case, [view for _, view in placed], [view for _, view in out])
        overwritten = self.overwritten(case)
        for k, (data, (storage, view)) in enumerate(zip(inputs, placed, strict=True)):
            if k in overwritten:
                data = lay_out(self.arrays.packed(view), layouts[k], onto=data)
            if not np.array_equal(data, self._take_back(storage, INPUT_CANARY, f"input {k}")):
                what = "the padding of " * (k in overwritten)
                raise WrongResultError(f"it changed {what}input {k}")
        return [
            self._take_back(out[j][0], OUTPUT_CANARY, _title(outputs, j))
            if out and "alias" not in layout
            else _storage_of(results[j], outputs, j)
            for j, layout in enumerate(outputs)
        ]

    def _guarded(self, call: Callable[[], Any], timeout_s: float) -> Any:
        with np.errstate(all="ignore"):
            (result, tails), self.last_call_ns = self._watch.time(
                lambda: self.arrays.call(call), timeout_s
            )
        for tail in tails:
            self._take_back(tail, OUTPUT_CANARY, "a tensor that it allocated")
        return result

    def _place(self, data: Bytes, layout: Document, canary: int) -> tuple[Any, Any]:
        return self.arrays.place(np.pad(data, (0, CANARY_BYTES), constant_values=canary), layout)

    def _place_output(self, layout: Document, inputs: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        if "alias" in layout:
            return inputs[int(layout["alias"])]
        poison = 1 if layout["dtype"] == "bool" else POISON
        return self._place(lay_out(poison, layout), layout, OUTPUT_CANARY)

    def _take_back(self, storage: Any, canary: int, name: str) -> Bytes:
        """What lies before a storage's canaries, which must be intact."""
        data = self.arrays.packed(storage)
        changed = np.flatnonzero(data[-CANARY_BYTES:] != canary)
        if changed.size:
            raise WrongResultError(f"it wrote up to {changed[-1] + 1} bytes past the end of {name}")
        return data[:-CANARY_BYTES]


def miscount(given: int, wanted: int) -> WrongResultError:
    return WrongResultError(f"it returned {given} array{'s' * (given != 1)}, not {wanted}")


def _title(outputs: list[Document], j: int) -> str:
    return "the output" if len(outputs) == 1 else f"the output {outputs[j]['name']}"


def _storage_of(result: Any, outputs: list[Document], j: int) -> Bytes:
    layout, role = outputs[j], f" for {_title(outputs, j)}" * (len(outputs) > 1)
    if result is None or isinstance(result, tuple):
        what = "None" if result is None else "a tuple"
        raise WrongResultError(f"it returned {what}{role}, not an array")
    arrays = arrays_of(result)
    array = arrays.adopt(result)
    if arrays.name_of(array) != layout["dtype"]:
        raise WrongResultError(f"it returned {arrays.name_of(array)}{role}, not {layout['dtype']}")
    if list(array.shape) != layout["shape"]:
        raise WrongResultError(
            f"it returned the shape {list(array.shape)}{role}, not {layout['shape']}"
        )
    return lay_out(arrays.packed(array), layout)
