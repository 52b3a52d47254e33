"""A reference's definition, with the bounds that its trace implies."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from keval._bounds import allows, as_rules, least_extent
from keval._http import Document, KevalError, plain
from keval._trace import steps
from keval._trace.domains import Domains
from keval._trace.example import Example
from keval._trace.graph import trace
from keval._trace.sizes import implied_bound
from keval._trace.translation import Translation


class Definition:
    """`document` is the job's `definition`, and `dtype` and `bounds` go beside it.

    Its inputs are those of `example.inputs` numbered in `drawn`: a parameter that the reference
    never reads is left out. Its outputs are what the reference returns, and then the arguments in
    `overwritten`. `caveats` say what the trace ruled out.
    """

    def __init__(
        self,
        reference: Any,
        example: Any,
        axes: Sequence[str | None] | None,
        bounds: Mapping[str, Any] | None,
        domains: Mapping[Any, Any] | None,
        index_ranges: Mapping[Any, Any] | None,
    ) -> None:
        self.example = Example(reference, example, axes)
        self.bounds: Document = plain(bounds or {})
        self.caveats: list[str] = []
        traced = trace(self.example, self._hints())
        translation = Translation(traced)
        self.overwritten = traced.overwritten
        self.drawn = [
            k
            for k, value in enumerate(translation.inputs)
            if k < self.example.argument_count or value.text in translation.needed
        ]
        dtypes = [translation.inputs[k].dtype for k in self.drawn]
        self.dtype = _main_dtype(dtypes)
        requirements = self._confine(traced.sizes)
        values = Domains(traced, domains or {}, index_ranges or {})
        values.check_keys(self.example.inputs)
        inputs, names = self.example.inputs, self.example.names
        wishes = traced.output_names + [f"new_{inputs[k].name}" for k in self.overwritten]
        outputs = [
            (value, names.new(wish))
            for value, wish in zip(translation.outputs, wishes, strict=True)
        ]
        lines = steps.write(
            translation.steps,
            {value.text: each.name for value, each in zip(translation.inputs, inputs, strict=True)},
            [(value.text, name) for value, name in outputs],
            names,
        )
        self.document: Document = plain(
            {
                "inputs": [
                    {
                        "name": inputs[k].name,
                        "shape": " ".join(axis.text for axis in inputs[k].shape),
                    }
                    | ({} if dtype == self.dtype else {"dtype": dtype})
                    | values.describe(k, inputs[k])
                    for k, dtype in zip(self.drawn, dtypes, strict=True)
                ],
                "steps": requirements + lines,
                "outputs": [{"name": name, "dtype": value.dtype} for value, name in outputs],
            }
        )

    def job_fields(self) -> Document:
        return {"definition": self.document, "dtype": self.dtype, "bounds": self.bounds or None}

    def backward_fields(self) -> Document:
        """What turns a job into that of the backward pass."""
        if self.overwritten:
            raise KevalError("grad=True needs a reference that doesn't write to its arguments")
        inputs = [
            each | ({} if self.example.inputs[k].learns else {"grad": False})
            for k, each in zip(self.drawn, self.document["inputs"], strict=True)
        ]
        return {"definition": self.document | {"inputs": inputs}, "backward": True}

    def _hints(self) -> dict[str, int]:
        """The extents to trace at. PyTorch takes 0 and 1 for constants."""
        hints = {}
        for axis, extent in self.example.extents.items():
            hint = extent if extent > 1 else least_extent(self.bounds.get(axis))
            hints[axis] = max(hint, 2)
        return hints

    def _confine(self, sizes: Any) -> list[str]:
        """Narrows `bounds` to where the trace holds, and gives the steps that refuse the rest."""
        conditions, tied = sizes.conditions(), sizes.tied()
        for axis, value in tied.items():
            if not value.isdigit():
                raise KevalError(
                    f"axes: the reference needs {axis} to be {steps.tidy(value)}; give equal axes "
                    "one name, and write a multiple as d*2 or d/2"
                )
        for axis, hint in sizes.hints.items():
            rules = {"one_of": [hint]} if axis in tied else implied_bound(axis, hint, conditions)
            if rules:
                self._narrow(axis, rules)
        texts = [f"{axis} == {value}" for axis, value in tied.items()]
        conditions = [each for each in conditions if not each.axes <= tied.keys()]
        self.caveats += [
            f"the reference branches on its sizes, so only {steps.tidy(each.text)} is checked"
            for each in conditions
            if each.is_branch and not steps.tidy(each.text).endswith("!= 1")
        ]
        texts += [steps.tidy(each.text) for each in conditions]
        name = self.example.names.new("traced") if texts else ""
        return [f"{name} = require({text})" for text in texts]

    def _narrow(self, axis: str, implied: Document) -> None:
        given = as_rules(self.bounds.get(axis))
        if "one_of" in implied:
            (extent,) = implied["one_of"]
            fixed = f"the reference fixes the axis {axis} at {extent}"
            if given and not _is_only(given, extent):
                raise KevalError(
                    f"{fixed}, though bounds lets it vary: it uses that size as a plain number, or "
                    "against a parameter's"
                )
            self.caveats += [] if given else [f"{fixed}, so no other extent is checked"]
            self.bounds[axis] = extent
            return
        merge = {"min": max, "max": min, "multiple_of": math.lcm}
        for key, number in implied.items():
            is_number = isinstance(given.get(key, number), int)  # else the daemon will refuse it
            given[key] = merge[key](given.get(key, number), number) if is_number else given[key]  # type: ignore[operator]
        self.bounds[axis] = given


def _is_only(rules: Document, extent: int) -> bool:
    is_fixed = rules.get("one_of") == [extent] or rules.get("min") == rules.get("max") == extent
    return is_fixed and allows(rules, extent)


def _main_dtype(dtypes: list[str]) -> str:
    """The first float's, since a job's dtype says how coarse a product's factors may be."""
    wide = [each for each in dtypes if "float" in each and "float8" not in each]
    return (wide or [each for each in dtypes if each != "bool"] or dtypes)[0]
