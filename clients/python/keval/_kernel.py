"""Calling the user's function on one case."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from keval._arrays import (
    Arrays,
    Bytes,
    TorchArrays,
    aligned_bytes,
    arrays_of,
    item_size,
    lay_out,
    same_bytes,
)
from keval._canaries import CANARY_BYTES, INPUT_CANARY, OUTPUT_CANARY, POISON
from keval._case_data import CaseData
from keval._conduct import Stragglers, require_computed, tools_intact
from keval._faults import WrongResultError as WrongResultError
from keval._http import Document
from keval._stopwatch import Stopwatch
from keval._watch import Watch

# Each timed call's tensors lie a step further into the room that they are given.
_ADDRESS_STEP, _ROOM_TO_MOVE = 256, 1 << 18

_INTACT = {each: bytes([each]) * CANARY_BYTES for each in (INPUT_CANARY, OUTPUT_CANARY)}


class Manner(Enum):
    """How a call is made."""

    GUARDED = "guarded"  # with canaries after what it allocates
    CLOSE = "close"  # and then a wait, for work left running
    WATCHED = "watched"  # for whether it has a kernel of its own, which `remark` then says
    COLD = "cold"  # timed, and so bare
    WARM = "warm"

    @property
    def is_timed(self) -> bool:
        return self in (Manner.COLD, Manner.WARM)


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
        self.last_call_ns = self.last_device_ns = 0
        self.remark = ""
        self._manner, self._shift = Manner.GUARDED, 0
        self._stragglers = Stragglers(arrays.device)

    @abstractmethod
    def call(self, case: Document, inputs: list[Any], out: list[Any]) -> list[Any]:
        """What the function gave for each output. It makes its one call through `_guarded`."""

    def fit(self, spec: Document, timeout_s: float) -> Document:
        """The job's fields that follow from the function."""
        return {}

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

    def run(
        self, case: Document, inputs: list[Bytes], manner: Manner = Manner.GUARDED
    ) -> list[Bytes]:
        """Each output's whole storage. NotImplementedError stands for a skip."""
        self._manner, self.remark = manner, ""
        self._shift = self._shift % _ROOM_TO_MOVE + _ADDRESS_STEP if manner.is_timed else 0
        layouts, outputs = case["tensors"]["inputs"], outputs_of(case["tensors"])
        placed = [self._place(*pair, INPUT_CANARY) for pair in zip(inputs, layouts, strict=True)]
        out = [self._place_output(each, placed) for each in outputs if self.takes_out]
        self._stragglers.note_threads()
        try:
            results = self.call(case, [view for _, view in placed], [view for _, view in out])
        finally:
            self._manner = Manner.GUARDED
        try:
            return self._collect_once_still(results, out, outputs, manner)
        finally:  # second, so that work left running has no head start; but its fault comes first
            self._check_inputs(case, inputs, placed)

    def _collect_once_still(
        self,
        results: list[Any],
        out: list[tuple[Any, Any]],
        outputs: list[Document],
        manner: Manner,
    ) -> list[Bytes]:
        for result in results:
            require_computed(result, manner.is_timed)
        storages = self._collect(results, out, outputs)
        if self._stragglers.wait(closely=manner is Manner.CLOSE) and not all(
            map(same_bytes, storages, self._collect(results, out, outputs))
        ):
            message = "it left work running: its output changed after the call returned"
            raise WrongResultError(message, "work_left_running")
        return storages

    def _collect(
        self, results: list[Any], out: list[tuple[Any, Any]], outputs: list[Document]
    ) -> list[Bytes]:
        return [
            self._take_back(out[j][0], OUTPUT_CANARY, _title(outputs, j)).copy()
            if out and "alias" not in layout
            else _storage_of(results[j], outputs, j)
            for j, layout in enumerate(outputs)
        ]

    def _check_inputs(
        self, case: Document, inputs: list[Bytes], placed: list[tuple[Any, Any]]
    ) -> None:
        overwritten = self.overwritten(case)
        for k, (data, (storage, view)) in enumerate(zip(inputs, placed, strict=True)):
            if k in overwritten:
                data = lay_out(self.arrays.packed(view), case["tensors"]["inputs"][k], onto=data)
            if not same_bytes(data, self._take_back(storage, INPUT_CANARY, f"input {k}")):
                what = "the padding of " * (k in overwritten)
                raise WrongResultError(f"it changed {what}input {k}", "inputs_modified")

    def _guarded(self, call: Callable[[], Any], timeout_s: float) -> Any:
        stopwatch = Stopwatch(self.arrays.device)
        with np.errstate(all="ignore"), tools_intact():
            (result, tails), elapsed_ns = self._watch.time(
                lambda: self._call_in_manner(call, stopwatch), timeout_s
            )
        self.last_call_ns = stopwatch.kernel_ns or elapsed_ns
        self.last_device_ns = stopwatch.device_ns
        for tail in tails:
            _check_canaries(self.arrays.packed(tail), OUTPUT_CANARY, "a tensor that it allocated")
        return result

    def _call_in_manner(
        self, call: Callable[[], Any], stopwatch: Stopwatch
    ) -> tuple[Any, list[Any]]:
        if self._manner.is_timed:
            return stopwatch.time(call, is_cold=self._manner is Manner.COLD), []
        if self._manner is Manner.WATCHED and isinstance(self.arrays, TorchArrays):
            from keval import _own_ops

            if _own_ops.can_tell():
                result, self.remark = _own_ops.call_watched(call)
                return result, []
        return self.arrays.call(call)

    def _place(self, data: Bytes, layout: Document, canary: int) -> tuple[Any, Any]:
        """The storage, with its canaries, and the view."""
        shift, end = self._shift, self._shift + data.size + CANARY_BYTES
        padded = aligned_bytes(end + (shift and _ROOM_TO_MOVE - shift))
        padded[shift : shift + data.size] = data
        padded[shift + data.size :] = canary
        if not shift:
            return self.arrays.place(padded, layout)
        padded[:shift] = canary
        offset = layout["offset"] + shift // item_size(layout["dtype"])
        storage, view = self.arrays.place(padded, layout | {"offset": offset})
        unit = padded.size // len(storage)
        return storage[shift // unit : end // unit], view

    def _place_output(self, layout: Document, inputs: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        if "alias" in layout:
            return inputs[int(layout["alias"])]
        poison = 1 if layout["dtype"] == "bool" else POISON
        return self._place(lay_out(poison, layout), layout, OUTPUT_CANARY)

    def _take_back(self, storage: Any, canary: int, name: str) -> Bytes:
        """What lies before a storage's canaries, which must be intact."""
        data = self.arrays.fetch(storage)
        _check_canaries(data[-CANARY_BYTES:], canary, name)
        return data[:-CANARY_BYTES]


def _check_canaries(tail: Bytes, canary: int, name: str) -> None:
    if not _INTACT[canary].startswith(tail.data):  # the quickest comparison of bytes
        last = np.flatnonzero(tail != canary)[-1]
        raise WrongResultError(f"it wrote up to {last + 1} bytes past the end of {name}")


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
