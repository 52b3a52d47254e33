"""A case's `repeat` calls, of which the daemon judges one output."""

from collections.abc import Callable

import numpy as np

from keval._arrays import Arrays, Bytes, item_size
from keval._http import Document
from keval._kernel import Kernel, WrongResultError


def run_repeatedly(
    kernel: Kernel, case: Document, inputs: list[Bytes], fetch_expected: Callable[[], Bytes]
) -> tuple[Bytes, int]:
    """The storage to judge, and the fastest call's nanoseconds."""
    spec, tensors, kind = case["spec"], case["tensors"], kernel.op["kind"]
    output, fastest_ns = kernel.run(spec, tensors, inputs), kernel.last_call_ns
    expected = None
    for number in range(2, spec["repeat"] + 1):
        again = kernel.run(spec, tensors, inputs)
        fastest_ns = min(fastest_ns, kernel.last_call_ns)
        if np.array_equal(again, output) or (kind == "sampler" and not kernel.is_seeded):
            continue
        if kind != "rows":  # which may sum in any order
            same = "seed" if kind == "sampler" else "inputs"
            raise WrongResultError(f"calls 1 and {number} with the same {same} gave different bits")
        expected = fetch_expected() if expected is None else expected
        output = _worse_elements(kernel.arrays, tensors["output"]["dtype"], expected, output, again)
    return output, fastest_ns


def _worse_elements(arrays: Arrays, dtype: str, expected: Bytes, a: Bytes, b: Bytes) -> Bytes:
    """Of two outputs, each element that is further from the expected one."""
    size = item_size(dtype)
    flat = {"dtype": dtype, "shape": [a.size // size], "strides": [1], "offset": 0}
    right, *values = (arrays.widened(arrays.place(x.copy(), flat)[1]) for x in (expected, a, b))
    with np.errstate(all="ignore"):
        is_right = [(x == right) | (np.isnan(x) & np.isnan(right)) for x in values]
        errors = [
            np.nan_to_num(abs(x.astype(float) - right), nan=np.inf, posinf=np.inf) for x in values
        ]
    b_is_worse = ~is_right[1] & (is_right[0] | (errors[1] > errors[0]))
    return np.where(np.repeat(b_is_worse, size), b, a)
