"""A case's `repeat` calls, of which the daemon judges one set of outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keval._arrays import Arrays, Bytes, item_size
from keval._http import Document
from keval._kernel import Kernel, WrongResultError, outputs_of


def run_repeatedly(
    kernel: Kernel, case: Document, inputs: list[Bytes], expected: Callable[[int], Bytes]
) -> tuple[list[Bytes], int]:
    """The storages to judge, and the fastest call's nanoseconds."""
    outputs, fastest_ns = kernel.run(case, inputs), kernel.last_call_ns
    for number in range(2, case["spec"]["repeat"] + 1):
        again = kernel.run(case, inputs)
        fastest_ns = min(fastest_ns, kernel.last_call_ns)
        if all(map(np.array_equal, again, outputs)) or (kernel.is_sampler and kernel.may_vary):
            continue
        if not kernel.may_vary:
            same = "seed" if kernel.is_sampler else "inputs"
            raise WrongResultError(f"calls 1 and {number} with the same {same} gave different bits")
        dtypes = [layout["dtype"] for layout in outputs_of(case["tensors"])]
        outputs = _worse(kernel.arrays, dtypes, expected, outputs, again)
    return outputs, fastest_ns


def _worse(
    arrays: Arrays,
    dtypes: list[str],
    expected: Callable[[int], Bytes],
    first: list[Bytes],
    second: list[Bytes],
) -> list[Bytes]:
    """Element by element. But positions are right only together, so one whole call stands."""
    errors = [
        [_errors(arrays, dtype, expected(j), call[j]) for j, dtype in enumerate(dtypes)]
        for call in (first, second)
    ]
    if len(dtypes) > 1 and any("float" not in dtype for dtype in dtypes):
        counts = [[np.count_nonzero(each) for each in call] for call in errors]
        return second if counts[1] > counts[0] else first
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
