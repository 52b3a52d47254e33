"""Experiments on a function whose values were wrong, for causes that no one output shows. The
daemon makes the same ones on a plugin."""

import math
from contextlib import suppress

import numpy as np

from keval import _session
from keval._case_data import CaseData
from keval._client import Client
from keval._http import Document
from keval._kernel import Kernel, outputs_of
from keval._probing import Probing
from keval._watch import Watch

# A search for a smaller case would only mislead where earlier calls decide the result.
FROM_EARLIER_CALLS = {"cached_result", "first_calls_only", "not_repeatable", "work_left_running"}
_EXPLAINED = {"cached_result", "input_returned", "unwritten", "all_zeros"}
_TELLING_ELEMENTS = range(16, 1 << 18)


def kinds_in(result: Document) -> set[str]:
    return {each["kind"] for each in result["diagnosis"]}


class Experiments:
    def __init__(self, client: Client, kernel: Kernel, watch: Watch) -> None:
        self._client, self._kernel, self._watch = client, kernel, watch

    def explain(self, result: Document, cases: list[Document]) -> Document:
        """A failed plan's result, with what they find first in its diagnosis."""
        if result["checks"].get("values") != "fail" or result["checks"]["completed"] == "fail":
            return result
        found = self._first_calls(result, cases) or self._ignored_input(result, cases)
        if not found:
            return result
        summary = f"{result['summary']}; {found['detail']}"
        return result | {"diagnosis": [found, *result["diagnosis"]], "summary": summary}

    def _judged(self, spec: Document) -> Document:
        fields = spec | {"run": None, "labels": {"keval": "shrink"}, "repeat": 1}
        with _session.external_job(self._client, fields) as job:
            return Probing(self._client, job, self._kernel, self._watch).run(shows_progress=False)

    def _first_calls(self, result: Document, cases: list[Document]) -> Document | None:
        """The first probe is as small as any, so it would be listed if it had failed. It must fail
        twice now, since a race may spoil one call."""
        first = next((each for each in cases if _elements(each)), None)
        sizes = {each["probe"]: _largest(cases[each["probe"]]) for each in result["failures"]}
        is_all = len(sizes) == result["probes"]["fail"]
        if not first or first["probe"] in sizes:
            return None
        if not is_all and _largest(first) > max(sizes.values()):
            return None
        if any(self._judged(first["spec"])["checks"].get("values") != "fail" for _ in range(2)):
            return None
        detail = (
            "a case that it passed at first fails now: look for a workspace that is never cleared, "
            "or a count of calls"
        )
        return {"kind": "first_calls_only", "detail": detail}

    def _ignored_input(self, result: Document, cases: list[Document]) -> Document | None:
        telling = [each for each in cases if _elements(each) in _TELLING_ELEMENTS]
        if not telling or kinds_in(result) & _EXPLAINED:
            return None
        case = next((each for each in telling if "call before" in each["purpose"]), telling[0])
        other = self._judged(case["spec"] | {"seed": int(case["spec"]["seed"]) + 1})
        if 2 * other["stats"].get("mismatches", 0) < max(other["stats"]["elements"], 1):
            return None
        inputs = CaseData(self._client, result, case).inputs
        others = CaseData(self._client, other, {"tensors": case["tensors"]}).inputs
        with suppress(Exception):  # inputs of two seeds may not go together
            usual = self._kernel.run(case, inputs)
            for k, redrawn in enumerate(others):
                if np.array_equal(redrawn, inputs[k]):
                    continue
                changed = self._kernel.run(case, [*inputs[:k], redrawn, *inputs[k + 1 :]])
                if all(map(np.array_equal, changed, usual)):
                    title = f"input {k} ({case['tensors']['inputs'][k]['name']})"
                    detail = f"it ignores {title}: other values there give the same output"
                    return {"kind": "input_ignored", "detail": detail}
        return None


def _elements(case: Document) -> int:
    return math.prod(outputs_of(case["tensors"])[0]["shape"])


def _largest(case: Document) -> int:
    layouts = case["tensors"]["inputs"] + outputs_of(case["tensors"])
    return int(max(math.prod(each["shape"]) for each in layouts))
