"""A case's calls, of which the daemon judges one set of outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keval._arrays import Arrays, Bytes, TorchArrays, item_size, same_bytes
from keval._faults import WrongResultError
from keval._http import Document
from keval._kernel import Kernel, Manner, outputs_of
from keval._watch import TimedOutError

# A race in one call of twenty escapes this many once in 27 times. A slow kernel gets fewer.
_RACE_CALLS, _RACE_NS = 64, 500_000_000


@dataclass
class Calls:
    """The storages to judge, a seeded sampler's from the next seed, and a report's fields."""

    outputs: list[Bytes]
    next_seed: Bytes | None = None
    report: Document = field(default_factory=dict)


def run_repeatedly(
    kernel: Kernel,
    case: Document,
    inputs: list[Bytes],
    expected: Callable[[int], Bytes],
    hunts_races: bool,
) -> Calls:
    """It makes `repeat` calls, or more in a hunt."""
    spec, is_seeded = case["spec"], kernel.is_sampler and not kernel.may_vary
    is_close = hunts_races or "bench" in spec
    first = kernel.run(case, inputs, Manner.CLOSE if is_close else Manner.GUARDED)
    calls, times, odd_ones = Calls(first), [kernel.last_call_ns], 0
    while len(times) < max(spec["repeat"], 1 + is_seeded) or (
        hunts_races and len(times) < _RACE_CALLS and sum(times[1:]) < _RACE_NS
    ):
        again = kernel.run(case, inputs)
        times.append(kernel.last_call_ns)
        if all(map(same_bytes, again, first)):
            continue
        odd_ones += 1
        if not kernel.may_vary:
            same = "seed" if kernel.is_sampler else "inputs"
            message = f"calls 1 and {len(times)} with the same {same} gave different bits"
            raise WrongResultError(message + _how_to_replay(spec, times), "not_repeatable")
        if not kernel.is_sampler:
            dtypes = [layout["dtype"] for layout in outputs_of(case["tensors"])]
            calls.outputs = _worse(
                kernel.arrays, dtypes, expected, calls.outputs, again, hunts_races
            )
    if odd_ones and not kernel.is_sampler:
        message = f"{odd_ones} of {len(times)} calls with the same inputs differed from the first"
        calls.report = {
            "diagnosis": "not_repeatable",
            "message": message + _how_to_replay(spec, times),
        }
    elif len(times) > 1 and not odd_ones:
        calls.report = {"passed": ["repeatable"]}
    if spec["repeat"] > 1:  # a lone call's time may be its compiler's
        calls.report["kernel_ns"] = min(times)
    if is_seeded:
        next_spec = spec | {"seed": (int(spec["seed"]) + 1) % (1 << 64)}
        (calls.next_seed,) = kernel.run(case | {"spec": next_spec}, inputs)
    if is_close and (remark := _remark(kernel, case, inputs)):
        calls.report = {"diagnosis": "framework_only", "message": remark} | calls.report
    return calls


def _how_to_replay(spec: Document, times: list[int]) -> str:
    return f" (replay it with repeat={_RACE_CALLS})" * (len(times) > max(spec["repeat"], 2))


def _remark(kernel: Kernel, case: Document, inputs: list[Bytes]) -> str:
    """Not every function can run while its ops are watched, which is no fault of its own."""
    if not isinstance(kernel.arrays, TorchArrays):
        return ""
    try:
        kernel.run(case, inputs, Manner.WATCHED)
    except Exception as error:
        if isinstance(error, TimedOutError) or getattr(error, "last_straw", None):
            raise
        return ""
    return kernel.remark


def _worse(
    arrays: Arrays,
    dtypes: list[str],
    expected: Callable[[int], Bytes],
    first: list[Bytes],
    second: list[Bytes],
    keeps_whole: bool,
) -> list[Bytes]:
    """Element by element. But positions are right only together, and the worst elements of a hunt's
    many sound calls would fail a pooled limit, so there one whole call stands."""
    errors = [
        [_errors(arrays, dtype, expected(j), call[j]) for j, dtype in enumerate(dtypes)]
        for call in (first, second)
    ]
    if len(dtypes) > 1 and any("float" not in dtype for dtype in dtypes):
        counts = [[np.count_nonzero(each) for each in call] for call in errors]
        return second if counts[1] > counts[0] else first
    if keeps_whole:
        peaks = np.array([[each.max(initial=0) for each in call] for call in errors], float)
        sizes = np.log(peaks.clip(1e-300, 1e300)).sum(1)
        return second if sizes[1] > sizes[0] else first
    return [
        np.where(np.repeat(errors[1][j] > errors[0][j], item_size(dtype)), second[j], first[j])
        for j, dtype in enumerate(dtypes)
    ]


def _errors(arrays: Arrays, dtype: str, expected: Bytes, output: Bytes) -> NDArray[Any]:
    flat = {"dtype": dtype, "shape": [output.size // item_size(dtype)], "strides": [1], "offset": 0}
    right, got = (arrays.widened(arrays.place(x.copy(), flat)[1]) for x in (expected, output))
    with np.errstate(all="ignore"):
        distance = np.nan_to_num(abs(got.astype(float) - right), nan=np.inf, posinf=np.inf)
        is_right = (got == right) | (np.isnan(got) & np.isnan(right))
    return np.where(is_right, 0, np.maximum(distance, np.finfo(float).smallest_subnormal))
