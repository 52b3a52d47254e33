"""A function or a module that stands for a traced reference."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from keval._arrays import Bytes, TorchArrays
from keval._case_data import CaseData
from keval._faults import WrongResultError
from keval._http import Document, KevalError
from keval._kernel import Kernel, miscount, outputs_of
from keval._trace import state
from keval._trace.agreement import disagreement, gradient_disagreement, run_reference
from keval._trace.definition import Definition
from keval._trace.example import tensors_in
from keval._watch import Watch

torch = importlib.import_module("torch")

# The definition is compared with the reference on this many probes, of at most so many elements.
_CONFIRMATIONS, _MOST_ELEMENTS = 3, 1 << 20


class TracedKernel(Kernel):
    """With `in_place`, it may overwrite its first input though the reference doesn't."""

    def __init__(
        self, fn: Callable[..., Any], definition: Definition, in_place: bool, watch: Watch
    ) -> None:
        example = definition.example
        super().__init__(TorchArrays(example.inputs[0].tensor.device), watch)
        self._fn, self._definition, self.in_place = fn, definition, in_place
        self._held = state.counterparts(fn, example, definition.drawn)
        self._confirmations = 0
        self._gradient_doubts: list[str | None] = []
        self._short_axes: dict[str, str | None] = {}  # each set of them, and why it is skipped

    def overwritten(self, case: Document) -> set[int]:
        return {*self._definition.overwritten, *([0] if self.in_place else [])}

    def leaves(self, inputs: list[Any]) -> list[Any]:
        return inputs[: self._definition.example.argument_count] + self._held

    def call(self, case: Document, inputs: list[Any], out: list[Any]) -> list[Any]:
        with torch.no_grad():
            return self.call_recorded(case, inputs)

    def call_recorded(self, case: Document, inputs: list[Any]) -> list[Any]:
        example, written = self._definition.example, self._definition.overwritten
        state.load(self._held, inputs[example.argument_count :])
        call = functools.partial(self._fn, *example.arguments(inputs))
        try:
            results = tensors_in(self._guarded(call, case["spec"]["timeout_s"]))
        except (RuntimeError, ValueError, IndexError):
            self._skip_if_refused(inputs)
            raise
        wanted = len(self._definition.document["outputs"]) - len(written)
        results = results or (inputs[:1] if self.in_place else [])
        if wanted and len(results) != wanted:
            raise miscount(len(results), wanted)
        return results[:wanted] + [inputs[k] for k in written]

    def _check_inputs(
        self, case: Document, inputs: list[Bytes], placed: list[tuple[Any, Any]]
    ) -> None:
        """A module has its own copies. Its buffers may change, as a running mean does."""
        super()._check_inputs(case, inputs, placed)
        for k, held in enumerate(self._held, self._definition.example.argument_count):
            if not isinstance(held, torch.nn.Parameter) or k in self.overwritten(case):
                continue
            given = self.arrays.packed(placed[k][1].to(held.dtype))
            if not np.array_equal(self.arrays.packed(held.detach()), given):
                name = case["tensors"]["inputs"][k]["name"]
                raise WrongResultError(f"it changed its parameter {name}", "inputs_modified")

    def _skip_if_refused(self, inputs: list[Any]) -> None:
        if self.arrays.trouble():
            return
        try:
            run_reference(self._definition, inputs)
        except Exception as error:
            raise NotImplementedError(f"the reference refuses it too: {error}") from error

    def admit(self, case: Document, data: CaseData) -> None:
        """PyTorch's ops may take another path on an axis of 0 or 1, which no trace shows."""
        short = self._describe_short_axes(case)
        is_new = short not in self._short_axes if short else self._confirmations < _CONFIRMATIONS
        if is_new and _is_cheap(case) and short:
            self._short_axes[short] = self._compare(case, data)
        elif is_new and _is_cheap(case):
            self._confirmations += 1
            self.confirm(case, data)
        self._skip_if_short(short)

    def admit_backward(self, case: Document, data: CaseData) -> None:
        """One probe may differ from autograd at its kinks, but not each of the first few."""
        short = self._describe_short_axes(case)
        self._skip_if_short(short)
        if short or len(self._gradient_doubts) == _CONFIRMATIONS or not _is_cheap(case):
            return
        self._gradient_doubts.append(
            gradient_disagreement(self._definition, *self._fetch(case, data))
        )
        if len(self._gradient_doubts) == _CONFIRMATIONS and all(self._gradient_doubts):
            raise KevalError(
                "the traced definition's gradient isn't the reference's: "
                f"{self._gradient_doubts[0]}. A trace can't see no_grad() or a hand-written "
                "backward pass; use detach()"
            )

    def _skip_if_short(self, short: str) -> None:
        if reason := self._short_axes.get(short):
            message = f"the definition doesn't hold where {short}: {reason}"
            self.caveat = self.caveat or f"some probes were skipped, as {message}"
            raise NotImplementedError(message)

    def confirm(self, case: Document, data: CaseData) -> None:
        if _is_cheap(case) and (reason := self._compare(case, data, must_run=False)):
            shapes = case["spec"]["shapes"]
            steps = "\n  ".join(self._definition.document["steps"])
            raise KevalError(
                f"the traced definition isn't the reference, at the shapes {shapes}: "
                f"{reason}. Its steps are:\n  {steps}"
            )

    def _fetch(self, case: Document, data: CaseData) -> tuple[list[Any], list[Any]]:
        """The case's inputs, and its expected outputs."""
        given = zip(data.inputs, case["tensors"]["inputs"], strict=True)
        tensors = [self.arrays.place(each.copy(), layout)[1] for each, layout in given]
        outputs = enumerate(outputs_of(case["tensors"]))
        wanted = [self.arrays.place(data.expected(j).copy(), layout)[1] for j, layout in outputs]
        return tensors, wanted

    def _compare(self, case: Document, data: CaseData, must_run: bool = True) -> str | None:
        tensors, wanted = self._fetch(case, data)
        try:
            return disagreement(self._definition, tensors, wanted)
        except Exception as error:
            return f"the reference raises {type(error).__name__}: {error}" if must_run else None

    def _describe_short_axes(self, case: Document) -> str:
        inputs = self._definition.example.inputs
        extents = {
            axis.text: extent
            for k, layout in zip(self._definition.drawn, case["tensors"]["inputs"], strict=False)
            for axis, extent in zip(inputs[k].shape, layout["shape"], strict=True)
            if axis.name and extent < 2
        }
        return " and ".join(f"{axis} is {extent}" for axis, extent in extents.items())


def _is_cheap(case: Document) -> bool:
    layouts = case["tensors"]["inputs"] + outputs_of(case["tensors"])
    return sum(math.prod(layout["shape"]) for layout in layouts) <= _MOST_ELEMENTS
