"""From a job's result to a return value or an exception."""

import warnings

from keval import _session
from keval._http import Document, KevalError

_SHOWN_ELEMENTS = 3
_NOT_NEEDED_TO_REPLAY = ("op", "dtype", "backend", "keep", "labels", "definition")
DEFAULTS = {"repeat": 1, "timeout_s": 3600}  # a first call may compile and tune for minutes


class KernelFailure(AssertionError):
    """The kernel is wrong. `result` is the job's document."""

    def __init__(self, message: str, result: Document | None = None) -> None:
        super().__init__(message)
        self.result = result or {}

    @property
    def smallest(self) -> Document:
        """The `spec` and the `summary` of the simplest case that is known to fail."""
        case = self.result.get("smallest", self.result)
        return {key: case.get(key) for key in ("summary", "spec")}


class LowCoverageWarning(UserWarning):
    """A kernel passed, but skipped most of its probes."""


def conclude(result: Document, cause: BaseException | None = None, caveat: str = "") -> Document:
    __tracebackhide__ = True
    if _session.current.test:
        _session.current.results.append(result)
    outcome = result.get("counts_as", result["verdict"])
    if outcome == "fail":
        raise KernelFailure(explain(result), result) from cause
    if outcome == "xpass":
        raise KernelFailure(f"expected to fail, but passed: {result['summary']}", result)
    if outcome == "skip":
        warnings.warn(f"nothing was judged: {result['summary']}", stacklevel=3)
    elif outcome not in ("pass", "xfail"):
        summary = result["summary"] or f"job {result['id']} is {result['state']}"
        raise KevalError(summary + _suggestion(result)) from cause
    else:
        for finding in result["diagnosis"]:
            if finding["kind"] == "low_coverage":
                message = f"THIS PASS PROVES LITTLE: {finding['detail']}{_suggestion(result)}"
                warnings.warn(message, LowCoverageWarning, stacklevel=3)
        if caveat:
            warnings.warn(caveat, stacklevel=3)
    return result


def _keywords(fields: Document) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in fields.items())


def _suggestion(result: Document) -> str:
    suggested = result.get("suggested")
    return f"\nfor a full plan, add to the call: {_keywords(suggested)}" if suggested else ""


def explain(result: Document) -> str:
    lines = [result["summary"]]
    case = (result.get("failures") or [result])[0]
    if case is not result:
        lines.append(f"smallest failing case: shapes {case['spec']['shapes']}")
    if "shown_output" in case and case["worst"]:
        lines.append(f"in the output {case['outputs'][case['shown_output']]['name']}:")
    for element in [e for e in case["worst"] if e["wrong"]][:_SHOWN_ELEMENTS]:
        inputs = ", ".join(map(str, element["inputs"]))
        lines.append(
            f"  at {element['index']}: {f'inputs ({inputs}), ' if inputs else ''}"
            f"expected {element['expected']}, got {element['actual']}"
        )
    # Too many changes to its steps explain a tiny case of a defined op.
    own = [] if "error_map" in case["stats"] else case["diagnosis"]
    details = dict.fromkeys(d["detail"] for d in own + result["diagnosis"])
    lines += [f"likely cause: {detail}" for detail in details if detail not in result["summary"]]
    if result["passes_under"]:
        lines.append(
            f"it would pass with tolerance={' or '.join(map(repr, result['passes_under']))}"
        )
    if "definition" in case["spec"] or not case["spec"]["op"].startswith("custom:"):
        fields = {
            key: value
            for key, value in case["spec"].items()
            if key not in _NOT_NEEDED_TO_REPLAY and value != DEFAULTS.get(key)
        }
        fields |= {"backward": True} if "forward" in result else {}
        lines.append(f"to replay it alone, add to the call: {_keywords(fields)}")
    return "\n".join(lines)
